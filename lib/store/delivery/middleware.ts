import * as z from "zod";
import type { BlockRecord } from "../../model/blocks/block.ts";
import { nextRetry } from "../../model/blocks/tms.ts";
import { type Warning, warningsOf } from "../../model/commit/history.ts";
import type { Database } from "../dynamo/database.ts";
import { type Item, kindOf } from "../dynamo/formats.ts";
import { readItem, timeToLive } from "../dynamo/items.ts";
import { ranges } from "../dynamo/keys.ts";
import { LIFT_KEPT_MS, storedBlockSchema } from "../license/block-records.ts";
import { storedHistorySchema } from "../license/history.ts";
import { type PageOptions, readPage, type StoredPage } from "../paging.ts";
import { type ChangeRef, SENT, unsentShape } from "./outbox.ts";

/** What an unsent item has to tell the middleware. */
export type OutboxContent =
  | { kind: "clients"; license: string }
  | { kind: "warnings"; warnings: Warning[] }
  | { kind: "block"; record: BlockRecord };

export interface OutboxEntry {
  change: ChangeRef;
  version: number;
  attempts: number;
  content: OutboxContent;
}

const envelopeSchema = z.object({ version: z.number(), ...unsentShape });

/** Returns undefined if the change has been sent meanwhile. */
export async function readOutboxEntry(db: Database, change: ChangeRef): Promise<OutboxEntry | undefined> {
  const item = await db.get(change);
  if (item?.unsentTo !== "middleware") return undefined;
  const { version, attempts } = readItem(envelopeSchema, item);
  return { change, version, attempts, content: contentOf(item) };
}

function contentOf(item: Item): OutboxContent {
  const kind = kindOf(item.pk);
  if (kind === "licenses") return { kind: "clients", license: String(item.sk) };
  if (kind === "history")
    return { kind: "warnings", warnings: readItem(storedHistorySchema, item).entries.flatMap(warningsOf) };
  return { kind: "block", record: readItem(storedBlockSchema, item).record };
}

/**
 * Records that a change was sent, or schedules its retry. If the item has a newer version by now, it is left alone and
 * stays unsent.
 */
export async function recordAttempt(
  db: Database,
  { change, version, attempts, content }: OutboxEntry,
  wasSent: boolean,
): Promise<void> {
  const now = db.clock.now();
  if (wasSent && content.kind === "block" && content.record.isLast) {
    await db.write([{ at: change, delete: true, when: ["version", version] }]);
    return;
  }
  const isLift = content.kind === "block" && !content.record.block;
  const set = wasSent
    ? { ...SENT, ttl: isLift ? timeToLive(now + LIFT_KEPT_MS) : undefined }
    : { ...nextRetry(attempts + 1, now) };
  await db.write([{ at: change, edit: { set }, when: ["version", version] }]);
}

/**
 * A page of all that the middleware should know: each license's clients, then the blocks. `read` parses an item, so
 * that a damaged one does not fail the page.
 */
export function pageOfContents(
  db: Database,
  options: PageOptions,
): Promise<StoredPage<{ license: string; read(): OutboxContent }>> {
  const where = [ranges.listings(), ...ranges.allBlockRecords()];
  return readPage(db, where, options, (item) => ({ license: String(item.license), read: () => contentOf(item) }));
}
