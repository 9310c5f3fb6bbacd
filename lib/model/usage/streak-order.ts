import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { perId } from "../catalog/key.ts";
import type { License } from "../catalog/license.ts";
import { ANY } from "../catalog/schema.ts";
import type { Draft } from "../commit/draft.ts";
import { LAST_POSITION, type UsageEvent } from "./event.ts";
import { type Amounts, EMPTY_SINCE, LAST_ARRIVAL } from "./journal.ts";
import type { Moment, Target } from "./moment.ts";
import { ownerKey, type Scope } from "./scope.ts";

// A streak goes by arrival, and an event cannot be put in before those that have been counted since. So in a license
// with a streak each cell notes its latest arrival, and a replayed event stays out of the streaks of cells with a later.

/**
 * The stretch over which all of the license's present cells have noted their arrivals: from the version `since`, when
 * the latest arrival was `after`. A release that notes nothing leaves `last` behind the head's `arrivedAt`.
 */
export const notingSchema = z.object({ since: z.number(), after: z.number(), last: z.number() });
type Noting = z.output<typeof notingSchema>;

interface StreakOrder {
  /** To go with the event's amounts into each of its cells. */
  note: Amounts;
  /** Whether an event that arrived later may have been counted there. */
  isOvertakenAt(target: Target): boolean;
}

/** For an event that is about to be added to `scopes`, in a license that has a streak. */
export function enterArrival(draft: Draft, scopes: Scope[], moment: Moment, event: UsageEvent): StreakOrder {
  const { head, tally } = draft;
  const { arrivedAt } = event;
  const latest = head.arrivedAt;
  const noting = head.noting?.last === latest ? head.noting : { since: head.version, after: latest, last: latest };
  head.noting = { ...noting, last: Math.max(latest, arrivedAt) };

  // No note tells of the events from before that stretch, so only an owner that had none can place an earlier one.
  const owners = scopes.filter(({ nexus, group }) => nexus === undefined && group === undefined);
  const inDoubt = arrivedAt < noting.after ? owners.filter((owner) => !vouchFor(draft, owner, moment, noting)) : [];
  const doubted = new Set(inDoubt.map(ownerKey));
  const time = exactArrival(event);
  return {
    note: [[LAST_ARRIVAL, time]],
    isOvertakenAt: ({ scope, books }) =>
      arrivedAt <= latest && (doubted.has(ownerKey(scope)) || time < tally.used(scope, books, LAST_ARRIVAL)),
  };
}

/** The rows of a batch arrive in one millisecond, so their positions divide it. */
function exactArrival({ arrivedAt, position }: UsageEvent): bigint {
  return BigInt(Math.trunc(arrivedAt)) * BigInt(LAST_POSITION + 1) + BigInt(Math.min(position, LAST_POSITION));
}

/** Whether all of an owner's events have been noted. Its empty cells are marked, so that this holds for its next too. */
function vouchFor({ tally }: Draft, owner: Scope, moment: Moment, noting: Noting): boolean {
  const since = BigInt(noting.since);
  const sets = [...moment.books.values()];
  const isNoted = (name: string): boolean => {
    const usedOf = tally.usedIn(owner, { names: [name] });
    return usedOf("requests") === 0n || usedOf(EMPTY_SINCE) === since;
  };
  if (!sets.flatMap(({ names }) => names).every(isNoted)) return false;
  for (const books of sets) tally.addToScope(owner, books, [[EMPTY_SINCE, since]]);
  return true;
}

/** False if the edit ends the noting, or may open cells that have missed their scopes' earlier events. */
export function goesOnNoting(before: License, after: License): boolean {
  const isKept = (consumer: string | undefined): boolean =>
    consumer === undefined || consumer === ANY || (before.consumers.has(consumer) && after.consumers.has(consumer));
  const keysByRule = ({ rules }: License): Map<string, Set<string>> => {
    const kept = [...rules].filter(([, { selector }]) => isKept(selector.consumer));
    return new Map(
      kept.map(([key, { limits }]) => [
        key,
        new Set(limits.flatMap(({ per, interval }) => (per ? `${interval} ${perId(per)}` : []))),
      ]),
    );
  };
  return (
    [...after.meters.values()].some(({ streak }) => streak) &&
    before.timezone === after.timezone &&
    isDeepStrictEqual(before.groups, after.groups) &&
    after.intervals.every((interval) => before.intervals.includes(interval)) &&
    (after.pers.length === 0 || isDeepStrictEqual(keysByRule(before), keysByRule(after)))
  );
}
