import pMap from "p-map";
import { compareUtf8 } from "../../base/collections.ts";
import { AFTER_OWNER, keyPart, ownerOfKey } from "../../model/usage/scope.ts";
import type { Counter } from "./counters.ts";

// Merges the counters of many partitions into pages of keys, in order.

export interface Paging {
  /** The `last` of the page before. */
  after?: string | undefined;
  /** About how many keys make a page. */
  size: number;
  /** If true, one owner's keys are never split between two pages. */
  wholeOwners?: boolean;
  /** With `wholeOwners`: says that an owner has too many keys for a page, given how many have been found so far. */
  isTooLarge?: ((owner: string, keys: number) => boolean) | undefined;
}

export interface KeyPage {
  keys: string[];
  /** What to pass as `after` for the next page, or undefined on the last page. */
  last: string | undefined;
  /** Set if the page ends before this owner, which is too large. `last` skips it. */
  largeOwner?: string;
}

const QUERIES_AT_ONCE = 100;

/** A page of the keys that the scans find, together with `unscanned`. */
export async function mergeScans(
  scans: Scan[],
  unscanned: string[] | Promise<string[]>,
  paging: Paging,
): Promise<KeyPage> {
  const { after = "", size, wholeOwners, isTooLarge } = paging;
  const found = new Set<string>();
  const note = (keys: string[]): void => {
    for (const key of keys) if (compareUtf8(key, after) > 0) found.add(key);
  };
  const readOn = (some: Scan[]): Promise<unknown> =>
    pMap(some, async (scan) => note(await scan.readStep()), { concurrency: QUERIES_AT_ONCE });

  await Promise.all([readOn(scans), Promise.resolve(unscanned).then(note)]);
  for (;;) {
    // Keys are known to be complete only up to the scan that is furthest behind.
    const [front] = scans.flatMap((scan) => scan.reached ?? []).sort(compareUtf8);
    if (front === undefined) return firstPage([...found], paging, { isAll: true });
    const end = wholeOwners ? ownerOfKey(front) : front;
    const sure = [...found].filter((key) => compareUtf8(key, end) < 0);
    if (sure.length >= size) return firstPage(sure, paging, { isAll: false });
    if (isTooLarge?.(end, [...found].filter((key) => key.startsWith(end)).length))
      return { keys: sure.sort(compareUtf8), last: end + AFTER_OWNER, largeOwner: end };
    await readOn(scans.filter((scan) => scan.isNear(front)));
  }
}

/** `keys` has none missing up to its last. `isAll` says that no others follow. */
function firstPage(keys: string[], { size, wholeOwners }: Paging, { isAll }: { isAll: boolean }): KeyPage {
  const lastThatFits = keys.sort(compareUtf8)[size - 1];
  if (lastThatFits === undefined) return { keys, last: undefined };
  const last = wholeOwners ? ownerOfKey(lastThatFits) + AFTER_OWNER : lastThatFits;
  const fitting = keys.filter((key) => compareUtf8(key, last) <= 0);
  return { keys: fitting, last: isAll && fitting.length === keys.length ? undefined : last };
}

/** One partition's counters, read a step at a time. */
export class Scan {
  /** The key of the last counter read; undefined once there are no more. */
  reached: string | undefined;
  /** The key of the counter in the middle of the last step. */
  private halfway = "";

  /** `renamed` gives the key under which a counter is merged. It must keep the partition's order. */
  constructor(
    private readonly counters: AsyncIterator<[key: string, counter: Counter]>,
    private readonly step: number,
    private readonly renamed = (key: string): string => key,
  ) {}

  /** Whether this scan is less than half a step ahead of the slowest (`front`), and so should read on with it. */
  isNear(front: string): boolean {
    return this.reached !== undefined && compareUtf8(this.halfway, front) <= 0;
  }

  async readStep(): Promise<string[]> {
    const keys: string[] = [];
    for (let count = 0; count < this.step; count++) {
      const next = await this.counters.next();
      if (next.done) {
        this.reached = undefined;
        break;
      }
      const [key, counter] = next.value;
      this.reached = this.renamed(key);
      if (count <= this.step / 2) this.halfway = this.reached;
      keys.push(...keysIn(this.reached, counter));
    }
    return keys;
  }
}

export function keysIn(key: string, counter: Counter | undefined): string[] {
  return [...(counter?.cells.keys() ?? [])].map((nexus) => (nexus ? key + keyPart("n", nexus) : key));
}
