import type { Amount } from "../../base/amount.ts";
import { monthOf } from "../../base/calendar.ts";
import { entryOf } from "../../base/collections.ts";
import type { LicenseState } from "../commit/state.ts";
import { type Book, type BookSet, keysBook, writtenBook } from "./books.ts";
import { DAY_LEVELS, type DayLevel, dayBook, dayKey } from "./days.ts";
import {
  type Amounts,
  addTo,
  type Cell,
  type CorrectionLine,
  type Line,
  merge,
  type ScopeLine,
  type TokenConsumer,
  type UseLine,
} from "./journal.ts";
import { groupPart, keyPart, LICENSE_KEY, ownerKey, type Scope, scopeKey } from "./scope.ts";

export interface BookSums extends Book {
  /** The book's totals by `scopeKey`, or by `dayKey` in a book of days. */
  cells: Map<string, Cell>;
}

type AddingLine = UseLine | ScopeLine;

interface OpenBook extends BookSums {
  /** Lines that are added to the cells only when this book is read, since most readers need few of a line's books. */
  pending: { line: AddingLine; level?: DayLevel | undefined }[];
}

/** What some lines of a journal add up to. */
export class Sums {
  /** Each token's consumer, by the token's id. */
  readonly tokenConsumers = new Map<string, TokenConsumer>();
  private readonly byBook = new Map<string, OpenBook>();
  /**
   * Lines wait here until a total is asked for, so that similar lines are merged before they are added to their cells.
   */
  private waiting: AddingLine[] = [];
  /** The whole license's cell in each book. Most commits ask for no other, and their lines then need no sorting. */
  private readonly ofLicense = new Map<string, Cell>();
  /** The number of cells and pending lines in all books. */
  private entryCount = 0;

  add(line: Line): void {
    if (line.kind === "home") this.tokenConsumers.set(line.token, line);
    if (line.kind === "home" || line.kind === "correction") return;
    this.waiting.push(line);
    const books = line.kind === "use" ? line.books : line.key === LICENSE_KEY ? [line.book] : [];
    for (const { name } of books) addTo(entryOf(this.ofLicense, name, emptyCell), line.amounts);
  }

  get books(): ReadonlyMap<string, BookSums> {
    this.sortIntoBooks();
    for (const book of this.byBook.values()) this.spread(book);
    return this.byBook;
  }

  cellsOf(name: string): ReadonlyMap<string, Cell> | undefined {
    this.sortIntoBooks();
    const book = this.byBook.get(name);
    if (book) this.spread(book);
    return book?.cells;
  }

  cell(book: string, key: string): Cell | undefined {
    return key === LICENSE_KEY ? this.ofLicense.get(book) : this.cellsOf(book)?.get(key);
  }

  /** The number of entries held, as a measure of memory. */
  get size(): number {
    return this.entryCount + this.tokenConsumers.size + this.waiting.length;
  }

  private sortIntoBooks(): void {
    if (this.waiting.length === 0) return;
    for (const line of merge(this.waiting.splice(0))) {
      if (line.kind === "scope") this.enter(line.book, line);
      else {
        for (const book of line.books) this.enter(book, line);
        for (const level of DAY_LEVELS) this.enter({ name: dayBook(level, monthOf(line.day)) }, line, level);
      }
    }
  }

  private enter({ name, endsAt }: Book, line: AddingLine, level?: DayLevel): void {
    const book = entryOf(this.byBook, name, () => ({ name, cells: new Map(), pending: [] }));
    // After a change of time zone, two windows can share a name but end at different times. The later end is kept.
    if (endsAt !== undefined) book.endsAt = Math.max(endsAt, book.endsAt ?? endsAt);
    book.pending.push({ line, level });
    this.entryCount++;
  }

  private spread({ cells, pending }: OpenBook): void {
    if (pending.length === 0) return;
    const before = cells.size + pending.length;
    for (const { line, level } of pending.splice(0)) {
      for (const key of keysOf(line, level)) addTo(entryOf(cells, key, emptyCell), line.amounts);
    }
    this.entryCount += cells.size - before;
  }
}

const emptyCell = (): Cell => new Map();

