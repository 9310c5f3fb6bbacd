import type { VNode } from "preact";
import type { PeriodView } from "../../../../contract/balances.ts";
import { growingList } from "../../data/lists.ts";
import { useReading } from "../../data/reading.ts";
import { amountColumn } from "../../parts/columns.tsx";
import { Panel } from "../../parts/layout.tsx";
import { Loaded } from "../../parts/states.tsx";
import { type Column, Table } from "../../parts/table.tsx";
import { Amount, Text, Time } from "../../parts/values.tsx";
import type { LicenseProps } from "./outlook.ts";

/** With no cap nobody pays, and these amounts say nothing. */
function cappedColumn(title: string, name: "carriedIn" | "fromGrants" | "overage" | "unused"): Column<PeriodView> {
  return amountColumn(title, (period) => (period.allowance === null ? null : period[name]));
}

const COLUMNS: Column<PeriodView>[] = [
  {
    title: "Period",
    cell: ({ id, from, until }) => (
      <>
        <Text>{id}</Text>
        <small>
          <Time at={from} /> to <Time at={until} />
        </small>
      </>
    ),
  },
  {
    ...amountColumn("Allowance", ({ allowance }) => allowance),
    cell: ({ allowance }) => (allowance === null ? "No cap" : <Amount value={allowance} />),
  },
  cappedColumn("Carried in", "carriedIn"),
  amountColumn("Used", ({ used }) => used),
  cappedColumn("From grants", "fromGrants"),
  cappedColumn("Overage", "overage"),
  cappedColumn("Unused", "unused"),
];

export function Periods({ outlook: { license } }: LicenseProps): VNode {
  const reading = useReading(["periods", license], (api) =>
    growingList(api.pages("periods", { params: { id: license } })),
  );
  return (
    <Panel title="Periods" hint="Who paid for each period's aToken, the latest first.">
      <Loaded reading={reading} what="the periods">
        {({ rows }) => (
          <Table label="Periods" rows={rows.toReversed()} columns={COLUMNS} empty="No period has begun." />
        )}
      </Loaded>
    </Panel>
  );
}
