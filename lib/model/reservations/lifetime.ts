import type { Amount } from "../../base/amount.ts";
import { digest } from "../../base/digest.ts";
import type { Fields } from "../../base/fields.ts";
import { DAY_MS, SECOND_MS } from "../../base/time.ts";
import { keyValue } from "../catalog/key.ts";
import type { License } from "../catalog/license.ts";
import type { Draft } from "../commit/draft.ts";
import type { Head } from "../commit/state.ts";

export interface Reservation {
  /** Its estimate, as held. */
  aToken: Amount;
  madeAt: number;
  expiresAt: number;
  /** The `keysDigest` of its call. */
  keys: string;
}

/** Every expiry is a multiple of this. */
export const FINEST_STEP_MS = 100;

/** Reservations are summed by their expiry. With at most 120 steps in a lifetime, the sums stay few. */
function stepOf(seconds: number): number {
  if (seconds <= 12) return FINEST_STEP_MS;
  if (seconds <= 120) return SECOND_MS;
  return seconds <= 600 ? 5 * SECOND_MS : 30 * SECOND_MS;
}

/** Rounded down, so that none outlives its `seconds`. */
export function expiryOf(now: number, seconds: number): number {
  const step = stepOf(seconds);
  return Math.floor((now + seconds * SECOND_MS) / step) * step;
}

/** Whether `ingest` is to look for reservations that last until then. Otherwise it pays nothing for them. */
export function expectsReservations({ reservedUntil = 0 }: Head, until: number): boolean {
  return reservedUntil >= until;
}

/** For a day at a time, since it takes a commit. */
export function expectReservations({ head, now }: Draft, until: number): void {
  if (!expectsReservations(head, until)) head.reservedUntil = now + DAY_MS;
}

/** Tells the calls of one end user from another's, without keeping either's value. */
export function keysDigest({ pers }: License, fields: Fields): string {
  return pers.length === 0 ? "" : digest(JSON.stringify(pers.map((per) => keyValue(per, fields))), 8);
}
