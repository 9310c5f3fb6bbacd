import { expect, test } from "vitest";
import { keys, ranges } from "../../lib/store/dynamo/keys.ts";
import { Catalogs } from "../../lib/store/license/catalogs.ts";
import { JOURNAL_BOUNDS, JOURNALS_AT_ONCE } from "../../lib/store/license/journal.ts";
import { Ledger } from "../../lib/store/license/ledger.ts";
import { range } from "../support/random.ts";
import { acme, event, NOW, perToken } from "../support/samples.ts";
import { foldingOften, stackWith } from "../support/stack.ts";
import { intercept } from "../support/wire.ts";

const HOUR = 3_600_000;
const journalOf = async (stack) => (await stack.db.get(keys.head("acme"))).journal;
async function pagesOf(stack) {
  const pages = [];
  for await (const { sk } of stack.db.itemsOf(ranges.journal("acme"))) pages.push(Number(sk));
  return pages;
}
/** Notes the calls that `ingest` makes. `around` may disturb them. */
function tapped(calls, bounds, around = (_, send) => send()) {
  return (name, platform) => ({
    ...platform,
    journalBounds: bounds,
    dynamo:
      name !== "ingest"
        ? platform.dynamo
        : intercept(platform.dynamo, (call, send) => {
            calls.push(call);
            return around(call, send);
          }),
  });
}
const manyTokens = (count, from = 0) =>
  range(count).map((n) => event({ tokenId: `t${from + n}`, nexus: `n${n % 3}`, aToken: 2 }));

test("a small commit rides in the head, a large one is one page, and neither writes a counter", async () => {
  const calls = [];
  const stack = await stackWith([acme({ rules: [perToken({ aToken: 9 }, { interval: "hour" })] })], {
    adapt: tapped(calls),
  });
  const kindsWritten = () =>
    new Set(
      JSON.parse(calls.at(-1).body).TransactItems.map(
        ({ Put, Update }) => (Put?.Item ?? Update.Key).pk.S.split("#")[0],
      ),
    );
  await stack.send(event({ tokenId: "t" }));
  expect(kindsWritten()).toEqual(new Set(["license", "event"]));
  await stack.send(...range(90).map(() => event({ tokenId: event().uuid })));
  expect(kindsWritten()).toEqual(new Set(["license", "event", "journal", "fold"]));
});

test("a token's folded consumer is read only for an event that may be older", async () => {
  const calls = [];
  const consumers = [{ id: "bot" }, { id: "desk" }];
  const stack = await stackWith([acme({ consumers })], { adapt: tapped(calls, { tailBytes: 0, lines: 6, pages: 9 }) });
  await stack.send(...["t", "u", "v"].map((tokenId) => event({ tokenId })));
  await stack.runTo(NOW + 1000);
  const readsConsumer = async (parts) => {
    calls.length = 0;
    await stack.send(event({ client: "desk", ...parts }));
    return calls.some(({ body }) => body.includes('"homes'));
  };
  expect([await readsConsumer({ tokenId: "u", timestamp: NOW - 1 }), await readsConsumer({ tokenId: "t" })]).toEqual([
    true,
    false,
  ]);
  await stack.put(acme({ consumers, rules: [{ consumer: "desk", ...perToken({ requests: 1 }) }] }));
  expect(await stack.blocked()).toEqual(["token t"]);
});

test("the sweep folds after an hour, and totals, homes and blocks are as before", async () => {
  const rules = [{ consumer: "bot", ...perToken({ aToken: 3 }) }];
  const stack = await stackWith([acme({ rules })], { adapt: foldingOften({ tailBytes: 0, lines: 1e9, pages: 1e9 }) });
  await stack.send(...manyTokens(30));
  const totals = await stack.totals();
  await stack.runTo(NOW + HOUR - 1);
  expect(await pagesOf(stack)).toEqual([1]);
  await stack.runTo(NOW + HOUR);
  expect([await pagesOf(stack), await stack.totals()]).toEqual([[], totals]);
  expect(await stack.db.get(keys.counter("acme", "q:y27", "L"))).toMatchObject({
    "aToken:": 60,
    "aToken:n0": 20,
    mark: 1,
  });
  await stack.call("adjust", { body: { id: "a", client: "bot", tokenId: "t7", aToken: 1, note: "n" } });
  expect(await stack.blocked()).toEqual(["token t7"]);
});

