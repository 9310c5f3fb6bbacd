import { describe, expect, test } from "vitest";
import { keys } from "../../lib/store/dynamo/keys.ts";
import { range } from "../support/random.ts";
import { acme, NOW, perToken, YEAR } from "../support/samples.ts";
import { servedStack } from "../support/served-stack.ts";

const stack = await servedStack(NOW);
const run = (line: string) => stack.run(line.split(" "));
const json = async (line: string) => JSON.parse((await run(`${line} --json`)).stdout);

await stack.put(
  acme({
    name: "Acme Rockets",
    timezone: "Asia/Tokyo",
    groups: { big: ["o1*"] },
    consumers: [
      { id: "bot", masterTokens: ["root"] },
      { id: "desk", clients: ["web", "phone"] },
    ],
    rules: [perToken({ aToken: 10 }), { limits: [{ per: { field: "user" }, max: { aToken: 1e6 } }] }],
  }),
);
await stack.send(
  { tokenId: "spent", aToken: 10 },
  { client: "phone", tokenId: "t-1", user: "Ada" },
  { tokenId: "t-10" },
);

describe("quota search", () => {
  test.each([
    ["phone", ["phone"]],
    ["t-1", ["web t-1"]],
    ["root", ["bot root"]],
    ["ROCKET", ["bot", "web"]],
    ["cm", ["bot", "web"]],
    ["t-", []],
  ])("finds %s", async (text, found) => {
    const { items } = await json(`search ${text}`);
    expect(items.map(({ client, token = "" }) => `${client} ${token}`.trim())).toEqual(found);
  });

  test("finds a token that is blocked before its first call", async () => {
    await run("block acme --token unseen --note n");
    expect((await run("search unseen")).stdout).toMatch(/acme .* Acme Rockets .* desk .* web .* unseen/);
    await run("unblock acme --token unseen");
  });
});

describe("quota usage", () => {
  test.each([
    ["--only license", [{}]],
    ["--only consumers", [{ consumer: "bot" }, { consumer: "desk" }]],
    ["--only blocked", [{ token: "spent" }]],
    ["--search t-1", [{ token: "t-1" }]],
    ["--search T-", [{ token: "t-1" }, { token: "t-10" }]],
    ["--search ada", [{ key: { field: "user", as: "text", value: "Ada" } }]],
  ])("%s lists only those scopes", async (options, scopes) => {
    const { items } = await json(`usage acme ${options}`);
    expect(items.map(({ scope }) => scope)).toEqual(scopes.map((scope) => ({ license: "acme", ...scope })));
  });

  test("a search that fills a page goes on in the next", async () => {
    await stack.put({ id: "wide", quotas: [YEAR], consumers: [{ id: "wide" }] });
    await stack.send(
      ...range(700).flatMap((n) => ["a", "b"].map((nexus) => ({ client: "wide", tokenId: `w${n}`, nexus }))),
    );
    expect((await stack.api.call("usage", { params: { id: "wide", search: "token w" } })).next).not.toBeNull();
    const { items } = await json("usage wide --search token");
    expect([items.length, new Set(items.map(({ scope }) => JSON.stringify(scope))).size]).toEqual([2100, 2100]);
  });
});

describe("a manual block", () => {
  test("is shortened only with --shorten, and is lengthened without", async () => {
    await run("block acme --token k --note leaked --until 2027-03-01");
    expect(await run("block acme --token k --note pause --until 2027-02-01")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/until 1 Mar 2027, 09:00 GMT\+9, under the note "leaked".* Add --shorten/),
    });
    expect((await json("block acme --token k --note pause --until 2027-02-01 --shorten")).block.note).toBe("pause");
    expect((await json("block acme --token k --note forever")).block.until).toBeNull();
  });

  test("is shortened by a program that does not say otherwise, with a notice", async () => {
    const scope = { license: "acme", token: "t-1", nexus: "own" };
    await stack.api.call("block", { body: { scope, note: "first" } });
    const { notice } = await stack.api.call("block", { body: { scope, note: "n", until: "2027-02-01" } });
    expect(notice).toBe('It replaces a block with no end, under the note "first".');
    await stack.api.call("unblock", { body: { scope } });
  });

  test("stays if it is not the one that the unblock names", async () => {
    expect(await run("unblock acme --token k --if-note pause")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("has changed"),
    });
    const body = {
      scope: { license: "acme", token: "k" },
      ifStill: { note: "forever", until: "2027-02-01T00:00:00Z" },
    };
    await expect(stack.api.call("unblock", { body })).rejects.toMatchObject({ problem: { status: 412 } });
    expect((await run("unblock acme --token k --if-note forever")).stdout).toBe("Lifted.\n");
  });

  test("names a block that outlasts it on all of its calls, and no other", async () => {
    await run("block acme --consumer desk --group big --note n --until 2027-03-01");
    const standing = async (options) => (await json(`block acme --note n --shorten ${options}`)).standing?.scope;
    const wider = { license: "acme", consumer: "desk", group: "big" };
    expect(await standing("--token t-1 --nexus o1-pro --key user=Ada --until 2027-02-01")).toEqual(wider);
    expect(await standing("--token t-1 --nexus o1-pro --key user=Ada --until 2027-03-01")).toBeUndefined();
    expect(await standing("--token t-10 --nexus o1-pro --until 2027-02-01")).toBeUndefined();
    expect(await standing("--token t-1 --nexus small --until 2027-02-01")).toBeUndefined();
    expect((await run("unblock acme --token t-1 --nexus o1-pro --key user=Ada")).stdout).toMatch(
      /^The manual block is removed.\nAnother block stands. Manual: consumer desk on group big/,
    );
  });
});

test.each([
  ["bot", ["token spent", "token t-10 on o1-pro"]],
  ["bot --nexus small", ["token spent"]],
  ["bot --token t-10", ["token t-10 on o1-pro"]],
  ["web", ["consumer desk on group big", "token t-1 on small"]],
  ["web --token t-1 --nexus other", []],
])("quota check %s names the blocks on what it left out", async (question, scopes) => {
  const [verdict] = (await run(`check ${question}`)).stdout.split("\n");
  const named = [...verdict.matchAll(/[:,] ([^:,]+) is blocked/g)].map(([, scope]) => scope);
  expect([verdict.slice(0, 7), named.sort()]).toEqual(["Allowed", scopes]);
});

test("a revocation keeps its note", async () => {
  await run("grant acme 5 --id g --note n");
  await run("revoke acme g --note cancelled");
  expect((await run("history acme")).stdout).toContain("revoked grant g: cancelled");
});

test("a damaged block of another token fails neither a check nor the list of blocked scopes", async () => {
  await stack.put({ id: "torn", quotas: [YEAR], consumers: [{ id: "torn" }] });
  for (const token of ["damaged", "whole"]) await run(`block torn --token ${token} --note n`);
  const at = keys.blockRecord({ license: "torn", token: "damaged" });
  await stack.db.write([{ at, edit: { set: { standing: "{" } } }]);
  expect((await run("check torn")).stdout).toContain("token whole is blocked, other blocks may stand.");
  expect((await json("usage torn --only blocked")).items).toMatchObject([{ scope: { token: "whole" } }]);
});
