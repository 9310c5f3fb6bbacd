import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { OverviewRow } from "../../../contract/reports.ts";
import { labelPairs } from "../../../present/naming.ts";
import { daysLeft, endsOrEnded, overviewRecords } from "../../../present/overview.ts";
import { atLeast } from "../../../present/words.ts";
import { licenseAddress, useAddress } from "../address.ts";
import { accumulatePages, type List, matching, useApiQuery } from "../data/queries.ts";
import { amountColumn, byNumber, byText } from "../parts/columns.tsx";
import { Search } from "../parts/controls.tsx";
import { CsvButton } from "../parts/csv.tsx";
import { Figure, Heading } from "../parts/layout.tsx";
import {
  isBlockedOrThrottled,
  mostUrgentFirst,
  runsOutIn,
  runsOutOn,
  runsOutSoon,
  SOON_DAYS,
  StateBadge,
  shareUsed,
} from "../parts/license-state.tsx";
import { LeftOutNotices, Loaded } from "../parts/states.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { estimate, Gauge, LicenseLink, Nothing, Text, type Tone } from "../parts/values.tsx";

interface Filter {
  name: string | undefined;
  label: string;
  tone: Tone;
  keeps(row: OverviewRow): boolean;
}

const ALL: Filter = { name: undefined, label: "All licenses", tone: "plain", keeps: () => true };
const FILTERS: Filter[] = [
  ALL,
  { name: "blocked", label: "Blocked or throttled", tone: "bad", keeps: isBlockedOrThrottled },
  { name: "running-out", label: `Run out within ${SOON_DAYS} days`, tone: "warning", keeps: runsOutSoon },
  { name: "with-blocks", label: "With any block", tone: "plain", keeps: ({ blocks }) => blocks.count > 0 },
];

const COLUMNS: Column<OverviewRow>[] = [
  {
    title: "License",
    kind: "prose",
    cell: (row) => (
      <>
        <LicenseLink id={row.license} name={row.name} />
        <small>
          <Text>{[...(row.name ? [row.license] : []), ...labelPairs(row)].join(" · ")}</Text>
        </small>
      </>
    ),
    order: byText(({ license, name = license }) => name.toLowerCase()),
  },
  { title: "State", cell: (row) => <StateBadge row={row} /> },
  {
    title: "Quota",
    kind: "gauge",
    cell: ({ quota: { used, limit, from } }) =>
      limit === null ? (
        <span class="faint">{from === null ? "No active quota" : "No cap"}</span>
      ) : (
        <Gauge used={used} limit={limit} />
      ),
    order: byNumber(shareUsed),
  },
  amountColumn("Used", ({ quota }) => quota.used),
  amountColumn("Left", ({ left }) => left),
  amountColumn("A day", ({ dailyAverage }) => dailyAverage && estimate(dailyAverage)),
  {
    title: "Runs out",
    cell: (row) => (
      <>
        <span class="nowrap">{runsOutOn(row)}</span>
        <small>{endsOrEnded(row) ? `last quota ${endsOrEnded(row)}` : runsOutIn(row)}</small>
      </>
    ),
    order: { ...byNumber((row) => -daysLeft(row)), first: "ascending" },
  },
  {
    title: "Blocks",
    kind: "number",
    cell: ({ license, blocks }) =>
      blocks.count > 0 ? <a href={licenseAddress(license, { view: "blocks" })}>{atLeast(blocks)}</a> : <Nothing />,
    order: byNumber(({ blocks }) => blocks.count),
  },
];

export function Licenses(): VNode {
  const { query } = useAddress();
  const state = useApiQuery(["overview"], (api) => accumulatePages(api.pages("overview")));
  const all = state.progress?.value.rows;
  const filter = FILTERS.find(({ name }) => name === query.show) ?? ALL;
  const inOrder = useMemo(() => mostUrgentFirst(all ?? []), [all]);
  const rows = useMemo(
    () => matching(inOrder.filter(filter.keeps), query.search, textOf),
    [inOrder, filter, query.search],
  );
  const tools = (
    <>
      <Search label="Name, id or label" />
      <CsvButton name="licenses.csv" records={state.progress?.isComplete ? () => overviewRecords(rows) : undefined} />
    </>
  );
  return (
    <>
      <Heading title="Licenses" tools={tools}>
        In aToken, for each license's active period. Those that need attention come first.
      </Heading>
      <Loaded state={state} what="the licenses">
        {(list) => (
          <>
            <LeftOutNotices unreadable={list.unreadable} />
            <Filters list={list} chosen={filter} />
            <div class="panel">
              <Table
                label="Licenses"
                rows={rows}
                columns={COLUMNS}
                empty={
                  list.rows.length === 0
                    ? "There are no licenses yet. Add some with quota apply."
                    : "No license matches. Try other words, or all licenses."
                }
              />
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}

function textOf(row: OverviewRow): string {
  return [row.license, row.name, ...labelPairs(row)].join("\n");
}

function Filters({ list, chosen }: { list: List<OverviewRow>; chosen: Filter }): VNode {
  const { withChanges } = useAddress();
  return (
    <nav class="figures" aria-label="Which licenses">
      {FILTERS.map((filter) => {
        const count = list.rows.filter(filter.keeps).length;
        return (
          <a key={filter.label} href={withChanges({ show: filter.name })} aria-current={filter === chosen}>
            <Figure label={filter.label} tone={count > 0 ? filter.tone : "plain"}>
              {count.toLocaleString("en-US")}
            </Figure>
          </a>
        );
      })}
    </nav>
  );
}
