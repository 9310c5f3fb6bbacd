import Big from "big.js";
import type { Options } from "csv-stringify";

/** Text is a name, and a `Big` an amount. */
export type Cell = string | Big | null | undefined;

export const FOR_SPREADSHEETS = {
  // Without the mark, Excel reads the file in the machine's legacy encoding.
  bom: true,
  escape_formulas: true,
  quoted_match: /[\r\n]/,
  cast: {
    // A refund's minus starts no formula.
    object: (amount) => ({ value: amount instanceof Big ? amount.toFixed() : "", escape_formulas: false }),
  },
} satisfies Options;

export function amountCell(amount: string | number | null | undefined): Cell {
  return amount === null || amount === undefined ? null : new Big(amount);
}
