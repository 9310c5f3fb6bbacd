import { deflateRawSync } from "node:zlib";
import * as z from "zod";
import { contains, type Window } from "../../base/calendar.ts";
import { compareUtf8, groupBy } from "../../base/collections.ts";
import { type KeptUse, withCorrections } from "../../model/calls/kept.ts";
import { ALL_TIMES, type CallRange } from "../../model/calls/range.ts";
import { isKept, type KeptLine, type Line } from "../../model/usage/journal.ts";
import type { Action } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import { readItem, timeToLive } from "../dynamo/items.ts";
import { keys, padded, ranges } from "../dynamo/keys.ts";
import type { Journal } from "./journal.ts";
import { decodeLines, encodeLine } from "./lines.ts";
import { readUnfoldedPages } from "./totals.ts";

// A call is a line of the journal. A fold repacks such lines into a few large items, because a write is billed by the
// kilobyte. They are filed by day and by segment, which is a run of the journal's pages. A commit knows both, so a
// marker can say where its call is, and a place in a list of calls stays the same across a fold. A correction is filed
// with its call. The items are named `<day>#<segment>#<the fold's mark>#<part>`.

const PAGES_PER_SEGMENT = 32;
/** Lines of this size fit an item even if they do not compress. */
const PART_BYTES = 350_000;
/** Few, since a page of a list needs only about 16 full items, and what it does not use is read again. */
const ITEMS_PER_READ = 10;

export const segmentOf = (page: number): number => Math.floor(page / PAGES_PER_SEGMENT);

/** Where in a license a call is kept. */
export interface CallPlace {
  day: string;
  segment: number;
}

/** The start of the sort keys of a place's items. Places are read in the order of these names. */
export const nameOfPlace = ({ day, segment }: CallPlace): string => `${day}#${padded(segment)}`;

/** The kept lines of the journal's pages after `folded`, by the name of their place. */
function linesByPlace(pages: Line[][], folded: number): Map<string, KeptLine[]> {
  const placed = pages.flatMap((lines, index) =>
    lines
      .filter(isKept)
      .map((line) => ({ line, segment: "segment" in line ? line.segment : segmentOf(folded + 1 + index) })),
  );
  const places = groupBy(placed, ({ line, segment }) => nameOfPlace({ day: line.day, segment }));
  return new Map([...places].map(([name, own]) => [name, own.map(({ line }) => line)]));
}

/** An adjustment has no time of its own here. It is read only with whole days. */
const timeOf = (line: KeptLine): number => (line.kind === "use" ? line.call?.at : line.at) ?? 0;

export interface FoldedPages {
  license: string;
  pages: Line[][];
  /** The page before the first of them. */
  folded: number;
  expiresAt: number;
}

/** The items that keep the calls of a fold's pages. A repeat of the fold makes the same ones. */
export function callActions({ license, pages, folded, expiresAt }: FoldedPages): Action[] {
  const mark = folded + pages.length;
  return [...linesByPlace(pages, folded)].flatMap(([place, lines]) =>
    partsOf(lines).map((part, index): Action => {
      const times = part.map(({ line }) => timeOf(line));
      const deflated = deflateRawSync(part.map(({ text }) => text).join(""));
      const put = { deflated, first: Math.min(...times), last: Math.max(...times), ttl: timeToLive(expiresAt) };
      return { at: keys.calls(license, `${place}#${padded(mark)}#${String(index).padStart(4, "0")}`), put };
    }),
  );
}

function partsOf(lines: KeptLine[]): { line: KeptLine; text: string }[][] {
  const parts: ReturnType<typeof partsOf> = [];
  let room = 0;
  for (const line of lines) {
    const text = encodeLine(line);
    const bytes = Buffer.byteLength(text);
    if (bytes > room) {
      parts.push([]);
      room = PART_BYTES;
    }
    parts.at(-1)?.push({ line, text });
    room -= bytes;
  }
  return parts;
}

export const storedCallsSchema = z.object({
  sk: z.string(),
  deflated: z.instanceof(Uint8Array),
  /** The earliest and the latest time of its calls. */
  first: z.number(),
  last: z.number(),
});

/** The calls and adjustments of one place, in the order of their commits. */
export interface Segment {
  place: string;
  uses: KeptUse[];
}

/** A license's calls as of one head: the items of the folds that had ended by then, and the journal after them. */
export class StoredCalls {
  private constructor(
    private readonly db: Database,
    private readonly license: string,
    private readonly folded: number,
    private readonly inJournal: Map<string, KeptLine[]>,
  ) {}

  /** Throws `Outdated` if a fold has ended since the head was read. Later reads are safe from that. */
  static async open(db: Database, license: string, { folded, sealed, tail }: Journal): Promise<StoredCalls> {
    const pages = [...(await readUnfoldedPages(db, license, folded, sealed)), decodeLines(license, tail)];
    return new StoredCalls(db, license, folded, linesByPlace(pages, folded));
  }

  async at(place: CallPlace): Promise<KeptUse[]> {
    const name = nameOfPlace(place);
    // "$" sorts just after the "#" that follows a place's name in its items' keys.
    for await (const { uses } of this.between(name, `${name}$`, ALL_TIMES)) return uses;
    return [];
  }

  /** The segments of a range, from the place of that name on. */
  in({ days, times }: CallRange, place = ""): AsyncGenerator<Segment> {
    return this.between(place > days.from ? place : days.from, days.until, times);
  }

  private async *between(from: string, until: string, times: Window): AsyncGenerator<Segment> {
    const isInTime = (use: KeptUse): boolean => contains(times, timeOf(use));
    const waiting = [...this.inJournal.keys()].filter((place) => place >= from && place < until).sort(compareUtf8);
    const segment = (place: string, stored: KeptLine[]): Segment => ({
      place,
      uses: withCorrections([...stored, ...(this.inJournal.get(place) ?? [])]).filter(isInTime),
    });
    for await (const [place, lines] of this.stored(from, until, times)) {
      while (waiting[0] !== undefined && waiting[0] <= place) {
        const [next = place] = waiting.splice(0, 1);
        if (next < place) yield segment(next, []);
      }
      yield segment(place, lines);
    }
    for (const place of waiting) yield segment(place, []);
  }

  /** The folded lines of each place. An item with no call in `times` is not unpacked. */
  private async *stored(from: string, until: string, times: Window): AsyncGenerator<[string, KeptLine[]]> {
    if (this.folded === 0 || from >= until) return;
    const items = this.db.query("ledger", {
      KeyConditionExpression: "pk = :pk AND sk BETWEEN :from AND :until",
      ExpressionAttributeValues: { ":pk": ranges.calls(this.license).pk, ":from": from || "0", ":until": until },
      ConsistentRead: true,
      Limit: ITEMS_PER_READ,
    });
    let open: [string, KeptLine[]] | undefined;
    for await (const item of items) {
      const { sk, deflated, first, last } = readItem(storedCallsSchema, item);
      const [day, segment, mark] = sk.split("#");
      // A later fold's lines were in the journal when it was opened, or had not been committed yet.
      if (Number(mark) > this.folded) continue;
      const place = `${day}#${segment}`;
      if (open && open[0] !== place) yield open;
      if (open?.[0] !== place) open = [place, []];
      if (last >= times.from && first < times.until)
        open[1] = open[1].concat(decodeLines(this.license, deflated).filter(isKept));
    }
    if (open) yield open;
  }
}
