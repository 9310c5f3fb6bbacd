import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { GetItemCommand, PutItemCommand, ScanCommand } from "@aws-sdk/client-dynamodb";
import { expect, test } from "vitest";
import { digest } from "../../lib/base/digest.ts";
import { localClient } from "../../lib/local/dynamodb-local.ts";
import { formatOf, ITEM_KINDS, kindOf } from "../../lib/store/dynamo/formats.ts";
import { keys } from "../../lib/store/dynamo/keys.ts";
import { endpoint } from "../support/dynamo.ts";
import { range } from "../support/random.ts";
import { acme, event, jsonLines, messages, NOW, perToken, YEAR } from "../support/samples.ts";
import { foldingOften, stackWith } from "../support/stack.ts";
import { linkTo, visitor, WITH_LINKS } from "../support/visitors.ts";
import { addWebhook, answering, receiver } from "../support/webhooks.ts";
import { intercept } from "../support/wire.ts";
import { dumpOf, openDump, readDump } from "./dumps.ts";

// A dump is written once, by the release that brings in its format. Every later release must open all of them.

const FORMAT = 4;
const client = localClient(endpoint);
const counted = event({
  uuid: "e",
  tokenId: "t",
  nexus: "n".repeat(256),
  aToken: "10.5",
  user: "u",
  timestamp: "2027-01-05T09:59:00Z",
});
const refund = { id: "a", client: "bot", aToken: -0.5, note: "n" };
const license = acme({
  warnAt: [50],
  consumers: [{ id: "bot" }, { id: "desk" }],
  meters: {
    a: { sum: "aToken" },
    b: { count: { field: "status", atLeast: 400 } },
    c: { streak: { field: "status", in: [401] } },
  },
  rules: [
    perToken({ aToken: 10 }, { interval: "day" }),
    { limits: [{ interval: "day", per: { field: "user" }, max: { requests: 9 } }] },
  ],
});

const heir = {
  id: "heir",
  quotas: [{ id: "d", from: "2027-01-01", every: "day", aToken: 1, carryOver: 2 }],
  groups: { all: ["*"] },
  consumers: [{ id: "young" }],
};

/** A contract with a grant, a deleted license, and a claim of its client that was cut off after its first write. */
async function addContracts(STAGE) {
  let writesLeft = Number.POSITIVE_INFINITY;
  const crashing = async ({ operation }, send) => {
    if (operation === "TransactWriteItems") writesLeft--;
    if (writesLeft < 0) throw new Error("Crashed");
    return send();
  };
  const adapt = (name, platform) =>
    name === "api" ? { ...platform, dynamo: intercept(platform.dynamo, crashing) } : platform;
  const stack = await stackWith([heir, { id: "gone", consumers: [{ id: "old" }, { id: "older" }] }], {
    environment: { STAGE },
    adapt,
  });
  await stack.call("grant", { params: { id: "heir" }, body: { id: "g", aToken: 9, note: "n", until: "2027-02-01" } });
  await stack.send(event({ client: "young", nexus: "n", aToken: 5 }));
  for (const n of range(100)) {
    const params = { id: "heir", grant: `old ${n}` };
    await stack.call("grant", {
      params: { id: "heir" },
      body: { id: params.grant, aToken: 1, note: "n", from: "2027-06-01" },
    });
    await stack.call("revoke", { params });
  }
  const wrong = event({ uuid: "wrong", client: "young", aToken: 70, timestamp: NOW, user: "u" });
  await stack.send(wrong);
  await stack.call("correct", { body: { note: "n", rows: [JSON.stringify({ ...wrong, aToken: 0 })] } });
  await stack.put({ ...heir, meters: { m: { sum: "m" } } });
  await stack.put(heir);
  await stack.call("close", { params: { id: "heir" }, body: { from: "2027-01-01", until: "2027-01-03" } });
  await stack.call("deleteLicense", { params: { id: "gone" } });
  writesLeft = 1;
  await stack.request("PUT", "/v1/licenses/heir", { ...heir, consumers: [{ id: "young" }, { id: "old" }] });
}

