import Big from "big.js";
import { Temporal } from "temporal-polyfill";
import type { DayRange } from "../base/calendar.ts";
import { entryOf, ownValue } from "../base/collections.ts";
import type { ApiClient } from "../contract/client.ts";
import type { Naming, Report, ReportRow } from "../contract/reports.ts";
import { type AnyGrouping, needsCalls } from "../model/calls/groups.ts";
import type { LicenseFilter } from "../model/catalog/license.ts";
import { BUILT_IN_METERS } from "../model/catalog/meter.ts";
import { amountCell, type Cell } from "./csv.ts";
import { LeftOut } from "./left-out.ts";
import { csvNaming } from "./naming.ts";

/** The current month in this machine's time zone, such as 2027-01. */
export function thisMonth(): string {
  return Temporal.Now.plainDateISO().toPlainYearMonth().toString();
}

export function addMonths(month: string, months: number): string {
  return Temporal.PlainYearMonth.from(month).add({ months }).toString();
}

export function wholeMonth(month: string): DayRange {
  return { from: `${month}-01`, until: `${addMonths(month, 1)}-01` };
}

/** Sorts rows by a decimal amount, largest first. The slow exact comparison runs only when two are equal as doubles. */
export function sortedByAmount<T>(rows: T[], amountOf: (row: T) => string): T[] {
  return rows
    .map((row) => {
      const exact = amountOf(row);
      return { row, exact, rough: Number(exact) };
    })
    .sort((a, b) => b.rough - a.rough || (a.exact === b.exact ? 0 : new Big(b.exact).cmp(a.exact)))
    .map(({ row }) => row);
}

export interface ReportQuery extends DayRange, LicenseFilter {
  by: AnyGrouping[];
  license: string | undefined;
}

type Incomplete = Report["incomplete"][number];

/** Reads a report's pages once. Its totals and its list of incomplete data are final only after the last page. */
export class ReportReader {
  readonly leftOut = new LeftOut();
  /**
   * Each meter's sum over all rows, including those that `top` drops. Unknown amounts add 0, so display it with
   * `sumOf`.
   */
  readonly total = new Map(BUILT_IN_METERS.map((meter) => [meter, new Big(0)]));
  rowCount = 0;
  private readonly incompleteByLicense = new Map<string, Map<Incomplete["meter"], Incomplete>>();
  /** Set if some of the days have totals but no calls. Nothing is missing from the sums, so no row is marked. */
  withoutCalls: Incomplete | undefined;
  private readonly metersWithUnknowns = new Set<string>();
  private readonly licensesWithMarkedRows = new Set<string>();

  constructor(
    private readonly api: ApiClient,
    readonly query: ReportQuery,
    readonly top: number | undefined,
  ) {}

  /** Yields each page as it arrives. With `top`, it yields only that many of the largest rows, at the end. */
  async *pages(): AsyncGenerator<{ items: ReportRow[] }> {
    let largest: ReportRow[] = [];
    for await (const page of this.leftOut.watch(this.wholeRows())) {
      this.addToTotals(page);
      if (this.top === undefined) yield page;
      else largest = largestFirst([...largest, ...page.items]).slice(0, this.top);
    }
    yield { items: largest };
  }

  get incomplete(): Report["incomplete"] {
    return [...this.incompleteByLicense.values()].flatMap((byMeter) => [...byMeter.values()]);
  }

  /** Formats a meter's sum, by default its total. Returns null for a 0 that may only mean that amounts are unknown. */
  sumOf(meter: string, sum = this.total.get(meter)): string | null {
    return !sum || (sum.eq(0) && this.metersWithUnknowns.has(meter)) ? null : sum.toFixed();
  }

  /** A row is incomplete if it covers days before its license kept daily usage, or before a meter was added. */
  incompleteIn({ license, day, month, hour }: ReportRow): Incomplete[] {
    const firstCovered = day ?? hour ?? (month ? `${month}-01` : this.query.from);
    const ofLicense = this.incompleteByLicense.get(license)?.values() ?? [];
    return [...ofLicense].filter(({ completeFrom }) => firstCovered < completeFrom);
  }

  /** For an incomplete row, returns the first day from which all its meters have complete data. */
  completeFrom(row: ReportRow): string | undefined {
    return this.incompleteIn(row)
      .map(({ completeFrom }) => completeFrom)
      .sort()
      .at(-1);
  }

