import { pMapIterable } from "p-map";
import type * as z from "zod";
import type { Budget } from "../../base/clock.ts";
import { countFitting, decodeCursor, encodeCursor, jsonBytes, PAGE_BYTES } from "../../base/cursor.ts";
import { licensesFrom } from "../../store/license/catalogs.ts";
import { type Core, Skipped } from "../core.ts";
import { type PageOfMany, readLicense } from "./lists.ts";

/** Some items of one license, in order. */
export interface Part<Item, Note, Position> {
  items: Item[];
  /** What the page says of the license, however few of its items fit. */
  notes: Note[];
  /** Where to resume if the page has room for only this many of the items, which is at least one. */
  after(count: number): Position;
  /** Where to resume after all the items, if the license has more. */
  next?: Position | undefined;
}

interface List<Item, Note, Position> {
  /** What a cursor holds. One that names only a license must fit it, and stands for that license's start. */
  positionSchema: z.ZodType<Position>;
  /** How many licenses are read at once, and how many the page may cover. The first page has no `start`. */
  pace(start: Position | undefined): { atOnce: number; most?: number | undefined };
  /** Reads a license from its start, or from `resumed`. Returns undefined if the list leaves the license out. */
  read(license: string, resumed: Position | undefined): Promise<Part<Item, Note, Position> | undefined>;
}

/**
 * A page of a list that goes license by license, and in which one license may fill many pages. It ends when it is full
 * or its time is up, but never before its first license, so that paging moves on.
 */
export async function pageAcrossLicenses<Item, Note, Position extends { license: string }>(
  core: Core,
  { license: only, cursor }: { license?: string | undefined; cursor?: string | undefined },
  budget: Budget,
  list: List<Item, Note, Position>,
): Promise<PageOfMany<Item> & { notes: Note[] }> {
  if (only !== undefined) await readLicense(core, only);
  const fitsRequest = ({ license }: Position): boolean => (only ?? license) === license;
  const start = cursor === undefined ? undefined : decodeCursor(list.positionSchema.refine(fitsRequest), cursor);
  const { atOnce, most } = list.pace(start);
  const skipped = new Skipped(core);
  const parts = pMapIterable(
    only === undefined ? licensesFrom(core.db, start?.license) : [only],
    async (license) => {
      const resumed = license === start?.license ? start : undefined;
      return { license, part: await skipped.attempt(license, () => list.read(license, resumed)) };
    },
    { concurrency: atOnce },
  );
  const items: Item[] = [];
  const notes: Note[] = [];
  const endAt = (position: { license: string } | undefined): PageOfMany<Item> & { notes: Note[] } => ({
    items,
    notes,
    next: position ? encodeCursor(position) : null,
    unreadable: skipped.unreadable,
  });
  let room = PAGE_BYTES;
  let licenses = 0;
  for await (const { license, part } of parts) {
    const isFull = room <= 0 || budget() <= 0 || licenses === most;
    if (licenses++ > 0 && isFull) return endAt({ license });
    if (!part) continue;
    const fitting = part.items.slice(0, countFitting(part.items, room));
    for (const item of fitting) items.push(item);
    notes.push(...part.notes);
    room -= jsonBytes(fitting) + (part.notes.length > 0 ? jsonBytes(part.notes) : 0);
    if (fitting.length < part.items.length) return endAt(part.after(fitting.length));
    if (part.next) return endAt(part.next);
  }
  return endAt(undefined);
}