test("a fold that crashes at any call is finished later, and adds nothing twice", { tags: ["slow"] }, async () => {
  let left = Number.POSITIVE_INFINITY;
  const crashing = async (_, send) => {
    if (left-- < 0) throw new Error("Crashed");
    return send();
  };
  const stack = await stackWith([acme()], { adapt: tapped([], { tailBytes: 0, lines: 1, pages: 1 }, crashing) });
  let sent = 0;
  for (let calls = 0, crashed = true; crashed; calls++) {
    const batch = manyTokens(40);
    left = calls;
    crashed = await stack.send(...batch).then(
      () => false,
      () => true,
    );
    left = Number.POSITIVE_INFINITY;
    await stack.send(...batch);
    sent += batch.length;
    expect((await stack.totals())["license acme"]).toBe(`${2 * sent} in ${sent}`);
    await stack.runTo(stack.now() + HOUR);
    expect((await stack.totals())["token t3 on n0"]).toBe(`${sent / 20} in ${sent / 40}`);
  }
  expect([sent > 200, await pagesOf(stack)]).toEqual([true, []]);
});

test("a warm function catches up with another writer by reading only the new pages", async () => {
  const calls = [];
  const stack = await stackWith([acme({ rules: [{ limits: [{ max: { requests: 7 } }] }] })], {
    adapt: tapped(calls, { tailBytes: 0, lines: 1e9, pages: 1e9 }),
  });
  for (const _ of range(3)) await stack.send(event());
  await stack.call("ingest", { body: { rows: range(3).map(() => JSON.stringify(event({ timestamp: NOW }))) } });
  calls.length = 0;
  await stack.send(event());
  const pagesRead = calls
    .filter(({ operation }) => operation === "BatchGetItem")
    .flatMap(({ body }) => Object.values(JSON.parse(body).RequestItems).flatMap(({ Keys }) => Keys))
    .flatMap(({ pk, sk }) => (pk.S === "journal#acme" ? Number(sk.S) : []));
  expect([pagesRead, await stack.blocked()]).toEqual([[4], ["consumer bot", "license acme"]]);
});

test("usage is listed once and in order, whether it is in shared counters, spilled ones or the journal", {
  tags: ["slow"],
}, async () => {
  const stack = await stackWith([acme()], { adapt: foldingOften({ tailBytes: 0, lines: 1e9, pages: 1e9 }) });
  const calls = (from, until) =>
    range(until - from).map((n) => event({ tokenId: "😀", nexus: `${["\uFFFC", "😀"][n % 2]}${from + n}` }));
  await stack.send(...calls(0, 500));
  await stack.runTo(NOW + HOUR);
  await stack.send(...calls(400, 800));
  const pages = [];
  for await (const { items } of stack.api.pages("usage", { params: { id: "acme" } })) pages.push(items);
  const rows = pages.flat().filter(({ scope }) => scope.nexus);
  expect([pages.length > 1, rows.length, new Set(rows.map(({ scope }) => JSON.stringify(scope))).size]).toEqual([
    true,
    2400,
    2400,
  ]);
  expect(rows.reduce((sum, { used }) => sum + Number(used.requests), 0)).toBe(3 * 900);
});

