import { isDeepStrictEqual } from "node:util";
import pMap from "p-map";
import * as z from "zod";
import type { Budget } from "../../base/clock.ts";
import { firstItems } from "../../base/collections.ts";
import { DAY_MS } from "../../base/time.ts";
import type { Draft } from "../../model/commit/draft.ts";
import type { Erasure } from "../../model/removal/erasure.ts";
import { type Endpoint, subscribesTo } from "../../model/webhooks/endpoint.ts";
import {
  isSentWhilePaused,
  MESSAGE_TYPES,
  type Message,
  messageSchema,
  messagesOf,
} from "../../model/webhooks/message.ts";
import { type ChangeRef, isPaused, SENT, type Unsent, unsentChanges } from "../delivery/outbox.ts";
import type { Action } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import type { Item } from "../dynamo/formats.ts";
import { gzipJson, gzippedJson, readItem, timeToLive } from "../dynamo/items.ts";
import { keys, ranges } from "../dynamo/keys.ts";
import { tryParse, UnreadableState } from "../faults.ts";
import { readPage } from "../paging.ts";
import { rewriteItem } from "../removal/rewrite.ts";
import { DUE_INDEX } from "../schema.ts";
import { readEndpoints } from "./endpoints.ts";

// A commit writes its messages as one item, which waits in the `unsent` index. The sender then puts a small item, a
// delivery, in the queue of each endpoint that is to get one of them. A queue is a partition of both indexes: `due` has
// it by the next try, and `unsent` by age.

/** A message is tried for this long. */
export const RETRIED_MS = 3 * DAY_MS;
/** Nothing says when the last endpoint has had a message, so its item is left to expire. */
const KEPT_MS = RETRIED_MS + DAY_MS;

const NEW_MESSAGES = "webhooks";
const partitionOf = (queue: string): `webhooks#${string}` => `webhooks#${queue}`;

const recipientSchema = z.object({ type: z.enum(MESSAGE_TYPES), queue: z.string() });
const commitSchema = z.object({ license: z.string(), version: z.number(), at: z.number() });
const waitingSchema = commitSchema.extend({ recipients: z.array(recipientSchema) });
const contentSchema = z.object({ gzip: gzippedJson(z.array(messageSchema)) });
/** `revision` counts the tries that have begun. */
const deliverySchema = commitSchema.extend({ ...recipientSchema.shape, revision: z.number(), dueAt: z.number() });
export type Delivery = z.output<typeof deliverySchema>;

/** The write that stores a commit's messages, if an endpoint is to get any. A commit with no message reads nothing. */
export async function messageActions(db: Database, draft: Draft): Promise<Action[]> {
  const caused = messagesOf(draft);
  if (caused.length === 0) return [];
  const endpoints = await readEndpoints(db);
  const wanted = caused.filter((message) => endpoints.some((endpoint) => subscribesTo(endpoint, message)));
  const messages = wanted.length > 0 && (await isPaused(db, "middleware")) ? wanted.filter(isSentWhilePaused) : wanted;
  if (messages.length === 0) return [];
  const recipients = messages.flatMap((message) =>
    endpoints.filter((each) => subscribesTo(each, message)).map(({ queue }) => ({ type: message.type, queue })),
  );
  const { license, head, now } = draft;
  const commit = { license: license.id, version: head.version, at: now, ttl: timeToLive(now + KEPT_MS) };
  const unsent = { unsentTo: NEW_MESSAGES, unsentSince: now, retryAt: now };
  const put = { ...commit, ...unsent, recipients, revision: 0, gzip: gzipJson(messages) };
  return [{ at: keys.messages(license.id, head.version), put }];
}

/** The oldest commits whose messages are in no endpoint's queue yet. */
export function newMessages(db: Database, most: number): Promise<Unsent[]> {
  return firstItems(unsentChanges(db, NEW_MESSAGES, most), most);
}

/**
 * Queues a commit's messages for those of its recipients that still exist, once. A damaged item is taken out of the
 * index, so that its fault is thrown only once.
 */
export async function queueDeliveries(db: Database, at: ChangeRef, endpoints: Endpoint[]): Promise<void> {
  const item = await db.get(at);
  if (item?.unsentTo !== NEW_MESSAGES) return;
  const taken: Action = { at, edit: { set: { ...SENT, revision: 1 } }, when: ["revision", item.revision] };
  const waiting = tryParse(() => readItem(waitingSchema, item));
  if (waiting instanceof UnreadableState) {
    await db.write([taken]);
    throw waiting;
  }
  const { recipients, ...commit } = waiting;
  const deliveries = recipients
    .filter(({ queue }) => endpoints.some((endpoint) => endpoint.queue === queue))
    .map((recipient): Action => {
      // A first try is due at once, even if the writer's clock was ahead.
      const delivery = { ...commit, ...recipient, revision: 0, dueAt: Math.min(commit.at, db.clock.now()) };
      const partition = partitionOf(recipient.queue);
      const indexed = { due: partition, unsentTo: partition, unsentSince: commit.at, retryAt: commit.at };
      return { at: addressOf(delivery), put: { ...delivery, ...indexed, ttl: item.ttl } };
    });
  await db.write([taken, ...deliveries]);
}

