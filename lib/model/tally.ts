import type { Amount } from "./amount.ts";
import type { Span } from "./books.ts";
import type { License } from "./license.ts";
import { BUILT_IN_METERS } from "./meter.ts";
import { ownerKey, type Scope, scopeKey } from "./scope.ts";

/** One scope's amounts, by meter. */
export type Cell = Map<string, Amount>;

/**
 * One stored item. A license's, consumer's or token's holds its own cell under "" and those of its first nexuses,
 * which halves the cost of an event. A nexus that does not fit, and every key, has a counter of its own.
 */
export interface Counter {
  cells: Map<string, Cell>;
  spilled: boolean;
  /** On a token's counter: the consumer that it was first counted for. */
  consumer?: string | undefined;
}

export interface CounterRef {
  book: string;
  keyed: boolean;
  /** The `scopeKey` of the cell under "". */
  key: string;
}

export interface CounterChange {
  ref: CounterRef;
  before: Counter | undefined;
  after: Counter;
  endsAt: number | undefined;
}

// A write is billed by the kilobyte; the rest of it is left to the keys.
const CELLS_BYTES = 850;
const AMOUNT_BYTES = 9;
const MOST_CELLS = 13;

export function counterId({ book, keyed, key }: CounterRef): string {
  return `${keyed ? "k" : "u"}${book.length}:${book}${key}`;
}

/** A license's counters with this commit's additions laid over them. */
export class Tally {
  readonly changes = new Map<string, CounterChange>();

  constructor(
    private readonly license: License,
    private readonly stored: (ref: CounterRef) => Counter | undefined,
  ) {}

  counter(ref: CounterRef): Counter | undefined {
    return this.changes.get(counterId(ref))?.after ?? this.stored(ref);
  }

  cell(scope: Scope, book: string): Cell | undefined {
    if (scope.key) return this.counter(ownRef(scope, book))?.cells.get("");
    const shared = this.counter(sharedRef(scope, book));
    const cell = shared?.cells.get(scope.nexus ?? "");
    if (cell || scope.nexus === undefined || !shared?.spilled) return cell;
    return this.counter(ownRef(scope, book))?.cells.get("");
  }

  used(scope: Scope, span: Span, meter: string): Amount {
    let total = 0n;
    for (const book of span.books) total += this.cell(scope, book)?.get(meter) ?? 0n;
    return total;
  }

  /** `consumer` is noted on a token's new counter. */
  add(scope: Scope, span: Span, amounts: [meter: string, amount: Amount][], consumer?: string): void {
    let cell: Cell | undefined;
    for (const [meter, amount] of amounts) {
      if (amount === 0n) continue;
      cell ??= this.writableCell(scope, span, consumer);
      cell.set(meter, (cell.get(meter) ?? 0n) + amount);
    }
  }

  private writableCell(scope: Scope, { books: [book = ""], endsAt }: Span, consumer: string | undefined): Cell {
    const name = scope.nexus ?? "";
    if (!scope.key) {
      const shared = this.writable(sharedRef(scope, book), endsAt);
      if (scope.token !== undefined) shared.consumer ??= consumer;
      if (name === "" || shared.cells.has(name) || this.hasRoom(shared, name)) return cellIn(shared, name);
      shared.spilled = true;
    }
    return cellIn(this.writable(ownRef(scope, book), endsAt), "");
  }

  private hasRoom({ cells, spilled }: Counter, nexus: string): boolean {
    if (spilled || cells.size >= MOST_CELLS) return false;
    const meters = [...BUILT_IN_METERS, ...this.license.meters.keys()];
    const cellBytes = Buffer.byteLength(meters.join(":")) + meters.length * AMOUNT_BYTES;
    const namesBytes = Buffer.byteLength([...cells.keys(), nexus].join("")) * meters.length;
    return (cells.size + 1) * cellBytes + namesBytes <= CELLS_BYTES;
  }

  private writable(ref: CounterRef, endsAt: number | undefined): Counter {
    const id = counterId(ref);
    const known = this.changes.get(id);
    if (known) return known.after;
    const before = this.stored(ref);
    const after: Counter = { cells: new Map(), spilled: before?.spilled ?? false, consumer: before?.consumer };
    for (const [name, cell] of before?.cells ?? []) after.cells.set(name, new Map(cell));
    this.changes.set(id, { ref, before, after, endsAt });
    return after;
  }
}

export function sharedRef(owner: Pick<Scope, "consumer" | "token">, book: string): CounterRef {
  return { book, keyed: false, key: ownerKey(owner) };
}

function ownRef(scope: Scope, book: string): CounterRef {
  return { book, keyed: Boolean(scope.key), key: scopeKey(scope) };
}

function cellIn(counter: Counter, name: string): Cell {
  const cell = counter.cells.get(name) ?? new Map<string, Amount>();
  counter.cells.set(name, cell);
  return cell;
}
