import assert from "node:assert";
import * as z from "zod";
import type { Amount } from "../../base/amount.ts";
import { chunks, entryOf, groupBy } from "../../base/collections.ts";
import { DAY_MS } from "../../base/time.ts";
import {
  type BindingLimit,
  callsThatFit,
  type Demand,
  type ReservedOf,
  type Series,
} from "../../model/reservations/admission.ts";
import { endOfHold, type Hold } from "../../model/reservations/reservation.ts";
import type { Scope } from "../../model/usage/scope.ts";
import type { Edit, Guard } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import type { Item } from "../dynamo/formats.ts";
import { readItem, storedAmount, storedAmountSchema, timeToLive } from "../dynamo/items.ts";
import { holderOf, keys } from "../dynamo/keys.ts";
import { finishAll } from "../faults.ts";

// Each scope's holds are one item. A series is what a limit is measured in, such as one meter. The attribute `<series>`
// is the total ever reserved of it, and only grows. The attribute `<series>@<time>`, a slot, is the amount held until
// that time.

const TIME_UNIT_MS = 100;

function slotOf(hold: Pick<Hold, "series" | "windowEnd">, expiresAt: number): string {
  return `${hold.series}@${(endOfHold(hold, expiresAt) / TIME_UNIT_MS).toString(36)}`;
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

/** More would overflow an expression, which may have 4 KB and 300 operators. */
const SERIES_PER_WRITE = 30;
const CLEARED_PER_WRITE = { slots: 150, series: 30 };

const keptFor = (now: number): Item => ({ ttl: timeToLive(now + DAY_MS) });

/** One item of holds, as it was read. */
class Holds {
  /** The license's version after it counted the latest event that ended one of these holds. */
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
      else this.slots.push({ name, series, amount, expiresAt: Number.parseInt(expiry, 36) * TIME_UNIT_MS });
    }
  }

  reserved(series: string, now: number): Amount {
    // A slot is negative if a function whose clock is ahead cleared it as expired just before its hold was given back.
    const held = this.slots.filter((slot) => slot.series === series && slot.expiresAt > now && slot.amount > 0n);
    return held.reduce((sum, { amount }) => sum + amount, 0n);
  }

  /**
   * An edit that adds the demands. It fails if others have reserved all the room of one of them since this item was
   * read. Holds given back meanwhile make no room, since we have not read the usage that replaced them. `wanted` is all
   * of the call's demands on this item, of which `demands` may be only one write's share.
   */
  taking(demands: Demand[], expiresAt: number, now: number, wanted: Demand[]): Edit {
    const holds = demands.map(({ limit, amount, windowEnd }) => ({ series: limit.series, amount, windowEnd }));
    const { add, set } = this.adding(holds, expiresAt, now);
    const guards = demands.map(({ limit, room }) => this.grownByLessThan(limit.series, room));
    // Remove series that nobody reserves any longer, or edits of the limits would make the item grow for ever.
    const inUse = new Set([...wanted.map(({ limit }) => limit), ...this.slots].map(({ series }) => series));
    const unused = [...this.everReserved.keys()].filter((series) => !inUse.has(series));
    for (const series of unused.slice(0, CLEARED_PER_WRITE.series)) {
      set[series] = undefined;
      guards.push({ ...this.grownByLessThan(series, 1n), atLeast: undefined });
    }
    return { add, set, guards };
  }

  /**
   * Adds holds to their slots, and to their series' totals, which is how concurrent reservations notice them. It also
   * clears expired slots, or the item would grow with each write.
   */
  adding(holds: Omit<Hold, "holder">[], expiresAt: number, now: number): { add: Item; set: Item } {
    const names = holds.flatMap((hold) =>
      [hold.series, slotOf(hold, expiresAt)].map((name) => [name, storedAmount(hold.amount)]),
    );
    const [add, set] = [Object.fromEntries(names), keptFor(now)];
    const expired = this.slots.filter((slot) => slot.expiresAt <= now && !(slot.name in add));
    for (const { name } of expired.slice(0, CLEARED_PER_WRITE.slots)) set[name] = undefined;
    return { add, set };
  }

  private grownByLessThan(series: Series, amount: Amount): Guard {
    const seen = this.everReserved.get(series);
    // The lower bound catches an item that expired after we read it, and has started again from 0.
    const atLeast = seen === undefined ? undefined : storedAmount(seen);
    return { attribute: series, atLeast, below: storedAmount((seen ?? 0n) + amount) };
  }
}

/** Takes amounts off their slots. With `counted`, it also stores that version, and fails if a later one is stored. */
function releasing(amounts: [slot: string, amount: Amount][], now: number, counted?: number): Edit {
  const add = Object.fromEntries(amounts.map(([slot, amount]) => [slot, storedAmount(-amount)]));
  if (counted === undefined) return { add, set: keptFor(now) };
  return { add, set: { ...keptFor(now), counted }, guards: [{ attribute: "counted", below: counted + 1 }] };
}

/** With room for this many calls, concurrent ones cannot fill a limit: it is Lambda's usual concurrency. */
const AMPLE_CALLS = 1000;

