import assert from "node:assert";
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import type { Clock } from "../../base/clock.ts";
import type { GrantNote } from "../../model/balance/grants.ts";
import { EMPTY_WALLET, type Grant } from "../../model/balance/wallet.ts";
import type { BlockRecord } from "../../model/blocks/block.ts";
import type { License } from "../../model/catalog/license.ts";
import { EMPTY_LINEAGE, type Head, type LicenseState, type Review } from "../../model/commit/state.ts";
import type { Issued } from "../../model/statements/statement.ts";
import type { Cell, Line, TokenConsumer } from "../../model/usage/journal.ts";
import { type Scope, scopeKey } from "../../model/usage/scope.ts";
import type { Database } from "../dynamo/database.ts";
import { keys } from "../dynamo/keys.ts";
import { storedBlockSchema } from "./block-records.ts";
import { type Commit, storedReviewSchema } from "./commit.ts";
import type { StoredHead } from "./heads.ts";
import type { JournalBounds } from "./journal.ts";
import { type KeyQuery, pageOfKeys } from "./key-pages.ts";
import type { KeyPage } from "./scans.ts";
import { readStatements } from "./statements.ts";
import { LazyCache, StoredTotals } from "./totals.ts";
import { grantNoteSchema, readGrantPage, readLineage, readWallet } from "./wallets.ts";

/**
 * Cached blocks are read again after this long, so that a wrong one cannot stay for ever. Totals are read again after
 * each fold.
 */
const BLOCKS_KEPT_MS = 5 * 60_000;

/**
 * The parts of a license's state, at one version, that have been needed so far. An item that has not been read yet
 * looks absent; `resolve` then reads it and asks the question again. So the model does no I/O, and needs no list of
 * what to load.
 */
export class CachedLicense implements LicenseState {
  totals: StoredTotals;
  wallet = EMPTY_WALLET;
  lineage = EMPTY_LINEAGE;
  /** The head for which `wallet` and `lineage` were read. */
  private partsOf: StoredHead | undefined;
  // These are written in the same transaction as the head. A plain read could pair the new head with the old item.
  private readonly blockRecords = new LazyCache(
    async (at) => (await this.db.readIsolated(at, storedBlockSchema))?.record,
  );
  private readonly reviews = new LazyCache(async (at) => (await this.db.readIsolated(at, storedReviewSchema))?.pass);
  private readonly grantNotes = new LazyCache((at) => this.db.readExpected(at, grantNoteSchema));
  private readonly grantPages = new LazyCache((at) => readGrantPage(this.db, at));
  private readonly issued = new LazyCache(() => readStatements(this.db, this.license.id, this.head.statements ?? 0));
  private blocksReadAt: number;
  private isAsking = false;
  /** Two loads at once would each add the journal to the totals. */
  private readonly oneAtATime = pLimit(1);

  constructor(
    readonly db: Database,
    public stored: StoredHead,
    public license: License,
  ) {
    this.totals = new StoredTotals(db, license.id, stored);
    this.blocksReadAt = db.clock.now();
  }

  get head(): Head {
    return this.stored.head;
  }

  cells(book: string, key: string): (Cell | undefined)[] {
    this.checkAsking();
    return this.totals.cells(book, key);
  }

  tokenConsumer(token: string, since?: number): TokenConsumer | undefined {
    this.checkAsking();
    return this.totals.tokenConsumer(token, since);
  }

  blockRecord(scope: Scope): BlockRecord | undefined {
    this.checkAsking();
    return this.blockRecords.get(scopeKey(scope), () => keys.blockRecord(scope));
  }

  review(token: string): Review | undefined {
    this.checkAsking();
    return this.reviews.get(token, () => keys.review(this.license.id, token));
  }

  grantNote(id: string): GrantNote | undefined {
    this.checkAsking();
    return this.grantNotes.get(id, () => keys.grantNote(this.license.id, id));
  }

  grantPage(page: number): Grant[] | undefined {
    this.checkAsking();
    return this.grantPages.get(String(page), () => keys.grantPage(this.license.id, page));
  }

  statements(): Issued[] {
    this.checkAsking();
    if (this.head.statements === undefined) return [];
    return this.issued.get("all", () => keys.head(this.license.id)) ?? [];
  }

  get size(): number {
    const grants = [this.wallet.grants, ...this.grantPages.known.values()].reduce(
      (sum, list) => sum + (list?.length ?? 0),
      0,
    );
    return (
      1 + grants + this.lineage.books.size + this.totals.size + this.blockRecords.known.size + this.reviews.known.size
    );
  }

  /**
   * Runs `question`, loads what it found missing, and repeats until nothing is missing. Answers and errors of the
   * earlier runs are dropped.
   */
  resolve<T>(question: () => T): Promise<T> {
    return this.oneAtATime(async () => {
      if (this.db.clock.now() - this.blocksReadAt > BLOCKS_KEPT_MS) this.forgetBlocks();
      // Without the wallet's checkpoints, the first run would ask for the license's whole past.
      await this.loadParts();
      const parts = [this.totals, this.blockRecords, this.reviews, this.grantNotes, this.grantPages, this.issued];
      const isComplete = (): boolean => !parts.some((part) => part.isMissingAny);
      for (;;) {
        this.isAsking = true;
        try {
          const answer = question();
          if (isComplete()) return answer;
        } catch (error) {
          if (isComplete()) throw error;
        } finally {
          this.isAsking = false;
        }
        await Promise.all(parts.map((part) => part.loadMissing()));
      }
    });
  }

