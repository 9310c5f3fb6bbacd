import assert from "node:assert";
import { randomUUID } from "node:crypto";
import pLimit, { type LimitFunction } from "p-limit";
import { entryOf } from "../../base/collections.ts";
import type { License } from "../../model/catalog/license.ts";
import { Draft } from "../../model/commit/draft.ts";
import type { Author } from "../../model/commit/history.ts";
import { LicenseView } from "../../model/commit/view.ts";
import type { Action } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import type { FailedActions } from "../dynamo/writer.ts";
import { Outdated, TransientFault } from "../faults.ts";
import { migrateLicense } from "../migration/license.ts";
import type { Store } from "../store.ts";
import { CachedLicense, LicenseCache } from "./cache.ts";
import { StoredCalls } from "./calls.ts";
import { type Catalogs, type Current, UnknownLicense } from "./catalogs.ts";
import { type Committed, planTransaction, type Transaction } from "./commit.ts";
import { awaitTurn, giveUpTurn, readHead } from "./heads.ts";
import type { JournalBounds } from "./journal.ts";
import type { KeyQuery } from "./key-pages.ts";
import type { KeyPage } from "./scans.ts";

/**
 * Reads one version of a license. A question may run several times while its data is loaded, so it must have no side
 * effects.
 */
export interface Reader {
  ask<T>(question: (view: LicenseView) => T): Promise<T>;
  /** Makes a change on a draft that is never committed. */
  tryOut<T>(change: (draft: Draft) => T): Promise<T>;
  listKeys(query: KeyQuery): Promise<KeyPage>;
  openCalls(): Promise<StoredCalls>;
}

/** An event or adjustment of the commit has been counted before, so nothing was written. */
export class AlreadyCounted extends Error {}

export type Write = (actions: Action[]) => Promise<FailedActions>;

/** `totals` are the license's own in the active period, after the commit. */
export type CommitListener = (draft: Draft, totals: Record<string, string>) => void;

const NOBODY = { by: "", why: "" };
const MOST_RACES = 20;

/** The one way to change a license: load, decide, and commit on condition of its version. */
export class Ledger {
  private readonly cache: LicenseCache;
  /** The queue of each license that this process is at work on. */
  private readonly queues = new Map<string, LimitFunction>();

  constructor(
    private readonly db: Database,
    private readonly catalogs: Catalogs,
    journalBounds: JournalBounds,
    private readonly onCommit: CommitListener,
  ) {
    this.cache = new LicenseCache(db.clock, journalBounds);
  }

  /**
   * Reads the license's current state, under its own catalog or a proposed one. `read` runs again if a fold makes that
   * state out of date.
   */
  async browse<T>(id: string, read: (reader: Reader) => Promise<T>, catalog?: License): Promise<T> {
    for (let race = 1; ; race++) {
      const loaded = this.cachedLicense(id, await this.current(id, catalog));
      const now = this.db.clock.now();
      try {
        return await read({
          ask: (question) => ask(loaded, now, question),
          tryOut: (change) => loaded.resolve(() => change(new Draft(loaded, loaded.license, now, NOBODY))),
          listKeys: (query) => loaded.listKeys(query),
          openCalls: () => StoredCalls.open(this.db, id, loaded.stored.journal),
        });
      } catch (error) {
        if (!(error instanceof Outdated) || race === MOST_RACES) throw error;
      }
    }
  }

  inspect<T>(id: string, question: (view: LicenseView) => T, catalog?: License): Promise<T> {
    return this.browse(id, (reader) => reader.ask(question), catalog);
  }

  /** Makes a change under a proposed catalog, on a draft that is never committed. */
  tryOut<T>(id: string, change: (draft: Draft) => T, catalog: License): Promise<T> {
    return this.browse(id, (reader) => reader.tryOut(change), catalog);
  }

  /**
   * Like `inspect`, for a frequent reader that has just read the head. It uses the cache, so only what has changed
   * since last time is read.
   */
  follow<T>(id: string, current: Current, question: (view: LicenseView) => T): Promise<T> {
    if (current.needsMigration) return this.inspect(id, question);
    return this.enqueue(id, async () => {
      // Take the license out of the cache, so that a failed read cannot leave it there half updated.
      const cached = this.cache.take(id);
      const isAhead = cached !== undefined && cached.head.version > current.head.version;
      const loaded = isAhead ? cached : this.cachedLicense(id, current, cached);
      try {
        const answer = await ask(loaded, this.db.clock.now(), question);
        this.cache.keep(loaded);
        return answer;
      } catch (error) {
        if (error instanceof Outdated) return this.inspect(id, question);
        throw error;
      }
    });
  }

  transact<T>(transaction: Transaction<T>, write: Write = (actions) => this.db.write(actions)): Promise<Committed<T>> {
    return this.enqueue(transaction.license, () => this.commit(transaction, write));
  }

  /** `transact` for a change that needs none of its options. Returns what `change` returns. */
  async update<T>(license: string, author: Author, change: (draft: Draft) => T): Promise<T> {
    return (await this.transact({ license, author, change })).result;
  }

