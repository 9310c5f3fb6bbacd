import * as z from "zod";
import { compareUtf8, firstItems } from "../../base/collections.ts";
import { decodeCursor, encodeCursor } from "../../base/cursor.ts";
import type { Address } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import type { Range } from "../dynamo/keys.ts";
import type { Page } from "../paging.ts";

const RANGES_AT_ONCE = 64;

const placeSchema = z.object({
  /** The last partition that has been begun. */
  begun: z.string(),
  /** Those that are not finished, each with its last sort key. */
  open: z.array(z.tuple([z.string(), z.string()])),
});

/** Where some more items of many ranges are: up to `size` of each, read side by side. No two may share a partition. */
export async function pageOfAddresses(
  db: Database,
  all: Range[],
  cursor: string | undefined,
  size: number,
): Promise<Page<Address>> {
  const place = cursor === undefined ? { begun: "", open: [] } : decodeCursor(placeSchema, cursor);
  const lastKeys = new Map(place.open);
  const waiting = all.filter(({ pk }) => compareUtf8(pk, place.begun) > 0).sort((a, b) => compareUtf8(a.pk, b.pk));
  const fresh = waiting.splice(0, RANGES_AT_ONCE - lastKeys.size);
  const read = async (range: Range): Promise<Address[]> => {
    const items = await firstItems(db.itemsOf(range, { after: lastKeys.get(range.pk), size }), size);
    return items.map(({ sk }) => ({ table: range.table, pk: range.pk, sk: String(sk) }));
  };
  const pages = await Promise.all([...all.filter(({ pk }) => lastKeys.has(pk)), ...fresh].map(read));
  const open = pages.flatMap((page) => page.slice(size - 1).map(({ pk, sk }) => [pk, sk]));
  const isLast = open.length === 0 && waiting.length === 0;
  return { items: pages.flat(), next: isLast ? null : encodeCursor({ begun: fresh.at(-1)?.pk ?? place.begun, open }) };
}