  listKeys(query: KeyQuery): Promise<KeyPage> {
    return this.oneAtATime(() => pageOfKeys(this.totals, query));
  }

  /** Moves on to the version that our own commit has made. */
  advance({ draft, next, lines }: Commit): void {
    this.wallet = draft.wallet;
    this.lineage = draft.lineage;
    this.partsOf = next;
    for (const [page, grants] of draft.grantPages) this.grantPages.known.set(String(page), grants);
    this.grantNotes.known.clear();
    this.moveTo(next, draft.license, lines);
    for (const [key, { after }] of draft.blockChanges) this.blockRecords.known.set(key, after);
    for (const [token, review] of draft.reviews) this.reviews.known.set(token, review);
  }

  /**
   * Moves on to a version that another writer may have made. Blocks are read again, but of the usage only the journal's
   * new lines are.
   */
  catchUp(stored: StoredHead, license: License): void {
    if (stored.head.version !== this.head.version) this.forgetBlocks();
    this.moveTo(stored, license);
  }

  private moveTo(stored: StoredHead, license: License, ownLines?: Line[]): void {
    const isOfUse = stored.head.removals === this.head.removals && this.totals.follow(stored.journal, ownLines);
    if (!isOfUse) this.totals = new StoredTotals(this.db, license.id, stored);
    this.issued.known.clear();
    this.stored = stored;
    this.license = license;
  }

  /** Outside `resolve` nothing gets loaded, so a total that had not been read would silently count as 0. */
  private checkAsking(): void {
    assert(this.isAsking, "a draft reads stored state only inside the function that it was given to");
  }

  private async loadParts(): Promise<void> {
    const { db, license, stored, partsOf } = this;
    if (stored === partsOf) return;
    const isNew = (part: "wallet" | "lineage"): boolean => !partsOf || partsOf.head[part] !== stored.head[part];
    if (isNew("wallet")) this.grantNotes.known.clear();
    [this.wallet, this.lineage] = await Promise.all([
      isNew("wallet") ? readWallet(db, license.id, stored.head) : this.wallet,
      isNew("lineage") ? readLineage(db, license.id, stored.head) : this.lineage,
    ]);
    this.partsOf = stored;
  }

  private forgetBlocks(): void {
    this.blockRecords.known.clear();
    this.reviews.known.clear();
    this.blocksReadAt = this.db.clock.now();
  }
}

/** The cache's capacity, in cells, counters and blocks of about 400 bytes each. */
const CACHED_CELLS = 1_000_000;
/**
 * A license that was evicted from the cache may have its whole journal read at every commit, so it is folded after only
 * this many pages.
 */
const PAGES_WHEN_CROWDED = 4;
/**
 * An idle license is forgotten sooner than a table can be restored. Otherwise we could keep journal lines that the
 * restored table never had.
 */
const CACHE_IDLE_MS = 5 * 60_000;

/** What a warm function remembers of each license between its commits. */
export class LicenseCache {
  private readonly cache: LRUCache<string, CachedLicense>;
  private readonly crowdedOut = new Set<string>();

  constructor(
    clock: Clock,
    private readonly bounds: JournalBounds,
  ) {
    this.cache = new LRUCache({
      maxSize: bounds.cachedCells ?? CACHED_CELLS,
      ttl: CACHE_IDLE_MS,
      ttlResolution: 0,
      perf: { now: () => clock.now() },
      dispose: (_, id, reason) => {
        if (reason === "evict") this.crowdedOut.add(id);
      },
    });
  }

  get(id: string): CachedLicense | undefined {
    return this.cache.get(id);
  }

  /**
   * Returns a license and removes it from the cache, so that work which fails halfway leaves nothing stale. `keep` puts
   * it back.
   */
  take(id: string): CachedLicense | undefined {
    const loaded = this.cache.get(id);
    this.cache.delete(id);
    return loaded;
  }

  keep(loaded: CachedLicense): void {
    const { id, rules, consumerOfClient } = loaded.license;
    // A cached license keeps its catalog in memory, so the catalog counts towards its size.
    const size = loaded.size + rules.size + consumerOfClient.size;
    this.cache.delete(id);
    if (size > this.cache.maxSize) this.crowdedOut.add(id);
    // A deleted license is never cached, or a writer that trusts the cache would count usage into it.
    if (!loaded.head.deleted) this.cache.set(id, loaded, { size });
  }

  boundsFor(id: string): JournalBounds {
    return this.crowdedOut.has(id) ? { ...this.bounds, pages: PAGES_WHEN_CROWDED } : this.bounds;
  }

  noteFold(id: string): void {
    this.crowdedOut.delete(id);
  }
}
