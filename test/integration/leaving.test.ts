import { Logger } from "@aws-lambda-powertools/logger";
import { describe, expect, test } from "vitest";
import { fetchSnapshot, Gate } from "../../lib/gate/gate.ts";
import { apiHandler } from "../../lib/handlers/api.ts";
import { localClient } from "../../lib/local/dynamodb-local.ts";
import { lambdaContext, throughApiGateway } from "../../lib/local/invoke.ts";
import { keys } from "../../lib/store/dynamo/keys.ts";
import { endpoint } from "../support/dynamo.ts";
import { range } from "../support/random.ts";
import { acme, event, messages, NOW, perToken, YEAR } from "../support/samples.ts";
import { stackWith } from "../support/stack.ts";
import { storedItems } from "../support/tables.ts";
import { intercept } from "../support/wire.ts";
import { openDump } from "./dumps.ts";

const [MINUTE, HOUR] = [60_000, 3_600_000];
const [ADA, BOB] = ["ada@example.com", "bob@example.com"];
const ALWAYS = { tailBytes: 0, lines: 1, pages: 1 };
const HOURLY = { tailBytes: 0, lines: 1e9, pages: 1e9 };

const limitPer = (per, interval = "quota") => ({ interval, per, max: { requests: 2 } });
const license = (parts = {}) =>
  acme({
    warnAt: [50],
    consumers: [{ id: "bot" }, { id: "desk" }],
    rules: [{ limits: [limitPer({ field: "user" }), limitPer({ field: "user" }, "day")] }, perToken({ aToken: 5 })],
    ...parts,
  });
const ended = (parts = {}) => license({ quotas: [{ ...YEAR, until: "2027-01-05T09:00:00Z" }], ...parts });
const rival = (...clients) => acme({ id: "rival", consumers: clients.map((id) => ({ id })) });
const twice = (parts) => [event(parts), event(parts)];

/** `taps[name]` stands between that function and DynamoDB, and may be changed at any time. */
const tapped = (taps, journalBounds) => (name, platform) => ({
  ...platform,
  journalBounds,
  dynamo: intercept(platform.dynamo, (call, send) => (taps[name] ? taps[name](call, send) : send())),
});

/** Holds up the writes that match, until `release`. */
function stall(isWanted) {
  let [reach, release] = [];
  const reached = new Promise((resolve) => {
    reach = resolve;
  });
  const released = new Promise((resolve) => {
    release = resolve;
  });
  const tap = async (call, send) => {
    if (call.operation === "TransactWriteItems" && isWanted(call.body)) {
      reach();
      await released;
    }
    return send();
  };
  return { tap, reached, release };
}

/** Lets `count` writes through, and then nothing. */
function crashAfterWrites(count) {
  let left = count;
  return async ({ operation }, send) => {
    if (operation === "TransactWriteItems") left--;
    if (left < 0) throw new Error("Crashed");
    return send();
  };
}

const erase = (stack, value = ADA, field = "user") =>
  stack.call("erase", { params: { id: "acme" }, body: { field, value } });
const remove = (stack, id = "acme") => stack.call("deleteLicense", { params: { id } });
const holding = async (stack, value) =>
  (await storedItems(stack)).filter(({ text }) => text.includes(value)).map(({ kind }) => kind);
const kinds = async (stack) => [...new Set((await storedItems(stack)).map(({ kind }) => kind))].sort();
const reasonFor = async (stack, call) => (await stack.call("check", { body: call })).block?.reason;
const contentOf = async (stack, id) =>
  Buffer.from((await stack.call("showParked", { params: { id, reveal: true } })).content, "base64");
const pause = (stack, paused) => stack.call("setDelivery", { params: { receiver: "middleware" }, body: { paused } });

