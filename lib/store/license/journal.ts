import * as z from "zod";
import { HOUR_MS } from "../../base/time.ts";
import type { Line } from "../../model/usage/journal.ts";
import { reminderAction } from "../delivery/due.ts";
import type { Action } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import { keys, padded, ranges } from "../dynamo/keys.ts";
import { appendLines, decodeLines } from "./lines.ts";

// A journal holds the usage that is not in the counters yet. Its newest lines are stored in the head, as its tail. When
// the tail grows too large it is sealed: written as the next page. Pages are numbered from 1 and never change.

export const journalSchema = z.object({
  /** The pages up to this one are in the counters, and may be gone. */
  folded: z.number().default(0),
  /** The last page that the running fold takes. It equals `folded` if no fold is under way. */
  folding: z.number().default(0),
  sealed: z.number().default(0),
  /** How many lines lie past `folding`, those of the tail included. */
  lines: z.number().default(0),
  tailLines: z.number().default(0),
  tail: z.instanceof(Uint8Array).optional(),
  /** No event of a page up to `folding` arrived later than this. An earlier release did not note it. */
  foldedUntil: z.number().optional(),
  /** When the sweep should fold the journal. It is set whenever there are pages to fold. */
  dueAt: z.number().optional(),
});
export type Journal = z.output<typeof journalSchema>;

export interface JournalBounds {
  /** Every cold function must read all that is not folded, so a fold starts at this many lines or pages. */
  lines: number;
  pages: number;
  tailBytes: number;
  /** How much of all licenses' state a function keeps in memory. */
  cachedCells?: number;
}

/** A write is billed by the kilobyte, so `tailBytes` is what keeps a usual head within one. */
export const JOURNAL_BOUNDS: JournalBounds = { lines: 10_000, pages: 400, tailBytes: 640 };
/** Work that spans many licenses reads no more of their journals into memory than this. */
export const JOURNALS_AT_ONCE = 50;
const FOLD_EVERY_MS = HOUR_MS;
/** Whoever fills a journal has this long to fold it before the sweep does. */
const FOLD_LEASE_MS = 60_000;

export function isFull({ lines, sealed, folding }: Journal, bounds: JournalBounds): boolean {
  return lines >= bounds.lines || sealed - folding >= bounds.pages;
}

/**
 * What a commit does about folding. `start` begins a fold if one is due, and `start-now` even if not. `finish` ends the
 * fold that took the pages up to that number. `drop` discards every line for a deletion, and skips a page number to
 * serve as the deletion's mark.
 */
export type FoldStep = "start" | "start-now" | "drop" | { finish: number };

export interface JournalChange {
  lines: Line[];
  foldStep: FoldStep | undefined;
  now: number;
  /** The latest arrival of any event that has been counted. */
  arrivedAt: number;
  bounds: JournalBounds;
}

/** The journal after a commit, and the actions that the commit needs beside its head. */
export function changeJournal(
  license: string,
  before: Journal,
  change: JournalChange,
): { journal: Journal; actions: Action[] } {
  const { lines, foldStep, now, arrivedAt, bounds } = change;
  const next = before.sealed + 1;
  const journal =
    foldStep === "drop" ? journalSchema.parse({ folded: next, folding: next, sealed: next }) : { ...before };
  const actions: Action[] = [];
  if (lines.length > 0) {
    journal.tail = appendLines(before.tail, lines);
    journal.tailLines += lines.length;
    journal.lines += lines.length;
  }
  const isDue = isFull(before, bounds) || (before.dueAt !== undefined && before.dueAt <= now);
  const startsFold = (foldStep === "start-now" || (foldStep === "start" && isDue)) && before.folding === before.folded;
  if (journal.tail && (startsFold || journal.tail.length > bounds.tailBytes)) {
    actions.push({ at: keys.journalPage(license, ++journal.sealed), put: { deflated: journal.tail } });
    journal.tail = undefined;
    journal.tailLines = 0;
  }
  if (startsFold) {
    journal.folding = journal.sealed;
    journal.foldedUntil = arrivedAt;
    journal.lines = 0;
  }
  if (typeof foldStep === "object" && foldStep.finish === before.folding && before.folding > before.folded) {
    journal.folded = journal.folding;
    journal.dueAt = undefined;
  }
  if (journal.sealed > journal.folded) {
    const latest = now + (isFull(journal, bounds) ? FOLD_LEASE_MS : FOLD_EVERY_MS);
    journal.dueAt = Math.min(journal.dueAt ?? latest, latest);
  }
  if (journal.dueAt !== before.dueAt) actions.push(reminderAction(keys.foldReminder(license), license, journal.dueAt));
  return { journal, actions };
}

const pageSchema = z.object({ deflated: z.instanceof(Uint8Array) });

/** Returns undefined if the page does not exist. */
export async function readJournalPage(db: Database, license: string, page: number): Promise<Line[] | undefined> {
  // The head may be seen before the page that was written with it.
  const stored = await db.readExpected(keys.journalPage(license, page), pageSchema);
  return stored && decodeLines(license, stored.deflated);
}

/** Deletes every page up to `folded`, including any that an earlier fold left behind when it crashed. */
export async function deleteFoldedPages(db: Database, license: string, folded: number): Promise<void> {
  const pages: number[] = [];
  const rows = db.query("ledger", {
    KeyConditionExpression: "pk = :pk AND sk <= :last",
    ExpressionAttributeValues: { ":pk": ranges.journal(license).pk, ":last": padded(folded) },
    ProjectionExpression: "sk",
  });
  for await (const { sk } of rows) pages.push(Number(sk));
  await db.deleteAll(
    "ledger",
    pages.map((page) => keys.journalPage(license, page)),
  );
}