/** The secret of the link in the dump, which holds only its hash. */
const LINK_SECRET_FILE = "test/fixtures/format-4-link.txt";

async function writeDump() {
  // The events are folded, the refund is left in a page, and two more adjustments in the head's tail.
  const adapt = (name, platform) =>
    foldingOften(name === "ingest" ? undefined : { tailBytes: 0, lines: 99, pages: 9 })(name, platform);
  const stack = await stackWith([license], { adapt });
  await stack.call("setDelivery", { params: { receiver: "tms" }, body: { paused: true } });
  await stack.send(
    { ...counted, uuid: "early", client: "desk", timestamp: "2026-12-31" },
    counted,
    "short",
    "long ".repeat(500).trim(),
  );
  await stack.call("adjust", { body: refund });
  await addWebhook(stack, "down", { respond: answering(503), types: ["quota.blocked"] });
  await stack.call("block", { body: { scope: { license: "acme", consumer: "desk" }, note: "n" } });
  await stack.sendWebhooks();
  await stack.report({ uuid: "r", status: "BLOCKED", reason: "Leaked" });
  await stack.sweep(["watch"]);
  const withTail = await stackWith([], { environment: { STAGE: stack.STAGE } });
  for (const aToken of [1, -1]) await withTail.call("adjust", { body: { ...refund, id: `tail ${aToken}`, aToken } });
  await withTail.call("reserve", { body: { client: "bot", user: "v", aToken: 1 } });
  await addContracts(stack.STAGE);
  const withLinks = await stackWith([], { environment: { STAGE: stack.STAGE, ...WITH_LINKS } });
  const link = await linkTo(withLinks, "heir");
  await link.call("customer");
  writeFileSync(LINK_SECRET_FILE, `${link.secret}\n`);
  const rows = [];
  for (const table of ["ledger", "blocks"]) {
    for (const item of (await client.send(new ScanCommand({ TableName: `quota-${stack.STAGE}-${table}` }))).Items)
      rows.push({ table, item });
  }
  writeFileSync(
    dumpOf(FORMAT),
    jsonLines(
      JSON.parse(JSON.stringify(rows, (key, value) => (key === "B" ? Buffer.from(value).toString("base64") : value))),
    ),
  );
}

test("the dump of the current format holds every kind of item, each with its format", async () => {
  if (!existsSync(dumpOf(FORMAT)) && !process.env.CI) await writeDump();
  const items = readDump(FORMAT).map(({ item }) => item);
  expect(new Set(items.map(({ pk }) => kindOf(pk.S)))).toEqual(new Set(ITEM_KINDS));
  expect(items.map(({ f }) => Number(f.N))).toEqual(items.map(({ pk }) => formatOf(pk.S)));
});

test.each([1, 2, 3, 4])("format %i opens whole, and carries on where it left off", async (format) => {
  const stack = await openDump(format);
  expect(await stack.list("listLicenses")).toEqual(format === 1 ? [license] : [license, heir]);
  const blocked = async () => (await stack.blocked()).filter((scope) => scope !== "license gone");
  expect(await stack.totals()).toMatchObject({
    "license acme": "10 in 1",
    [`token t on ${counted.nexus}`]: "10.5 in 1",
    'license acme for user "u"': "10.5 in 1",
  });
  expect((await stack.totals({ quota: "none" }))["consumer desk"]).toBe("10.5 in 1");
  expect(await blocked()).toEqual(["consumer desk", "token t"]);
  expect(new Set((await stack.list("history", { id: "acme" })).map(({ type }) => type))).toEqual(
    new Set(["catalog", "block-raised", "warning", "adjustment"]),
  );
  expect(await stack.call("token", { params: { id: "r" } })).toMatchObject({ revoked: true });
  expect(await stack.call("status")).toMatchObject({
    queues: { usage: { consumers: 1 } },
    delivery: { tms: { paused: true } },
  });
  expect(await stack.call("replay")).toMatchObject({ parked: 2 });
  expect([await stack.send(counted), await stack.call("adjust", { body: refund })]).toMatchObject([
    { duplicates: 1 },
    { applied: false },
  ]);
  await stack.call("setDelivery", { params: { receiver: "tms" }, body: { paused: false } });
  if (format > 1) await stack.put({ ...heir, quotas: [{ ...heir.quotas[0], until: "2027-01-07" }] });
  await stack.runTo(Date.parse(YEAR.until));
  expect([stack.tmsCalls(), (await blocked()).filter((scope) => scope !== "license heir")]).toEqual([
    ["t BLOCKED", "t ACTIVE"],
    ["consumer desk", "license acme"],
  ]);
});

