import assert from "node:assert";
import { type Amount, formatAmount } from "../../base/amount.ts";
import { addDays, type DayRange, dayAt, holdsDay, latestDayAt, monthOf, monthsOf } from "../../base/calendar.ts";
import { entryOf } from "../../base/collections.ts";
import type { License } from "../catalog/license.ts";
import { BUILT_IN_METERS } from "../catalog/meter.ts";
import type { LicenseView } from "../commit/view.ts";
import { type Amounts, addTo, type Cell } from "./journal.ts";
import { keyPart, keyParts, LICENSE_KEY, ownerKey, ownerOfKey } from "./scope.ts";

// Daily usage is kept in one book per month at each of three levels, so that a coarse report reads few counters.

export const DAY_LEVELS = ["license", "consumer", "token"] as const;
export type DayLevel = (typeof DAY_LEVELS)[number];

export function dayBook(level: DayLevel, month: string): string {
  return `d:${level}:${month}`;
}

/** The key of one day's total over all nexuses. The owner comes first, so that an owner's days are stored together. */
export function dayKey(
  level: DayLevel,
  { consumer, token, day }: { consumer?: string; token?: string | undefined; day: string },
): string {
  if (level === "license") return LICENSE_KEY + keyPart("d", day);
  if (level === "consumer") return ownerKey({ consumer }) + keyPart("d", day);
  return ownerKey({ token }) + keyPart("c", consumer) + keyPart("d", day);
}

export const GROUPINGS = ["consumer", "token", "nexus", "day", "month"] as const;
export type Grouping = (typeof GROUPINGS)[number];

export interface DayQuery extends DayRange {
  by: Grouping[];
}

/** The coarsest level that has all of these groupings. */
export function levelFor(by: Grouping[]): DayLevel {
  return DAY_LEVELS.findLast((level) => by.some((grouping) => grouping === level)) ?? "license";
}

/** The first and the last day of a range that may have usage. */
function boundsOf({ head, now }: LicenseView, { from, until }: DayQuery): [first: string, last: string] | undefined {
  if (head.firstDay === undefined) return undefined;
  const latest = latestDayAt(now);
  return [from > head.firstDay ? from : head.firstDay, until <= latest ? addDays(until, -1) : latest];
}

/** The books that may hold days of the range. */
export function dayBooksFor(view: LicenseView, query: DayQuery): string[] {
  const bounds = boundsOf(view, query);
  return bounds ? monthsOf(...bounds).map((month) => dayBook(levelFor(query.by), month)) : [];
}

/**
 * The keys of the range's days on which the license, or one consumer, has usage. They are looked up one by one, so none
 * of the nexuses that are stored between them is read. A token's cannot be, since they name its consumers too.
 */
export function daysOfOwner(view: LicenseView, owner: string, query: DayQuery): string[] {
  const bounds = boundsOf(view, query);
  if (!bounds) return [];
  const keys: string[] = [];
  for (let [day, last] = bounds; day <= last; day = addDays(day, 1)) {
    const key = owner + keyPart("d", day);
    if (view.state.cells(dayBook(levelFor(query.by), monthOf(day)), key).some(Boolean)) keys.push(key);
  }
  return keys;
}

/** The first day whose daily totals are complete. Returns undefined if they are complete for every day. */
export function completeFrom({ head, license }: LicenseView): string | undefined {
  return head.daysKeptAfter === undefined ? undefined : dayAfter(license, head.daysKeptAfter);
}

/** The first complete day of each meter that was added or redefined when the license already had usage. */
export function metersCompleteFrom(view: LicenseView): Map<string, string> {
  return new Map(
    metersKeptByDay(view.license).flatMap((meter) => {
      const since = view.countedSince(meter);
      return since === undefined ? [] : [[meter, dayAfter(view.license, since)]];
    }),
  );
}

export function dayAfter({ timezone }: License, at: number): string {
  return addDays(dayAt(timezone, at), 1);
}