test("a counter with more amounts than one expression holds is still folded", async () => {
  const meters = Object.fromEntries(range(32).map((n) => [`m${n}`, { sum: "aToken" }]));
  const stack = await stackWith([acme()], { adapt: foldingOften() });
  const onEachNexus = () => range(12).map((n) => event({ nexus: `n${n}` }));
  await stack.send(...onEachNexus());
  await stack.put(acme({ meters }));
  await stack.send(...onEachNexus());
  expect(await journalOf(stack)).toMatchObject({ folded: 2, sealed: 2 });
  expect((await stack.list("usage", { id: "acme" })).at(-1).used).toMatchObject({ aToken: "2", m31: "1" });
});

test.each([
  ["a page is missing", { at: keys.journalPage("acme", 2), delete: true }],
  ["a page is broken", { at: keys.journalPage("acme", 2), put: { deflated: Buffer.from("broken") } }],
  ["a counter is broken", { at: keys.counter("acme", "q:y27", "L"), put: { "aToken:": "broken" } }],
  ["a counter is ahead of the head", { at: keys.counter("acme", "q:y27", "L"), put: { mark: 99 } }],
])("if %s, the license's events are parked and no other license is stopped", async (_, damage) => {
  const adapt = foldingOften({ tailBytes: 0, lines: 1e9, pages: 1e9 });
  const before = await stackWith([acme(), acme({ id: "other", consumers: [{ id: "rival" }] })], { adapt });
  await before.send(event());
  await before.runTo(NOW + HOUR);
  await before.send(event());
  const intact = await before.db.get(damage.at);
  await before.db.write([damage]);
  const stack = await stackWith([], { environment: { STAGE: before.STAGE }, at: before.now() });
  expect(await stack.send(event(), event({ client: "rival" }))).toEqual({ counted: 1, duplicates: 0, parked: 1 });
  await stack.db.write([{ at: damage.at, put: intact }]);
  expect(await stack.call("replay")).toMatchObject({ counted: 1, parked: 0 });
  expect((await stack.totals())["license acme"]).toBe("3 in 3");
});

test("a commit that changes only the head, or only the history, is written", async () => {
  const { db } = await stackWith([acme()]);
  const ledger = new Ledger(db, new Catalogs(db), JOURNAL_BOUNDS, () => {});
  const commit = (change) => ledger.transact({ license: "acme", author: { by: "test", why: "test" }, change });
  const version = () => ledger.inspect("acme", (draft) => draft.state.head.version);
  const first = await version();
  await commit(() => {});
  await commit((draft) => void Object.assign(draft.head, { firstDay: "2027-01-01" }));
  await commit((draft) => void draft.history.push({ type: "catalog", changes: [] }));
  expect(await version()).toBe(first + 2);
});

