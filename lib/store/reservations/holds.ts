import { hash } from "node:crypto";
import * as z from "zod";
import type { Amount } from "../../base/amount.ts";
import { DAY_MS } from "../../base/time.ts";
import type { Demand } from "../../model/reservations/admission.ts";
import { FINEST_STEP_MS } from "../../model/reservations/lifetime.ts";
import type { ReservedMeter } from "../../model/reservations/limits.ts";
import { groupPart, keyPart, type Scope } from "../../model/usage/scope.ts";
import type { Edit, Guard } from "../dynamo/actions.ts";
import type { Item } from "../dynamo/formats.ts";
import { readItem, storedAmount, storedAmountSchema, timeToLive } from "../dynamo/items.ts";

// An owner's holds are one item, and each of its keys has another. A series is one meter of one of that item's scopes.
// The attribute `<series>` is all that was ever reserved of it, and `<series>@<expiry>` what is still held until then.

export function seriesOf({ nexus, group }: Scope, meter: ReservedMeter): string {
  const models = keyPart("n", nexus) + groupPart(group);
  // Every write is billed for every name in the item.
  return (meter === "aToken" ? "T" : "R") + (models && hash("sha256", models, "base64url").slice(0, 6));
}

export function slotOf(series: string, expiresAt: number): string {
  return `${series}@${(expiresAt / FINEST_STEP_MS).toString(36)}`;
}

interface Slot {
  name: string;
  series: string;
  expiresAt: number;
  amount: Amount;
}

const holdsSchema = z
  .object({ pk: z.string(), sk: z.string(), f: z.number(), ttl: z.number(), counted: z.number().default(0) })
  .catchall(storedAmountSchema);

/**
 * Fewer are not worth the risk of a failed condition, and more would overflow an expression. A condition may have 300
 * operators: a demand takes five, an owner may have 36 demands, and an emptied slot that has not expired takes three.
 */
const SLOTS_CLEARED = { least: 8, expired: 200, emptied: 30 };

const keptFor = (now: number): Item => ({ ttl: timeToLive(now + DAY_MS) });

/** One item of holds, as it was read. */
export class Holds {
  /** The version of the license that counted the latest event to end one of these. */
  readonly counted: number = 0;
  private readonly everReserved = new Map<string, Amount>();
  private readonly slots: Slot[] = [];

  constructor(item: Item | undefined) {
    if (!item) return;
    const { pk, sk, f, ttl, counted, ...amounts } = readItem(holdsSchema, item);
    this.counted = counted;
    for (const [name, amount] of Object.entries(amounts)) {
      const [series = name, expiry] = name.split("@");
      if (expiry === undefined) this.everReserved.set(series, amount);
      else this.slots.push({ name, series, amount, expiresAt: Number.parseInt(expiry, 36) * FINEST_STEP_MS });
    }
  }

  reserved(series: string, now: number): Amount {
    // A slot is below 0 if a clock ahead of ours cleared it as expired just before a release.
    const held = this.slots.filter((slot) => slot.series === series && slot.expiresAt > now && slot.amount > 0n);
    return held.reduce((sum, { amount }) => sum + amount, 0n);
  }

  /**
   * Adds the demands, unless what others have reserved since this was read has filled the room of one. Their releases
   * meanwhile make no room, since the usage that took their place has not been read.
   */
  taking(demands: Demand[], expiresAt: number, now: number): Edit {
    const add: Item = {};
    const guards: Guard[] = [];
    for (const { limit, amount, room } of demands) {
      const series = seriesOf(limit.scope, limit.meter);
      const seen = this.everReserved.get(series);
      add[series] = storedAmount(amount);
      add[slotOf(series, expiresAt)] = storedAmount(amount);
      // An idle item may have been deleted since, and have started again from 0.
      const atLeast = seen === undefined ? undefined : storedAmount(seen);
      guards.push({ attribute: series, atLeast, below: storedAmount((seen ?? 0n) + room) });
    }
    const set = keptFor(now);
    for (const slot of this.slotsToClear(now).filter(({ name }) => !(name in add))) {
      set[slot.name] = undefined;
      if (slot.expiresAt > now) guards.push({ attribute: slot.name, below: storedAmount(1n) });
    }
    return { add, set, guards };
  }

  private slotsToClear(now: number): Slot[] {
    const expired = this.slots.filter(({ expiresAt }) => expiresAt <= now);
    const emptied = this.slots.filter(({ expiresAt, amount }) => expiresAt > now && amount <= 0n);
    if (expired.length + emptied.length < SLOTS_CLEARED.least) return [];
    return [...expired.slice(0, SLOTS_CLEARED.expired), ...emptied.slice(0, SLOTS_CLEARED.emptied)];
  }
}

/** Takes amounts off their slots. With `counted`, it holds only if no later version has been noted. */
export function releasing(amounts: [slot: string, amount: Amount][], now: number, counted?: number): Edit {
  const add = Object.fromEntries(amounts.map(([slot, amount]) => [slot, storedAmount(-amount)]));
  if (counted === undefined) return { add, set: keptFor(now) };
  return { add, set: { ...keptFor(now), counted }, guards: [{ attribute: "counted", below: counted + 1 }] };
}
