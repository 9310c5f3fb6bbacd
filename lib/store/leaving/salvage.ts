import { headSchema } from "../../model/commit/state.ts";
import type { Action } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import { formatOf, type Item, upgraded } from "../dynamo/formats.ts";
import { keys } from "../dynamo/keys.ts";
import { UnreadableState } from "../faults.ts";
import { parseHead } from "../license/heads.ts";
import { journalSchema } from "../license/journal.ts";
import { type JobOf, jobAction } from "./jobs.ts";

/** What can still be told from a head that cannot be read. */
export interface BrokenHead {
  /** As stored, whatever it is. */
  version: unknown;
  catalog: JobOf<"delete">["catalog"] | undefined;
  firstBook: string | undefined;
}

/** Undefined if the license's head can be read, or it has none. */
export async function readBrokenHead(db: Database, license: string): Promise<BrokenHead | undefined> {
  const item = await db.getIsolated(keys.head(license));
  if (!item || isReadable(item)) return undefined;
  const { version, catalog, firstBook } = upgraded({ ...item, f: item.f === 1 ? 1 : formatOf(item.pk) });
  return {
    version,
    catalog: headSchema.shape.catalog.safeParse(catalog).data,
    firstBook: typeof firstBook === "string" ? firstBook : undefined,
  };
}

function isReadable(item: Item): boolean {
  try {
    parseHead(item);
    return true;
  } catch (error) {
    if (error instanceof UnreadableState) return false;
    throw error;
  }
}

/**
 * Writes an empty head, and with it the job that deletes the license, so that it never lives on without its usage.
 * False if the head has changed since it was read.
 */
export function replaceForDeletion(
  db: Database,
  license: string,
  broken: BrokenHead,
  job: JobOf<"delete">,
): Promise<boolean> {
  const now = db.clock.now();
  // None of these numbers may go back. Versions follow the clock, and the rest grow far more slowly than it does.
  const version = Math.max(now, (headSchema.shape.version.safeParse(broken.version).data ?? 0) + 1);
  const head = headSchema.parse({ version, at: now, revision: now, removals: now, catalog: job.catalog });
  const journal = journalSchema.parse({ folded: now, folding: now, sealed: now });
  const put = { ...head, journal, firstBook: broken.firstBook };
  // The old head's reminders would outlive a head that knows nothing of them.
  const reminders = [keys.cutReminder(license), keys.foldReminder(license)].map((at): Action => ({ at, delete: true }));
  return db.tryWrite(
    { at: keys.head(license), put, when: ["version", broken.version] },
    jobAction(license, job, now),
    ...reminders,
  );
}
