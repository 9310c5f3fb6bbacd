import assert from "node:assert";
import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { License } from "../../model/catalog/license.ts";
import { Draft } from "../../model/commit/draft.ts";
import type { Author } from "../../model/commit/history.ts";
import { type Head, WHOLE_LICENSE } from "../../model/commit/state.ts";
import type { Action } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import type { Refused } from "../dynamo/writer.ts";
import { Outdated, TransientFault } from "../faults.ts";
import { type Catalogs, type Current, unknownLicense } from "./catalogs.ts";
import { type Commit, planCommit } from "./commit.ts";
import { readHead, type StoredHead } from "./heads.ts";
import { type FoldStep, isFull, type JournalBounds } from "./journal.ts";
import { type KeyPage, type KeyQuery, pageOfKeys } from "./key-pages.ts";
import { fewerPieces, nextPieces } from "./sizing.ts";
import { Snapshot } from "./snapshot.ts";
import { awaitTurn, giveUpTurn, OneAtATime } from "./turns.ts";

export interface Transaction<T> {
  license: string;
  author: Author;
  /**
   * Does the first `count` pieces of its work on the draft. It runs against missing data, and again once that has been
   * loaded, so it must have no other effect.
   */
  change(draft: Draft, count: number): T;
  /** Asks what the next commits will need. It runs only if this one has to read totals anyway. */
  readAhead?(draft: Draft, count: number): void;
  /** How many pieces to try. `count` is lowered until they fit one transaction. */
  pieces?: number;
  /** Skips the first read and leaves it to the fence to check the cache. For a writer that is usually the only one. */
  fromCache?: boolean | undefined;
  /** Decides by the license's remains if it has been deleted. */
  evenIfDeleted?: boolean | undefined;
  /** Decides by this catalog instead of the stored one, which need not exist or be readable. */
  catalog?: License;
  foldStep?: FoldStep;
  /** The earliest time to decide as of, if the clock is not past it. */
  notBefore?: (head: Head) => number;
}

export interface Committed<T> {
  result: T;
  draft: Draft;
  /** How many pieces it did, and how many the next commit of such work should try. */
  count: number;
  nextCount: number;
  stored: StoredHead;
  /** Its writer should fold the journal. */
  isJournalFull: boolean;
}

/** A license's state at one version, for reading. */
export interface View {
  /** `question` runs as a transaction's `change` does, and what it does to the draft is dropped. */
  ask<T>(question: (draft: Draft) => T): Promise<T>;
  listKeys(query: KeyQuery): Promise<KeyPage>;
}

/** A marker in the commit exists already. Nothing was written. */
export class AlreadyCounted extends Error {}

/** The first of two licenses that commit together has lost a race. Nothing was written. */
class FirstRefused extends Error {
  constructor(readonly refused: Refused) {
    super();
  }
}

type Write = (actions: Action[]) => Promise<Refused>;

const MOST_RACES = 20;
/** Cells, counters and blocks, of some 400 bytes each. */
const CACHED_CELLS = 1_000_000;
/** A journal is folded this soon if its license has been pushed out of the cache, and so is read at every commit. */
const PAGES_WHEN_CROWDED = 4;
/** Less than a table restore takes, after which a journal may go on from before the lines that we hold. */
const CACHE_IDLE_MS = 5 * 60_000;
const UPGRADE: Author = { by: "sweep", why: "upgrade" };

/** The one way to change a license: load, decide, and commit on condition of its version. */
export class Ledger {
  private readonly snapshots: LRUCache<string, Snapshot>;
  private readonly crowdedOut = new Set<string>();
  private readonly writers = new OneAtATime();

  constructor(
    private readonly db: Database,
    private readonly catalogs: Catalogs,
    private readonly journalBounds: JournalBounds,
    private readonly onCommit: (draft: Draft) => void,
  ) {
    this.snapshots = new LRUCache({
      maxSize: journalBounds.cachedCells ?? CACHED_CELLS,
      ttl: CACHE_IDLE_MS,
      ttlResolution: 0,
      perf: { now: () => db.clock.now() },
      dispose: (_, id, reason) => void (reason === "evict" && this.crowdedOut.add(id)),
    });
  }