test("work on many licenses takes only some of their journals at once", async () => {
  const ids = range(60).map((n) => `l${n}`);
  const folding = new Set();
  const most = { folds: 0, heads: 0 };
  const watch = ({ operation, body }, send) => {
    const { TransactItems = [], RequestItems = {} } = JSON.parse(body);
    const heads = Object.values(RequestItems).flatMap(({ Keys }) => Keys.filter(({ pk }) => /^license#/.test(pk.S)));
    most.heads = Math.max(most.heads, heads.length);
    for (const { Put } of operation === "TransactWriteItems" ? TransactItems : []) {
      const journal = Put?.Item.journal?.M;
      if (journal) folding[journal.folding.N === journal.folded.N ? "delete" : "add"](Put.Item.pk.S);
      most.folds = Math.max(most.folds, folding.size);
    }
    return send();
  };
  const adapt = (_, platform) => ({
    ...platform,
    journalBounds: { tailBytes: 0, lines: 1e9, pages: 1e9 },
    dynamo: intercept(platform.dynamo, watch),
  });
  const stack = await stackWith([], { adapt });
  const put = (id) => stack.api.call("putLicense", { params: { id }, body: acme({ id, consumers: [{ id }] }) });
  await Promise.all(ids.map(put));
  await stack.send(...ids.slice(0, 12).map((client) => event({ client })));
  await stack.runTo(NOW + HOUR);
  expect([most.folds, folding.size]).toEqual([8, 0]);
  most.heads = 0;
  expect(await stack.list("overview")).toHaveLength(60);
  await stack.api.call("resync", { params: { receiver: "middleware" }, body: {} });
  expect(most.heads).toBe(JOURNALS_AT_ONCE);
});

test("a function that stayed warm through a table restore forgets the lines that the restore took away", async () => {
  const stack = await stackWith([acme({ rules: [perToken({ aToken: 10 })] })]);
  const restored = await stack.db.get(keys.head("acme"));
  await stack.send(event({ tokenId: "t", aToken: 9 }));
  await stack.db.write([{ at: keys.head("acme"), put: restored }]);
  await stack.runTo(NOW + 10 * 60_000);
  await stack.call("adjust", { body: { id: "a", client: "bot", aToken: 1, note: "n" } });
  await stack.send(event({ tokenId: "t", aToken: 1 }));
  expect(await stack.blocked()).toEqual([]);
});

test("licenses that do not fit the cache together are folded early, so that no commit reads a long journal", async () => {
  const adapt = foldingOften({ tailBytes: 0, lines: 1e9, pages: 1e9, cachedCells: 9 });
  const stack = await stackWith([acme(), acme({ id: "other", consumers: [{ id: "rival" }] })], { adapt });
  for (const _ of range(6)) for (const client of ["bot", "rival"]) await stack.send(event({ client, tokenId: "t" }));
  expect([await journalOf(stack), (await stack.totals())["token t"]]).toMatchObject([
    { folded: 4, sealed: 6 },
    "6 in 6",
  ]);
});

test("a review finds a block that its list missed, because the commit that raised it was half applied", async () => {
  let hidesBlocks = false;
  const hiding = async ({ operation, body }, send) => {
    const response = await send();
    if (hidesBlocks && operation === "Query" && body.includes("blocks#")) response.output.Items = [];
    return response;
  };
  const adapt = (_, platform) => ({ ...platform, dynamo: intercept(platform.dynamo, hiding) });
  const stack = await stackWith([acme({ rules: [perToken({ aToken: 1 })] })], { adapt });
  await stack.send(event({ tokenId: "t" }));
  hidesBlocks = true;
  await stack.put(acme());
  hidesBlocks = false;
  expect(await stack.blocked()).toEqual([]);
});

test("a batch of many commits reads all of its new tokens before the first", async () => {
  const operations = [];
  const noting = ({ operation, body }, send) => {
    if (operation === "TransactWriteItems" ? body.includes("event#") : /homes\d#/.test(body))
      operations.push(operation);
    return send();
  };
  const adapt = (_, platform) => ({ ...platform, dynamo: intercept(platform.dynamo, noting) });
  const license = acme({ rules: [perToken({ aToken: 100 })] });
  const earlier = await stackWith([license], { adapt: foldingOften() });
  await earlier.send(event());
  const stack = await stackWith([], { adapt, environment: { STAGE: earlier.STAGE } });
  await stack.send(...range(300).map((n) => event({ tokenId: `t${n}` })));
  const inRuns = operations.filter((operation, index) => operation !== operations[index - 1]);
  expect(inRuns).toEqual(["BatchGetItem", "TransactWriteItems"]);
});

test("two questions at once each get the total once, and a draft cannot be read after its question", async () => {
  const stack = await stackWith([acme()], { adapt: foldingOften({ tailBytes: 0, lines: 99, pages: 99 }) });
  await stack.send(event({ aToken: 5 }));
  const ledger = new Ledger(stack.db, new Catalogs(stack.db), JOURNAL_BOUNDS, () => {});
  const total = (draft) => draft.totals({ license: "acme" }).aToken;
  expect(await ledger.browse("acme", (view) => Promise.all([view.ask(total), view.ask(total)]))).toEqual(["5", "5"]);
  const draft = await ledger.inspect("acme", (each) => each);
  expect(() => total(draft)).toThrow("only inside the function");
});
