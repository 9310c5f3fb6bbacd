import { gzipSync } from "node:zlib";
import * as z from "zod";
import { chunks } from "../../base/collections.ts";
import type { Draft } from "../../model/commit/draft.ts";
import { authorSchema, type HistoryEntry, historyEntrySchema } from "../../model/commit/history.ts";
import { newlyUnsent, unsentShape } from "../delivery/outbox.ts";
import type { Action } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import type { Item } from "../dynamo/formats.ts";
import { gzippedJson, readItem } from "../dynamo/items.ts";
import { keys, ranges } from "../dynamo/keys.ts";
import { tryParse, UnreadableState } from "../faults.ts";
import { type PageOptions, readPage, type StoredPage } from "../paging.ts";

const ENTRIES_PER_ITEM = 1000;
/**
 * A commit writes at most this many history items, and makes them larger instead. Otherwise many warnings could leave
 * its blocks no room in the transaction.
 */
const MOST_ITEMS = 16;

export const storedHistorySchema = z
  .object({
    ...authorSchema.shape,
    ...unsentShape,
    at: z.number(),
    version: z.number(),
    gzip: gzippedJson(z.array(historyEntrySchema)),
  })
  .transform(({ gzip, ...rest }) => ({ ...rest, entries: gzip }));

/**
 * A commit's history entries are stored together. An item with warnings is marked as unsent, which gets them to the
 * middleware.
 */
export function historyActions({ license, head, now, author, history }: Draft): Action[] {
  const perItem = Math.max(ENTRIES_PER_ITEM, Math.ceil(history.length / MOST_ITEMS));
  return chunks(history, perItem).map((entries, part) => {
    const warns = entries.some(({ type }) => type === "warning");
    const unsent = warns && { ...newlyUnsent("middleware", now), unsentSince: now };
    const put = { ...author, at: now, version: head.version, gzip: gzipSync(JSON.stringify(entries)), ...unsent };
    return { at: keys.history(license.id, head.version, part), put };
  });
}

/** A page of the history, newest first. Each item holds entries of one commit. */
export function pageOfHistory(
  db: Database,
  license: string,
  options: PageOptions,
): Promise<StoredPage<z.output<typeof storedHistorySchema>>> {
  return readPage(db, [ranges.history(license)], { ...options, newestFirst: true }, (item) =>
    readItem(storedHistorySchema, item),
  );
}

/** The entries of a history item, or none if the item is damaged. */
export function readableEntries(item: Item): HistoryEntry[] {
  const stored = tryParse(() => readItem(storedHistorySchema, item));
  return stored instanceof UnreadableState ? [] : stored.entries;
}
