import assert from "node:assert";
import * as z from "zod";
import { type ClockInterval, contains, windowAt } from "../../base/calendar.ts";
import { memoize } from "../../base/memoize.ts";
import { periodAt, splitPeriodId } from "../balance/periods.ts";
import type { License } from "../catalog/license.ts";
import { NO_QUOTA } from "../catalog/schema.ts";
import type { Draft } from "../commit/draft.ts";
import type { Lineage } from "../commit/state.ts";
import type { LicenseView } from "../commit/view.ts";

// A book is a set of totals: those of one period of a quota, one gap between quotas, one window of an interval, or one
// month's days. The first letter of its name says which: q, g, w or d. With `k:` or `p:` before it, a name is that of
// the book's keys or pieces.

export interface Book {
  name: string;
  /** Set for a window's book, whose totals are of no use after this time. */
  endsAt?: number | undefined;
}

/** The books of one period or window. A total is the sum over all of them, and new usage goes to the first. */
export interface BookSet {
  names: string[];
  endsAt?: number;
}

export function writtenBook({ names: [name], endsAt }: BookSet): Book {
  assert(name !== undefined, "usage is added only where there is a book");
  return { name, endsAt };
}

/** The totals of `per` keys may be very many, so they have a book of their own beside each. */
export function keysBook(book: string): string {
  return `k:${book}`;
}

/** Usage outside any quota, with the times of its earliest and latest event. */
export const gapSchema = z.object({ book: z.string(), first: z.number(), last: z.number() });
export type Gap = z.output<typeof gapSchema>;

/**
 * The gaps that no period has taken over. The one used last is kept in the head, since each of its events changes it.
 */
export function gapsOf({ lineage, head }: Pick<LicenseView, "lineage" | "head">): Gap[] {
  return head.gap ? [...lineage.gaps, head.gap] : lineage.gaps;
}

/** The name of a period's book, unless an edit has given it others. */
export function usualBook({ renames }: Pick<Lineage, "renames">, period: string): string {
  const parts = renames.length > 0 ? splitPeriodId(period) : undefined;
  const rename = renames.find(({ quota }) => quota === parts?.quota);
  return parts && rename ? `${rename.books}/${parts.day}` : `q:${period}`;
}

const takenBooks = memoize((books: Lineage["books"]): Set<string> => new Set([...books.values()].flat()));

/** A period's books. There are none if another period has taken its usage over. */
export function booksOfPeriod(lineage: Pick<Lineage, "books" | "renames">, period: string): string[] {
  const isFree = (name: string): boolean => !takenBooks(lineage.books).has(name);
  return lineage.books.get(period) ?? [usualBook(lineage, period)].filter(isFree);
}

/** `quota` is a period's id, or `NO_QUOTA`. */
export function quotaBooks(view: LicenseView, quota: string): BookSet {
  return { names: quota === NO_QUOTA ? gapsOf(view).map(({ book }) => book) : booksOfPeriod(view.lineage, quota) };
}

export function windowBooks(license: License, interval: ClockInterval, at: number): Required<BookSet> {
  const { from, until } = windowAt(interval, license.timezone, at);
  return { names: [`w:${interval}@${from}`], endsAt: until };
}

/** The books of the period that holds `at`. Outside any quota, it widens a gap or begins one, and returns its book. */
export function enterBooks(draft: Draft, at: number): BookSet {
  const { license, head, lineage } = draft;
  const period = periodAt(license, at);
  if (period) return quotaBooks(draft, period.id);

  const widened = ({ book, first, last }: Gap): Gap => ({ book, first: Math.min(first, at), last: Math.max(last, at) });
  const holdsNoQuota = ({ first, last }: Gap): boolean =>
    license.quotas.every(({ from, until }) => until <= first || from > last);
  const gaps = gapsOf(draft);
  const found = gaps.findLast((gap) => holdsNoQuota(widened(gap)));
  const gap = widened(found ?? { book: `g:${head.revision}.${gaps.length}`, first: at, last: at });
  if (found !== head.gap) draft.setLineage({ ...lineage, gaps: gaps.filter((each) => each !== found) });
  head.gap = gap;
  return { names: [gap.book] };
}

/** Gives each gap to the period that now covers all of its usage, if there is one. */
export function takeOverGaps(draft: Draft): void {
  for (const gap of gapsOf(draft)) {
    const { license, head, lineage } = draft;
    const period = periodAt(license, gap.first);
    if (!period || !contains(period, gap.last)) continue;
    const books = new Map(lineage.books).set(period.id, [...booksOfPeriod(lineage, period.id), gap.book]);
    draft.setLineage({ ...lineage, books, gaps: lineage.gaps.filter((each) => each !== gap) });
    if (head.gap === gap) head.gap = undefined;
  }
}

/** The books of the windows that are open at `now`. */
export function openWindowNames(license: License, now: number): string[] {
  return license.intervals.flatMap((interval) => windowBooks(license, interval, now).names);
}