  /**
   * Placeholder rows for licenses whose usage is unknown. With no row, such a license would seem to have used nothing.
   */
  unknownRows(): ReportRow[] {
    return this.incomplete
      .filter(({ license, meter }) => meter === undefined && !this.licensesWithMarkedRows.has(license))
      .map(({ license, name, labels }) => ({ license, name, labels, used: {} }));
  }

  /** The API's pages. A report of calls can have parts of one row on several, so those are added up into one page. */
  private async *wholeRows(): AsyncGenerator<Report> {
    const { by } = this.query;
    const pages = this.api.pages("report", { params: this.query });
    if (!by.some(needsCalls)) return yield* pages;
    const rows = new Map<string, ReportRow>();
    for await (const page of pages) {
      for (const row of page.items) {
        const group = JSON.stringify(by.map((name) => row[name]));
        rows.set(group, { ...row, used: addUsed(rows.get(group)?.used ?? {}, row.used) });
      }
      yield { ...page, items: page.next === null ? [...rows.values()] : [] };
    }
  }

  private addToTotals({ items, incomplete }: Report): void {
    for (const each of incomplete) {
      if (each.calls) this.withoutCalls = each;
      else entryOf(this.incompleteByLicense, each.license, () => new Map()).set(each.meter, each);
    }
    this.rowCount += items.length;
    for (const row of items) {
      if (this.incompleteIn(row).some(({ meter }) => meter === undefined)) this.licensesWithMarkedRows.add(row.license);
      for (const [meter, amount] of Object.entries(row.used)) {
        if (amount === null) this.metersWithUnknowns.add(meter);
        this.total.set(meter, new Big(amount ?? 0).plus(this.total.get(meter) ?? 0));
      }
    }
  }
}

/** The sum of two parts of a row. It is unknown if it is 0 and a part is unknown. */
function addUsed(earlier: ReportRow["used"], later: ReportRow["used"]): ReportRow["used"] {
  const sums = Object.entries(later).map(([meter, amount]) => {
    const before = ownValue(earlier, meter);
    const sum = new Big(amount ?? 0).plus(before ?? 0);
    return [meter, sum.eq(0) && (amount === null || before === null) ? null : sum.toFixed()];
  });
  return Object.fromEntries(sums);
}

/** A row's amount of a meter: undefined if its license has no such meter, and null if the amount is unknown. */
export function usedOf({ used }: ReportRow, meter: string): string | null | undefined {
  return ownValue(used, meter);
}

export function largestFirst(rows: ReportRow[]): ReportRow[] {
  return sortedByAmount(rows, ({ used }) => used.aToken ?? "0");
}

export function describeIncomplete({ license, meter, completeFrom, calls }: Incomplete): string {
  if (calls) return `${describeKeptCalls(license, completeFrom)} Its earlier usage is here, with no hour or field.`;
  const subject =
    meter === undefined ? `The days of license ${license} are` : `Meter ${meter} of license ${license} is`;
  return `${subject} complete from ${completeFrom}. Its earlier usage is missing here, not 0.`;
}

export function describeKeptCalls(license: string, completeFrom: string): string {
  return `The calls of license ${license} are complete from ${completeFrom}.`;
}

/**
 * The remark beside an incomplete row. If only some meters are affected it names them, so the others can be trusted.
 */
export function incompleteMark(incomplete: Incomplete[]): string {
  if (incomplete.some(({ meter }) => meter === undefined)) return "incomplete";
  const meters = [...new Set(incomplete.map(({ meter }) => meter))];
  return meters.length > 0 ? `incomplete: ${meters.join(", ")}` : "";
}

interface ReportColumns {
  header: Cell[];
  cellsOf(row: ReportRow): Cell[];
}

/** The header of a report's CSV, and how to fill a row. `licenses` decides which name and label columns it has. */
export function reportColumns(reader: ReportReader, licenses: Naming[], meters: Set<string>): ReportColumns {
  const { by } = reader.query;
  const naming = csvNaming(licenses);
  return {
    header: ["license", ...naming.titles, ...by, ...meters, "completeFrom"],
    cellsOf(row) {
      const added = Object.keys(row.used).find((meter) => !meters.has(meter));
      if (added) throw new Error(`License ${row.license} gained the meter ${added} during the report. Run it again.`);
      const amounts = [...meters].map((meter) => amountCell(usedOf(row, meter)));
      return [
        row.license,
        ...naming.cellsOf(row),
        ...by.map((name) => row[name]),
        ...amounts,
        reader.completeFrom(row),
      ];
    },
  };
}
