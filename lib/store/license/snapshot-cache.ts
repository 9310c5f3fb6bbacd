import { LRUCache } from "lru-cache";
import type { Clock } from "../../base/clock.ts";
import type { JournalBounds } from "./journal.ts";
import type { Snapshot } from "./snapshot.ts";

/** Cells, counters and blocks, of some 400 bytes each. */
const CACHED_CELLS = 1_000_000;
/** A journal is folded this soon if its license has been pushed out of the cache, and so is read at every commit. */
const PAGES_WHEN_CROWDED = 4;
/** Less than a table restore takes, after which a journal may go on from before the lines that we hold. */
const CACHE_IDLE_MS = 5 * 60_000;

/** What a warm function remembers of each license between its commits. */
export class SnapshotCache {
  private readonly snapshots: LRUCache<string, Snapshot>;
  private readonly crowdedOut = new Set<string>();

  constructor(
    clock: Clock,
    private readonly bounds: JournalBounds,
  ) {
    this.snapshots = new LRUCache({
      maxSize: bounds.cachedCells ?? CACHED_CELLS,
      ttl: CACHE_IDLE_MS,
      ttlResolution: 0,
      perf: { now: () => clock.now() },
      dispose: (_, id, reason) => {
        if (reason === "evict") this.crowdedOut.add(id);
      },
    });
  }

  get(id: string): Snapshot | undefined {
    return this.snapshots.get(id);
  }

  /** Removes it until it is kept again. */
  take(id: string): Snapshot | undefined {
    const snapshot = this.snapshots.get(id);
    this.snapshots.delete(id);
    return snapshot;
  }

  keep(snapshot: Snapshot): void {
    const { id, rules, consumerOfClient } = snapshot.license;
    // A snapshot keeps its catalog alive, so that weighs too.
    const size = snapshot.size + rules.size + consumerOfClient.size;
    this.snapshots.delete(id);
    if (size > this.snapshots.maxSize) this.crowdedOut.add(id);
    // A writer that trusts the cache would count into a deleted license.
    if (!snapshot.head.deleted) this.snapshots.set(id, snapshot, { size });
  }

  boundsFor(id: string): JournalBounds {
    return this.crowdedOut.has(id) ? { ...this.bounds, pages: PAGES_WHEN_CROWDED } : this.bounds;
  }

  noteFold(id: string): void {
    this.crowdedOut.delete(id);
  }
}