test("format 2's grants, groups and deleted licenses open too", async () => {
  const stack = await openDump(2);
  expect(await stack.list("listGrants", { id: "heir" })).toMatchObject([{ id: "g", spent: "2", note: "n" }]);
  expect((await stack.totals({ id: "heir" }))["license heir on group all"]).toBe("5 in 1");
  expect(await stack.call("check", { body: { client: "older" } })).toMatchObject({
    block: { reason: "Quota expired" },
  });
});

test("format 4's unsent webhook is delivered", async () => {
  const [stack, endpoint] = [await openDump(4), await receiver()];
  await stack.call("putWebhook", { params: { id: "down" }, body: { url: endpoint.url } });
  await stack.runTo(stack.now() + 5000);
  await stack.sendWebhooks();
  expect(endpoint.bodies()).toContainEqual(
    expect.objectContaining({
      data: expect.objectContaining({ message: expect.stringContaining("consumer desk is blocked") }),
    }),
  );
});

test("format 4's link still opens", async () => {
  const stack = await openDump(4, { environment: WITH_LINKS });
  const holder = visitor(stack, `Link ${readFileSync(LINK_SECRET_FILE, "utf8").trim()}`);
  expect(await holder.call("customer")).toMatchObject({ name: "heir" });
});

test("format 4's calls are listed, folded or not, and can be corrected", async () => {
  const stack = await openDump(4);
  await stack.call("correct", { body: { note: "n", rows: [JSON.stringify({ ...counted, aToken: 3 })] } });
  const calls = (id) => stack.list("listCalls", { id, from: "2026-12-01" });
  expect([await calls("acme"), await calls("heir")]).toMatchObject([
    [
      { uuid: "early", consumer: "desk", aToken: "10.5" },
      { uuid: "e", aToken: "3", meters: { a: "3" } },
    ],
    [{ aToken: "5" }, { uuid: "wrong", aToken: "0", corrected: { was: "70" } }],
  ]);
});

test.each([1, 2, 3])("format %i says from when its calls are complete, and keeps those that come", async (format) => {
  const stack = await openDump(format);
  await stack.send(event({ uuid: "new", aToken: 2 }));
  expect(await stack.call("listCalls", { params: { id: "acme", from: "2027-01-01" } })).toMatchObject({
    items: [{ uuid: "new" }],
    completeFrom: "2027-01-06",
  });
  const totals = async (by) =>
    (await stack.list("report", { ...january, license: "acme", by })).map(({ used }) => used);
  expect(await totals("hour")).toEqual(await totals(""));
  const { rejected } = await stack.call("correct", { body: { note: "n", rows: [JSON.stringify(counted)] } });
  expect(rejected).toMatchObject([{ reason: "not-kept" }]);
});

test("format 3's reservation is still held, until its event", async () => {
  const stack = await openDump(3);
  const left = async () => (await stack.call("reserve", { body: { client: "bot", user: "v", aToken: 1 } })).remaining;
  expect(await left()).toMatchObject([{ meter: "requests", remaining: "7" }]);
  await stack.send(event({ user: "v" }), event({ user: "v" }));
  expect(await left()).toMatchObject([{ meter: "requests", remaining: "6" }]);
});

