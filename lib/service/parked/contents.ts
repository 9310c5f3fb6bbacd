import { splitRows } from "../../base/json.ts";
import type { Page } from "../../store/paging.ts";
import { type Parked, pageOfParked } from "../../store/parked/rows.ts";
import type { Core } from "../core.ts";
import { PAGE_ROWS } from "./parking.ts";

export const CONTENTS_AT_ONCE = 10;
const OPENED_PAGE_BYTES = 20_000_000;

/** As many rows as can have their content read at once. */
export async function pageToOpen({ db }: Core, cursor: string | undefined): Promise<Page<Parked>> {
  const page = await pageOfParked(db, { cursor, size: PAGE_ROWS });
  const items: Parked[] = [];
  let bytes = 0;
  for (const { value: parked, cursor: next } of page.items) {
    items.push(parked);
    bytes += parked.bytes;
    if (bytes > OPENED_PAGE_BYTES) return { items, next };
  }
  return { items, next: page.next };
}

export function rowsIn({ isBundle }: Parked, content: Buffer): Buffer[] {
  return isBundle ? [...splitRows(content)] : [content];
}
