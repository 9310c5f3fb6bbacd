import { entryOf } from "../../base/collections.ts";
import type { Cell, Line, TokenConsumer } from "../../model/usage/journal.ts";
import { splitNexus } from "../../model/usage/scope.ts";
import { Sums } from "../../model/usage/tally.ts";
import type { Address } from "../dynamo/actions.ts";
import type { Database, ScanOptions } from "../dynamo/database.ts";
import { keys, type Range, ranges } from "../dynamo/keys.ts";
import { Outdated, UnreadableState } from "../faults.ts";
import { type Counter, parseCounter, readCounter, type StoredTokenConsumer, tokenConsumerSchema } from "./counters.ts";
import { readHead, type StoredHead } from "./heads.ts";
import { type Journal, readJournalPage } from "./journal.ts";
import { decodeLines } from "./lines.ts";

/** Items of one kind that have been read, and those that were asked for and have not. */
export class LazyCache<T> {
  readonly known = new Map<string, T | undefined>();
  private readonly missing = new Map<string, Address>();

  constructor(private readonly read: (address: Address) => Promise<T | undefined>) {}

  /** Returns undefined for an item that has not been read yet, and notes it for `loadMissing`. */
  get(id: string, address: () => Address): T | undefined {
    const value = this.known.get(id);
    if (value === undefined && !this.known.has(id) && !this.missing.has(id)) this.missing.set(id, address());
    return value;
  }

  get isMissingAny(): boolean {
    return this.missing.size > 0;
  }

  async loadMissing(): Promise<void> {
    const wanted = [...this.missing];
    this.missing.clear();
    await Promise.all(wanted.map(async ([id, address]) => this.known.set(id, await this.read(address))));
  }
}

/**
 * A license's totals and its tokens' consumers: what its counters hold, plus the journal's lines that are not in them
 * yet.
 */
export class StoredTotals {
  /** The counters that have been read, by the name of their book. */
  private readonly counters = new Map<string, LazyCache<Counter>>();
  private readonly tokenConsumers: LazyCache<StoredTokenConsumer>;
  private readonly unfolded: UnfoldedJournal;
  private journal: Journal;
  private needsJournal = false;

  constructor(
    private readonly db: Database,
    private readonly license: string,
    private readonly first: StoredHead,
  ) {
    this.journal = first.journal;
    this.unfolded = new UnfoldedJournal(license, first.journal);
    this.tokenConsumers = new LazyCache(async (address) => this.checked(await db.read(address, tokenConsumerSchema)));
  }

  cells(book: string, key: string): (Cell | undefined)[] {
    const { folding, open } = this.sums();
    const { cell, mark } = this.stored(book, key);
    return [cell, mark < this.journal.folding ? folding.cell(book, key) : undefined, open.cell(book, key)];
  }

  tokenConsumer(token: string, since = 0): TokenConsumer | undefined {
    const { folding, open } = this.sums();
    const inJournal = open.tokenConsumers.get(token) ?? folding.tokenConsumers.get(token);
    if (inJournal || !this.hasCounters || since > (this.journal.foldedUntil ?? since)) return inJournal;
    return this.tokenConsumers.get(token, () => keys.tokenConsumer(this.license, token));
  }

  /**
   * Moves on to a later state of the journal. Returns false if a fold has started or ended since, and this object must
   * be replaced.
   */
  follow(journal: Journal, ownLines?: Line[]): boolean {
    const { folded, folding, sealed } = this.journal;
    if (journal.folded !== folded || journal.folding !== folding || journal.sealed < sealed) return false;
    if (ownLines && this.unfolded.isAt(this.journal)) this.unfolded.append(ownLines, journal);
    this.journal = journal;
    return true;
  }

  get isMissingAny(): boolean {
    return this.needsJournal || this.caches.some((cache) => cache.isMissingAny);
  }

  async loadMissing(): Promise<void> {
    const catchingUp = this.needsJournal && this.unfolded.catchUp(this.db, this.journal);
    this.needsJournal = false;
    await Promise.all([catchingUp, ...this.caches.map((cache) => cache.loadMissing())]);
  }

  get size(): number {
    const { folding, open } = this.unfolded;
    return this.caches.reduce((sum, cache) => sum + cache.known.size, folding.size + open.size);
  }

  counter(book: string, key: string): Counter | undefined {
    return this.hasCounters ? this.countersOf(book).get(key, () => keys.counter(this.license, book, key)) : undefined;
  }

  partitionsOf(book: string): Range[] {
    return this.hasCounters ? ranges.counters(this.license, book) : [];
  }

