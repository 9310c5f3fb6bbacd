import { deflateRawSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { HOUR_MS } from "../../lib/base/time.ts";
import { formatOf, ITEM_KINDS, upgraded } from "../../lib/store/dynamo/formats.ts";
import { LaterFormat, UnreadableState } from "../../lib/store/faults.ts";
import { nextBatchSize, smallerBatchSize, USUAL_BATCH_SIZE } from "../../lib/store/license/commit.ts";
import { sharedCells } from "../../lib/store/license/counters.ts";
import { changeJournal, journalSchema } from "../../lib/store/license/journal.ts";
import { appendLines, decodeLines } from "../../lib/store/license/lines.ts";
import { range, seeded } from "../support/random.ts";
import { busyLicense, traffic } from "../support/traffic.ts";

// The parts of the store that need no DynamoDB.

const lineOf = (key, amount = 1n) => ({ kind: "scope", key, book: { name: "q:a" }, amounts: [["aToken", amount]] });

describe("the journal", () => {
  const bounds = { lines: 30, pages: 4, tailBytes: 200 };
  const EMPTY = journalSchema.parse({});
  const change = (journal, parts) => changeJournal("acme", journal, { lines: [], now: 0, bounds, ...parts });
  const pagesIn = (actions) => actions.flatMap(({ put }) => (put?.deflated ? [decodeLines("acme", put.deflated)] : []));
  const randomLines = (random, count) => range(count).map(() => lineOf(random.uuid()));
  const withPage = () => change(EMPTY, { lines: randomLines(seeded(0), 10) }).journal;

  test("a few lines ride in the head, and need no other write and no fold", () => {
    const { journal, actions } = change(EMPTY, { lines: [lineOf("L")] });
    expect([decodeLines("acme", journal.tail), actions, journal.dueAt]).toEqual([[lineOf("L")], [], undefined]);
  });

  test("a fold is due an hour after the first page, and later pages do not put it off", () => {
    const { journal } = change(withPage(), { lines: randomLines(seeded(1), 10), now: 1000 });
    expect(journal).toMatchObject({ sealed: 2, dueAt: HOUR_MS, tail: undefined });
    expect(change(journal, { foldStep: "start", now: HOUR_MS - 1 })).toEqual({ journal, actions: [] });
    expect(change(journal, { foldStep: "start", now: HOUR_MS }).journal.folding).toBe(2);
  });

  test("a full journal can be folded at once, and falls to the sweep after a minute", () => {
    const { journal } = change(EMPTY, { lines: randomLines(seeded(0), bounds.lines) });
    expect(journal.dueAt).toBe(60_000);
    expect(change(journal, { foldStep: "start" }).journal).toMatchObject({ folding: 1, lines: 0 });
  });

  test("a fold takes the tail too, and its end removes the reminder", () => {
    const withTail = change(withPage(), { lines: [lineOf("L")] }).journal;
    const started = change(withTail, { foldStep: "start", now: HOUR_MS });
    expect(pagesIn(started.actions)).toEqual([[lineOf("L")]]);
    const { journal, actions } = change(started.journal, { foldStep: { finish: 2 } });
    expect([journal.folded, journal.dueAt, actions]).toEqual([2, undefined, [{ at: expect.anything(), delete: true }]]);
  });

  test.each(range(10))(
    "no order of commits, starts and late finishes loses a line or moves a fold's end (seed %i)",
    (seed) => {
      const random = seeded(seed);
      const [written, pages] = [[], []];
      let journal = EMPTY;
      for (const step of range(80)) {
        const before = journal;
        const foldStep = random.pick([undefined, "start", { finish: before.folding }, { finish: before.folded }]);
        const lines = foldStep ? [] : randomLines(random, random.int(1, 12));
        const changed = change(before, { lines, foldStep, now: (step * HOUR_MS) / 10 });
        journal = changed.journal;
        written.push(...lines);
        pages.push(...pagesIn(changed.actions));
        expect(journal.sealed).toBe(pages.length);
        expect(journal.lines).toBe(written.length - pages.slice(0, journal.folding).flat().length);
        expect(journal.dueAt !== undefined).toBe(journal.sealed > journal.folded);
        expect(journal.folded).toBe(foldStep?.finish === before.folding ? before.folding : before.folded);
        if (before.folding > before.folded) expect(journal.folding).toBe(before.folding);
      }
      expect([...pages.flat(), ...decodeLines("acme", journal.tail)]).toEqual(written);
      expect(journal.folded).toBeGreaterThan(0);
    },
  );
});

describe("lines", () => {
  test("every kind is read back as it was written, in order", () => {
    const { lines } = busyLicense().send(...traffic(seeded(0), 20)).tally;
    const odd = [lineOf('a\n"b"\u2028\0\\', -(10n ** 33n) - 1n), lineOf("\ud800")];
    expect(new Set(lines.map(({ kind }) => kind)).size).toBe(3);
    expect(decodeLines("acme", appendLines(appendLines(undefined, odd), lines))).toEqual([...odd, ...lines]);
  });

  test.each([
    ["bytes that are not deflated", Buffer.from([255, 255, 255])],
    ["a page that is cut short", appendLines(undefined, [lineOf("L")]).subarray(0, 20)],
    ["a line of an unknown kind", deflateRawSync('{"kind":"grant"}\n')],
    ["an amount that is not whole", appendLines(undefined, [lineOf("L", 1.5)])],
  ])("%s cannot be read, and never passes as no usage", (_, page) => {
    expect(() => decodeLines("acme", page)).toThrow(UnreadableState);
  });
});

describe("a shared counter", () => {
  const cellsOf = (nexuses, meters = ["aToken"]) =>
    new Map(nexuses.map((nexus) => [nexus, new Map(meters.map((meter) => [meter, 1n]))]));

  test("takes its owner and twelve nexuses, and fewer if their names are long", () => {
    const sizeWith = (name) => sharedCells(undefined, cellsOf(["", ...range(20).map((i) => name + i)])).size;
    expect([sizeWith("n"), sizeWith("n".repeat(250))]).toEqual([13, 10]);
  });

  test("takes no new nexus once one has spilled, which may have a counter of its own", () => {
    const counter = { cells: cellsOf(["old"]), spilled: true };
    expect([...sharedCells(counter, cellsOf(["new", "old", ""])).keys()]).toEqual(["", "old"]);
  });

  test.each(range(10))("is divided alike by two folds, whichever has written it and in any order (seed %i)", (seed) => {
    const random = seeded(seed);
    const nexuses = ["", ...range(20).map((i) => "n".repeat(random.pick([1, 1, 200])) + i)];
    let counter = { cells: new Map(), spilled: false };
    for (const _ of range(8)) {
      const meters = range(random.int(1, 4)).map((i) => `meter${i}`);
      const additions = cellsOf(
        nexuses.filter(() => random.chance(0.3)),
        meters,
      );
      const shared = sharedCells(counter, additions);
      expect(sharedCells(counter, new Map(random.shuffled([...additions])))).toEqual(shared);
      counter = {
        cells: new Map([...counter.cells, ...shared]),
        spilled: counter.spilled || shared.size < additions.size,
      };
      expect(sharedCells(counter, additions)).toEqual(shared);
    }
    expect(counter.spilled).toBe(true);
  });
});

describe("sizing", () => {
  const actions = (count) => Array(count).fill({ put: {} });
  const page = (bytes) => [{ put: { deflated: new Uint8Array(bytes) } }];

  test.each([
    ["a hundred actions fit", actions(100), undefined],
    ["one action too many takes off a piece", actions(101), 49],
    ["five times too many leave a fifth", actions(500), 10],
    ["a page of twice the largest size leaves half", page(600_000), 25],
    ["one piece is always left", actions(10_000), 1],
  ])("of fifty pieces: %s", (_, planned, fewer) => {
    expect(smallerBatchSize(50, planned)).toBe(fewer);
  });

  test("one piece that does not fit is a fault, and not tried for ever", () => {
    expect(() => smallerBatchSize(1, actions(101))).toThrow("one transaction");
  });

  test("the next commit takes as many pieces as would fill it, never fewer, and at most four times as many", () => {
    expect(nextBatchSize(USUAL_BATCH_SIZE, actions(100))).toBe(USUAL_BATCH_SIZE);
    expect(nextBatchSize(10, actions(33))).toBe(29);
    expect(nextBatchSize(100, [])).toBe(395);
  });
});

describe("formats", () => {
  test.each(ITEM_KINDS)("a %s item of today's format is read as it is, and one of a later format is not", (kind) => {
    const item = { pk: `${kind}#acme`, sk: "x", f: formatOf(kind), other: 1 };
    expect(upgraded(item)).toEqual(item);
    expect(() => upgraded({ ...item, f: item.f + 1 })).toThrow(LaterFormat);
  });

  test("an item of an unknown kind is a later release's", () => {
    expect(() => upgraded({ pk: "unheardof#acme", f: 1 })).toThrow(LaterFormat);
  });

  test.each([undefined, 0, 1.5, "1"])("an item with %j for a format cannot be read", (f) => {
    expect(() => upgraded({ pk: "license#acme", f })).toThrow(UnreadableState);
  });

  test("a head of format 1 calls for a review, and has days missing only if it had usage", () => {
    const head = { pk: "license#acme", f: 1, at: 5 };
    const unused = { ...head, books: null, blocks: null, needsReview: true };
    expect(upgraded({ ...head, books: [] })).toEqual(unused);
    expect(upgraded({ ...head, books: ["q:a", "q:b"], hasHomes: true })).toEqual({
      ...unused,
      firstBook: "q:a",
      callsKeptAfter: 5,
      arrivedAt: 5,
      daysKeptAfter: 5,
    });
  });

  test("a review of format 1 starts again", () => {
    expect(upgraded({ pk: "pass#acme", f: 1, pass: '{"id":7,"cursor":"x"}' }).pass).toBe('{"id":7}');
  });
});