test("what format 3 kept of edits gives the same balances, before and after it has left the head", async () => {
  const stack = await openDump("3-edited");
  const balances = async () =>
    (await stack.list("periods", { id: "acme" })).map((each) =>
      [each.id, each.allowance, each.carriedIn, each.used, each.fromGrants].join(" "),
    );
  // As release 0.3.0 gave them.
  const ended = [
    "e/2026-12-28 10 0 4 0",
    "e/2026-12-29 10 5 20 5",
    "e/2026-12-30 12 0 14 2",
    "e/2026-12-31 12 0 8 0",
    "e/2027-01-01 12 4 13 0",
    "pro/2027-01-02 14 3 15 0",
    "pro/2027-01-03 14 0 2 0",
    "pro/2027-01-04 14 0 16 2",
  ];
  expect(await balances()).toEqual([...ended, "pro/2027-01-05 14 0 6 0"]);
  await stack.send(event({ aToken: 10, a: 1, status: 401 }));
  expect(Object.keys(await stack.db.get(keys.head("acme")))).not.toContain("takeovers");
  // Its last period is an hour long, which would now be refused.
  const [stored] = await stack.list("listLicenses");
  await stack.put({ ...stored, quotas: stored.quotas.with(0, { ...stored.quotas[0], id: "f" }) });
  await stack.runTo(NOW + 2 * 3_600_000);
  expect(await balances()).toEqual([...ended.map((line) => line.replace(/^e/, "f")), "pro/2027-01-05 14 0 16 2"]);
  expect(await stack.list("listGrants", { id: "acme" })).toMatchObject([{ id: "g", spent: "11" }]);
  expect((await stack.list("usage", { id: "acme" }))[0].used).toEqual({
    aToken: "16",
    requests: "2",
    usd: "4",
    run: "2",
  });
  expect((await stack.totals({ quota: "none" }))["license acme"]).toBe("3 in 1");
});

const january = { from: "2027-01-01", until: "2027-02-01", by: "day" };

test("format 1's counters take folds, and its reports say from when they are complete", async () => {
  const stack = await openDump(1, { adapt: foldingOften() });
  expect(await stack.call("report", { params: january })).toMatchObject({
    items: [],
    incomplete: [{ license: "acme", completeFrom: "2027-01-06" }],
  });
  expect(await stack.list("overview")).toMatchObject([{ dailyAverage: null, blocks: { count: 2 } }]);
  await stack.runTo(NOW + 86_400_000);
  await stack.send({ ...counted, uuid: "new", aToken: 2, timestamp: undefined });
  await stack.runTo(stack.now() + 60_000);
  expect(await stack.db.get(keys.head("acme"))).toMatchObject({ f: 4, journal: { folded: 1, lines: 0 } });
  expect(await stack.totals()).toMatchObject({
    "license acme": "12 in 2",
    [`token t on ${counted.nexus}`]: "12.5 in 2",
  });
  expect(await stack.call("report", { params: { ...january, from: "2027-01-06" } })).toMatchObject({
    items: [{ day: "2027-01-06", used: { aToken: "2" } }],
    incomplete: [],
  });
});

test("format 1's tokens keep their consumers, and its block of the all-zero token is lifted", async () => {
  const stack = await openDump(1);
  const scope = { license: "acme", token: "00000000-0000-0000-0000-000000000000" };
  const { standing } = await stack.db.get(keys.blockRecord({ ...scope, token: "t" }));
  const zero = { ...JSON.parse(standing), scope };
  const put = { license: "acme", version: 1, standing: JSON.stringify({ ...zero, block: { ...zero.block, scope } }) };
  // A token that format 1 first counted in its first book has its consumer on that counter alone.
  const counter = {
    at: { table: "ledger", pk: "usage#4:acme#g:0", sk: "t3:old" },
    put: { consumer: "desk" },
  };
  await stack.db.write([{ at: keys.blockRecord(scope), put }, counter]);
  const rules = [{ consumer: "desk", ...perToken({ requests: 1 }) }, ...license.rules];
  await stack.send(event({ tokenId: "old", timestamp: "2027-01-02" }));
  await stack.runTo(NOW + 60_000);
  expect(await stack.blocked()).toEqual(["consumer desk", "token t"]);
  await stack.put({ ...license, rules });
  expect(await stack.blocked()).toEqual(["consumer desk", "token old", "token t"]);
});

