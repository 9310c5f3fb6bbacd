import { PutItemCommand } from "@aws-sdk/client-dynamodb";
import { describe, expect, test } from "vitest";
import { DAY_MS, iso } from "../../lib/base/time.ts";
import { localClient } from "../../lib/local/dynamodb-local.ts";
import { endpoint } from "../support/dynamo.ts";
import { range } from "../support/random.ts";
import { acme, event, NOW, perToken, YEAR } from "../support/samples.ts";
import { stackWith } from "../support/stack.ts";

// Cases in which a plausible shortcut gives a wrong block or free usage, from end to end.

const perUser = (max, limit = {}) => ({ limits: [{ per: { field: "user" }, max, ...limit }] });
const refusal = (call) =>
  call.then(
    () => undefined,
    ({ problem }) => problem,
  );

describe("no wrong block", () => {
  test("parked events replay in the order of their arrival, across pages, and make no streak that never was", async () => {
    const stack = await stackWith([]);
    const events = range(520).map((n) => event({ status: n % 2 ? 200 : 401 }));
    await stack.send(...events.slice(0, 300));
    await stack.runTo(NOW + 1);
    await stack.send(...events.slice(300));
    const meters = { failures: { streak: { field: "status", in: [401] } } };
    await stack.put(acme({ meters, rules: [{ limits: [{ max: { failures: 2 } }] }] }));
    const counted = [];
    for await (const page of stack.api.pages("replay")) counted.push(page.counted);
    expect([counted, await stack.blocked(), await stack.list("listParked")]).toEqual([[500, 20], [], []]);
  });

  test("an old row does not move a token back to a consumer that it has left", async () => {
    const rules = [{ consumer: "trial", ...perToken({ aToken: 100 }) }];
    const stack = await stackWith([acme({ consumers: [{ id: "trial" }, { id: "paid" }], rules })], {
      at: NOW + 30 * DAY_MS,
    });
    await stack.send(event({ client: "paid", tokenId: "t", aToken: 500 }));
    const old = event({ client: "trial", tokenId: "t", timestamp: iso(NOW + 10 * DAY_MS) });
    expect(await stack.call("ingest", { body: { rows: [JSON.stringify(old)] } })).toMatchObject({ counted: 1 });
    expect([await stack.blocked(), stack.tmsCalls()]).toEqual([[], []]);
  });

  test("a redefined meter counts from 0, and the edit says so", async () => {
    const stack = await stackWith([acme({ meters: { m: { sum: "bytes" } } })]);
    await stack.send(event({ bytes: 5000 }));
    const meters = { m: { count: { field: "status", atLeast: 400 } } };
    const { changes } = await stack.put(acme({ meters, rules: [{ limits: [{ max: { m: 50 } }] }] }));
    await stack.send(event({ status: 500 }));
    expect(changes).toContain("meter m has a new definition, and counts from 0");
    expect([(await stack.list("usage", { id: "acme" }))[0].used.m, await stack.blocked()]).toEqual(["1", []]);
  });

  test("a blocked token that becomes another consumer's master token is lifted at TMS", async () => {
    const rules = [perToken({ aToken: 1 })];
    const stack = await stackWith([acme({ consumers: [{ id: "bot" }, { id: "b" }], rules })]);
    await stack.send(event({ tokenId: "t" }));
    await stack.put(acme({ consumers: [{ id: "bot" }, { id: "b", masterTokens: ["t"] }], rules }));
    expect(stack.tmsCalls()).toEqual(["t BLOCKED", "t ACTIVE"]);
    const allowed = async (client) => (await stack.call("check", { body: { client, tokenId: "t" } })).allowed;
    expect([await allowed("bot"), await allowed("b")]).toEqual([false, true]);
  });

  test("a refund reaches an end user's key and other meters, and names the windows that stop at 0", async () => {
    const rules = [perUser({ aToken: 10 }), { consumer: "bot", limits: [{ interval: "hour", max: { out: 0 } }] }];
    const stack = await stackWith([acme({ meters: { out: { sum: "out" } }, rules })]);
    await stack.send(event({ user: "u", aToken: 12, out: 7 }));
    expect(await stack.blocked()).toEqual(['license acme for user "u"']);
    await stack.runTo(NOW + 3_600_000);
    const body = { id: "r", client: "bot", aToken: -12, meters: { out: -7 }, fields: { user: "u" }, note: "n" };
    const { stoppedAtZero } = await stack.call("adjust", { body });
    expect(stoppedAtZero).toContainEqual({
      scope: { license: "acme", consumer: "bot" },
      meter: "out",
      interval: "hour",
    });
    expect(await stack.blocked()).toEqual([]);
    expect((await stack.list("usage", { id: "acme" })).map(({ used }) => used)).toEqual(
      range(3).map(() => ({ aToken: "0", requests: "1", out: "0" })),
    );
    expect(await refusal(stack.call("adjust", { body: { ...body, fields: { user: "v" } } }))).toMatchObject({
      status: 409,
    });
  });
});