  /** Reads the license's current state, by its own catalog or a proposed one. `read` runs again if a fold overtakes it. */
  async browse<T>(id: string, read: (view: View) => Promise<T>, catalog?: License): Promise<T> {
    for (let race = 1; ; race++) {
      const snapshot = this.snapshotOf(id, await this.current(id, catalog));
      const now = this.db.clock.now();
      try {
        return await read({
          ask: (question) => ask(snapshot, now, question),
          listKeys: (query) => pageOfKeys(snapshot.totals, query),
        });
      } catch (error) {
        if (!(error instanceof Outdated) || race === MOST_RACES) throw error;
      }
    }
  }

  inspect<T>(id: string, question: (draft: Draft) => T, catalog?: License): Promise<T> {
    return this.browse(id, (view) => view.ask(question), catalog);
  }

  /** As `inspect`, for a frequent reader that has just read the head: only what has changed since last time is read. */
  follow<T>(id: string, current: Current, question: (draft: Draft) => T): Promise<T> {
    return this.writers.run(id, async () => {
      const cached = this.snapshots.get(id);
      // It must not stay in the cache half read.
      this.snapshots.delete(id);
      const isAhead = cached !== undefined && cached.head.version > current.head.version;
      const snapshot = isAhead ? cached : this.snapshotOf(id, current, cached);
      try {
        const answer = await ask(snapshot, this.db.clock.now(), question);
        this.keep(snapshot);
        return answer;
      } catch (error) {
        if (error instanceof Outdated) return this.inspect(id, question);
        throw error;
      }
    });
  }

  transact<T>(transaction: Transaction<T>, write: Write = (actions) => this.db.write(actions)): Promise<Committed<T>> {
    return this.writers.run(transaction.license, () => this.commit(transaction, write));
  }

  /** Commits to two licenses, behind both fences, and writes `alongside`: all or nothing. Each must change something. */
  async transactWith<T>(own: Transaction<T>, other: Transaction<T>, alongside: Action[]): Promise<Committed<T>> {
    // Always in one order, so that two such commits do not wait for each other.
    const [first, second] = own.license < other.license ? [own, other] : [other, own];
    let ofSecond: Committed<T> | undefined;
    const ofFirst = await this.transact(first, async (firsts) => {
      const writeAll: Write = async (seconds) => {
        const refused = await this.db.write([...firsts, ...seconds, ...alongside]);
        if (refused.some((action) => firsts.includes(action))) throw new FirstRefused(refused);
        return refused;
      };
      try {
        ofSecond = await this.transact(second, writeAll);
        return [];
      } catch (error) {
        if (error instanceof FirstRefused) return error.refused;
        throw error;
      }
    });
    assert(ofSecond, "the first license had something to write");
    return first === own ? ofFirst : ofSecond;
  }

  /** The catalog as this process last saw it, or as it is now. */
  async license(id: string, fresh: boolean): Promise<License | undefined> {
    const cached = this.snapshots.get(id);
    if (cached && !fresh) return cached.license;
    const current = await this.catalogs.current(id);
    if (current.license && !current.turn && !this.writers.isBusy(id)) {
      const known = this.snapshots.get(id);
      if (!known || known.head.version < current.head.version) this.keep(this.snapshotOf(id, current, known));
    }
    return current.license;
  }

  private async commit<T>(transaction: Transaction<T>, write: Write): Promise<Committed<T>> {
    const { license: id, catalog, evenIfDeleted } = transaction;
    const read = async (): Promise<Current> => {
      const current = await this.current(id, catalog, evenIfDeleted);
      // The wallet goes with the journal, and need not be readable.
      return transaction.foldStep === "drop" ? { ...current, head: { ...current.head, wallet: undefined } } : current;
    };
    let snapshot = this.snapshots.get(id);
    // Until we know how this commit ended, the cache may be behind the table.
    this.snapshots.delete(id);
    let turn: string | undefined;
    try {
      for (let race = 0; race < MOST_RACES; race++) {
        const isTrusted = race === 0 && transaction.fromCache && snapshot !== undefined;
        if (!snapshot || !isTrusted) {
          snapshot = this.snapshotOf(id, await awaitTurn(this.db, id, turn, read), snapshot);
        }
        const plan = await this.fit(snapshot, transaction);
        if (!plan) {
          snapshot = undefined;
          continue;
        }
        const { commit, committed } = plan;
        if (commit.actions.length === 0) {
          // With no write there is no fence, and nothing has checked the cache.
          if (isTrusted) continue;
          if (!catalog) this.keep(snapshot);
          return committed;
        }
        const refused = await write(commit.actions);
        if (refused.length === 0) {
          turn = undefined;
          if (!commit.draft.isEmpty) this.onCommit(commit.draft);
          if (transaction.foldStep) this.crowdedOut.delete(id);
          snapshot.advance(commit);
          this.keep(snapshot);
          return committed;
        }
        if (refused.some((action) => commit.markers.includes(action))) {
          this.keep(snapshot);
          throw new AlreadyCounted();
        }
        assert(refused.includes(commit.fence), "only the fence and the markers have conditions of their own");
        // A stale cache is no lost race.
        if (!isTrusted) turn ??= randomUUID();
      }
      throw new TransientFault(`Lost ${MOST_RACES} races to write license ${id}.`);
    } finally {
      if (turn) await giveUpTurn(this.db, id, turn);
    }
  }