describe("erase", () => {
  test("nothing keeps the value, its limits start again in a warm function, and nobody else is touched", async () => {
    const logged = [];
    const log = new Logger({ logLevel: "SILENT" });
    for (const level of ["debug", "info", "warn", "error"]) log[level] = (...args) => logged.push(JSON.stringify(args));
    const adapt = (_, platform) => ({ ...platform, journalBounds: HOURLY, telemetry: { ...platform.telemetry, log } });
    const stack = await stackWith([license()], { adapt });
    await stack.send(...twice({ user: ADA }), ...twice({ user: BOB }));
    await stack.runTo(NOW + HOUR);
    await stack.send(event({ user: ADA }));
    const note = `Asked for by ${ADA}.`;
    await stack.call("adjust", { body: { id: "a", client: "bot", aToken: 1, fields: { user: ADA }, note } });
    await stack.call("grant", { params: { id: "acme" }, body: { id: "g", aToken: 5, note } });
    for (const route of ["block", "unblock", "block"])
      await stack.call(route, { body: { scope: { license: "acme", consumer: "desk" }, note } });
    await stack.call("block", {
      body: { scope: { license: "acme", token: "t", key: { field: "user", value: ADA } }, note },
    });
    expect(new Set(await holding(stack, ADA))).toEqual(new Set(["keys", "journal", "blocks", "history", "grants"]));

    expect(await erase(stack)).toMatchObject({ complete: true, counters: 2, blocks: 3 });
    expect(await holding(stack, ADA)).toEqual([]);
    expect([logged.length > 0, logged.join().includes(ADA)]).toEqual([true, false]);
    expect(stack.updates().findLast(({ scope }) => scope.key?.value === ADA).block).toBeNull();
    expect(await stack.blocked()).toEqual(["consumer desk", `license acme for user "${BOB}"`]);
    const history = await stack.list("history", { id: "acme" });
    expect(history.find(({ type }) => type === "adjustment").note).toBe("Asked for by […].");
    expect(history.filter(({ type }) => type === "erasure")).toMatchObject([{ field: "user" }]);
    expect(history.filter(({ scope }) => scope?.key?.value === BOB)).not.toEqual([]);

    await stack.send(event({ user: ADA }));
    expect(await reasonFor(stack, { client: "bot", user: ADA })).toBeUndefined();
    expect(await stack.totals()).toMatchObject({
      "license acme": "7 in 6",
      [`license acme for user "${ADA}"`]: "1 in 1",
      [`license acme for user "${BOB}"`]: "2 in 2",
    });
  });

  test("a warm function forgets counters that were folded before it read them", async () => {
    const stack = await stackWith([license()], { adapt: tapped({}, HOURLY) });
    await stack.send(...twice({ user: ADA }));
    await stack.runTo(NOW + HOUR);
    expect(await stack.totals()).toHaveProperty([`license acme for user "${ADA}"`]);
    // This leaves the API's cache holding the counters, and the journal with nothing to fold.
    await stack.call("block", { body: { scope: { license: "acme", key: { field: "user", value: ADA } }, note: "n" } });
    await erase(stack);
    expect([await stack.blocked(), await holding(stack, ADA)]).toEqual([[], []]);
  });

  test("a lift is kept until it is delivered, and a block that only monitors is never sent", async () => {
    const limits = [limitPer({ field: "user" })];
    const stack = await stackWith([
      license({ rules: [{ limits }, { consumer: "bot", limits: [{ ...limits[0], enforcement: "monitor" }] }] }),
    ]);
    await stack.send(...twice({ user: ADA }));
    await pause(stack, true);
    expect(await erase(stack)).toMatchObject({ complete: true, blocks: 2 });
    expect(await holding(stack, ADA)).toEqual(["blocks"]);
    await stack.call("resync", { params: { receiver: "middleware" } });
    await pause(stack, false);
    expect(await holding(stack, ADA)).toEqual([]);
    expect(stack.updates().map(({ scope, block }) => [scope.consumer, block !== null])).toEqual([
      [undefined, true],
      [undefined, false],
    ]);
  });

  test.each([
    ["long text", {}, "a".repeat(300), "a".repeat(300), "b".repeat(300)],
    ["a UUID", {}, "0a0a0a0a-0000-0000-0000-00000000000a", "0A0A0A0A-0000-0000-0000-00000000000A", "x"],
    ["a masked address", { as: "address", ipv4PrefixBits: 24 }, "10.1.2.3", "10.1.2.99", "10.1.3.3"],
    ["a pattern", { as: "pattern" }, "select 1", "select 2", "delete 1"],
  ])("%s is found under a limit and a quota that have left the catalog", async (_, per, sent, erased, other) => {
    const keyed = license({ rules: [{ limits: [limitPer({ field: "user", ...per })] }] });
    const stack = await stackWith([keyed]);
    await stack.send(...twice({ user: sent }), ...twice({ user: other }));
    await stack.put(license({ rules: [], quotas: [] }));
    expect(await erase(stack, erased)).toMatchObject({ counters: 1, blocks: 1, notice: expect.any(String) });
    await stack.put(keyed);
    expect(await reasonFor(stack, { client: "bot", user: sent })).toBeUndefined();
    expect(await reasonFor(stack, { client: "bot", user: other })).toBe("Limit reached");
  });

  test("parked rows lose the field and keep their place, and those that cannot are listed", async () => {
    const stack = await stackWith([license(), rival("theirs")]);
    const rows = [
      `{"uuid":"1", "user":"${ADA}","client":"new","aToken":1.10,"n":12345678901234567890}`,
      event({ client: "new", user: BOB }),
      event({ client: "new", user: ADA, prompt: "long ".repeat(1000) }),
      `{"user":"${ADA.replace("@", "\\u0040")}","cut":`,
      event({ client: "theirs", user: ADA, aToken: "bad" }),
      event({ client: "new", user: BOB, prompt: `Write to ${ADA}` }),
    ];
    await stack.send(...rows);
    const listed = async () => (await stack.list("listParked")).map(({ id }) => id);
    const ids = await listed();
    expect(await erase(stack)).toMatchObject({ parkedRows: 2, malformed: [ids[3]], quoting: [ids[5]] });
    expect(String(await contentOf(stack, ids[0]))).toBe(
      '{"uuid":"1","client":"new","aToken":1.10,"n":12345678901234567890}',
    );
    expect(await holding(stack, ADA)).toEqual(["parked", "parked"]);
    expect(await stack.call("replay")).toMatchObject({ counted: 0, parked: 6 });
    expect(await listed()).toEqual(ids);
    await stack.put(license({ consumers: [{ id: "new" }] }));
    expect(await stack.call("replay")).toMatchObject({ counted: 4, parked: 2 });
  });

  test("the fields that place an event are refused", async () => {
    const stack = await stackWith([license()]);
    await expect(erase(stack, "t", "tokenId")).rejects.toThrow("must be an end user's field");
    await expect(stack.call("erase", { params: { id: "x" }, body: { field: "user", value: ADA } })).rejects.toThrow(
      "no license x",
    );
  });

  test("after a crash at any write, the sweep finishes it", { tags: ["slow"] }, async () => {
    const taps = {};
    const stack = await stackWith([license()], { adapt: tapped(taps, HOURLY) });
    let writes = 1;
    for (let crashed = true; crashed; writes++) {
      const toPark = event({ client: "new", user: ADA, pad: "x".repeat(3000) });
      await stack.send(...twice({ user: ADA }), event({ user: BOB }), toPark);
      taps.api = crashAfterWrites(writes);
      crashed = !(await stack.request("POST", "/v1/licenses/acme/erasures", { field: "user", value: ADA })).ok;
      taps.api = undefined;
      await stack.settle();
      await stack.runTo(stack.now() + MINUTE);
      expect(await holding(stack, ADA)).toEqual([]);
      expect((await stack.totals())[`license acme for user "${BOB}"`]).toBe(`${writes} in ${writes}`);
    }
    expect(writes).toBeGreaterThan(15);
  });

  test("a fold that has stalled does not bring the value back", async () => {
    const { tap, reached, release } = stall((body) => body.includes(`:${ADA}"`) && body.includes('"keys'));
    const stack = await stackWith([license()], { adapt: tapped({ ingest: tap }, ALWAYS) });
    const sending = stack.send(...twice({ user: ADA }));
    await reached;
    await erase(stack);
    release();
    await sending;
    expect(await holding(stack, ADA)).toEqual([]);
    expect((await stack.totals())["license acme"]).toBe("2 in 2");
  });

  test("a warning that an edit gives just before the counters go does not bring the value back", async () => {
    const taps = {};
    const limitedTo = (aToken) => license({ rules: [{ limits: [{ per: { field: "user" }, max: { aToken } }] }] });
    const stack = await stackWith([limitedTo(100)], { adapt: tapped(taps, HOURLY) });
    const other = await stackWith([], { environment: { STAGE: stack.STAGE } });
    await stack.send(event({ user: ADA, aToken: 6 }));
    const deletion = stall((body) => body.includes('"Delete"') && body.includes(ADA));
    taps.api = deletion.tap;
    const erasing = erase(stack);
    await deletion.reached;
    await other.put(limitedTo(10));
    expect(await other.list("history", { id: "acme" })).toContainEqual(expect.objectContaining({ type: "warning" }));
    deletion.release();
    expect(await erasing).toMatchObject({ complete: true, counters: 1 });
    expect(await holding(stack, ADA)).toEqual([]);
  });

  test("two callers at once both come to an end", async () => {
    const stack = await stackWith([license()]);
    await stack.send(...twice({ user: ADA }));
    const request = { params: { id: "acme" }, body: { field: "user", value: ADA } };
    const insist = async () => (await stack.api.call("erase", request)).complete || insist();
    await Promise.all([insist(), insist()]);
    await stack.settle();
    expect(await holding(stack, ADA)).toEqual([]);
  });

  test("format 1's counters are found after their limit has left the catalog", async () => {
    const stack = await openDump(1);
    await stack.put(acme());
    expect(await erase(stack, "u")).toMatchObject({ complete: true, counters: 1 });
    expect(await kinds(stack)).not.toContain("keys");
  });
});

