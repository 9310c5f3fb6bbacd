import Big from "big.js";
import { entryOf } from "../../../base/collections.ts";
import { sortedByAmount } from "../../../present/report.ts";
import { pluralize } from "../../../present/words.ts";

/** One colour of a stacked chart. */
export interface Series {
  name: string;
  /** Set if all of its usage is of one license. */
  license: string | undefined;
  total: Big;
  /** The amount in each hour, day or month. It is empty if none of the series' licenses has the meter. */
  amounts: Map<string, Big>;
}

/** Only this many colours can be told apart. The remaining series are drawn together in grey. */
const MOST_NAMED = 6;

const emptySeries = (name: string, license?: string): Series => ({
  name,
  license,
  total: new Big(0),
  amounts: new Map(),
});

function addTo(series: Series, column: string, amount: Big): void {
  series.total = series.total.plus(amount);
  series.amounts.set(column, amount.plus(series.amounts.get(column) ?? 0));
}

/** Adds up a report's rows as they arrive, by series and by hour, day or month. */
export class SeriesSums {
  private readonly byName = new Map<string, Series>();
  private readonly all = emptySeries("");

  /** `amount` is undefined if the license lacks the meter. */
  add(name: string, license: string, column: string, amount: string | undefined): void {
    const series = entryOf(this.byName, name, () => emptySeries(name, license));
    if (series.license !== license) series.license = undefined;
    if (amount === undefined) return;
    for (const each of [series, this.all]) addTo(each, column, new Big(amount));
  }

  /** The largest series, followed by one that sums up the rest. They are copies, so later rows do not change them. */
  largest(): Series[] {
    const allSeries = sortedByAmount([...this.byName.values()], ({ total }) => total.toFixed());
    // If only one series is left over, it keeps its name instead of becoming "1 other".
    const count = allSeries.length === MOST_NAMED + 1 ? allSeries.length : MOST_NAMED;
    const named = allSeries.slice(0, count).map((series) => ({ ...series, amounts: new Map(series.amounts) }));
    const others = allSeries.slice(count);
    if (others.length === 0) return named;
    const rest = emptySeries(pluralize(others.length, "other"));
    for (const [column, amount] of others.some(({ amounts }) => amounts.size > 0) ? this.all.amounts : []) {
      const left = named.reduce((sum, { amounts }) => sum.minus(amounts.get(column) ?? 0), amount);
      addTo(rest, column, left);
    }
    return [...named, rest];
  }
}