describe("no free usage", () => {
  test("a spent quota is still spent under a new id", async () => {
    const stack = await stackWith([acme({ quotas: [{ ...YEAR, aToken: 5 }] })]);
    await stack.send(event({ aToken: 5 }));
    const renamed = acme({ quotas: [{ ...YEAR, id: "renamed", aToken: 5 }] });
    expect(await stack.put(renamed, { dryRun: true })).toMatchObject({ lifted: { count: 0 } });
    expect((await stack.put(renamed)).changes[0]).toMatch("quota renamed takes over the usage of quota y27");
    expect([(await stack.totals())["consumer bot"], await stack.blocked()]).toEqual(["5 in 1", ["license acme"]]);
  });

  test("IPv4 keys keep their usage and their blocks when only the IPv6 mask changes", async () => {
    const per = (ipv6PrefixBits) => ({ field: "ip", as: "address", ipv4PrefixBits: 24, ipv6PrefixBits });
    const masking = (bits) => acme({ rules: [{ limits: [{ per: per(bits), max: { requests: 2 } }] }] });
    const stack = await stackWith([masking(64)]);
    await stack.send(...["10.0.1.1", "10.0.1.2", "10.0.2.1", "2001:db8::1", "2001:db8::2"].map((ip) => event({ ip })));
    const manual = (bits) => ({ scope: { license: "acme", key: { ...per(bits), value: "10.0.3.9" } }, note: "n" });
    await stack.call("block", { body: manual(64) });
    await stack.put(masking(48));
    await stack.send(event({ ip: "10.0.2.2" }));
    expect(await stack.blocked()).toEqual([1, 2, 3].map((net) => `license acme for ip "10.0.${net}.0"`));
    expect(await stack.call("check", { body: { client: "bot", ip: "10.0.1.77" } })).toMatchObject({ allowed: false });
    expect(await stack.call("unblock", { body: manual(48) })).toEqual({ block: null, standing: null });
  });

  test("a raised quota is warned of again", async () => {
    const withCap = (aToken) => acme({ warnAt: [80], quotas: [{ ...YEAR, aToken }] });
    const stack = await stackWith([withCap(1000)]);
    await stack.send(event({ aToken: 800 }));
    await stack.put(withCap(10_000));
    await stack.send(event({ aToken: 9200 }));
    const warnings = stack.middleware.filter(({ type }) => type === "quota.warning");
    expect(warnings.map(({ limit, used }) => `${used} of ${limit}`)).toEqual(["800 of 1000", "10000 of 10000"]);
    expect(new Set(warnings.map(({ id }) => id)).size).toBe(2);
  });

  test.each([0.9, 3])(
    "an event stamped %d days ahead is not counted again after DEDUPE_DAYS is raised",
    async (days) => {
      const before = await stackWith([acme()], { environment: { DEDUPE_DAYS: "10" }, at: NOW - 0.8 * DAY_MS });
      await before.send(event());
      await before.runTo(NOW);
      const ahead = event({ timestamp: iso(NOW + days * DAY_MS) });
      await before.send(ahead);
      const after = await stackWith([], {
        environment: { STAGE: before.STAGE, DEDUPE_DAYS: "400" },
        at: NOW + 20 * DAY_MS,
      });
      const at = { table: "ledger", pk: `event#${ahead.uuid}`, sk: "-" };
      // As DynamoDB's TTL would.
      if ((await after.db.get(at)).ttl * 1000 < after.now()) await after.db.write([{ at, delete: true }]);
      expect(await after.send(ahead)).toMatchObject({ counted: 0 });
    },
  );
});

