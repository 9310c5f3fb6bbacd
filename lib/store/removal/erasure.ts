import { isDeepStrictEqual } from "node:util";
import type { BlockRecord } from "../../model/blocks/block.ts";
import type { License } from "../../model/catalog/license.ts";
import type { Erasure } from "../../model/removal/erasure.ts";
import { keysBook } from "../../model/usage/books.ts";
import { isKept } from "../../model/usage/journal.ts";
import { type Scope, scopeOfKey } from "../../model/usage/scope.ts";
import { type Address, deleteAction } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import type { Item } from "../dynamo/formats.ts";
import { gzipJson, readItem } from "../dynamo/items.ts";
import { keys, ranges } from "../dynamo/keys.ts";
import { tryParse, UnreadableState } from "../faults.ts";
import { storedBlockSchema } from "../license/block-records.ts";
import { storedCallsSchema } from "../license/calls.ts";
import { UnknownLicense } from "../license/catalogs.ts";
import { storedReviewSchema } from "../license/commit.ts";
import { listedBooks } from "../license/counters.ts";
import { fold, type MarkedWork, raiseBarrier, writeUnlessBarred } from "../license/folds.ts";
import { readHead } from "../license/heads.ts";
import { readableEntries, storedHistorySchema } from "../license/history.ts";
import { deleteFoldedPages } from "../license/journal.ts";
import { appendLines, decodeLines } from "../license/lines.ts";
import { grantNoteSchema } from "../license/wallets.ts";
import { type Page, pageOfAddresses, readPage } from "../paging.ts";
import type { Store } from "../store.ts";
import { rewriteItem } from "./rewrite.ts";

/** What one step of an erasure did: how many things it erased, and the cursor of the next step. */
export interface Stepped {
  count: number;
  next: string | null;
}

const KEYS_PER_READ = 2000;

/**
 * Folds the whole journal, so that the end user's value is left only in counters and calls, and bars any stalled fold
 * from writing it again.
 */
export async function foldForGood(store: Store, license: string): Promise<void> {
  const { db } = store;
  // Fold twice: the first call may only finish a fold that was under way, which leaves the latest lines out.
  await fold(store, license, "start-now");
  await fold(store, license, "start-now");
  const { head, journal } = await readHead(db, license);
  const { folded } = journal;
  // In a deleted license, `folded` is the deletion's own mark, and a barrier there would stop the deletion.
  if (head.deleted) throw new UnknownLicense(license);
  await raiseBarrier(db, { license, mark: folded });
  await deleteFoldedPages(db, license, folded);
}

/** Looks through some more of the license's keys, and deletes the end user's counters. */
export async function eraseCounters(
  db: Database,
  license: string,
  erasure: Erasure,
  cursor?: string,
): Promise<Stepped> {
  const books = (await listedBooks(db, license)).filter((book) => book.startsWith(keysBook("")));
  const partitions = books.flatMap((book) => ranges.counters(license, book));
  const { items, next } = await pageOfAddresses(db, partitions, cursor, KEYS_PER_READ);
  const own = items.filter(({ sk }) => erasure.isKeyOf(scopeOfKey(license, sk)));
  await Promise.all(own.map((at) => db.write([{ at, delete: true }])));
  return { count: own.length, next };
}

const CALL_ITEMS_PER_READ = 50;

/** Looks through some more of the license's calls, and counts those that it takes the end user's value out of. */
export async function eraseFromCalls(
  db: Database,
  { id, pers }: License,
  erasure: Erasure,
  cursor?: string,
): Promise<Stepped> {
  const rewrite = (first: Item): Promise<number> =>
    rewriteItem(db, { table: "ledger", attribute: "deflated" }, first, (item) => {
      const lines = decodeLines(id, readItem(storedCallsSchema, item).deflated).filter(isKept);
      const rests = lines.map((line) => erasure.restOfLine(line, pers));
      const count = rests.filter((rest, index) => rest !== lines[index]).length;
      return count > 0 ? { count, rest: appendLines(undefined, rests) } : undefined;
    });
  const { items, next } = await readPage(db, [ranges.calls(id)], { cursor, size: CALL_ITEMS_PER_READ }, (item) => item);
  let count = 0;
  // One at a time, since together they could be too large for the transaction that they would share.
  for (const item of items) count += await rewrite(item);
  return { count, next };
}

