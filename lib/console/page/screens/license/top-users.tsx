import type { VNode } from "preact";
import { useCallback } from "preact/hooks";
import type { DayRange } from "../../../../base/calendar.ts";
import type { LicenseOutlook, ReportRow } from "../../../../contract/reports.ts";
import { type AnyGrouping, needsCalls } from "../../../../model/calls/groups.ts";
import { BlockButton } from "../../actions/block.tsx";
import { type Choices, chosen, type Query, useAddress } from "../../address.ts";
import { matching } from "../../data/queries.ts";
import { NONE, useReport } from "../../data/report.ts";
import { actionsColumn, amountColumn, groupingColumn } from "../../parts/columns.tsx";
import { Search, Segments } from "../../parts/controls.tsx";
import { type Column, ListPanel } from "../../parts/table.tsx";
import { Share, Text } from "../../parts/values.tsx";
import type { LicenseProps } from "./outlook.ts";

function levelsOf({ keep }: LicenseOutlook): Choices<AnyGrouping> {
  const fields = keep.map((field) => [`field:${field}`, `By ${field}`] as const);
  return [["consumer", "Consumers"], ["token", "Tokens"], ["nexus", "Models"], ...fields];
}

const AMOUNTS = [
  amountColumn<ReportRow>("aToken", ({ used }) => used.aToken),
  amountColumn<ReportRow>("Requests", ({ used }) => used.requests),
];
const PAGE_ROWS = 15;

function matchingUsers(rows: ReportRow[], level: AnyGrouping, { consumer, search }: Query): ReportRow[] {
  const own = level === "token" && consumer !== undefined ? rows.filter((row) => row.consumer === consumer) : rows;
  return matching(own, search, (row) => row[level] ?? NONE);
}

export function TopUsers({ outlook, range }: LicenseProps & { range: DayRange }): VNode {
  const { query, change, withChanges } = useAddress();
  const levels = levelsOf(outlook);
  const level = chosen(levels, query.top);
  const select = useCallback((rows: ReportRow[], asked: Query) => matchingUsers(rows, level, asked), [level]);
  // Grouping by consumer too would split a token that two of them use, so that is done only to show one's tokens.
  const by: AnyGrouping[] = level === "token" && query.consumer ? ["token", "consumer"] : [level];
  const state = useReport({ license: outlook.license, ...range, by }, "aToken");
  const hint = level === "token" && query.consumer && (
    <>
      Only the tokens of <Text>{query.consumer}</Text>. <a href={withChanges({ consumer: undefined })}>Show all</a>
    </>
  );
  const tools = (
    <>
      <Search label="Search these" />
      <Segments
        label="Who"
        choices={levels}
        value={level}
        onChoose={(top) => change({ top, consumer: undefined, search: undefined })}
      />
    </>
  );
  const total = state.progress?.value.reader.total.get("aToken")?.toFixed() ?? "0";
  const consumerColumn: Column<ReportRow> = {
    title: "Consumer",
    cell: ({ consumer: id }) =>
      id && (
        <a href={withChanges({ top: "token", consumer: id, search: undefined })} title="Show its tokens">
          <Text>{id}</Text>
        </a>
      ),
  };
  const columns: Column<ReportRow>[] = [
    level === "consumer" ? consumerColumn : { ...groupingColumn(level, range), order: undefined },
    {
      title: "Share of the license",
      kind: "gauge",
      cell: ({ used }) => <Share part={used.aToken ?? "0"} whole={total} />,
    },
    ...AMOUNTS,
    actionsColumn(
      (row) =>
        !needsCalls(level) &&
        row[level] && <BlockButton scope={{ license: row.license, [level]: row[level] }} outlook={outlook} />,
    ),
  ];
  return (
    <ListPanel
      title="Who used most"
      what="who used most"
      hint={hint}
      tools={tools}
      state={state}
      columns={columns}
      keyOf={(row) => row[level] ?? ""}
      select={select}
      pageSize={PAGE_ROWS}
      empty="No usage in these days."
      noMatch="None of them matches."
    />
  );
}
