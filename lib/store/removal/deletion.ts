import { headSchema } from "../../model/commit/state.ts";
import { deleteAction } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import { formatOf, upgraded } from "../dynamo/formats.ts";
import { keys, type Range, ranges } from "../dynamo/keys.ts";
import { tryParse, UnreadableState } from "../faults.ts";
import { listedBooks } from "../license/counters.ts";
import { type MarkedWork, writeUnlessBarred } from "../license/folds.ts";
import { parseHead, readHeadWhere } from "../license/heads.ts";
import { journalSchema } from "../license/journal.ts";
import { rangeOfLinks } from "../links.ts";
import { migrateLicense, parseFormerHead } from "../migration/license.ts";
import { pageOfAddresses } from "../paging.ts";
import { ERASURE_PREFIX, type JobOf, jobAction } from "./jobs.ts";

const ITEMS_PER_READ = 200;

/** A deletion that is still removing its license's items. `at` is when the license was deleted. */
export interface Deletion extends MarkedWork {
  at: number;
}

/** Returns undefined unless the license has been deleted and its items are still being removed. */
export async function readDeletion(db: Database, license: string): Promise<Deletion | undefined> {
  const stored = await readHeadWhere(db, license, (head) => head.deleted !== undefined);
  const { deleted } = stored.head;
  if (stored.needsMigration) return migrateLicense(db, license).then(() => readDeletion(db, license));
  return deleted && !deleted.isDone ? { license, mark: stored.journal.folded, at: deleted.at } : undefined;
}

async function deleteSome(db: Database, deletion: Deletion, all: Range[], cursor?: string): Promise<string | null> {
  const { items, next } = await pageOfAddresses(db, all, cursor, ITEMS_PER_READ);
  await writeUnlessBarred(db, deletion, items.map(deleteAction));
  return next;
}

/**
 * Deletes some of the items whose keys follow from the license's id. The history and the list of books have stages of
 * their own.
 */
export function deleteOwnItems(db: Database, deletion: Deletion, cursor?: string): Promise<string | null> {
  const { license } = deletion;
  const own: Range[] = [
    ranges.journal(license),
    ranges.calls(license),
    ranges.reviews(license),
    ...ranges.tokenConsumers(license),
    { ...ranges.jobs(license), prefix: ERASURE_PREFIX },
    ranges.grantNotes(license),
    ranges.grantPages(license),
    ranges.statements(license),
    ranges.messages(license),
    rangeOfLinks(license),
    keys.wallet(license),
    keys.lineage(license),
  ];
  return deleteSome(db, deletion, own, cursor);
}

export async function deleteCounters(db: Database, deletion: Deletion, cursor?: string): Promise<string | null> {
  const books = await listedBooks(db, deletion.license);
  const partitions = books.flatMap((book) => ranges.counters(deletion.license, book));
  return deleteSome(db, deletion, partitions, cursor);
}

export function deleteBookList(db: Database, deletion: Deletion, cursor?: string): Promise<string | null> {
  return deleteSome(db, deletion, [ranges.books(deletion.license)], cursor);
}

/** What can be salvaged from a damaged head. */
export interface BrokenHead {
  /** The version as it is stored, which may not even be a number. */
  version: unknown;
  catalog: JobOf<"delete">["catalog"] | undefined;
  firstBook: string | undefined;
}

/** Returns undefined if the license's head can be read, or it has none. */
export async function readBrokenHead(db: Database, license: string): Promise<BrokenHead | undefined> {
  const item = await db.getIsolated(keys.head(license));
  if (!item || !(tryParse(() => [parseHead(item), parseFormerHead(item)]) instanceof UnreadableState)) return undefined;
  const { version, catalog, firstBook } = upgraded({ ...item, f: item.f === 1 ? 1 : formatOf(item.pk) });
  return {
    version,
    catalog: headSchema.shape.catalog.safeParse(catalog).data,
    firstBook: typeof firstBook === "string" ? firstBook : undefined,
  };
}

/**
 * Replaces a damaged head with an empty one. The deletion's job is written in the same transaction, or a crash could
 * leave a live license with no usage. Returns false if the head has changed since it was read.
 */
export function replaceForDeletion(
  db: Database,
  license: string,
  broken: BrokenHead,
  job: JobOf<"delete">,
): Promise<boolean> {
  const now = db.clock.now();
  // The version, revision, removals and page numbers must never go back, and their old values are unknown. The time is
  // safe for all: versions follow the clock, and the rest grow far more slowly.
  const version = Math.max(now, (headSchema.shape.version.safeParse(broken.version).data ?? 0) + 1);
  const head = headSchema.parse({ version, at: now, revision: now, removals: now, catalog: job.catalog });
  const journal = journalSchema.parse({ folded: now, folding: now, sealed: now });
  const put = { ...head, journal, firstBook: broken.firstBook };
  // The new head knows nothing of the old one's reminders, so nothing else would ever delete them.
  const reminders = [keys.cutReminder(license), keys.foldReminder(license)].map(deleteAction);
  return db.tryWrite(
    { at: keys.head(license), put, when: ["version", broken.version] },
    jobAction(license, job, now),
    ...reminders,
  );
}
