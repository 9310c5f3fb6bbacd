import * as z from "zod";
import { compareUtf8, firstItems } from "../base/collections.ts";
import { countFitting, decodeCursor, encodeCursor } from "../base/cursor.ts";
import type { Address } from "./dynamo/actions.ts";
import type { Database } from "./dynamo/database.ts";
import type { Item } from "./dynamo/formats.ts";
import type { Range } from "./dynamo/keys.ts";

export interface Page<T> {
  items: T[];
  next: string | null;
}

/** A page that its reader may cut short: `cursors[n]` resumes after `items[n]`. */
export interface StoredPage<T> extends Page<T> {
  cursors: string[];
}

export interface PageOptions {
  cursor?: string | undefined;
  size: number;
  newestFirst?: boolean;
}

/**
 * A cursor's content: the index of the range, the last sort key, and a smaller page size if the last page had to be cut
 * short.
 */
const positionSchema = z.tuple([z.int().min(0), z.string().min(1).max(1024), z.int().min(1).optional()]);

/** Reads up to `size` items with consistent reads, going through the ranges one after another. */
export async function readPage<T>(
  db: Database,
  ranges: Range[],
  { cursor, size: most, newestFirst }: PageOptions,
  parse: (item: Item) => T,
): Promise<StoredPage<T>> {
  const isInRange = ([range, key]: z.output<typeof positionSchema>): boolean =>
    key.startsWith(ranges[range]?.prefix ?? "");
  const [first, after, enough = most] =
    cursor === undefined ? [0] : decodeCursor(positionSchema.refine(isInRange), cursor);
  const size = Math.min(most, enough);
  const items: T[] = [];
  const cursors: string[] = [];
  for (const [index, range] of ranges.entries()) {
    if (index < first) continue;
    const options = { after: index === first ? after : undefined, size: size + 1 - items.length, newestFirst };
    for await (const item of db.itemsOf(range, options)) {
      if (items.length === size) return { items, cursors, next: cursors.at(-1) ?? null };
      items.push(parse(item));
      cursors.push(encodeCursor([index, item.sk]));
    }
  }
  return { items, cursors, next: null };
}

/**
 * Turns each item of a `readPage` result into its rows, and ends the page early if they grow too large for a response.
 */
export async function pageOfRows<F, T>(page: StoredPage<F>, rowsOf: (item: F) => Promise<T[]>): Promise<Page<T>> {
  const groups = await Promise.all(page.items.map((item) => rowsOf(item)));
  const fitting = countFitting(groups);
  const last = page.cursors[fitting - 1];
  if (fitting === groups.length || !last) return { items: groups.flat(), next: page.next };
  const [range, after] = decodeCursor(positionSchema, last);
  return { items: groups.slice(0, fitting).flat(), next: encodeCursor([range, after, 2 * fitting]) };
}

const RANGES_AT_ONCE = 64;

const rangesPositionSchema = z.object({
  /** The last partition that has been begun. */
  begun: z.string(),
  /** The partitions that have been begun and not finished, each with the last sort key read. */
  open: z.array(z.tuple([z.string(), z.string()])),
});

/**
 * Reads the addresses of the next items of many ranges in parallel, up to `size` from each. No two ranges may share a
 * partition.
 */
export async function pageOfAddresses(
  db: Database,
  all: Range[],
  cursor: string | undefined,
  size: number,
): Promise<Page<Address>> {
  const position = cursor === undefined ? { begun: "", open: [] } : decodeCursor(rangesPositionSchema, cursor);
  const lastKeys = new Map(position.open);
  const waiting = all.filter(({ pk }) => compareUtf8(pk, position.begun) > 0).sort((a, b) => compareUtf8(a.pk, b.pk));
  const fresh = waiting.splice(0, RANGES_AT_ONCE - lastKeys.size);
  const read = async (range: Range): Promise<Address[]> => {
    const items = await firstItems(db.itemsOf(range, { after: lastKeys.get(range.pk), size }), size);
    return items.map(({ sk }) => ({ table: range.table, pk: range.pk, sk: String(sk) }));
  };
  const pages = await Promise.all([...all.filter(({ pk }) => lastKeys.has(pk)), ...fresh].map(read));
  const open = pages.flatMap((page) => page.slice(size - 1).map(({ pk, sk }) => [pk, sk]));
  const isLast = open.length === 0 && waiting.length === 0;
  return {
    items: pages.flat(),
    next: isLast ? null : encodeCursor({ begun: fresh.at(-1)?.pk ?? position.begun, open }),
  };
}