  /** Decides as many pieces as fit one transaction. Undefined if a fold has overtaken the snapshot. */
  private async fit<T>(
    snapshot: Snapshot,
    transaction: Transaction<T>,
  ): Promise<{ commit: Commit; committed: Committed<T> } | undefined> {
    const bounds = this.crowdedOut.has(transaction.license)
      ? { ...this.journalBounds, pages: PAGES_WHEN_CROWDED }
      : this.journalBounds;
    try {
      for (let count = transaction.pieces ?? 1; ; ) {
        const { draft, result } = await snapshot.resolve(() => this.draftOf(snapshot, transaction, count));
        const commit = planCommit(snapshot.stored, draft, transaction.foldStep, bounds);
        const fewer = fewerPieces(count, commit.actions);
        if (fewer !== undefined) {
          count = fewer;
          continue;
        }
        const isJournalFull = isFull(commit.next.journal, bounds);
        const nextCount = nextPieces(count, commit.actions);
        return { commit, committed: { result, draft, count, nextCount, stored: commit.next, isJournalFull } };
      }
    } catch (error) {
      if (error instanceof Outdated) return undefined;
      throw error;
    }
  }

  private draftOf<T>(snapshot: Snapshot, transaction: Transaction<T>, count: number): { draft: Draft; result: T } {
    const now = Math.max(this.db.clock.now(), transaction.notBefore?.(snapshot.head) ?? 0);
    const draft = new Draft(snapshot, snapshot.license, now, transaction.author);
    const result = transaction.change(draft, count);
    if (snapshot.totals.isMissingAny) transaction.readAhead?.(draft, count);
    if (draft.isEmpty) return { draft, result };
    if (snapshot.stored.needsReview && draft.reviews.get(WHOLE_LICENSE)?.asOf !== draft.now)
      draft.startLicenseReview({ author: UPGRADE });
    // Loads what the commit's line in the log will show.
    draft.totals({ license: transaction.license });
    return { draft, result };
  }

  private async current(id: string, catalog: License | undefined, evenIfDeleted = false): Promise<Current> {
    if (catalog) return { ...(await readHead(this.db, id)), license: catalog };
    const current = await this.catalogs.current(id);
    return evenIfDeleted ? { ...current, license: current.license ?? current.remains } : current;
  }

  private snapshotOf(id: string, { license, remains, ...stored }: Current, earlier?: Snapshot): Snapshot {
    if (!license) throw unknownLicense(id);
    if (!earlier || earlier.head.version > stored.head.version) return new Snapshot(this.db, stored, license);
    earlier.catchUp(stored, license);
    return earlier;
  }

  private keep(snapshot: Snapshot): void {
    const { id, rules, consumerOfClient } = snapshot.license;
    // A snapshot keeps its catalog alive, so that weighs too.
    const size = snapshot.size + rules.size + consumerOfClient.size;
    this.snapshots.delete(id);
    if (size > this.snapshots.maxSize) this.crowdedOut.add(id);
    // A writer that trusts the cache would count into a deleted license.
    if (!snapshot.head.deleted) this.snapshots.set(id, snapshot, { size });
  }
}

function ask<T>(snapshot: Snapshot, now: number, question: (draft: Draft) => T): Promise<T> {
  return snapshot.resolve(() => question(new Draft(snapshot, snapshot.license, now, { by: "", why: "" })));
}
