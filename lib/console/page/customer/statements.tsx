import type { VNode } from "preact";
import { formatDate } from "../../../base/format-date.ts";
import type { ApiClient } from "../../../contract/client.ts";
import type { CustomerStatement } from "../../../contract/customer.ts";
import { amountCell, type Cell } from "../../../present/csv.ts";
import { capitalised } from "../../../present/words.ts";
import { type List, useApiQuery } from "../data/queries.ts";
import { CsvButton } from "../parts/csv.tsx";
import { type Column, ListPanel } from "../parts/table.tsx";
import { Amount, Time } from "../parts/values.tsx";

const AMOUNTS = [
  ["allowance", "allowance"],
  ["carriedIn", "carried over"],
  ["used", "used"],
  ["fromGrants", "from top-ups"],
  ["overage", "extra usage"],
  ["billable", "billable"],
  ["unused", "unused"],
] as const;

/** A statement's own period, or one of its corrections. */
type Line = Pick<CustomerStatement, "number" | "date" | "period"> &
  Partial<Pick<CustomerStatement, "from" | (typeof AMOUNTS)[number][0]>> & { kind: "statement" | "correction" };

function linesOf({ corrections, ...statement }: CustomerStatement): Line[] {
  const { number, date } = statement;
  return [
    { ...statement, kind: "statement" },
    ...corrections.map((correction): Line => ({ ...correction, number, date, kind: "correction" })),
  ];
}

async function readLines(api: ApiClient): Promise<List<Line>> {
  return { rows: (await api.call("customerStatements")).items.toReversed().flatMap(linesOf) };
}

function recordsOf(lines: Line[]): Cell[][] {
  return [
    ["number", "date", "kind", "period", ...AMOUNTS.map(([, title]) => title)],
    ...lines.map((line) => [
      amountCell(line.number),
      line.date,
      line.kind,
      line.period,
      ...AMOUNTS.map(([name]) => amountCell(line[name])),
    ]),
  ];
}

const COLUMNS: Column<Line>[] = [
  {
    title: "Statement",
    kind: "prose",
    cell: ({ number, date, from, kind }) => (
      <>
        No. {number}, {formatDate(date, "day")}
        <small>
          {kind === "correction" && "A correction of an earlier period"}
          {from && (
            <>
              For the period from <Time at={from} style="day" />
            </>
          )}
        </small>
      </>
    ),
  },
  ...AMOUNTS.map(
    ([name, title]): Column<Line> => ({
      title: capitalised(title),
      kind: "number",
      cell: (line) => <Amount value={line[name]} isSigned={line.kind === "correction"} />,
    }),
  ),
];

export function Statements(): VNode {
  const state = useApiQuery(["statements"], readLines);
  const lines = state.progress?.value.rows;
  return (
    <ListPanel
      title="Statements"
      hint="The units of each closed period, the latest first. Billable is the extra usage that your plan allows."
      tools={<CsvButton name="statements.csv" records={lines && (() => recordsOf(lines))} />}
      state={state}
      columns={COLUMNS}
      empty="No period has been closed yet."
    />
  );
}
