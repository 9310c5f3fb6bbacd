import type { Unreadable } from "../../../contract/views.ts";
import { LeftOut } from "../../../present/left-out.ts";

export interface List<T> {
  rows: T[];
  unreadable: Unreadable[] | undefined;
  /** There are more rows than were read. */
  isCut: boolean;
}

interface Page<T> {
  items: T[];
  next: string | null;
  unreadable?: Unreadable[] | undefined;
}

/** The list so far, after each page, until it has `most` rows. */
export async function* growingList<T>(
  pages: AsyncIterable<Page<T>>,
  most = Number.POSITIVE_INFINITY,
): AsyncGenerator<List<T>> {
  const leftOut = new LeftOut();
  let rows: T[] = [];
  for await (const { items, next } of leftOut.watch(pages)) {
    rows = rows.concat(items);
    const isCut = rows.length >= most && next !== null;
    yield { rows, unreadable: leftOut.unreadable, isCut };
    if (isCut) return;
  }
}

/** Those whose text holds what was searched for, in any letter case. */
export function matching<T>(rows: T[], search: string | undefined, textOf: (row: T) => string): T[] {
  const wanted = search?.trim().toLowerCase();
  return wanted ? rows.filter((row) => textOf(row).toLowerCase().includes(wanted)) : rows;
}
