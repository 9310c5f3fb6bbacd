import { firstItems } from "../../base/collections.ts";
import { AFTER_OWNER, keyPart, ownerOfKey, splitNexus } from "../../model/usage/scope.ts";
import type { Range } from "../dynamo/keys.ts";
import type { Counter } from "./counters.ts";
import { type KeyPage, keysIn, mergeScans, type Paging, Scan } from "./scans.ts";
import type { StoredTotals } from "./totals.ts";

export type KeyQuery = BookQuery | NexusQuery;

/** Which cells of some books to list. */
interface BookQuery extends Paging {
  books: string[];
  /** List only the keys that start with this `ownerKey`. */
  prefix?: string | undefined;
  /** For books of days: the keys with a nexus, of which there may be any number, need not all be listed. */
  skipNexuses?: boolean;
}

/** Lists the cells of the nexuses under some totals, such as one owner's days. A page ends after a whole nexus. */
interface NexusQuery extends Pick<Paging, "after" | "size"> {
  nexusesOf: { book: string; key: string }[];
}

/**
 * A page is read in about this many rounds. A counter holds from 1 to 13 keys, so one large read could fetch far more
 * than the page needs.
 */
const ROUNDS = 6;
const FEWEST_COUNTERS_A_READ = 32;
/** A year of days has thousands of runs of nexuses, so larger reads would fetch many pages at once. */
const FEWEST_NEXUSES_A_READ = 4;

const counterShare = (size: number, scans: number): number => Math.ceil(size / ROUNDS / Math.max(1, scans));

/** A page of the keys that have a cell. */
export function pageOfKeys(totals: StoredTotals, query: KeyQuery): Promise<KeyPage> {
  return "books" in query ? pageOfBooks(totals, query) : pageOfNexuses(totals, query);
}

async function pageOfBooks(totals: StoredTotals, query: BookQuery): Promise<KeyPage> {
  const { books, prefix = "", after = "", size, wholeOwners, skipNexuses } = query;
  const partitions = books.flatMap((book) => totals.partitionsOf(book).map((range) => ({ book, range })));
  const step = Math.max(FEWEST_COUNTERS_A_READ, counterShare(size, partitions.length));
  const scans = partitions.map(({ book, range }) => {
    const counters = skipNexuses
      ? sharedCounters(totals, book, { ...range, prefix }, { after, step })
      : totals.countersIn(book, { ...range, prefix }, { after, size: step });
    return new Scan(counters, step);
  });
  // The scans miss the keys in the journal, and those of a shared counter that the last page ended in the middle of.
  // An owner's groups sort between its own key and its nexuses' keys, so that may have been at a group too.
  const straddling = after && !wholeOwners ? [ownerOfKey(after), splitNexus(after)[0]] : [];
  const unscanned = whenLoaded(totals, () =>
    books
      .flatMap((book) => [
        ...totals.keysInJournal(book),
        ...straddling.flatMap((key) => keysIn(key, totals.counter(book, key))),
      ])
      .filter((key) => key.startsWith(prefix)),
  );
  return mergeScans(scans, unscanned, query);
}

/**
 * All of a partition's shared counters, with only a few of the spilled ones. Those follow the shared counter that they
 * belong to, so each read starts after the rest of them. Reads stay small while they keep ending in such a run.
 */
async function* sharedCounters(
  totals: StoredTotals,
  book: string,
  partition: Range,
  start: { after: string; step: number },
): AsyncGenerator<[key: string, counter: Counter]> {
  for (let [after, size] = [start.after, FEWEST_COUNTERS_A_READ]; ; ) {
    const read = await firstItems(totals.countersIn(book, partition, { after, size }), size);
    yield* read;
    const [middle, last] = [read[size >> 1], read[size - 1]].map((entry) => entry && splitNexus(entry[0])[0]);
    if (last === undefined) return;
    after = last + AFTER_OWNER;
    size = middle === last ? FEWEST_COUNTERS_A_READ : Math.min(2 * size, start.step);
  }
}

/**
 * Counters are stored by day and then by nexus. To be merged in the order of the nexuses, each key is turned round, so
 * that its nexus stands where `mergeScans` looks for the owner.
 */
async function pageOfNexuses(totals: StoredTotals, { nexusesOf, after, size }: NexusQuery): Promise<KeyPage> {
  const turned = (key: string): string => {
    const [total, nexus] = splitNexus(key);
    return keyPart("n", nexus) + total;
  };
  const asked = new Set(nexusesOf.map(({ key }) => key));
  const books = [...new Set(nexusesOf.map(({ book }) => book))];
  const unscanned = await whenLoaded(totals, () => [
    ...books.flatMap((book) => totals.keysInJournal(book).filter((key) => asked.has(splitNexus(key)[0]))),
    ...nexusesOf.flatMap(({ book, key }) => keysIn(key, totals.counter(book, key))),
  ]);
  const runs = nexusesOf
    .filter(({ book, key }) => totals.counter(book, key)?.spilled)
    .flatMap(({ book, key }) => totals.partitionsOf(book).map((range) => ({ book, key, range })));
  const step = Math.max(FEWEST_NEXUSES_A_READ, counterShare(size, runs.length));
  const scans = runs.map(({ book, key, range }) => {
    const counters = totals.countersIn(
      book,
      { ...range, prefix: `${key}n` },
      { after: after && key + after, size: step },
    );
    return new Scan(counters, step, turned);
  });
  const others = unscanned.filter((key) => !asked.has(key)).map(turned);
  const page = await mergeScans(scans, others, { after, size, wholeOwners: true });
  const turnedBack = (key: string): string => key.slice(ownerOfKey(key).length) + ownerOfKey(key);
  return { keys: page.keys.map(turnedBack), last: page.last };
}

async function whenLoaded<T>(totals: StoredTotals, ask: () => T): Promise<T> {
  const answer = ask();
  if (!totals.isMissingAny) return answer;
  await totals.loadMissing();
  return ask();
}
