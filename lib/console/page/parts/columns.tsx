import type { DayRange } from "../../../base/calendar.ts";
import { compareUtf8 } from "../../../base/collections.ts";
import { formatDate } from "../../../base/format-date.ts";
import type { ReportRow } from "../../../contract/reports.ts";
import type { LimitUse } from "../../../contract/usage.ts";
import { type AnyGrouping, fieldsOf } from "../../../model/calls/groups.ts";
import type { Scope } from "../../../model/usage/scope.ts";
import { sortedByAmount } from "../../../present/report.ts";
import { describeReserved, limitFigures, limitName, limitSource, onlyCounts } from "../../../present/words.ts";
import { callsAddress } from "../address.ts";
import { NONE } from "../data/report.ts";
import type { Column } from "./table.tsx";
import { Amount, CallsLink, Gauge, Nothing, ScopeName, Text, Time } from "./values.tsx";

// The columns and sort orders that several tables share.

type Order<T> = NonNullable<Column<T>["order"]>;

export function byText<T>(textOf: (row: T) => string): Order<T> {
  return { first: "ascending", sort: (rows) => rows.toSorted((a, b) => compareUtf8(textOf(a), textOf(b))) };
}

/** Sorts by a number, with the largest first. */
export function byNumber<T>(numberOf: (row: T) => number): Order<T> {
  return { first: "descending", sort: (rows) => rows.toSorted((a, b) => numberOf(b) - numberOf(a) || 0) };
}

export function amountColumn<T>(title: string, amountOf: (row: T) => string | null | undefined): Column<T> {
  return {
    title,
    kind: "number",
    cell: (row) => <Amount value={amountOf(row)} />,
    order: { first: "descending", sort: (rows) => sortedByAmount(rows, (row) => amountOf(row) ?? "0") },
  };
}

export function timeColumn<T>(title: string, timeOf: (row: T) => string | null): Column<T> {
  return { title, cell: (row) => <Time at={timeOf(row)} /> };
}

export function textColumn<T>(title: string, textOf: (row: T) => string | null): Column<T> {
  return {
    title,
    cell(row) {
      const text = textOf(row);
      return text === null ? <Nothing /> : <Text>{text}</Text>;
    },
  };
}

export function callColumn<T extends { timestamp: string; uuid: string }>(): Column<T> {
  return {
    title: "Call",
    cell: ({ timestamp, uuid }) => (
      <>
        <Time at={timestamp} style="second" />
        <small>
          <Text>{uuid}</Text>
        </small>
      </>
    ),
  };
}

export function scopeColumn<T extends { scope: Scope }>(): Column<T> {
  return { title: "Scope", cell: ({ scope }) => <ScopeName scope={scope} /> };
}

export function actionsColumn<T>(cell: Column<T>["cell"]): Column<T> {
  return { title: "Actions", kind: "buttons", cell };
}

export const GROUPING_TITLES: Record<AnyGrouping, string> = {
  hour: "Hour",
  consumer: "Consumer",
  token: "Token",
  nexus: "Model",
  day: "Day",
  month: "Month",
};

/** Each of its cells links to the row's calls within `range`. */
export function groupingColumn(name: AnyGrouping, range: DayRange): Column<ReportRow> {
  return {
    title: GROUPING_TITLES[name] ?? fieldsOf([name]).join(),
    kind: name === "token" ? "prose" : undefined,
    cell(row) {
      const label = row[name];
      if (!label) return <span class="faint">{NONE}</span>;
      return (
        <CallsLink href={callsAddress(row, range)}>
          {name === "day" ? <span class="nowrap">{formatDate(label, name)}</span> : <Text>{label}</Text>}
        </CallsLink>
      );
    },
    order: byText((row) => row[name] ?? ""),
  };
}

/** The columns that describe a limit and its use. A row with no limit says "No limit". */
export function limitColumns<T extends { limit: LimitUse | undefined }>(): Column<T>[] {
  return [
    {
      title: "Limit",
      kind: "prose",
      cell: ({ limit }) =>
        limit ? (
          <>
            <Text>{limitName(limit)}</Text>
            <small>
              {limit.rule === "quota" ? "From " : "Rule for "}
              <Text>{limitSource(limit)}</Text>
              {limit.rule === "quota" && ", with any allowed overage"}
            </small>
          </>
        ) : (
          <span class="faint">No limit</span>
        ),
    },
    {
      title: "Used",
      kind: "number",
      cell({ limit }) {
        if (!limit) return undefined;
        const { used, reserved } = limitFigures(limit);
        return (
          <>
            <Amount value={used} />
            <small>{describeReserved(reserved)}</small>
          </>
        );
      },
    },
    {
      title: "Max",
      kind: "number",
      cell: ({ limit }) => limit && (onlyCounts(limit) ? <Nothing /> : <Amount value={limit.limit} />),
    },
    {
      title: "Use",
      kind: "gauge",
      cell: ({ limit }) =>
        limit &&
        (onlyCounts(limit) ? (
          <span class="faint">Only counted</span>
        ) : (
          <Gauge used={limitFigures(limit).used} limit={limit.limit} />
        )),
    },
    { title: "Resets", cell: ({ limit }) => limit && <Time at={limitFigures(limit).resetsAt} /> },
  ];
}
