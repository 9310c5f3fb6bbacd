import Big from "big.js";

/** Largest first, exactly. Doubles never reverse two decimals, so only their ties need the slow comparison. */
export function sortedByAmount<T>(rows: T[], amountOf: (row: T) => string): T[] {
  return rows
    .map((row) => {
      const exact = amountOf(row);
      return { row, exact, rough: Number(exact) };
    })
    .sort((a, b) => b.rough - a.rough || (a.exact === b.exact ? 0 : new Big(b.exact).cmp(a.exact)))
    .map(({ row }) => row);
}
