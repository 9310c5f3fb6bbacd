import { useMemo } from "preact/hooks";
import type { ApiClient } from "../../../contract/client.ts";
import type { ReportRow } from "../../../contract/reports.ts";
import type { AnyGrouping } from "../../../model/calls/groups.ts";
import { type ReportQuery, ReportReader, sortedByAmount, usedOf } from "../../../present/report.ts";
import { type QueryState, useApiQuery } from "./queries.ts";
import { type Series, SeriesSums } from "./series.ts";

export interface LoadedReport {
  reader: ReportReader;
  /** The rows, sorted by the chosen meter with the largest first. */
  rows: ReportRow[];
  /** The series of the stacked chart. There are none unless the report is by hour, day or month. */
  allSeries: Series[];
  /** The days or months in which some amount of the meter is not known. */
  unknownColumns: Set<string>;
}

/** The label for usage that has no token or no model. */
export const NONE = "(none)";

const STEPS: AnyGrouping[] = ["hour", "day", "month"];

/** The column of usage that has no hour, such as an adjustment. It is in the totals, and has no bar. */
export const NO_HOUR = "";

/** A row's label in a chart, such as "acme · gpt-4o". It leaves out the hour, day or month. */
export function subjectOf(row: ReportRow, { by, license }: ReportQuery): string {
  const names = by.filter((name) => !STEPS.includes(name));
  const labels = names.map((name) => row[name] ?? NONE);
  const namesLicense = license === undefined || names.length === 0;
  return (namesLicense ? [row.license, ...labels] : labels).join(" · ");
}

/** The meter is no part of what is read, so that choosing another takes no request. */
export function useReport(query: ReportQuery, meter: string): QueryState<LoadedReport> {
  const { progress, error } = useApiQuery(["report", query], (api) => readPages(api, query));
  const reader = progress?.value.reader;
  const summary = useMemo(() => reader && new Summary(reader, meter), [reader, meter]);
  return { error, progress: progress && summary && { ...progress, value: summary.of(progress.value.pages) } };
}

async function* readPages(
  api: ApiClient,
  query: ReportQuery,
): AsyncGenerator<{ reader: ReportReader; pages: ReportRow[][] }> {
  const reader = new ReportReader(api, query, undefined);
  const pages: ReportRow[][] = [];
  for await (const { items } of reader.pages()) {
    pages.push(items);
    yield { reader, pages: [...pages] };
  }
}

/** Sorts and adds up a report by one meter. It takes each page once, since a long report has many. */
class Summary {
  private readonly sums = new SeriesSums();
  private pagesTaken = 0;
  private report: LoadedReport;

  constructor(
    reader: ReportReader,
    private readonly meter: string,
  ) {
    this.report = { reader, rows: [], allSeries: [], unknownColumns: new Set() };
  }

  of(pages: ReportRow[][]): LoadedReport {
    const added = pages.slice(this.pagesTaken).flat();
    this.pagesTaken = pages.length;
    if (added.length === 0) return this.report;
    for (const row of added) this.addToSeries(row);
    const rows = sortedByAmount([...this.report.rows, ...added], (row) => usedOf(row, this.meter) ?? "0");
    this.report = { ...this.report, rows, allSeries: this.sums.largest() };
    return this.report;
  }

  private addToSeries(row: ReportRow): void {
    const { reader, unknownColumns } = this.report;
    const { by } = reader.query;
    const column = by.includes("hour") ? (row.hour ?? NO_HOUR) : (row.day ?? row.month ?? undefined);
    if (column === undefined) return;
    const used = usedOf(row, this.meter);
    if (used === null) unknownColumns.add(column);
    // A model's name means the same in every license, so its usage is one series. A consumer or token belongs to one.
    const isByModelAlone = by.includes("nexus") && !by.includes("consumer") && !by.includes("token");
    const name = isByModelAlone ? (row.nexus ?? NONE) : subjectOf(row, reader.query);
    this.sums.add(name, row.license, column, used === null ? "0" : used);
  }
}
