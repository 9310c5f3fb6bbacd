import Big from "big.js";
import type { ApiClient } from "../contract/client.ts";
import type { Report, ReportRow } from "../contract/reports.ts";
import type { LicenseFilter } from "../model/catalog/filter.ts";
import { BUILT_IN_METERS } from "../model/catalog/meter.ts";
import type { DayQuery } from "../model/usage/days.ts";
import { LeftOut } from "./left-out.ts";
import { sortedByAmount } from "./order.ts";

export interface ReportQuery extends DayQuery, LicenseFilter {
  license: string | undefined;
}

/** One pass over a report's pages. What it knows besides the rows is whole once they have all been taken. */
export class ReportReading {
  readonly leftOut = new LeftOut();
  /** Of every row, even those that `top` drops. */
  readonly total = new Map(BUILT_IN_METERS.map((meter) => [meter, new Big(0)]));
  rowCount = 0;
  private readonly incompleteByLicense = new Map<string, Report["incomplete"][number]>();
  private readonly licensesWithMarkedRows = new Set<string>();

  constructor(
    private readonly api: ApiClient,
    readonly query: ReportQuery,
    readonly top: number | undefined,
  ) {}

  /** The rows as they come or, with `top`, the largest once all have come. */
  async *pages(): AsyncGenerator<{ items: ReportRow[] }> {
    let largest: ReportRow[] = [];
    for await (const page of this.leftOut.watch(this.api.pages("report", { params: this.query }))) {
      this.note(page);
      if (this.top === undefined) yield page;
      else largest = largestFirst([...largest, ...page.items]).slice(0, this.top);
    }
    yield { items: largest };
  }

  get incomplete(): Report["incomplete"] {
    return [...this.incompleteByLicense.values()];
  }

  /** Where a row covers days that were not kept: the first day that was. */
  completeFrom({ license, day, month }: ReportRow): string | undefined {
    const firstKept = this.incompleteByLicense.get(license)?.completeFrom;
    const firstCovered = day ?? (month ? `${month}-01` : this.query.from);
    return firstKept !== undefined && firstCovered < firstKept ? firstKept : undefined;
  }

  /** A row with no amounts for each license whose usage is unknown: with no row, it would pass for 0. */
  unknownRows(): ReportRow[] {
    return this.incomplete
      .filter(({ license }) => !this.licensesWithMarkedRows.has(license))
      .map(({ license, name, labels }) => ({ license, name, labels, used: {} }));
  }

  private note({ items, incomplete }: Report): void {
    for (const each of incomplete) this.incompleteByLicense.set(each.license, each);
    this.rowCount += items.length;
    for (const row of items) {
      if (this.completeFrom(row)) this.licensesWithMarkedRows.add(row.license);
      for (const [meter, amount] of Object.entries(row.used))
        this.total.set(meter, new Big(amount).plus(this.total.get(meter) ?? 0));
    }
  }
}

/** Undefined if the row's license has no such meter. */
export function usedOf({ used }: ReportRow, meter: string): string | undefined {
  return Object.hasOwn(used, meter) ? used[meter] : undefined;
}

export function largestFirst(rows: ReportRow[]): ReportRow[] {
  return sortedByAmount(rows, ({ used }) => used.aToken ?? "0");
}

export function describeIncomplete({ license, completeFrom }: Report["incomplete"][number]): string {
  return `The days of license ${license} are complete from ${completeFrom}. Its earlier usage is missing here, not 0.`;
}