const PAGE_COMMITS = 500;

const addressOf = ({ pk, sk }: Item): Address => ({ table: "blocks", pk: String(pk), sk: String(sk) });

function pageOfHistoryItems(db: Database, license: string, cursor?: string): Promise<Page<Item>> {
  return readPage(db, [ranges.history(license)], { cursor, size: PAGE_COMMITS }, (item) => item);
}

/** Takes the end user out of a page of the history, and counts the entries that it removes or changes. */
export async function eraseFromHistory(
  db: Database,
  license: string,
  erasure: Erasure,
  cursor?: string,
): Promise<Stepped> {
  const rewrite = (first: Item): Promise<number> =>
    rewriteItem(db, { table: "blocks", attribute: "gzip" }, first, (item) => {
      const { entries } = readItem(storedHistorySchema, item);
      const rests = entries.map((entry) => erasure.restOf(entry));
      const count = rests.filter((rest, index) => !isDeepStrictEqual(rest, entries[index])).length;
      const kept = rests.filter((rest) => rest !== undefined);
      return count > 0 ? { count, rest: kept.length > 0 ? gzipJson(kept) : undefined } : undefined;
    });
  const { items, next } = await pageOfHistoryItems(db, license, cursor);
  const counts = await Promise.all(items.map(rewrite));
  return { count: counts.reduce((sum, count) => sum + count, 0), next };
}

/** Deletes a page of the history. Its adjustments' markers go first, since only the history says which they are. */
export async function deleteHistory(db: Database, work: MarkedWork, cursor?: string): Promise<string | null> {
  const { items, next } = await pageOfHistoryItems(db, work.license, cursor);
  const adjustments = items.flatMap(readableEntries).filter((entry) => entry.type === "adjustment");
  const markers = adjustments.map(({ id }) => keys.marker({ kind: "adjustment", id }));
  await writeUnlessBarred(db, work, items.map(addressOf).map(deleteAction), markers.map(deleteAction));
  return next;
}

const PAGE_RECORDS = 500;

export interface FoundRecord {
  scope: Scope;
  /** The record, or undefined if it is damaged. */
  record: BlockRecord | undefined;
}

/** A page of a license's block records, including those of lifted blocks and damaged ones. */
export function pageOfRecords(db: Database, license: string, cursor?: string): Promise<Page<FoundRecord>> {
  const range = ranges.blockRecords(license);
  const parse = (item: Item): FoundRecord => {
    const stored = tryParse(() => readItem(storedBlockSchema, item));
    if (!(stored instanceof UnreadableState)) return { scope: stored.record.scope, record: stored.record };
    return { scope: scopeOfKey(license, String(item.sk).slice(range.prefix.length)), record: undefined };
  };
  return readPage(db, [range], { cursor, size: PAGE_RECORDS }, parse);
}

/**
 * Deletes these scopes' records if they are final lifts (`isLast`) with nothing to send. An unsent one is deleted when
 * it is delivered.
 */
export async function dropLastLifts(db: Database, scopes: Scope[]): Promise<void> {
  const drop = async (scope: Scope): Promise<void> => {
    const at = keys.blockRecord(scope);
    const stored = await db.readIsolated(at, storedBlockSchema);
    if (stored?.record.isLast && !stored.isUnsent)
      await db.write([{ at, delete: true, when: ["version", stored.version] }]);
  };
  await Promise.all(scopes.map(drop));
}

export async function eraseFromGrantNotes(db: Database, license: string, erasure: Erasure): Promise<void> {
  for await (const first of db.itemsOf(ranges.grantNotes(license))) {
    await rewriteItem(db, { table: "ledger", attribute: "note" }, first, (item) => {
      const { note } = readItem(grantNoteSchema, item);
      return erasure.isQuotedIn(note) ? { count: 1, rest: erasure.takenOutOf(note) } : undefined;
    });
  }
}

/** The tokens, or `WHOLE_LICENSE`, whose reviews have stopped part of the way. */
export async function reviewsUnderWay(db: Database, license: string): Promise<string[]> {
  const tokens: string[] = [];
  for await (const item of db.itemsOf(ranges.reviews(license))) {
    if (readItem(storedReviewSchema, item).pass.cursor !== undefined) tokens.push(String(item.sk).slice(1));
  }
  return tokens;
}
