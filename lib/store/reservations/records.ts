import { randomBytes } from "node:crypto";
import * as z from "zod";
import { digest } from "../../base/digest.ts";
import type { Reservation } from "../../model/reservations/lifetime.ts";
import type { Call } from "../../model/usage/call.ts";
import type { Database } from "../dynamo/database.ts";
import type { Item } from "../dynamo/formats.ts";
import { readItem, storedAmount, storedAmountSchema, timeToLive } from "../dynamo/items.ts";
import { keys, ranges } from "../dynamo/keys.ts";
import type { Hold } from "./holdings.ts";

// Each reservation is an item, written after its holds were taken. Only whoever deletes it may give them back.

export interface StoredReservation extends Reservation {
  /** Its caller and its name among that caller's. */
  id: string;
  holds: Hold[];
}

const recordSchema = z.object({
  sk: z.string(),
  aToken: storedAmountSchema,
  madeAt: z.number(),
  expiresAt: z.number(),
  keys: z.string(),
  holds: z.array(z.object({ holder: z.string(), slot: z.string(), amount: storedAmountSchema })),
});

const ID = /^[0-9a-f]{36}-[0-9a-f]{48}$/;
const LAST_TIME_MS = 16 ** 12 - 1;

const LICENSE_DIGITS = 12;

/** Names the reservations that one event could end. It starts every id of theirs. */
export function callerOf(license: string, { client, tokenId, nexus }: Call): string {
  return digest(license, LICENSE_DIGITS) + digest(JSON.stringify([client, tokenId, nexus]), 24);
}

/** Sorts the smallest first, and of equal ones the newest. */
function nameOf({ aToken, madeAt }: Reservation): string {
  const hex = (number: bigint | number, digits: number): string => number.toString(16).padStart(digits, "0");
  return hex(aToken, 20) + hex(LAST_TIME_MS - madeAt, 12) + randomBytes(8).toString("hex");
}

function parse(caller: string, item: Item): StoredReservation {
  const { sk, ...reservation } = readItem(recordSchema, item);
  return { ...reservation, id: `${caller}-${sk}` };
}

/** Returns its id. Written again, it might come back after an event had ended it, and be given back twice. */
export async function putReservation(
  db: Database,
  caller: string,
  reservation: Reservation,
  holds: Hold[],
): Promise<string> {
  const name = nameOf(reservation);
  const put = {
    ...reservation,
    aToken: storedAmount(reservation.aToken),
    holds: holds.map((hold) => ({ ...hold, amount: storedAmount(hold.amount) })),
    ttl: timeToLive(reservation.expiresAt),
  };
  await db.writeOnce({ at: keys.reservation(caller, name), put });
  return `${caller}-${name}`;
}

export function isReservationId(id: string): boolean {
  return ID.test(id);
}

export function isReservationOf(license: string, id: unknown): id is string {
  return typeof id === "string" && isReservationId(id) && id.startsWith(digest(license, LICENSE_DIGITS));
}

/** The reservation, if this very call has deleted it. */
export async function deleteReservation(db: Database, id: string): Promise<StoredReservation | undefined> {
  const [caller = "", name = ""] = id.split("-");
  const item = await db.writeOnce({ at: keys.reservation(caller, name), delete: true });
  return item && parse(caller, item);
}

/** In the order of their names, with expired ones that have not been deleted yet. */
export async function* reservationsOf(db: Database, caller: string, likely: number): AsyncGenerator<StoredReservation> {
  const range = ranges.reservations(caller);
  let read = 0;
  let after: string | undefined;
  for await (const item of db.itemsOf(range, { size: likely })) {
    yield parse(caller, item);
    if (++read < likely) continue;
    after = String(item.sk);
    break;
  }
  // A reader that needs more than was likely may need them all, so the rest come in full pages.
  if (after) for await (const item of db.itemsOf(range, { after })) yield parse(caller, item);
}
