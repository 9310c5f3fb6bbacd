import type { VNode } from "preact";
import type { GrantView } from "../../../../contract/balances.ts";
import { Opener } from "../../actions/dialog.tsx";
import { RevokeDialog } from "../../actions/grant.tsx";
import { growingList } from "../../data/lists.ts";
import { useReading } from "../../data/reading.ts";
import { amountColumn, timeColumn } from "../../parts/columns.tsx";
import { Panel } from "../../parts/layout.tsx";
import { Loaded } from "../../parts/states.tsx";
import { type Column, Table } from "../../parts/table.tsx";
import { Badge, Text, Time } from "../../parts/values.tsx";
import type { LicenseProps } from "./outlook.ts";

const STATES: Record<GrantView["state"], string> = {
  valid: "Valid",
  "to come": "To come",
  spent: "Spent",
  ended: "Ended",
  revoked: "Revoked",
};

const mayStillPay = ({ state }: GrantView): boolean => state === "valid" || state === "to come";

function endOf({ until, revokedAt }: GrantView): string | null {
  return revokedAt !== null && (until === null || revokedAt < until) ? revokedAt : until;
}

function columnsFor(license: string): Column<GrantView>[] {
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
      cell: ({ state }) => <Badge tone={state === "valid" ? "good" : "plain"}>{STATES[state]}</Badge>,
    },
    amountColumn("aToken", ({ aToken }) => aToken),
    amountColumn("Spent", ({ spent }) => spent),
    timeColumn("From", ({ from }) => from),
    { title: "Until", cell: (grant) => <Time at={endOf(grant)} otherwise="No end" /> },
    { title: "Priority", kind: "number", cell: ({ priority }) => String(priority) },
    {
      title: "Actions",
      kind: "buttons",
      cell: (grant) =>
        mayStillPay(grant) && (
          <Opener dialog={<RevokeDialog license={license} grant={grant} />} label={`Revoke ${grant.id}`}>
            Revoke…
          </Opener>
        ),
    },
  ];
}

export function Grants({ outlook: { license } }: LicenseProps): VNode {
  const reading = useReading(["grants", license], (api) =>
    growingList(api.pages("listGrants", { params: { id: license } })),
  );
  return (
    <Panel title="Grants" hint="Top-ups and credits, in the order in which they pay.">
      <Loaded reading={reading} what="the grants">
        {({ rows }) => (
          <Table
            label="Grants"
            rows={rows}
            columns={columnsFor(license)}
            empty="No grants. The Grant button above makes one."
          />
        )}
      </Loaded>
    </Panel>
  );
}