  /** The license's catalog from the cache, or from the table if it is not cached or `fresh` is set. */
  async license(id: string, fresh: boolean): Promise<License | undefined> {
    const cached = this.cache.get(id);
    if (cached && !fresh) return cached.license;
    const current = await this.catalogs.current(id);
    if (current.license && !current.turn && !current.needsMigration && !this.queues.has(id)) {
      const known = this.cache.get(id);
      if (!known || known.head.version < current.head.version) this.cache.keep(this.cachedLicense(id, current, known));
    }
    return current.license;
  }

  /** Runs work on one license at a time, so that a process does not race itself. */
  private enqueue<T>(id: string, work: () => Promise<T>): Promise<T> {
    const queue = entryOf(this.queues, id, () => pLimit(1));
    return queue(() => work().finally(() => queue.pendingCount === 0 && this.queues.delete(id)));
  }

  private async commit<T>(transaction: Transaction<T>, write: Write): Promise<Committed<T>> {
    const { license: id, catalog, evenIfDeleted } = transaction;
    const read = async (): Promise<Current> => {
      const current = await this.current(id, catalog, evenIfDeleted);
      // A deletion drops the wallet and the lineage too. They are not read, so that damaged ones cannot prevent it.
      const bare = { ...current.head, wallet: undefined, lineage: undefined };
      return transaction.foldStep === "drop" ? { ...current, head: bare } : current;
    };
    // Take the license out of the cache: if the write's reply is lost, the cached state may be behind the table.
    let loaded = this.cache.take(id);
    let turn: string | undefined;
    try {
      for (let race = 0; race < MOST_RACES; race++) {
        const isTrusted = race === 0 && transaction.fromCache && loaded !== undefined;
        if (!loaded || !isTrusted) {
          loaded = this.cachedLicense(id, await awaitTurn(this.db, id, turn, read), loaded);
        }
        const plan = await planTransaction(loaded, transaction, this.db.clock, this.cache.boundsFor(id));
        if (!plan) {
          loaded = undefined;
          continue;
        }
        const { commit, committed } = plan;
        if (commit.actions.length === 0) {
          // Only a write checks that the cache is current. With nothing to write, decide again from the table.
          if (isTrusted) continue;
          if (!catalog) this.cache.keep(loaded);
          return committed;
        }
        const failed = await write(commit.actions);
        if (failed.length === 0) {
          turn = undefined;
          if (!commit.draft.isEmpty) this.onCommit(commit.draft, plan.totals);
          if (transaction.foldStep) this.cache.noteFold(id);
          loaded.advance(commit);
          this.cache.keep(loaded);
          return committed;
        }
        if (failed.some((action) => commit.markers.includes(action))) {
          this.cache.keep(loaded);
          throw new AlreadyCounted();
        }
        assert(failed.includes(commit.fence), "only the fence and the markers have conditions of their own");
        // Ask for a turn only after losing a real race, and not because the cache was stale.
        if (!isTrusted) turn ??= randomUUID();
      }
      throw new TransientFault(`Lost ${MOST_RACES} races to write license ${id}.`);
    } finally {
      if (turn) await giveUpTurn(this.db, id, turn);
    }
  }

  private async current(id: string, catalog: License | undefined, evenIfDeleted = false): Promise<Current> {
    const current: Current = catalog
      ? { ...(await readHead(this.db, id)), license: catalog }
      : await this.catalogs.current(id);
    if (current.needsMigration) {
      await migrateLicense(this.db, id);
      return this.current(id, catalog, evenIfDeleted);
    }
    return evenIfDeleted ? { ...current, license: current.license ?? current.tombstone } : current;
  }

  private cachedLicense(
    id: string,
    { license, tombstone, ...stored }: Current,
    earlier?: CachedLicense,
  ): CachedLicense {
    if (!license) throw new UnknownLicense(id);
    if (!earlier || earlier.head.version > stored.head.version) return new CachedLicense(this.db, stored, license);
    earlier.catchUp(stored, license);
    return earlier;
  }
}

function ask<T>(loaded: CachedLicense, now: number, question: (view: LicenseView) => T): Promise<T> {
  return loaded.resolve(() => question(new LicenseView(loaded, loaded.license, now)));
}

/** In a joint commit, a condition of the first license has failed. Nothing was written. */
class FirstFailed extends Error {
  constructor(readonly failed: FailedActions) {
    super();
  }
}

/**
 * Commits to two licenses and writes `alongside`, all in one transaction. Each commit must change something. The second
 * commit runs inside the first's write, so whichever loses a race is decided again.
 */
export async function commitJointly<T>(
  { db, ledger }: Store,
  own: Transaction<T>,
  other: Transaction<T>,
  alongside: Action[],
): Promise<Committed<T>> {
  // The licenses are always taken in the order of their ids, so that two joint commits cannot deadlock.
  const [first, second] = own.license < other.license ? [own, other] : [other, own];
  let ofSecond: Committed<T> | undefined;
  const ofFirst = await ledger.transact(first, async (firsts) => {
    const writeAll: Write = async (seconds) => {
      const failed = await db.write([...firsts, ...seconds, ...alongside]);
      if (failed.some((action) => firsts.includes(action))) throw new FirstFailed(failed);
      return failed;
    };
    try {
      ofSecond = await ledger.transact(second, writeAll);
      return [];
    } catch (error) {
      if (error instanceof FirstFailed) return error.failed;
      throw error;
    }
  });
  assert(ofSecond, "the first license had something to write");
  return first === own ? ofFirst : ofSecond;
}
