import { describe, expect, test } from "vitest";
import { iso } from "../../lib/base/time.ts";
import { range } from "../support/random.ts";
import { acme, event, NOW, perToken, YEAR } from "../support/samples.ts";
import { stackWith } from "../support/stack.ts";

const hourly = acme({ rules: [perToken({ aToken: 10 }, { interval: "hour" })] });

test("check answers 429 with Retry-After, 404 for a stranger, and 200 once the block has ended, sweep or no sweep", async () => {
  const stack = await stackWith([hourly]);
  await stack.send(event({ tokenId: "t", aToken: 10 }));
  const refused = await stack.request("POST", "/v1/check", { client: "bot", tokenId: "t" });
  expect([refused.status, refused.headers.get("retry-after")]).toEqual([429, "3600"]);
  expect(await refused.json()).toMatchObject({
    allowed: false,
    block: { scope: { license: "acme", token: "t" }, status: 429, limit: "10" },
  });
  expect((await stack.request("POST", "/v1/check", { client: "stranger" })).status).toBe(404);
  const later = await stackWith([], { environment: { STAGE: stack.STAGE }, at: NOW + 3_600_000 });
  expect(await later.api.call("check", { body: { client: "bot", tokenId: "t" } })).toEqual({ allowed: true });
});

test.each([
  ["POST", "/v1/check", "{", 400, "not JSON"],
  ["POST", "/v1/check", {}, 400, "client: is required"],
  ["POST", "/v1/check", " ".repeat(5_000_001), 413, "limit of 5000000 bytes"],
  ["PUT", "/v1/licenses/acme", { id: "other" }, 400, "same as in the path"],
  ["PUT", "/v1/licenses/acme?dryrun=true", acme(), 400, "dryrun: is not a known key"],
  ["PUT", "/v1/licenses/acme", `{"rules":${"[".repeat(200_000)}${"]".repeat(200_000)}}`, 400, "has faults"],
  ["GET", "/v1/blocks?cursor=x", undefined, 400, "cursor"],
  ["GET", "/v1/licenses/nobody/usage", undefined, 404, "no license nobody"],
  ["GET", "/v1/licenses/acme/usage?quota=typo", undefined, 404, "no quota typo"],
  ["GET", "/v1/tokens/t", undefined, 404, "never been blocked"],
  ["DELETE", "/v1/parked/x", undefined, 404, "no parked row"],
  [
    "PUT",
    "/v1/blocks/manual",
    { scope: { license: "acme", consumer: "typo" }, note: "n" },
    400,
    "has no such consumer",
  ],
  ["PUT", "/v1/blocks/manual", { scope: { license: "acme" }, note: "n", until: "2020-01-01" }, 400, "in the future"],
  ["GET", "/v2", undefined, 404, "no such route"],
])("request %#, %s %s, is a problem that names its cause", async (method, path, body, status, cause) => {
  const response = await (await stackWith([acme()])).request(method, path, body);
  expect(response.headers.get("content-type")).toBe("application/problem+json");
  expect(await response.json()).toMatchObject({ status, detail: expect.stringContaining(cause) });
});

test("a license comes back as it was put, and If-Match refuses a stale edit", async () => {
  const stack = await stackWith([acme()]);
  const read = await stack.request("GET", "/v1/licenses/acme");
  const headers = { "if-match": read.headers.get("etag") };
  expect(await read.json()).toEqual(acme());
  expect((await stack.request("PUT", "/v1/licenses/acme", hourly, headers)).status).toBe(200);
  expect((await stack.request("PUT", "/v1/licenses/acme", acme(), headers)).status).toBe(412);
  expect(await stack.list("listLicenses")).toEqual([hourly]);
});

test("usage gives each limit with its use, reset time and rule, and keys as scopes of their own", async () => {
  const keyed = { limits: [{ interval: "day", per: { field: "user" }, max: { requests: 0 } }] };
  const stack = await stackWith([{ ...hourly, quotas: [{ ...YEAR, aToken: 4 }], rules: [...hourly.rules, keyed] }]);
  await stack.send(event({ tokenId: "t", aToken: 4, user: "u" }));
  const { quota, items } = await stack.call("usage", { params: { id: "acme" } });
  expect(quota).toEqual({
    id: "y27",
    from: "2027-01-01T00:00:00.000Z",
    until: "2028-01-01T00:00:00.000Z",
    limit: "4",
    used: "4",
    exceeded: true,
    balance: expect.objectContaining({ allowance: "4", left: "0", overage: "0" }),
  });
  expect(items.slice(2)).toMatchObject([
    {
      scope: { token: "t" },
      limits: [
        {
          meter: "aToken",
          interval: "hour",
          limit: "10",
          used: "4",
          resetsAt: "2027-01-05T11:00:00.000Z",
          rule: { token: "*" },
        },
      ],
    },
    { scope: { key: { field: "user", value: "u" } }, limits: [{ limit: "0", used: "1", reached: false }] },
  ]);
});