/** What is reserved of a call's scopes. */
export class Holdings {
  private constructor(
    private readonly db: Database,
    private readonly byHolder: Map<string, Holds>,
  ) {}

  static async read(db: Database, scopes: Scope[]): Promise<Holdings> {
    const read = async (holder: string): Promise<[string, Holds]> => [
      holder,
      new Holds(await db.get(keys.holds(holder))),
    ];
    return new Holdings(db, new Map(await Promise.all([...new Set(scopes.map(holderOf))].map(read))));
  }

  /**
   * The earliest version of the license whose usage may be added to these holds. An earlier one would lack events whose
   * holds are already gone.
   */
  get counted(): number {
    return Math.max(0, ...[...this.byHolder.values()].map(({ counted }) => counted));
  }

  reservedAt(now: number): ReservedOf {
    return (scope, series) => this.holdsOf(holderOf(scope)).reserved(series, now);
  }

  /** Takes all of the demands or none. If other calls got in first, it returns the limit that they may have filled. */
  async take(demands: Demand[], expiresAt: number): Promise<{ holds: Hold[] } | { lostAt: BindingLimit }> {
    const { db } = this;
    const holds: Hold[] = [];
    let lostAt: BindingLimit | undefined;
    const takeFrom = async ([holder, own]: [string, Demand[]]): Promise<void> => {
      const asRead = this.holdsOf(holder);
      for (const some of chunks(own, SERIES_PER_WRITE)) {
        const edit = asRead.taking(some, expiresAt, db.clock.now(), own);
        const after = await db.writeOnce({ at: keys.holds(holder), edit });
        if (!after) lostAt ??= some[0]?.limit;
        if (!after) return;
        this.byHolder.set(holder, new Holds(after));
        holds.push(
          ...some.map(({ limit, amount, windowEnd }) => ({ holder, series: limit.series, amount, windowEnd })),
        );
      }
    };
    const writes = [...groupBy(demands, ({ limit }) => holderOf(limit.scope))];
    const scarce = writes.filter(([, own]) => own.some((demand) => callsThatFit(demand) < AMPLE_CALLS));
    let hasAll = false;
    try {
      // Scopes with little room are written first, one by one. A call that loses there then never holds room in wider
      // scopes, where it could refuse other calls.
      for (const write of scarce) if (!lostAt) await takeFrom(write);
      const ample = writes.filter((write) => !scarce.includes(write));
      if (!lostAt) await finishAll(ample, takeFrom, WRITES_AT_ONCE);
      hasAll = !lostAt;
      return lostAt ? { lostAt } : { holds };
    } finally {
      if (!hasAll) await giveBack(db, [{ holds, expiresAt }]);
    }
  }

  private holdsOf(holder: string): Holds {
    return this.byHolder.get(holder) ?? assert.fail("the holds of all of a call's scopes are read");
  }
}

/** More would overflow an expression. */
const SLOTS_PER_WRITE = 200;
/** More writes at once would only wait for a socket, using up their own time and delaying other licenses' commits. */
export const WRITES_AT_ONCE = 100;

/** A reservation's holds, and the expiry that determines their slots. */
export interface Held {
  holds: Hold[];
  expiresAt: number;
}

/** Adds holds without checking for room, for a call that has been admitted already. */
export async function addHolds(db: Database, { holds, expiresAt }: Held): Promise<void> {
  const addTo = async ([holder, own]: [string, Hold[]]): Promise<void> => {
    const at = keys.holds(holder);
    const asRead = new Holds(await db.get(at));
    for (const some of chunks(own, SERIES_PER_WRITE))
      await db.writeOnce({ at, edit: asRead.adding(some, expiresAt, db.clock.now()) });
  };
  const byHolder = groupBy(holds, ({ holder }) => holder);
  await finishAll(byHolder, addTo, WRITES_AT_ONCE);
}

/**
 * Gives holds back. Giving one back twice would admit too many calls, so the caller must be the holds' only owner, and
 * must not retry after a failure. `counted` is the license's version after it counted the events that ended them.
 */
export async function giveBack(db: Database, all: Held[], counted?: number): Promise<void> {
  const byHolder = new Map<string, Map<string, Amount>>();
  for (const { holds, expiresAt } of all) {
    for (const hold of holds.filter((each) => endOfHold(each, expiresAt) > db.clock.now())) {
      const [sums, slot] = [entryOf(byHolder, hold.holder, () => new Map()), slotOf(hold, expiresAt)];
      sums.set(slot, (sums.get(slot) ?? 0n) + hold.amount);
    }
  }
  const subtractFrom = async ([holder, sums]: [string, Map<string, Amount>]): Promise<void> => {
    const at = keys.holds(holder);
    for (const amounts of chunks([...sums], SLOTS_PER_WRITE)) {
      const isDone = await db.writeOnce({ at, edit: releasing(amounts, db.clock.now(), counted) });
      // The write failed because a later version is stored already, so give the amounts back without ours.
      if (!isDone) await db.writeOnce({ at, edit: releasing(amounts, db.clock.now()) });
    }
  };
  await finishAll(byHolder, subtractFrom, WRITES_AT_ONCE);
}