describe("delete", () => {
  /** Stops expire by themselves, and the one blob is the list of blocked clients. */
  const LEFT = ["blob", "blocks", "client", "dedupe", "event", "license", "licenses", "stops", "switches", "tokens"];

  /** Something of every kind, and then no quota. */
  async function use(stack, name = "") {
    const { api } = stack;
    const params = { id: "acme" };
    await api.call("putLicense", { params, body: license() });
    await api.call("grant", { params, body: { id: "g", aToken: 5, note: "n", until: "2027-06-01" } });
    await stack.ingest(
      messages([...twice({ user: ADA, tokenId: "t", nexus: "n", aToken: 3 }), event({ aToken: "bad" })]),
    );
    await api.call("adjust", { body: { id: "a", client: "bot", aToken: 1, note: `n${name}` } });
    await api.call("block", { body: { scope: { license: "acme", token: "manual" }, note: "n" } });
    await stack.put(ended({ quotas: [] }));
  }

  async function expectOnlyRemains(stack, left = LEFT) {
    // As the sweep does each minute, which tidies the order of the parked rows.
    await stack.list("listParked");
    expect(await kinds(stack)).toEqual(left);
    expect(await stack.list("listBlocks")).toMatchObject([
      { scope: { license: "acme" }, reason: "Quota expired", action: "block", clients: ["bot", "desk"] },
    ]);
    expect((await storedItems(stack)).filter(({ kind }) => kind === "blocks")).toHaveLength(1);
  }

  /** What the API, a Gate that has heard every message, and one that has only a snapshot say of a client. */
  async function answersFor(stack, client) {
    const [listening, fresh] = [new Gate(), new Gate()];
    listening.load({ licenses: [], blocks: [] });
    for (const { at, ...message } of stack.middleware) listening.apply(message);
    fresh.load(await fetchSnapshot(async (path) => (await stack.request("GET", path)).json()));
    return [
      await reasonFor(stack, { client }),
      ...[listening, fresh].map((gate) => gate.check({ client }, stack.now()).block?.reason),
    ];
  }
  const EXPIRED = Array(3).fill("Quota expired");
  const ALLOWED = Array(3).fill(undefined);

  test.each([
    [YEAR, "is active"],
    [{ ...YEAR, from: "2027-02-01" }, "starts at 2027-02-01"],
    [{ id: "monthly", from: "2026-01-01", every: "month" }, "is active"],
  ])("it is refused while a quota is active or to come: %j", async (quota, why) => {
    const stack = await stackWith([license({ quotas: [quota] })]);
    const response = await stack.request("DELETE", "/v1/licenses/acme");
    expect([response.status, (await response.json()).detail]).toEqual([409, expect.stringContaining(why)]);
    expect((await stack.request("DELETE", "/v1/licenses/other")).status).toBe(404);
  });

  test("only markers, tokens and the clients' block are left, and nothing shows the license", async () => {
    const stack = await stackWith([], { adapt: tapped({}, ALWAYS) });
    await use(stack);
    expect(await kinds(stack)).toEqual(expect.arrayContaining(["usage", "keys", "days", "homes", "wallet", "parked"]));
    expect(await remove(stack)).toEqual({ id: "acme", complete: true, blockedClients: ["bot", "desk"] });
    await expectOnlyRemains(stack);
    expect(stack.tmsCalls().findLast((call) => call.startsWith("manual"))).toBe("manual ACTIVE");
    expect(stack.updates().findLast(({ scope }) => scope.token === "manual").block).toBeNull();
    for (const name of ["listLicenses", "overview"]) expect(await stack.call(name)).toEqual({ items: [], next: null });
    const report = await stack.call("report", { params: { from: "2027-01-01", until: "2027-02-01" } });
    expect([report.items, report.unreadable]).toEqual([[], undefined]);
    for (const path of ["", "/usage", "/history", "/grants"])
      expect((await stack.request("GET", `/v1/licenses/acme${path}`)).status).toBe(404);
    expect((await stack.call("explain", { body: { client: "bot" } })).verdict.allowed).toBe(false);
    expect(await remove(stack)).toMatchObject({ complete: true });

    await stack.send(event());
    expect(await stack.list("listParked")).toMatchObject([{ reason: "unknown-client" }]);
  });

  test("the block stands for each client, also after a resync, until another license claims it", async () => {
    const stack = await stackWith([ended({ enforcement: "monitor" })]);
    await remove(stack);
    expect(await answersFor(stack, "bot")).toEqual(EXPIRED);
    await stack.put(rival("bot"));
    expect([await answersFor(stack, "bot"), await answersFor(stack, "desk")]).toEqual([ALLOWED, EXPIRED]);
    stack.middleware.length = 0;
    expect((await stack.call("resync", { params: { receiver: "middleware" } })).unreadable).toBeUndefined();
    expect([await answersFor(stack, "bot"), await answersFor(stack, "desk")]).toEqual([ALLOWED, EXPIRED]);
    await stack.put(rival("bot", "desk"));
    expect([await answersFor(stack, "desk"), await holding(stack, "Quota expired")]).toEqual([ALLOWED, []]);
  });

  test("a claim that crashes at any write leaves the client blocked or claimed, everywhere alike", async () => {
    const taps = {};
    const stack = await stackWith([ended({ consumers: range(12).map((n) => ({ id: `c${n}` })) })], {
      adapt: tapped(taps),
    });
    await remove(stack);
    const outcomes = new Set();
    for (let writes = 0, crashed = true; crashed; writes++) {
      const [id, client] = [`rival${writes}`, `c${writes}`];
      taps.api = crashAfterWrites(writes);
      crashed = !(await stack.request("PUT", `/v1/licenses/${id}`, { ...rival(client), id })).ok;
      taps.api = undefined;
      await stack.settle();
      await stack.runTo(stack.now() + MINUTE);
      const isClaimed = (await stack.request("GET", `/v1/licenses/${id}`)).ok;
      expect(await answersFor(stack, client)).toEqual(isClaimed ? ALLOWED : EXPIRED);
      outcomes.add(isClaimed);
    }
    expect(outcomes.size).toBe(2);
  });

  test("after a crash at any write the sweep finishes it, and the id starts afresh with later versions", {
    tags: ["slow"],
  }, async () => {
    const taps = {};
    const stack = await stackWith([], { adapt: tapped(taps, ALWAYS) });
    let writes = 1;
    for (let crashed = true; crashed; writes++) {
      await use(stack, writes);
      expect((await stack.totals({ quota: YEAR.id }))["license acme"]).toBe("7 in 2");
      taps.api = crashAfterWrites(writes);
      crashed = !(await stack.request("DELETE", "/v1/licenses/acme")).ok;
      taps.api = undefined;
      await stack.settle();
      await stack.runTo(stack.now() + MINUTE);
      await expectOnlyRemains(stack);
    }
    const versions = stack.updates().flatMap(({ scope, version }) => (Object.keys(scope).length === 1 ? version : []));
    expect([writes > 15, versions]).toEqual([true, versions.toSorted()]);
  });

  test("a fold that has stalled brings nothing back", async () => {
    const { tap, reached, release } = stall((body) => body.includes('"usage'));
    const stack = await stackWith([ended()], { adapt: tapped({ ingest: tap }, ALWAYS) });
    const sending = stack.send(event({ tokenId: "t", aToken: 9, timestamp: "2027-01-02" }));
    await reached;
    await remove(stack);
    release();
    await sending;
    await expectOnlyRemains(stack, LEFT.slice(0, -1));
  });

  test("the id cannot be put while it is being deleted, and a deletion that has stalled spares its next life", async () => {
    const { tap, reached, release } = stall((body) => body.includes('"Delete"') && body.includes('"usage'));
    const stack = await stackWith([], { adapt: tapped({ api: tap }, ALWAYS) });
    await use(stack);
    const stalled = stack.request("DELETE", "/v1/licenses/acme");
    await reached;
    await expect(stack.put(license())).rejects.toThrow("still being deleted");
    await stack.settle();
    await stack.runTo(NOW + MINUTE);
    await stack.put(license());
    await stack.send(event());
    release();
    await stalled;
    expect([(await stack.totals())["license acme"], await stack.blocked()]).toEqual(["1 in 1", []]);
  });

  test("a license of format 1 goes whole, with the quota and windows that have left its catalog", async () => {
    const stack = await openDump(1);
    await stack.put(ended({ quotas: [], rules: [] }));
    await remove(stack);
    await expectOnlyRemains(stack, [...LEFT, "parked", "arrivals", "queues"].sort());
  });

  test("a license whose journal, counters, grants, blocks and history cannot be read is deleted all the same", async () => {
    const stack = await stackWith([], { adapt: tapped({}, HOURLY) });
    await use(stack);
    await stack.runTo(NOW + HOUR);
    await stack.send(event());
    const isBroken = ({ kind }) => ["journal", "usage", "blocks", "wallet"].includes(kind);
    for (const { table, pk, sk } of (await storedItems(stack)).filter(isBroken))
      await stack.db.write([{ at: { table, pk, sk }, put: { "aToken:": "broken" } }]);
    await stack.db.write([{ at: keys.history("acme", 1, 0), put: { gzip: Buffer.from("broken") } }]);
    const cold = await stackWith([], { environment: { STAGE: stack.STAGE }, at: stack.now() });
    await cold.settle();
    await remove(cold);
    await expectOnlyRemains(cold);
    expect(cold.tmsCalls()).toContain("manual ACTIVE");
  });

  test.each([
    ["one attribute", (head) => ({ ...head, journal: "broken" }), ["bot", "desk"]],
    ["all", () => ({ version: "broken" }), []],
  ])("one whose head has lost %s is deleted when that is asked for, and starts afresh", async (_, damage, clients) => {
    const stack = await stackWith([], { adapt: tapped({}, ALWAYS) });
    await use(stack);
    await stack.put(license());
    await erase(stack);
    const discard = () => stack.call("deleteLicense", { params: { id: "acme", unreadable: true } });
    await expect(discard()).rejects.toThrow("is active");
    const at = keys.head("acme");
    await stack.db.write([{ at, put: damage(await stack.db.get(at)) }]);
    await stack.runTo(stack.now() + 1000);
    await expect(remove(stack)).rejects.toThrow("--unreadable");

    expect(await discard()).toEqual({ id: "acme", complete: true, blockedClients: clients });
    expect(await stack.call("listLicenses")).toEqual({ items: [], next: null });
    expect(stack.tmsCalls()).toContain("manual ACTIVE");
    if (clients.length > 0) await expectOnlyRemains(stack);
    expect((await stack.request("POST", "/v1/check", { client: "bot" })).status).toBe(clients.length > 0 ? 429 : 404);

    await stack.put(license());
    await stack.send(event());
    await stack.send(event());
    expect((await stack.totals())["license acme"]).toBe("2 in 2");
  });

  test("one whose catalog cannot be read is refused until it has been put again", async () => {
    const before = await stackWith([ended()]);
    await before.db.write([
      { at: keys.blobPart((await before.db.get(keys.head("acme"))).catalog.blob, 0), delete: true },
    ]);
    const stack = await stackWith([], { environment: { STAGE: before.STAGE } });
    await expect(remove(stack)).rejects.toThrow("Put it again");
    await stack.put(ended({ quotas: [] }));
    expect(await remove(stack)).toMatchObject({ complete: true });
  });
});

