import pMap from "p-map";
import * as z from "zod";
import { compareUtf8 } from "../../base/collections.ts";
import { digest } from "../../base/digest.ts";
import { PARK_REASONS, type Rejection } from "../../model/usage/event.ts";
import { type Condition, IS_NEW } from "../dynamo/actions.ts";
import { type BlobRef, blobDeletions, deleteBlob, getBlob, putBlob } from "../dynamo/blobs.ts";
import type { Database } from "../dynamo/database.ts";
import type { Item } from "../dynamo/formats.ts";
import { readItem } from "../dynamo/items.ts";
import { keys } from "../dynamo/keys.ts";
import { tryParse, UnreadableState } from "../faults.ts";
import { migrateParkedRows } from "../migration/parked.ts";
import type { PageOptions, StoredPage } from "../paging.ts";
import { addInOrder, arrivalTimeOf, type NewRow, pageInOrder } from "./order.ts";

// Each parked row has a partition of its own, so that a flood of them is not limited to one partition's throughput.
// `order.ts` keeps them in order.

const SOURCES = ["usage", "tms"] as const;

const parkedSchema = z.object({
  id: z.string(),
  source: z.enum(SOURCES),
  reason: z.enum(PARK_REASONS),
  detail: z.string(),
  client: z.string().optional(),
  arrivedAt: z.number(),
  /** The name of the batch that lists this row. `place` is the row's position in that batch. */
  arrival: z.string().optional(),
  place: z.number().optional(),
  bytes: z.number(),
  /** True if the content is many rows, one on each line. */
  isBundle: z.boolean().optional(),
  /** Set if the row is a well-formed event, so that we can tell whether it has been counted since. */
  event: z.object({ uuid: z.string(), fingerprint: z.string() }).optional(),
  content: z.union([z.instanceof(Uint8Array), z.object({ blob: z.string(), parts: z.number() })]),
});

/** A parked row. If its item is damaged it has no `content`, but can still be listed and discarded. */
export type Parked = Omit<z.output<typeof parkedSchema>, "content"> & { content?: Content };

type Content = Uint8Array | BlobRef;

export interface Parking
  extends Rejection,
    Pick<Parked, "id" | "source" | "client" | "arrivedAt" | "event" | "isBundle"> {
  row: Buffer;
}

/** A larger row's content is stored as a blob, so that listing rows stays cheap. */
const INLINE_BYTES = 2000;
const BLOBS_AT_ONCE = 20;

export function parkedId(source: Parked["source"], row: Buffer): string {
  return `${digest(row, 24)}${source === "tms" ? "-tms" : ""}`;
}

function parseParked(id: string, item: Item): Parked {
  const row = tryParse(() => readItem(parkedSchema, item));
  if (!(row instanceof UnreadableState)) return { ...row, id };
  const arrival = typeof item.arrival === "string" ? item.arrival : undefined;
  const arrivedAt = arrivalTimeOf(item);
  return { id, source: "usage", reason: "internal", detail: row.message, arrivedAt, arrival, bytes: 0 };
}

export async function readParked(db: Database, id: string): Promise<Parked | undefined> {
  const item = await db.get(keys.parked(id));
  if (item) return parseParked(id, item);
  await migrateParkedRows(db);
  const moved = await db.getIsolated(keys.parked(id));
  return moved && parseParked(id, moved);
}

/** Parked rows in the order of their first arrival. A page may be empty and still have a `next`. */
export async function pageOfParked(db: Database, options: PageOptions): Promise<StoredPage<Parked>> {
  if (options.cursor === undefined) await migrateParkedRows(db);
  return pageInOrder(db, options, parseParked);
}

export function inArrivalOrder(rows: Parked[]): Parked[] {
  return rows.toSorted((a, b) => compareUtf8(a.arrival ?? "", b.arrival ?? "") || (a.place ?? 0) - (b.place ?? 0));
}

/** Parks rows in the order given. A row that is parked already keeps its position, and only takes the new reason. */
export async function park(db: Database, parkings: Parking[]): Promise<void> {
  const wasParked = await Promise.all(parkings.map((parking) => updateReason(db, parking)));
  const toRow = async ({ row, ...parking }: Parking): Promise<NewRow & { content: Content }> => {
    const content = await saveContent(db, row);
    return { id: parking.id, item: { ...parking, bytes: row.length, content }, when: IS_NEW, content };
  };
  const fresh = parkings.filter((_, index) => !wasParked[index]);
  const rows = await pMap(fresh, toRow, { concurrency: BLOBS_AT_ONCE });
  const parkedByOthers = await addInOrder(db, rows);
  for (const { id, content } of rows) if (parkedByOthers.has(id)) await deleteContent(db, content);
}

async function saveContent(db: Database, row: Buffer): Promise<Content> {
  return row.length <= INLINE_BYTES ? row : putBlob(db, row);
}

/**
 * Replaces a row's content with a shorter one, or removes the row if that is empty. It keeps its id and position, and
 * the old content is deleted in the same transaction. Returns false if someone else has changed the row since it was
 * read.
 */
export async function shortenParked(db: Database, parked: Parked, row: Buffer, detail: string): Promise<boolean> {
  const ours = { at: keys.parked(parked.id), when: ["bytes", parked.bytes] satisfies Condition };
  const oldParts = parked.content && "blob" in parked.content ? blobDeletions(parked.content) : [];
  if (row.length === 0) return db.tryWrite({ ...ours, delete: true }, ...oldParts);
  const content = await saveContent(db, row);
  return db.tryWrite({ ...ours, edit: { set: { content, detail, bytes: row.length } } }, ...oldParts);
}

/** Gives a parked row its new reason. Returns false if the row is not parked. */
async function updateReason(db: Database, { id, reason, detail }: Parking): Promise<boolean> {
  const at = keys.parked(id);
  // The item is not parsed, so that a damaged one cannot jam the queue.
  const known = await db.get(at);
  if (!known) return false;
  if (known.reason === reason && known.detail === detail) return true;
  return db.tryWrite({ at, edit: { set: { reason, detail } }, when: ["pk", at.pk] });
}

/** Returns undefined if the row has just been discarded, or its item is damaged. */
export async function parkedContent(db: Database, { content }: Parked): Promise<Buffer | undefined> {
  return content && ("blob" in content ? getBlob(db, content) : Buffer.from(content));
}

export async function unpark(db: Database, { id, content, arrival }: Parked): Promise<void> {
  // The condition protects a row with the same content that was parked anew after we read this one.
  if (await db.tryWrite({ at: keys.parked(id), delete: true, when: ["arrival", arrival] }))
    await deleteContent(db, content);
}

async function deleteContent(db: Database, content: Content | undefined): Promise<void> {
  if (content && "blob" in content) await deleteBlob(db, content);
}
