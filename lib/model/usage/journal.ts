import type { Amount } from "../../base/amount.ts";
import type { Book } from "./books.ts";
import { keyPart } from "./scope.ts";

// A commit adds to no counter. It writes what it counted as lines of the license's journal, and a fold adds many
// commits' lines to the counters later. A total is a counter plus the lines that are not in it yet.

/** Amounts of several meters. In the journal, each meter goes by the name that its totals are stored under. */
export type Amounts = [meter: string, amount: Amount][];

/** Usage that is added, in each of `books`, to every scope of a call (see `scopesOf`), and also to its day's totals. */
export interface UseLine {
  kind: "use";
  consumer: string;
  token?: string | undefined;
  nexus?: string | undefined;
  groups?: string[] | undefined;
  day: string;
  books: Book[];
  amounts: Amounts;
  /**
   * Set if the line is one counted event. It is then kept after its fold, so the calls cannot disagree with the totals.
   */
  call?: CallDetails | undefined;
  /** Set if the line is one adjustment. It is kept beside the calls, so that they add up to their day together. */
  isAdjustment?: true | undefined;
}

/** What is kept of an event beside its usage. */
export interface CallDetails {
  uuid: string;
  at: number;
  client: string;
  /** The event's token, if that was a master token and so counted as none. */
  masterToken?: string | undefined;
  fields?: Record<string, string> | undefined;
  /** The totals that the event added to under a kept field, each as the key of a scope and the name of a book. */
  keys?: [key: string, book: string][] | undefined;
}

/** Gives a kept call new amounts. It adds to no total: other lines of its commit do that. */
export interface CorrectionLine {
  kind: "correction";
  uuid: string;
  /** The call's own time, day and segment, so that this line is kept beside it. */
  at: number;
  day: string;
  segment: number;
  amounts: Amounts;
  tokenCounts: Record<string, string>;
  corrected: { was: string; note: string; by: string; at: number };
}

/** Adds to one scope in one book: a key's usage, a streak, a refund, or the note of a warning. */
export interface ScopeLine {
  kind: "scope";
  /** A `scopeKey`, or the key of a piece of a period. */
  key: string;
  book: Book;
  amounts: Amounts;
}

/** The consumer that a token belongs to, with the timestamp and arrival of the event that showed this. */
export interface TokenConsumer {
  consumer: string;
  at: number;
  arrivedAt: number;
}

interface TokenConsumerLine extends TokenConsumer {
  kind: "home";
  token: string;
}

export type Line = UseLine | ScopeLine | TokenConsumerLine | CorrectionLine;

/** A line that is kept after its fold. */
export type KeptLine = UseLine | CorrectionLine;

export function isKept(line: Line): line is KeptLine {
  return line.kind === "correction" || (line.kind === "use" && (line.call ?? line.isAdjustment) !== undefined);
}

/** A commit's lines as the journal stores them: those that are kept stay apart, and the others are merged. */
export function compact(lines: Line[]): Line[] {
  const others = lines.filter((line): line is Exclude<Line, CorrectionLine> => !isKept(line));
  return [...lines.filter(isKept), ...merge(others)];
}

/** Merges the lines that add to the same totals, and keeps only the last line on each token's consumer. */
export function merge<L extends Exclude<Line, CorrectionLine>>(lines: L[]): L[] {
  const merged = new Map<string, L>();
  for (const line of lines) {
    const subject = subjectOf(line);
    const earlier = merged.get(subject);
    const addsUp = earlier && earlier.kind !== "home" && line.kind !== "home";
    merged.set(subject, addsUp ? { ...line, amounts: [...addTo(new Map(earlier.amounts), line.amounts)] } : line);
  }
  return [...merged.values()];
}

function subjectOf(line: Exclude<Line, CorrectionLine>): string {
  if (line.kind === "home") return keyPart("h", line.token);
  if (line.kind === "scope") return subjectOfBook(line.book) + line.key;
  let subject = keyPart("c", line.consumer) + keyPart("t", line.token) + keyPart("n", line.nexus) + line.day;
  for (const group of line.groups ?? []) subject += keyPart("g", group);
  for (const book of line.books) subject += subjectOfBook(book);
  return subject;
}

/**
 * After a change of time zone, two windows can share a start, and so a name, but end at different times. Their lines
 * must not be merged, or the later end could be lost.
 */
function subjectOfBook({ name, endsAt }: Book): string {
  return `${keyPart("b", name)}${endsAt};`;
}

/** One scope's totals in one book, by the name that each meter is stored under. */
export type Cell = Map<string, Amount>;

export function addTo(cell: Cell, amounts: Iterable<[string, Amount]>): Cell {
  for (const [meter, amount] of amounts) cell.set(meter, (cell.get(meter) ?? 0n) + amount);
  return cell;
}
