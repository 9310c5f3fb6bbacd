import * as z from "zod";
import { distinctBy } from "../../base/collections.ts";
import { SECOND_MS } from "../../base/time.ts";
import { RECEIVERS, type Receiver } from "../../contract/receivers.ts";
import { type Address, addressId, type Edit, IS_NEW, type Key } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import type { Item } from "../dynamo/formats.ts";
import { keys } from "../dynamo/keys.ts";
import { SWITCHES, UNSENT_INDEX } from "../schema.ts";

// Any item of the blocks table can be marked as unsent. It then passes the stream's filter and appears in a sparse
// index, which is the outbox.

/**
 * Tokens for which TMS answered 404 are retried from an outbox of their own, so that they do not count as undelivered.
 */
const outboxSchema = z.enum([...RECEIVERS, "tms-404"]);
export type Outbox = z.output<typeof outboxSchema>;
export const OUTBOXES_OF: Record<Receiver, Outbox[]> = { tms: ["tms", "tms-404"], middleware: ["middleware"] };

export const unsentShape = {
  unsentTo: outboxSchema.optional(),
  unsentSince: z.number().optional(),
  retryAt: z.number().default(0),
  /**
   * The stream's filter passes only items with 0 attempts, so that recording a failure does not trigger another try at
   * once.
   */
  attempts: z.number().default(0),
};

/** The sweep waits this long before it sends a new change, so that it does not duplicate the stream's delivery. */
const STREAM_HEAD_START_MS = 3 * SECOND_MS;

export function newlyUnsent(receiver: Receiver, now: number): Item {
  return { unsentTo: receiver, retryAt: now + STREAM_HEAD_START_MS, attempts: 0 };
}

export function markUnsent(receiver: Receiver, now: number, set: Item = {}): Edit {
  return { set: { ...set, ...newlyUnsent(receiver, now) }, setIfAbsent: { unsentSince: now } };
}

export const SENT: Item = { unsentTo: undefined, unsentSince: undefined, retryAt: undefined, attempts: undefined };

const entrySchema = z.object({ pk: z.string(), sk: z.string(), unsentSince: z.number(), retryAt: z.number() });

/**
 * The address of an item that may have something unsent. Code outside the store only passes it back, and never looks
 * inside.
 */
export type ChangeRef = Address;

/** The distinct items that some stream records name, and whether a receiver was paused or resumed among them. */
export function changesInStream(streamed: Key[]): { changes: ChangeRef[]; switched: boolean } {
  const changes = streamed.filter(({ pk }) => pk !== SWITCHES).map((key): ChangeRef => ({ table: "blocks", ...key }));
  return {
    changes: distinctBy(changes, addressId),
    switched: changes.length < streamed.length,
  };
}

export interface Unsent {
  change: ChangeRef;
  since: number;
  retryAt: number;
}

/** Yields an outbox's changes. The index may lag, so the caller must read the item itself before sending. */
export async function* unsentChanges(
  db: Database,
  outbox: Outbox | `webhooks${string}`,
  pageSize: number,
  first: "oldest" | "newest" = "oldest",
): AsyncGenerator<Unsent> {
  const rows = db.query("blocks", {
    IndexName: UNSENT_INDEX,
    KeyConditionExpression: "unsentTo = :outbox",
    ExpressionAttributeValues: { ":outbox": outbox },
    Limit: pageSize,
    ScanIndexForward: first === "oldest",
  });
  for await (const row of rows) {
    const { pk, sk, unsentSince, retryAt } = entrySchema.parse(row);
    yield { change: { table: "blocks", pk, sk }, since: unsentSince, retryAt };
  }
}

/**
 * Reads a change's next retry time from its item, since the index may lag. Returns undefined if it has left this
 * outbox.
 */
export async function nextTryOf(db: Database, outbox: Outbox, change: ChangeRef): Promise<number | undefined> {
  const item = await db.get(change);
  return item?.unsentTo === outbox ? unsentShape.retryAt.parse(item.retryAt) : undefined;
}

/** A receiver that has never been resumed is paused, so that a new deployment can run beside the old system. */
export async function isPaused(db: Database, receiver: Receiver): Promise<boolean> {
  return (await db.read(keys.deliverySwitch(receiver), z.object({ paused: z.boolean() })))?.paused ?? true;
}

export async function setPaused(db: Database, receiver: Receiver, paused: boolean, by: string): Promise<void> {
  await db.write([{ at: keys.deliverySwitch(receiver), put: { paused, by, at: db.clock.now() } }]);
}

/** Resumes a receiver, unless someone has ever paused or resumed it. */
export async function startUnpaused(db: Database, receiver: Receiver): Promise<void> {
  await db.write([{ at: keys.deliverySwitch(receiver), put: { paused: false }, when: IS_NEW }]);
}