test("when a request's time runs out it answers 202, and the next request or the sweep goes on", async () => {
  const stack = await stackWith([ended()], { adapt: tapped({}, ALWAYS) });
  const api = apiHandler({
    environment: { LEDGER_TABLE: `quota-${stack.STAGE}-ledger`, BLOCKS_TABLE: `quota-${stack.STAGE}-blocks` },
    dynamo: localClient(endpoint),
    clock: { now: stack.now, sleep: async () => {} },
    telemetry: { log: new Logger({ logLevel: "SILENT" }), metric() {}, flush() {} },
  });
  const hurried = async (method, path, body) => {
    const request = new Request(`http://127.0.0.1${path}`, { method, body: JSON.stringify(body) });
    const context = { ...lambdaContext("api"), getRemainingTimeInMillis: () => 8000 };
    return (await throughApiGateway(request, (each) => api(each, context))).status;
  };
  await stack.send(event({ user: ADA }));
  const statuses = [];
  while (statuses.at(-1) !== 200 && statuses.length < 20)
    statuses.push(await hurried("POST", "/v1/licenses/acme/erasures", { field: "user", value: ADA }));
  await stack.settle();
  expect([new Set(statuses), await holding(stack, ADA)]).toEqual([new Set([202, 200]), []]);

  expect(await hurried("DELETE", "/v1/licenses/acme")).toBe(202);
  await stack.settle();
  await stack.runTo(NOW + MINUTE);
  expect((await kinds(stack)).filter((kind) => ["usage", "leaving"].includes(kind))).toEqual([]);
});

test("a deleted license's refusal promises no renewal", async () => {
  const stack = await stackWith([ended()]);
  await remove(stack);
  const message = "Quota expired: license acme has been deleted. Its calls are no longer accepted.";
  expect((await stack.call("check", { body: { client: "bot" } })).block.message).toBe(message);
  expect(stack.updates().at(-1).block.message).toBe(message);
});

test("a resync rewords the refusal of a license that an earlier release deleted", async () => {
  const stack = await openDump(3);
  await stack.call("resync", { params: { receiver: "middleware" } });
  const { block } = await stack.call("check", { body: { client: "older" } });
  expect(block.message).toContain("has been deleted");
  expect(stack.updates().findLast(({ scope }) => scope.license === "gone").block).toEqual(block);
});