/** The cells that a line adds to in one book. `level` is set if that is a book of days. */
function keysOf(line: AddingLine, level: DayLevel | undefined): string[] {
  if (line.kind === "scope") return [line.key];
  const { consumer, token, nexus, groups = [] } = line;
  const withNexus = (key: string): string[] => (nexus === undefined ? [key] : [key, key + keyPart("n", nexus)]);
  if (level) return withNexus(dayKey(level, line));
  const keys: string[] = [];
  for (const owner of token === undefined ? [{}, { consumer }] : [{}, { consumer }, { token }]) {
    const key = ownerKey(owner);
    keys.push(...withNexus(key), ...groups.map((group) => key + groupPart(group)));
  }
  return keys;
}

/** A license's stored totals, plus the lines that one commit is adding. */
export class Tally {
  /** What this commit adds to the journal. */
  readonly lines: Line[] = [];
  private readonly added = new Sums();

  constructor(
    private readonly state: LicenseState,
    /** The name that a meter's totals are stored under. */
    readonly storedName: (meter: string) => string,
  ) {}

  used(scope: Scope, books: BookSet, meter: string): Amount {
    return this.usedIn(scope, books)(meter);
  }

  /** Finds a scope's cells once, for reading several meters. */
  usedIn(scope: Scope, { names }: BookSet): (meter: string) => Amount {
    const key = scopeKey(scope);
    const cells: (Cell | undefined)[] = [];
    for (const book of names) cells.push(...this.cellsAt(bookFor(scope, book), key));
    return (meter) => this.sumOf(cells, meter);
  }

  /** As `used`, but without this commit's lines. */
  usedBefore(scope: Scope, { names }: BookSet, meter: string): Amount {
    return this.sumOf(
      names.flatMap((book) => this.state.cells(bookFor(scope, book), scopeKey(scope))),
      meter,
    );
  }

  amountAt(book: string, key: string, meter: string): Amount {
    return this.sumOf(this.cellsAt(book, key), meter);
  }

  /** As `amountAt`, but finds the cells once for several meters. */
  amountsAt(book: string, key: string, meters: string[]): Amounts {
    const cells = this.cellsAt(book, key);
    return meters.map((meter) => [meter, this.sumOf(cells, meter)]);
  }

  tokenConsumer(token: string, since?: number): TokenConsumer | undefined {
    return this.added.tokenConsumers.get(token) ?? this.state.tokenConsumer(token, since);
  }

  addUse({ groups, ...use }: Omit<UseLine, "kind">): void {
    const amounts = this.asStored(use.amounts);
    if (amounts.length > 0) this.write({ kind: "use", ...use, groups: groups?.length ? groups : undefined, amounts });
  }

  noteCorrection(correction: Omit<CorrectionLine, "kind">): void {
    this.write({ kind: "correction", ...correction });
  }

  addToScope(scope: Scope, books: BookSet, amounts: Amounts): void {
    const { name, endsAt } = writtenBook(books);
    this.addAt({ name: bookFor(scope, name), endsAt }, scopeKey(scope), amounts);
  }

  addAt(book: Book, key: string, byMeter: Amounts): void {
    const amounts = this.asStored(byMeter);
    if (amounts.length > 0) this.write({ kind: "scope", key, book, amounts });
  }

  setTokenConsumer(token: string, tokenConsumer: TokenConsumer): void {
    this.write({ kind: "home", token, ...tokenConsumer });
  }

  private cellsAt(book: string, key: string): (Cell | undefined)[] {
    return [...this.state.cells(book, key), this.added.cell(book, key)];
  }

  private sumOf(cells: (Cell | undefined)[], meter: string): Amount {
    const name = this.storedName(meter);
    let total = 0n;
    for (const cell of cells) total += cell?.get(name) ?? 0n;
    return total;
  }

  private asStored(amounts: Amounts): Amounts {
    return amounts.filter(([, amount]) => amount !== 0n).map(([meter, amount]) => [this.storedName(meter), amount]);
  }

  private write(line: Line): void {
    this.lines.push(line);
    this.added.add(line);
  }
}

function bookFor(scope: Scope, book: string): string {
  return scope.key ? keysBook(book) : book;
}