test("a manual block that could do nothing is refused with its cause, and a doubtful one gets a notice", async () => {
  const stack = await stackWith([
    acme({ consumers: [{ id: "bot", masterTokens: ["m"] }], rules: [perUser({ aToken: 9 })] }),
  ]);
  const block = (scope) => stack.call("block", { body: { scope: { license: "acme", ...scope }, note: "n" } });
  const causes = [
    [{ nexus: "claude-*" }, "`groups`"],
    [{ token: "m" }, "it is a master token of consumer bot"],
    [{ key: { field: "ip", value: "x" } }, "no limit of license acme is per ip"],
    [{ key: { field: "ip", value: "x".repeat(2000) } }, "limit of 1000 bytes"],
  ];
  for (const [scope, cause] of causes) {
    expect(await refusal(block(scope))).toMatchObject({ status: 400, detail: expect.stringContaining(cause) });
  }
  expect((await block({ token: "typo" })).notice).toMatch("has never counted token typo");
  await stack.send(event({ tokenId: "t" }));
  expect((await block({ token: "t" })).notice).toBeUndefined();
});

test("a wrong id is refused with the right ones", async () => {
  const stack = await stackWith([acme()]);
  expect((await refusal(stack.call("usage", { params: { id: "acme", quota: "typo" } }))).detail).toMatch("y27");
  expect((await refusal(stack.call("explain", { body: { client: "acme" } }))).detail).toMatch("whose clients are: bot");
});

describe("what cannot be read is named, and the rest goes on", () => {
  const overwrite = (stack, pk, sk) =>
    localClient(endpoint).send(
      new PutItemCommand({
        TableName: `quota-${stack.STAGE}-ledger`,
        Item: { pk: { S: pk }, sk: { S: sk }, f: { N: "1" }, version: { S: "broken" } },
      }),
    );

  test("a license", async () => {
    const stack = await stackWith([acme({ quotas: [] }), acme({ id: "other", quotas: [], consumers: [] })]);
    await overwrite(stack, "license#acme", "-");
    const told = stack.updates().length;
    const unreadable = [{ license: "acme", detail: expect.stringContaining("version") }];
    expect(await stack.call("resync", { params: { receiver: "middleware" } })).toMatchObject({ queued: 2, unreadable });
    expect(stack.updates().slice(told)).toMatchObject([{ scope: { license: "other" } }]);
    for (const route of ["listLicenses", "listBlocks", "overview"]) {
      expect(await stack.call(route)).toMatchObject({ items: [{}], unreadable });
    }
  });

  test("a parked item, which can be discarded", async () => {
    const stack = await stackWith([]);
    await stack.send(event(), "junk");
    const junk = (await stack.list("listParked")).find(({ reason }) => reason === "malformed");
    await overwrite(stack, "parked", "old");
    await overwrite(stack, `parked#${junk.id}`, "-");
    await stack.sweep(["watch"]);
    expect((await stack.call("status")).parked.count).toBe(3);
    await stack.put(acme());
    expect(await stack.call("replay")).toMatchObject({ counted: 1, parked: 2 });
    const left = await stack.list("listParked");
    expect(left).toMatchObject(["old", junk.id].map((id) => ({ id, detail: expect.stringContaining("Cannot read") })));
    for (const { id } of left) await stack.call("discard", { params: { id } });
    expect(await stack.list("listParked")).toEqual([]);
  });
});