describe("an adjustment", () => {
  const refund = { id: "r", client: "bot", tokenId: "t", aToken: -4, note: "failed calls" };

  test("applies once, is no request, lifts what it frees, and stands in the history", async () => {
    const stack = await stackWith([hourly]);
    await stack.send(event({ tokenId: "t", nexus: "n", aToken: 10 }));
    expect([await stack.call("adjust", { body: refund }), await stack.call("adjust", { body: refund })]).toMatchObject([
      { applied: true },
      { applied: false },
    ]);
    expect((await stack.request("POST", "/v1/adjustments", { ...refund, aToken: -5 })).status).toBe(409);
    expect(await stack.totals()).toMatchObject({
      "license acme": "6 in 1",
      "token t": "6 in 1",
      "token t on n": "10 in 1",
    });
    expect((await stack.list("history", { id: "acme" })).map(({ type, why, by }) => `${type} ${why} ${by}`)).toEqual([
      "block-lifted adjustment local",
      "adjustment adjustment local",
      "block-raised usage ingest",
      "catalog catalog local",
    ]);
  });

  test("is refused whole if any total would fall below 0", async () => {
    const stack = await stackWith([hourly]);
    await stack.send(event({ aToken: 10 }), event({ tokenId: "t", aToken: 3 }));
    await expect(stack.call("adjust", { body: refund })).rejects.toMatchObject({
      problem: { status: 422, code: "negative-total" },
    });
    expect((await stack.totals())["license acme"]).toBe("13 in 2");
  });
});

test("a warning comes once per window, even if usage falls and rises again", async () => {
  const stack = await stackWith([{ ...hourly, warnAt: [50] }]);
  await stack.send(event({ tokenId: "t", aToken: 5 }));
  await stack.call("adjust", { body: { id: "a", client: "bot", tokenId: "t", aToken: -5, note: "n" } });
  await stack.send(event({ tokenId: "t", aToken: 6 }));
  await stack.runTo(NOW + 3_600_000);
  await stack.send(event({ tokenId: "t", aToken: 7 }));
  const warnings = stack.middleware.filter(({ type }) => type === "quota.warning");
  expect(warnings.map(({ used }) => used)).toEqual(["5", "7"]);
  expect(new Set(warnings.map(({ id }) => id)).size).toBe(2);
});

describe("a manual block", () => {
  const scope = { license: "acme", token: "t" };

  test("blocks in monitor mode too, and ends at its time", async () => {
    const stack = await stackWith([acme({ enforcement: "monitor" })]);
    await stack.call("block", { body: { scope, note: "leaked", until: iso(NOW + 5000) } });
    await stack.runTo(NOW + 5000);
    expect(stack.tmsCalls()).toEqual(["t BLOCKED", "t ACTIVE"]);
  });

  test("outlives a longer block that hides it, and its removal leaves another block standing", async () => {
    const stack = await stackWith([hourly]);
    await stack.send(event({ tokenId: "t", aToken: 10 }));
    expect((await stack.call("block", { body: { scope, note: "n", until: iso(NOW + 5000) } })).block.reason).toBe(
      "Limit reached",
    );
    await stack.put(acme());
    expect(await stack.list("listBlocks")).toMatchObject([{ reason: "Manual" }]);
    await stack.put(hourly);
    expect((await stack.call("unblock", { body: { scope } })).block.reason).toBe("Limit reached");
    expect(stack.tmsCalls()).toEqual(["t BLOCKED"]);
  });

  test("on an address covers its subnet", async () => {
    const per = { field: "ip", as: "address", ipv4PrefixBits: 24 };
    const stack = await stackWith([acme({ rules: [{ limits: [{ per, max: { requests: 0 } }] }] })]);
    await stack.call("block", { body: { scope: { license: "acme", key: { ...per, value: "192.0.2.7" } }, note: "n" } });
    expect(await stack.call("check", { body: { client: "bot", ip: "192.0.2.99" } })).toMatchObject({ allowed: false });
  });
});

test("the list of blocks comes in pages that miss nothing", { tags: ["slow"] }, async () => {
  const stack = await stackWith([acme({ rules: [{ limits: [{ per: { field: "user" }, max: { requests: 1 } }] }] })]);
  await stack.send(...range(1100).map((user) => event({ user })));
  expect((await stack.call("listBlocks")).next).not.toBeNull();
  expect(new Set(await stack.blocked()).size).toBe(1100);
});

test("status names a license that runs out within 7 days, until it is renewed", async () => {
  const ending = { ...YEAR, until: "2027-01-10" };
  const stack = await stackWith([acme({ quotas: [ending] })]);
  expect((await stack.call("status")).endingSoon).toEqual([{ license: "acme", at: "2027-01-10T00:00:00.000Z" }]);
  await stack.put(acme({ quotas: [ending, { ...YEAR, id: "next", from: "2027-01-10" }] }));
  expect((await stack.call("status")).endingSoon).toEqual([]);
});