function addressOf({ license, version, type, queue }: Delivery): ChangeRef {
  return keys.delivery(license, version, type, queue);
}

/** Some of a queue's deliveries whose next try is due. The index may lag, so each must be claimed before it is sent. */
export async function dueDeliveries(
  db: Database,
  queue: string,
  { most, latestFirst }: { most: number; latestFirst: boolean },
): Promise<ChangeRef[]> {
  const rows = db.query("blocks", {
    IndexName: DUE_INDEX,
    KeyConditionExpression: "due = :queue AND dueAt <= :now",
    ExpressionAttributeValues: { ":queue": partitionOf(queue), ":now": db.clock.now() },
    ScanIndexForward: !latestFirst,
    Limit: most,
  });
  return (await firstItems(rows, most)).map(({ pk, sk }) => ({ table: "blocks", pk: String(pk), sk: String(sk) }));
}

/**
 * Takes a delivery for one try, by putting off the next until `until`. So two runs of the sender do not both send it,
 * and a crash only delays it. Returns undefined if it is done, or someone else has it.
 */
export async function claim(db: Database, at: ChangeRef, until: number): Promise<Delivery | undefined> {
  const delivery = await db.read(at, deliverySchema);
  return delivery && delivery.dueAt <= db.clock.now() ? reschedule(db, delivery, until, 1) : undefined;
}

/** Returns the delivery as it now is, or undefined if someone else has claimed or ended it since it was read. */
export async function reschedule(
  db: Database,
  delivery: Delivery,
  dueAt: number,
  newTries = 0,
): Promise<Delivery | undefined> {
  const set = { dueAt, revision: delivery.revision + newTries };
  const isWritten = await db.tryWrite({
    at: addressOf(delivery),
    edit: { set },
    when: ["revision", delivery.revision],
  });
  return isWritten ? { ...delivery, ...set } : undefined;
}

/** Returns undefined if the message's license has been deleted. */
export async function readMessage(db: Database, { license, version, type }: Delivery): Promise<Message | undefined> {
  return (await db.read(keys.messages(license, version), contentSchema))?.gzip.find((each) => each.type === type);
}

export async function endDelivery(db: Database, at: ChangeRef): Promise<void> {
  await db.write([{ at, delete: true }]);
}

/** A queue's oldest deliveries. */
export function backlogOf(db: Database, queue: string, most: number): Promise<Unsent[]> {
  return firstItems(unsentChanges(db, partitionOf(queue), most), most);
}

const DROPPED_AT_ONCE = 100;

/** Deletes a queue's deliveries of the messages from before a time, while the budget lasts. Returns their number. */
export async function dropBacklog(db: Database, queue: string, before: number, budget: Budget): Promise<number> {
  async function* old(): AsyncGenerator<ChangeRef> {
    for await (const { change, since } of unsentChanges(db, partitionOf(queue), DROPPED_AT_ONCE)) {
      if (since >= before || budget() <= 0) return;
      yield change;
    }
  }
  return (await pMap(old(), (at) => endDelivery(db, at), { concurrency: DROPPED_AT_ONCE })).length;
}

const ITEMS_PER_ERASURE_STEP = 500;

/** Takes the end user out of a page of a license's messages, and returns the next page's cursor. */
export async function eraseFromMessages(
  db: Database,
  license: string,
  erasure: Erasure,
  cursor?: string,
): Promise<string | null> {
  const rewrite = (first: Item): Promise<number> =>
    rewriteItem(db, { table: "blocks", attribute: "gzip" }, first, (item) => {
      // The deliveries share this partition, and hold no text.
      const messages = item.gzip ? readItem(contentSchema, item).gzip : [];
      const rests = messages.map((message) => erasure.restOfWebhook(message));
      return isDeepStrictEqual(rests, messages) ? undefined : { count: 1, rest: gzipJson(rests) };
    });
  const options = { cursor, size: ITEMS_PER_ERASURE_STEP };
  const { items, next } = await readPage(db, [ranges.messages(license)], options, (item) => item);
  await Promise.all(items.map(rewrite));
  return next;
}
