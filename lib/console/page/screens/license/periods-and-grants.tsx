import type { VNode } from "preact";
import { localDay } from "../../../../base/calendar.ts";
import type { GrantView, StatedPeriodView } from "../../../../contract/balances.ts";
import type { LicenseOutlook } from "../../../../contract/reports.ts";
import { capitalised, describeDifference } from "../../../../present/words.ts";
import { DialogButton } from "../../actions/dialog.tsx";
import { RevokeDialog } from "../../actions/grant.tsx";
import { licenseAddress } from "../../address.ts";
import { accumulatePages, useApiQuery } from "../../data/queries.ts";
import { actionsColumn, amountColumn, timeColumn } from "../../parts/columns.tsx";
import { type Column, ListPanel } from "../../parts/table.tsx";
import { Amount, Badge, Text, Time } from "../../parts/values.tsx";
import type { LicenseProps } from "./outlook.ts";

/** A column that is blank for a period with no cap, where the amount has no meaning. */
function cappedColumn(
  title: string,
  name: "carriedIn" | "fromGrants" | "overage" | "unused",
): Column<StatedPeriodView> {
  return amountColumn(title, (period) => (period.allowance === null ? null : period[name]));
}

function periodColumn({ license, timezone, today }: LicenseOutlook): Column<StatedPeriodView> {
  return {
    title: "Period",
    cell({ id, from, until }) {
      const last = localDay(Date.parse(until) - 1, timezone);
      const days = { from: localDay(Date.parse(from), timezone), through: last < today ? last : today };
      return (
        <>
          <a href={licenseAddress(license, days)} title="Show the usage of its days">
            <Text>{id}</Text>
          </a>
          <small>
            <Time at={from} /> to <Time at={until} />
          </small>
        </>
      );
    },
  };
}

const AMOUNT_COLUMNS: Column<StatedPeriodView>[] = [
  {
    ...amountColumn("Allowance", ({ allowance }) => allowance),
    cell: ({ allowance }) => (allowance === null ? "No cap" : <Amount value={allowance} />),
  },
  cappedColumn("Carried in", "carriedIn"),
  amountColumn("Used", ({ used }) => used),
  cappedColumn("From grants", "fromGrants"),
  cappedColumn("Overage", "overage"),
  cappedColumn("Unused", "unused"),
  {
    title: "Statement",
    cell: ({ statement, unstated }) =>
      statement && (
        <>
          No. {statement}
          {unstated && <small>Not stated yet: {describeDifference(unstated)}</small>}
        </>
      ),
  },
];

const latestFirst = (periods: StatedPeriodView[]): StatedPeriodView[] => periods.toReversed();

export function Periods({ outlook }: LicenseProps): VNode {
  const { license } = outlook;
  const state = useApiQuery(["periods", license], (api) =>
    accumulatePages(api.pages("periods", { params: { id: license } })),
  );
  return (
    <ListPanel
      title="Periods"
      hint="Who paid for each period's aToken, the latest first."
      state={state}
      columns={[periodColumn(outlook), ...AMOUNT_COLUMNS]}
      select={latestFirst}
      empty="No period has begun."
    />
  );
}

const mayStillPay = ({ state }: GrantView): boolean => state === "valid" || state === "to come";

function GrantEnd({ grant: { from, until, revokedAt } }: { grant: GrantView }): VNode {
  if (revokedAt !== null && revokedAt < from) return <Time at={null} otherwise="Never began" />;
  return (
    <Time at={revokedAt !== null && (until === null || revokedAt < until) ? revokedAt : until} otherwise="No end" />
  );
}

function grantColumns(outlook: LicenseOutlook): Column<GrantView>[] {
  return [
    {
      title: "Grant",
      kind: "prose",
      cell: ({ id, note, by }) => (
        <>
          <Text>{id}</Text>
          <small>
            <Text>{note}</Text> · by <Text>{by}</Text>
          </small>
        </>
      ),
    },
    {
      title: "State",
      cell: ({ state }) => <Badge tone={state === "valid" ? "good" : "plain"}>{capitalised(state)}</Badge>,
    },
    amountColumn("aToken", ({ aToken }) => aToken),
    amountColumn("Spent", ({ spent }) => spent),
    timeColumn("From", ({ from }) => from),
    { title: "Until", cell: (grant) => <GrantEnd grant={grant} /> },
    { title: "Priority", kind: "number", cell: ({ priority }) => String(priority) },
    actionsColumn(
      (grant) =>
        mayStillPay(grant) && (
          <DialogButton dialog={<RevokeDialog outlook={outlook} grant={grant} />} label={`Revoke ${grant.id}`}>
            Revoke…
          </DialogButton>
        ),
    ),
  ];
}

export function Grants({ outlook }: LicenseProps): VNode {
  const { license } = outlook;
  const state = useApiQuery(["grants", license], (api) =>
    accumulatePages(api.pages("listGrants", { params: { id: license } })),
  );
  return (
    <ListPanel
      title="Grants"
      hint="Top-ups and credits, in the order in which they pay."
      state={state}
      columns={grantColumns(outlook)}
      keyOf={({ id }) => id}
      empty="No grants have been made."
    />
  );
}
