import { type Amount, formatAmount, least, ONE } from "../../base/amount.ts";
import { groupBy } from "../../base/collections.ts";
import { iso, SECOND_MS } from "../../base/time.ts";
import { type Block, describeUse, IN_FLIGHT } from "../blocks/block.ts";
import { describeScope, narrowness, type Scope, scopeKey } from "../usage/scope.ts";
import { type BindingLimit, RESERVED_METERS, type ReservedMeter } from "./limits.ts";

/** What calls in flight hold of one scope's meter. */
export type ReservedOf = (scope: Scope, meter: ReservedMeter) => Amount;

/** What a reservation is to hold of one scope's meter. */
export interface Demand {
  /** The tightest of that scope and meter. */
  limit: BindingLimit;
  amount: Amount;
  /** It may be taken only while others have reserved less than this since we looked. */
  room: Amount;
}

export type InFlightBlock = Omit<Block, "reason"> & { reason: typeof IN_FLIGHT };

/** No call is refused for its own estimate, so one that no limit could ever fit must not lock the others out. */
export function heldEstimate(limits: BindingLimit[], estimate: Amount): Amount {
  return limits.filter(({ meter }) => meter === "aToken").reduce((held, { max }) => least(held, max), estimate);
}

function roomIn({ scope, meter, max, used }: BindingLimit, reservedOf: ReservedOf): Amount {
  return max - used - reservedOf(scope, meter);
}

function tightest(limits: BindingLimit[], reservedOf: ReservedOf): BindingLimit {
  return limits.reduce((best, each) => (roomIn(each, reservedOf) < roomIn(best, reservedOf) ? each : best));
}

/** The widest limit at which `used + reserved < max` does not hold, if there is one. */
export function fullLimit(limits: BindingLimit[], reservedOf: ReservedOf): BindingLimit | undefined {
  const full = limits.filter((limit) => roomIn(limit, reservedOf) <= 0n);
  return full.sort((a, b) => narrowness(a.scope) - narrowness(b.scope))[0];
}

/**
 * One for each scope and meter, however many intervals limit it. The one that fits the fewest such calls comes first,
 * so that a flood loses there and never shows on a roomier scope, which others may share.
 */
export function demandsOf(limits: BindingLimit[], reservedOf: ReservedOf, aToken: Amount): Demand[] {
  const alike = groupBy(limits, ({ scope, meter }) => `${meter} ${scopeKey(scope)}`);
  const demands = [...alike.values()].map((ofOneMeter): Demand => {
    const limit = tightest(ofOneMeter, reservedOf);
    return { limit, amount: limit.meter === "aToken" ? aToken : ONE, room: roomIn(limit, reservedOf) };
  });
  return demands.sort(
    (a, b) => callsThatFit(a) - callsThatFit(b) || narrowness(b.limit.scope) - narrowness(a.limit.scope),
  );
}

function callsThatFit({ room, amount }: Demand): number {
  return amount === 0n ? Number.MAX_VALUE : Number((room + amount - 1n) / amount);
}

export interface Remaining {
  meter: string;
  limit: string;
  remaining: string;
  resetsAt: string;
}

/** The tightest limit of each meter. */
export function remainingOf(limits: BindingLimit[], reservedOf: ReservedOf): Remaining[] {
  return RESERVED_METERS.flatMap((meter) => {
    const own = limits.filter((limit) => limit.meter === meter);
    if (own.length === 0) return [];
    const limit = tightest(own, reservedOf);
    const room = roomIn(limit, reservedOf);
    const remaining = formatAmount(room > 0n ? room : 0n);
    return { meter, limit: formatAmount(limit.max), remaining, resetsAt: iso(limit.resetsAt) };
  });
}

/** It lasts a second, since any of those calls may end at any moment. */
export function inFlightBlock({ scope, meter, interval, max, used }: BindingLimit, now: number): InFlightBlock {
  const use = { meter, interval, limit: formatAmount(max), used: formatAmount(used) };
  return {
    scope,
    action: "block",
    status: 429,
    reason: IN_FLIGHT,
    ...use,
    since: iso(now),
    until: iso(now + SECOND_MS),
    message: `${IN_FLIGHT}: ${describeScope(scope)} ${describeUse(use)}, and calls under way hold the rest. Try again in a second.`,
  };
}
