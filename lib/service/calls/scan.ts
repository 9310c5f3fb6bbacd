import * as z from "zod";
import type { Budget } from "../../base/clock.ts";
import { decodeCursor, encodeCursor } from "../../base/cursor.ts";
import type { KeptUse } from "../../model/calls/kept.ts";
import type { CallRange } from "../../model/calls/range.ts";
import type { StoredCalls } from "../../store/license/calls.ts";

/** A page ends after this many calls, even if few of them were wanted. */
const MOST_SCANNED = 300_000;

/** The name of a place, and how many of its calls earlier pages have covered. */
const positionSchema = z.tuple([z.string().regex(/^\d{4}-\d\d-\d\d#\d{16}$/), z.int().min(0)]);

export interface Scan {
  range: CallRange;
  cursor: string | undefined;
  budget: Budget;
  /** Takes a call or an adjustment into the page, and says whether there is room for another. */
  take(use: KeptUse): boolean;
}

/** Goes through a range's calls and adjustments until a page is full, and returns the next page's cursor. */
export async function scanCalls(calls: StoredCalls, { range, cursor, budget, take }: Scan): Promise<string | null> {
  const [first, covered] = cursor === undefined ? [undefined, 0] : decodeCursor(positionSchema, cursor);
  let scanned = 0;
  for await (const { place, uses } of calls.in(range, first)) {
    if (place !== first && scanned > 0 && (scanned >= MOST_SCANNED || budget() <= 0)) return encodeCursor([place, 0]);
    const start = place === first ? covered : 0;
    const last = uses.findIndex((use, index) => index >= start && !take(use));
    if (last >= 0) return encodeCursor([place, last + 1]);
    scanned += uses.length + 1;
  }
  return null;
}
