import type { VNode } from "preact";
import type { ReportRow } from "../../../../contract/reports.ts";
import type { Grouping } from "../../../../model/usage/days.ts";
import type { DayRange } from "../../../../present/report.ts";
import { BlockButton } from "../../actions/block.tsx";
import { chosen, type Query, useAddress } from "../../address.ts";
import { matching } from "../../data/queries.ts";
import { NONE, useReport } from "../../data/report.ts";
import { actionsColumn, amountColumn, groupingColumn } from "../../parts/columns.tsx";
import { Search, Segments } from "../../parts/controls.tsx";
import { type Column, ListPanel } from "../../parts/table.tsx";
import { Share, Text } from "../../parts/values.tsx";
import type { LicenseProps } from "./outlook.ts";

const LEVELS = [
  ["consumer", "Consumers"],
  ["token", "Tokens"],
  ["nexus", "Models"],
] as const;

const AMOUNTS = [
  amountColumn<ReportRow>("aToken", ({ used }) => used.aToken),
  amountColumn<ReportRow>("Requests", ({ used }) => used.requests),
];
const PAGE_ROWS = 15;

function matchingUsers(rows: ReportRow[], { top, consumer, search }: Query): ReportRow[] {
  const level = chosen(LEVELS, top);
  const own = level === "token" && consumer !== undefined ? rows.filter((row) => row.consumer === consumer) : rows;
  return matching(own, search, (row) => row[level] ?? NONE);
}

export function TopUsers({ outlook, range }: LicenseProps & { range: DayRange }): VNode {
  const { query, change, withChanges } = useAddress();
  const level = chosen(LEVELS, query.top);
  // Grouping by consumer too would split a token that two of them use, so that is done only to show one's tokens.
  const by: Grouping[] = level === "token" && query.consumer ? ["token", "consumer"] : [level];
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
        choices={LEVELS}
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
    level === "consumer" ? consumerColumn : { ...groupingColumn(level), order: undefined },
    {
      title: "Share of the license",
      kind: "gauge",
      cell: ({ used }) => <Share part={used.aToken ?? "0"} whole={total} />,
    },
    ...AMOUNTS,
    actionsColumn(
      (row) => row[level] && <BlockButton scope={{ license: row.license, [level]: row[level] }} outlook={outlook} />,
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
      select={matchingUsers}
      pageSize={PAGE_ROWS}
      empty="No usage in these days."
      noMatch="None of them matches."
    />
  );
}
