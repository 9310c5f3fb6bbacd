import assert from "node:assert";
import pMap from "p-map";
import type { Amount } from "../../base/amount.ts";
import { entryOf, groupBy } from "../../base/collections.ts";
import type { Demand, ReservedOf } from "../../model/reservations/admission.ts";
import type { BindingLimit } from "../../model/reservations/limits.ts";
import type { Scope } from "../../model/usage/scope.ts";
import type { Database } from "../dynamo/database.ts";
import { holderOf, keys } from "../dynamo/keys.ts";
import { Holds, releasing, seriesOf, slotOf } from "./holds.ts";

/** What one reservation has added to one slot of one item of holds. */
export interface Hold {
  holder: string;
  slot: string;
  amount: Amount;
}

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

  /** Usage as of an earlier version would lack events whose reservations are gone from here already. */
  get counted(): number {
    return Math.max(...[...this.byHolder.values()].map(({ counted }) => counted));
  }

  reservedAt(now: number): ReservedOf {
    return (scope, meter) => this.holdsOf(holderOf(scope)).reserved(seriesOf(scope, meter), now);
  }

  /** Takes all of the demands or none, in their order. If others got in first, it gives the limit that they may have filled. */
  async take(demands: Demand[], expiresAt: number): Promise<{ holds: Hold[] } | { lostAt: BindingLimit }> {
    const { db } = this;
    const holds: Hold[] = [];
    let hasAll = false;
    try {
      for (const [holder, own] of groupBy(demands, ({ limit }) => holderOf(limit.scope))) {
        const edit = this.holdsOf(holder).taking(own, expiresAt, db.clock.now());
        const after = await db.writeOnce({ at: keys.holds(holder), edit });
        if (!after) return { lostAt: own[0]?.limit ?? assert.fail("a group is never empty") };
        this.byHolder.set(holder, new Holds(after));
        for (const { limit, amount } of own)
          holds.push({ holder, slot: slotOf(seriesOf(limit.scope, limit.meter), expiresAt), amount });
      }
      hasAll = true;
      return { holds };
    } finally {
      if (!hasAll) await giveBack(db, holds);
    }
  }

  private holdsOf(holder: string): Holds {
    return this.byHolder.get(holder) ?? assert.fail("the holds of all of a call's scopes are read");
  }
}

/** More would overflow an expression. */
const SLOTS_PER_WRITE = 200;
/** More would only queue for a socket, ahead of other licenses' commits and with their deadlines running. */
export const WRITES_AT_ONCE = 100;

/**
 * Only for holds that nobody else can give back, and never again after a failure: the sums must not read low.
 * `counted` is the version that counted the events which ended them.
 */
export async function giveBack(db: Database, holds: Hold[], counted?: number): Promise<void> {
  const byHolder = new Map<string, Map<string, Amount>>();
  for (const { holder, slot, amount } of holds) {
    const sums = entryOf(byHolder, holder, () => new Map());
    sums.set(slot, (sums.get(slot) ?? 0n) + amount);
  }
  const release = async ([holder, sums]: [string, Map<string, Amount>]): Promise<void> => {
    const at = keys.holds(holder);
    for (const left = [...sums]; left.length > 0; ) {
      const amounts = left.splice(0, SLOTS_PER_WRITE);
      const isDone = await db.writeOnce({ at, edit: releasing(amounts, db.clock.now(), counted) });
      // Another ingest has noted a later version.
      if (!isDone) await db.writeOnce({ at, edit: releasing(amounts, db.clock.now()) });
    }
  };
  // A function that has answered is frozen, so one failure must not leave the others unfinished.
  await pMap(byHolder, release, { concurrency: WRITES_AT_ONCE, stopOnError: false }).catch(throwFirst);
}

function throwFirst(error: unknown): never {
  throw error instanceof AggregateError ? error.errors[0] : error;
}