  /** The counters of one of a book's partitions, in order. They are kept, so that `cells` need not read them again. */
  async *countersIn(book: string, partition: Range, options: ScanOptions): AsyncGenerator<[string, Counter]> {
    for await (const item of this.db.itemsOf(partition, options)) {
      const [key, counter] = [String(item.sk), await this.checked(parseCounter(item))];
      this.countersOf(book).known.set(key, counter);
      yield [key, counter];
    }
  }

  keysInJournal(book: string): string[] {
    return Object.values(this.sums()).flatMap((sums) => [...(sums.cellsOf(book)?.keys() ?? [])]);
  }

  private sums(): { folding: Sums; open: Sums } {
    this.needsJournal ||= !this.unfolded.isAt(this.journal);
    const { folding, open } = this.unfolded;
    return { folding, open };
  }

  private stored(book: string, key: string): { cell: Cell | undefined; mark: number } {
    if (!this.hasCounters) return { cell: undefined, mark: 0 };
    const [owner, nexus] = splitNexus(key);
    const shared = this.counter(book, owner);
    const isApart = nexus !== "" && shared?.spilled && !shared.cells.has(nexus);
    const counter = isApart ? this.counter(book, key) : shared;
    return { cell: counter?.cells.get(isApart ? "" : nexus), mark: counter?.mark ?? 0 };
  }

  /**
   * Before the first fold ends, the journal holds all usage and no counter need be read. A license from release 0.1.0
   * (it has `daysKeptAfter`) had counters from the start.
   */
  private get hasCounters(): boolean {
    return this.journal.folded > 0 || this.first.head.daysKeptAfter !== undefined;
  }

  private countersOf(book: string): LazyCache<Counter> {
    const read = async (at: Address): Promise<Counter | undefined> => this.checked(await readCounter(this.db, at));
    return entryOf(this.counters, book, () => new LazyCache(read));
  }

  private get caches(): LazyCache<unknown>[] {
    return [this.tokenConsumers, ...this.counters.values()];
  }

  /**
   * Throws if the item includes a fold that began after our head was read. Adding our journal to it would count lines
   * twice.
   */
  private async checked<T extends { mark?: number | undefined } | undefined>(stored: T): Promise<T> {
    const mark = stored?.mark ?? 0;
    if (mark <= this.journal.folding) return stored;
    const { license } = this;
    if ((await readHead(this.db, license)).journal.folding >= mark) throw new Outdated();
    throw new UnreadableState(
      `A counter of license ${license} holds page ${mark} of a journal that has not come so far.`,
    );
  }
}

/** The sums of the journal's lines that have been read so far. They are valid only until a fold starts or ends. */
class UnfoldedJournal {
  /** The lines that the fold under way takes. Some counters may hold them already. */
  readonly folding = new Sums();
  /** The lines after those, which no counter holds. */
  readonly open = new Sums();
  private read: Pick<Journal, "sealed" | "tailLines">;

  constructor(
    private readonly license: string,
    journal: Journal,
  ) {
    this.read = { sealed: journal.folded, tailLines: 0 };
  }

  isAt({ sealed, tailLines }: Journal): boolean {
    return this.read.sealed === sealed && this.read.tailLines === tailLines;
  }

  /** Reads the lines that have been added since the last call. */
  async catchUp(db: Database, journal: Journal): Promise<void> {
    const { sealed, tailLines } = this.read;
    const pages = await readUnfoldedPages(db, this.license, sealed, journal.sealed);
    for (const [index, lines] of [...pages, decodeLines(this.license, journal.tail)].entries()) {
      const sums = sealed + index < journal.folding ? this.folding : this.open;
      // The first page, or the tail, begins with the lines that were the tail last time. They have been added already.
      for (const line of index === 0 ? lines.slice(tailLines) : lines) sums.add(line);
    }
    this.read = { sealed: journal.sealed, tailLines: journal.tailLines };
  }

  /** Takes the lines of our own commit without reading them back. */
  append(lines: Line[], { sealed, tailLines }: Journal): void {
    for (const line of lines) this.open.add(line);
    this.read = { sealed, tailLines };
  }
}

/**
 * Reads the pages after `after`, up to `last`. If one is missing because it has been folded since, this throws
 * `Outdated`. Otherwise usage has been lost, and it throws so that nothing is decided on wrong totals.
 */
export async function readUnfoldedPages(db: Database, license: string, after: number, last: number): Promise<Line[][]> {
  const numbers = Array.from({ length: last - after }, (_, index) => after + 1 + index);
  const pages = await Promise.all(numbers.map((page) => readJournalPage(db, license, page)));
  if (pages.every((lines) => lines !== undefined)) return pages;
  const missing = after + 1 + pages.indexOf(undefined);
  if ((await readHead(db, license)).journal.folded >= missing) throw new Outdated();
  throw new UnreadableState(`Page ${missing} of the journal of license ${license} is missing.`);
}
