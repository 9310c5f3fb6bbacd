import assert from "node:assert";
import * as z from "zod";
import { holdsDay } from "../../base/calendar.ts";
import { compareUtf8, groupBy } from "../../base/collections.ts";
import type { LicenseView } from "../../model/commit/view.ts";
import {
  type DayGroup,
  type DayQuery,
  daysOfOwner,
  formatSums,
  levelFor,
  readDayKey,
  sumDays,
} from "../../model/usage/days.ts";
import { type Amounts, addTo } from "../../model/usage/journal.ts";
import { AFTER_OWNER, keyPart } from "../../model/usage/scope.ts";
import type { Reader } from "../../store/license/ledger.ts";

// A report by nexus, for a license, consumer or token with more nexuses than one request can read. It goes through the
// rows that the report would have without `nexus`, and divides each of those totals among its nexuses, a page at a
// time.

export const largePositionSchema = z.object({
  owner: z.string().min(1).max(512),
  /** The total to go on with. Earlier pages have divided those before it. */
  total: z.string().optional(),
  afterNexus: z.string().startsWith("n").max(300).optional(),
  /** What the nexuses of earlier pages take from that total, in billionths. The remainder named no nexus. */
  taken: z.array(z.tuple([z.string(), z.string().regex(/^-?\d+$/)])).optional(),
});
export type LargePosition = z.output<typeof largePositionSchema>;

interface Read {
  reader: Reader;
  query: DayQuery;
  books: string[];
  /** About how many cells to read. */
  size: number;
}

/** The next groups of one owner, each with a key that sorts in the order of reading. `next` is undefined at its end. */
export async function readLargeOwner(
  read: Read,
  start: LargePosition,
): Promise<{ groups: DayGroup[]; next: LargePosition | undefined }> {
  const { reader, query, size } = read;
  const { owner } = start;
  const groups: DayGroup[][] = [];
  let room = size;
  for (const [total, days] of await daysByTotal(read, start)) {
    const position = total === start.total ? start : { owner, total };
    if (room <= 0) return { groups: groups.flat(), next: position };
    const { keys, last } = await reader.listKeys({ nexusesOf: days, after: position.afterNexus, size: room });
    const ofDays = last === undefined ? days.map(({ key }) => key) : [];
    const divided = await reader.ask((view) => divide(view, [...keys, ...ofDays], query, position, last === undefined));
    groups.push(divided.groups);
    if (last !== undefined)
      return { groups: groups.flat(), next: { owner, total, afterNexus: last, taken: divided.taken } };
    room -= keys.length + days.length;
  }
  return { groups: groups.flat(), next: undefined };
}

/** The owner's days in the range, grouped by the total that they add to, in order and from the position on. */
async function daysByTotal(
  { reader, query, books }: Read,
  { owner, total: first = "" }: LargePosition,
): Promise<[total: string, days: { book: string; key: string }[]][]> {
  const level = levelFor(query.by);
  const keys =
    level === "token"
      ? (await reader.listKeys({ books, prefix: owner, size: 1, wholeOwners: true, skipNexuses: true })).keys
      : await reader.ask((view) => daysOfOwner(view, owner, query));
  const days = keys
    .map((key) => ({ key, ...readDayKey(key, level) }))
    .filter(({ values }) => values.nexus === null && holdsDay(query, values.day));
  return [...groupBy(days, ({ values }) => JSON.stringify(query.by.map((name) => values[name])))]
    .filter(([total]) => compareUtf8(total, first) >= 0)
    .sort(([a], [b]) => compareUtf8(a, b));
}

/**
 * Sums one page of a total's nexuses. Only the last page, whose `keys` include the days' own, has a row for no nexus.
 */
function divide(
  view: LicenseView,
  keys: string[],
  query: DayQuery,
  { total, taken = [] }: LargePosition,
  isLast: boolean,
): { groups: DayGroup[]; taken: LargePosition["taken"] } {
  const sums = sumDays(view, keys, query);
  const remainder = sums.find(({ labels }) => labels.nexus === null) ?? assert.fail("each key adds to it");
  const earlier: Amounts = taken.map(([meter, amount]) => [meter, -BigInt(amount)]);
  addTo(
    remainder.cell,
    earlier.filter(([meter]) => remainder.cell.has(meter)),
  );
  const groups = formatSums(view, isLast ? sums : sums.filter((sum) => sum !== remainder));
  const keyOf = ({ labels: { nexus } }: DayGroup): string => total + (nexus ? keyPart("n", nexus) : AFTER_OWNER);
  return {
    groups: groups.map((group) => ({ ...group, key: keyOf(group) })),
    taken: [...remainder.cell].map(([meter, amount]) => [meter, String(-amount)]),
  };
}
