import type Big from "big.js";
import { addDays, type DayRange, dayAt, monthOf } from "../../base/calendar.ts";
import { compareUtf8 } from "../../base/collections.ts";
import { yearFirstReadings } from "../../base/date-spelling.ts";
import { DAY_MS, parseDate } from "../../base/time.ts";
import { type ApiClient, allItems } from "../../contract/client.ts";
import { type ReportRow, reportParams } from "../../contract/reports.ts";
import { type AnyGrouping, needsCalls } from "../../model/calls/groups.ts";
import { compileLicense, type License, passesFilter } from "../../model/catalog/license.ts";
import { BUILT_IN_METERS } from "../../model/catalog/meter.ts";
import { metersKeptByDay } from "../../model/usage/days.ts";
import type { Cell } from "../../present/csv.ts";
import { tableNaming } from "../../present/naming.ts";
import {
  describeIncomplete,
  incompleteMark,
  largestFirst,
  type ReportQuery,
  ReportReader,
  reportColumns,
  thisMonth,
  usedOf,
  wholeMonth,
} from "../../present/report.ts";
import { amount, pluralize } from "../../present/words.ts";
import { type FilterOptions, filterOf, option, wholeNumber } from "../arguments.ts";
import { connect } from "../connect.ts";
import { reportLeftOut } from "../failure.ts";
import { type GlobalOptions, WrongUsage } from "../options.ts";
import { print, printCsvPages, printTable, readAll, show, warn } from "../output.ts";
import { filledBar } from "../views.ts";

type ReportOptions = GlobalOptions & RangeOptions & FilterOptions & { csv?: boolean; by?: string[]; top?: string };

export async function report(options: ReportOptions, license?: string): Promise<void> {
  const query = {
    license,
    ...filterOf(options),
    ...rangeOf(options),
    by: option("--by", reportParams.shape.by, groupingsOf(options)),
  };
  if (license === undefined && query.by.some(needsCalls)) throw new WrongUsage("--by: hour and a field need a license");
  const top = option("--top", wholeNumber(1).optional(), options.top);
  const api = connect(options);
  const reader = new ReportReader(api, query, top);
  const caveats = (): ReportReader["incomplete"] => reader.incomplete.concat(reader.withoutCalls ?? []);
  if (options.csv) {
    await writeCsv(api, reader);
    for (const each of caveats()) warn(describeIncomplete(each));
  } else {
    const { items } = await readAll(reader.pages());
    const [incomplete, { leftOut }] = [caveats(), reader];
    const total = Object.fromEntries([...reader.total.keys()].map((meter) => [meter, reader.sumOf(meter)]));
    show(options, { ...query, items, total, incomplete, unreadable: leftOut.unreadable }, () => {
      printReport(reader, items);
      for (const each of incomplete) print(describeIncomplete(each), "yellow");
    });
  }
  reportLeftOut(reader.leftOut.unreadable);
}

/** Joins the values of --by. It drops "license", which the API would refuse, since rows are always by license. */
function groupingsOf({ by = [] }: ReportOptions): string {
  return by
    .flatMap((list) => list.split(/[\s,]+/))
    .filter((word) => word.toLowerCase() !== "license")
    .join(",");
}

/** Prints the rows with a bar for their aToken, then one row for all that `--top` dropped, and then the total. */
function printReport(reader: ReportReader, rows: ReportRow[]): void {
  const { query, total, rowCount, incomplete, leftOut } = reader;
  const meters = [...total.keys()];
  const largest = Number(largestFirst(rows)[0]?.used.aToken ?? 0);
  const shown = [...rows, ...reader.unknownRows()];
  const naming = tableNaming(shown);

  const lineOf = (row: ReportRow): string[] => [
    row.license,
    ...naming.cellsOf(row),
    ...query.by.map((name) => (row[name] === null ? "(none)" : (row[name] ?? ""))),
    ...meters.map((meter) => amount(usedOf(row, meter) ?? "-")),
    largest > 0 ? filledBar(Number(row.used.aToken ?? 0) / largest) : "",
    incompleteMark(reader.incompleteIn(row)),
  ];
  const sumLine = (label: string, sums: Big[]): string[] => [
    label,
    ...[...naming.titles, ...query.by].map(() => ""),
    ...meters.map((meter, index) => amount(reader.sumOf(meter, sums[index]) ?? "-")),
    "",
    leftOut.unreadable ? "incomplete" : incompleteMark(incomplete),
  ];

  const lines = (reader.top === undefined ? inOrderOfColumns(shown, query.by) : shown).map(lineOf);
  if (rowCount > rows.length) {
    const rest = [...total].map(([meter, sum]) => rows.reduce((left, row) => left.minus(usedOf(row, meter) ?? 0), sum));
    lines.push(sumLine(pluralize(rowCount - rows.length, "other"), rest));
  }
  if (rowCount > 0) lines.push(sumLine("Total", [...total.values()]));

  print(`Usage from ${query.from} through ${addDays(query.until, -1)}`, "bold");
  const titles = ["license", ...naming.titles, ...query.by].map((name) =>
    name.replace(/^field:/, "").replace(/^./, (letter) => letter.toUpperCase()),
  );
  const whenEmpty = leftOut.unreadable ? "No usage in what can be read." : "No usage.";
  printTable([...titles, ...meters.map((meter) => `${meter}>`), "", ""], lines, whenEmpty);
}