test("a uuid that format 1 counted under the all-zero token is a repeat, and no conflict", async () => {
  const stack = await stackWith([acme()]);
  const zero = event({ tokenId: "00000000-0000-0000-0000-000000000000" });
  const fingerprint = digest(JSON.stringify(["bot", zero.tokenId, undefined, "1000000000"]), 16);
  await stack.db.write([{ at: keys.marker({ kind: "event", id: zero.uuid }), put: { fingerprint } }]);
  expect(await stack.send(zero)).toEqual({ counted: 0, duplicates: 1, parked: 0 });
});

const putRaw = (stack, { table, pk, sk }, attributes) =>
  client.send(
    new PutItemCommand({
      TableName: `quota-${stack.STAGE}-${table}`,
      Item: { ...attributes, pk: { S: pk }, sk: { S: sk } },
    }),
  );

test.each([
  ["head, which is read", keys.head("acme")],
  ["token's record, which is written unread", keys.token("t")],
])("a later release's %s, fails the batch, and nothing is parked or overwritten", async (_, at) => {
  const stack = await stackWith([acme({ rules: [perToken({ aToken: 1 })] })]);
  await putRaw(stack, at, { f: { N: "99" } });
  await expect(stack.ingest(messages([event({ tokenId: "t" })]))).rejects.toThrow("written by a later release");
  expect([await stack.list("listParked"), await stack.db.get(at)]).toEqual([[], { pk: at.pk, sk: at.sk, f: 99 }]);
});

test("a commit keeps what a later release has added to the head", async () => {
  const stack = await stackWith([acme()]);
  await stack.db.write([{ at: keys.head("acme"), edit: { set: { added: { by: "later" } } } }]);
  await stack.send(event());
  expect(await stack.db.get(keys.head("acme"))).toMatchObject({ added: { by: "later" }, journal: { lines: 1 } });
});

test("an update does not restamp an item that it has not read", async () => {
  const stack = await openDump(1);
  await stack.db.write([{ at: keys.head("acme"), edit: { add: { version: 1 } } }]);
  expect([(await stack.db.get(keys.head("acme"))).f, (await stack.totals())["license acme"]]).toEqual([1, "10 in 1"]);
});

test("a head that release 0.1.0 stamps as its own is still one that it cannot read, and loses nothing", async () => {
  const stack = await openDump(1);
  await stack.send(event());
  await stack.send(event());
  const { table, pk, sk } = keys.head("acme");
  const stored = { TableName: `quota-${stack.STAGE}-${table}`, Key: { pk: { S: pk }, sk: { S: sk } } };
  const { Item } = await client.send(new GetItemCommand(stored));
  // That release takes only a list here, or nothing.
  expect(Item.books).toEqual({ NULL: true });
  await putRaw(stack, keys.head("acme"), { ...Item, f: { N: "1" } });
  expect((await stack.totals())["license acme"]).toBe("12 in 3");
});

test("due work of a later release's kind holds up no lift", async () => {
  const stack = await stackWith([acme({ rules: [perToken({ aToken: 1 }, { interval: "hour" })] })]);
  await stack.send(event({ tokenId: "t" }));
  const due = { f: { N: "1" }, license: { S: "acme" }, due: { S: "sweep" }, dueAt: { N: String(NOW + 3_600_000) } };
  await putRaw(stack, { table: "blocks", pk: "later#acme", sk: "-" }, due);
  await expect(stack.runTo(NOW + 3_600_000)).rejects.toThrow("could not do what was due");
  expect(stack.tmsCalls()).toEqual(["t BLOCKED", "t ACTIVE"]);
});
