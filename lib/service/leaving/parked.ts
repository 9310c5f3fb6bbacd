import pMap from "p-map";
import { type Parked, parkedContent, readParked, shortenParked } from "../../store/parked/rows.ts";
import type { Core } from "../core.ts";
import { CONTENTS_AT_ONCE, pageToOpen, rowsIn } from "../parked/contents.ts";

const LINE_BREAK = Buffer.from("\n");

export interface Rewriting {
  /** The row itself, a shorter one, or undefined to remove it. It is called for each row of a bundle. */
  row(bytes: Buffer, parked: Parked): Promise<Buffer | undefined>;
  detail?(parked: Parked): string;
}

/** Rewrites a page of the parked rows where they stand, and counts those that it changes. */
export async function rewriteParked(
  core: Core,
  cursor: string | undefined,
  rewriting: Rewriting,
): Promise<{ count: number; next: string | null }> {
  const { db } = core;
  const rewrite = async (parked: Parked | undefined): Promise<boolean> => {
    if (!parked?.content) return false;
    const content = await parkedContent(db, parked);
    if (content) {
      const rows = rowsIn(parked, content);
      const rests = await pMap(rows, (row) => rewriting.row(row, parked), { concurrency: CONTENTS_AT_ONCE });
      const detail = rewriting.detail?.(parked) ?? parked.detail;
      if (detail === parked.detail && rests.every((rest, index) => rest === rows[index])) return false;
      const lines = rests.flatMap((rest) => (rest ? [LINE_BREAK, rest] : [])).slice(1);
      if (await shortenParked(db, parked, Buffer.concat(lines), detail)) return true;
    }
    // Another erasure may have rewritten it since it was listed.
    const latest = await readParked(db, parked.id);
    return latest?.bytes !== parked.bytes && rewrite(latest);
  };
  const { items, next } = await pageToOpen(core, cursor);
  const changed = await pMap(items, rewrite, { concurrency: CONTENTS_AT_ONCE });
  return { count: changed.filter(Boolean).length, next };
}