/** The meters that have daily totals. A streak is not a sum, so it has none. */
export function metersKeptByDay({ meters }: License): string[] {
  return [...BUILT_IN_METERS, ...[...meters].flatMap(([name, { streak }]) => (streak ? [] : name))];
}

export interface DayGroup {
  /** Identifies the group. It starts with the owner's key, so that groups sort in the order of the stored counters. */
  key: string;
  labels: Partial<Record<Grouping, string | null>>;
  /** Each meter's total. It is null, and not 0, if the meter counted nothing but did not exist on all of these days. */
  used: Record<string, string | null>;
}

/** Sums the cells under `keys` into a report's groups. `keys` must have all of an owner's keys or none of them. */
export function groupDays(view: LicenseView, keys: string[], query: DayQuery): DayGroup[] {
  return formatSums(view, sumDays(view, keys, query));
}

/** A group whose amounts can still be added to. */
export interface DaySum extends Omit<DayGroup, "used"> {
  cell: Cell;
  firstDay: string;
}

/** Where the cell of a `dayKey`, with or without a nexus, is kept, and what a report can group it by. */
export function readDayKey(key: string, level: DayLevel): { book: string; values: DayValues } {
  const parts = keyParts(key);
  const day = parts.get("d") ?? assert.fail("a day's key names its day");
  const [consumer = null, token = null, nexus = null] = [parts.get("c"), parts.get("t"), parts.get("n")];
  const month = monthOf(day);
  return { book: dayBook(level, month), values: { consumer, token, nexus, day, month } };
}
type DayValues = Record<Grouping, string | null> & { day: string };

export function sumDays({ tally, license }: LicenseView, keys: string[], query: DayQuery): DaySum[] {
  const { by } = query;
  const meters = metersKeptByDay(license);
  const level = levelFor(by);
  const groups = new Map<string, DaySum>();
  const add = (owner: string, values: DayValues, amounts: Amounts): void => {
    const key = owner + JSON.stringify(by.map((name) => values[name]));
    const labels = (): DayGroup["labels"] => Object.fromEntries(by.map((name) => [name, values[name]]));
    const group = entryOf(groups, key, () => ({ key, labels: labels(), cell: new Map(), firstDay: values.day }));
    addTo(group.cell, amounts);
    if (values.day < group.firstDay) group.firstDay = values.day;
  };
  for (const key of keys) {
    const { book, values } = readDayKey(key, level);
    const { day, nexus } = values;
    if (!holdsDay(query, day) || (nexus !== null && !by.includes("nexus"))) continue;
    const amounts = tally.amountsAt(book, key, meters);
    const owner = ownerOfKey(key);
    add(owner, values, amounts);
    if (nexus === null) continue;
    // A key with no nexus totals all calls. Subtracting each nexus from it leaves the calls that named no nexus.
    const negated: Amounts = amounts.map(([meter, amount]) => [meter, -amount]);
    add(owner, { ...values, nexus: null }, negated);
  }
  return [...groups.values()];
}

/** Leaves out the groups whose amounts are all 0. */
export function formatSums(view: LicenseView, sums: DaySum[]): DayGroup[] {
  const firstComplete = metersCompleteFrom(view);
  return sums
    .filter(({ cell }) => [...cell.values()].some((amount) => amount !== 0n))
    .map(({ key, labels, cell, firstDay }) => {
      const used = [...cell].map(([meter, amount]) => [
        meter,
        usedOrUnknown(amount, firstDay, firstComplete.get(meter)),
      ]);
      return { key, labels, used: Object.fromEntries(used) };
    });
}

/** A meter's total in a group that starts on `firstDay`. It is null if 0 may only mean that the meter is newer. */
export function usedOrUnknown(amount: Amount, firstDay: string, completeFrom = ""): string | null {
  return amount === 0n && firstDay < completeFrom ? null : formatAmount(amount);
}