/** Sorts rows by their columns from left to right, because the API returns them in storage order. */
function inOrderOfColumns(rows: ReportRow[], by: AnyGrouping[]): ReportRow[] {
  const columns = ["license", ...by] as const;
  return [...rows].sort((a, b) =>
    columns.reduce((order, name) => order || compareUtf8(a[name] ?? "", b[name] ?? ""), 0),
  );
}

/** Writes each page as it comes, so a report of any length needs the memory of one page. */
async function writeCsv(api: ApiClient, reader: ReportReader): Promise<void> {
  // The header goes out before the last license's rows have come, so its columns are taken from the catalog.
  const licenses = await licensesOf(api, reader.query);
  const meters = new Set([...BUILT_IN_METERS, ...licenses.flatMap(metersKeptByDay)]);
  const { header, cellsOf } = reportColumns(reader, licenses, meters);

  async function* records(): AsyncGenerator<Cell[][]> {
    yield [header];
    for await (const { items } of reader.pages()) yield items.map(cellsOf);
    yield reader.unknownRows().map(cellsOf);
  }

  await printCsvPages(records());
}

async function licensesOf(api: ApiClient, query: ReportQuery): Promise<License[]> {
  const id = query.license;
  const sources =
    id === undefined ? await allItems(api.pages("listLicenses")) : [await api.call("getLicense", { params: { id } })];
  return sources.map((source) => compileLicense(source)).filter((license) => passesFilter(license, query));
}

export interface RangeOptions {
  month?: string;
  from?: string;
  until?: string;
}

/** The days that --month, --from and --until select. The default is the current month in this machine's time zone. */
export function rangeOf({ month, from, until }: RangeOptions): DayRange {
  if (from === undefined && until !== undefined) throw new WrongUsage("--until: needs --from");
  if (from === undefined) {
    return wholeMonth(month === undefined ? thisMonth() : readMonth(month));
  }
  const first = readDay("--from", from);
  // With no --until, the range must include today in every time zone, and some are already in UTC's tomorrow.
  const end = until === undefined ? addDays(dayAt("UTC", Date.now()), 2) : readDay("--until", until);
  if (first < end) return { from: first, until: end };
  throw new WrongUsage(
    until === undefined ? "--from: is in the future" : "--until: is excluded, so it must be after --from",
  );
}

function readDay(option: string, spelling: string): string {
  const midnight = parseDate(spelling, "UTC");
  if (midnight !== undefined && midnight % DAY_MS === 0) return dayAt("UTC", midnight);
  throw new WrongUsage(
    yearFirstReadings(spelling).length > 1
      ? `${option}: its day and month are ambiguous, so write it year first, as 2027-01-31`
      : `${option}: must be a date such as 2027-01-31, with no time of day`,
  );
}

const YEAR_THEN_MONTH = /^(?<year>\d{4})[-/. ]?(?<month>\d\d?|[a-z]{3,9})$/i;
const MONTH_THEN_YEAR = /^(?<month>\d\d?|[a-z]{3,9})[-/., ]+(?<year>\d{4})$/i;

function readMonth(spelling: string): string {
  const text = spelling.trim();
  const { year, month = "" } = (YEAR_THEN_MONTH.exec(text) ?? MONTH_THEN_YEAR.exec(text))?.groups ?? {};
  const firstDay = /^\d/.test(month) ? `${year}-${month}-01` : `1 ${month} ${year}`;
  const midnight = parseDate(firstDay, "UTC");
  if (midnight === undefined) throw new WrongUsage("--month: must be a month and its year, such as 2027-01");
  return monthOf(dayAt("UTC", midnight));
}
