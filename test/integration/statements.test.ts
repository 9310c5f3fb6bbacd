import { expect, test } from "vitest";
import { ranges } from "../../lib/store/dynamo/keys.ts";
import { range } from "../support/random.ts";
import { acme, event } from "../support/samples.ts";
import { stackWith } from "../support/stack.ts";
import { intercept } from "../support/wire.ts";
import { openDump } from "./dumps.ts";

const ended = { id: "m", from: "2026-11-01", until: "2027-01-01", every: "month", aToken: 100, overage: "unlimited" };
const NOVEMBER = { from: "2026-11-01", until: "2026-12-01" };
const BOTH = { from: "2026-11-01", until: "2027-01-01" };
const inNovember = (aToken) => event({ aToken, timestamp: "2026-11-20" });
const close = (stack, body, params = {}) => stack.call("close", { params: { id: "acme", ...params }, body });
const remove = (stack, params = {}) => stack.call("deleteLicense", { params: { id: "acme", ...params } });

async function closedStack(options) {
  const stack = await stackWith([acme({ quotas: [ended] })], options);
  await stack.send(inNovember(150));
  await close(stack, BOTH);
  return stack;
}

async function itemsOfStatements(stack) {
  const items = [];
  for await (const item of stack.db.itemsOf(ranges.statements("acme"))) items.push(item);
  return items;
}

test("a dry run gives what a close then issues, and closes from several functions issue it once", async () => {
  const stack = await stackWith([acme({ quotas: [ended] })]);
  const others = await Promise.all(range(3).map(() => stackWith([], { environment: { STAGE: stack.STAGE } })));
  await stack.send(inNovember(150));
  const { statements } = await close(stack, BOTH, { dryRun: true });
  expect([statements.length, await stack.list("listStatements")]).toEqual([2, []]);
  const answers = await Promise.all(others.map((other) => close(other, BOTH)));
  expect(answers.flatMap((answer) => answer.statements)).toEqual(statements);
  expect(await stack.list("listStatements")).toEqual(statements);
});

test("a bad range is refused with its cause, and changes nothing", async () => {
  const stack = await stackWith([acme({ quotas: [ended] })]);
  for (const [body, cause] of [
    [{ from: "2026-11-01" }, "until: "],
    [{ ...NOVEMBER, from: "2026-11-31" }, "from: must be a date such as 2027-01-31"],
    [{ ...NOVEMBER, from: NOVEMBER.until }, "until: must be after from"],
    [{ from: "2072-01-01", until: "2072-02-01" }, "from: is in the future"],
    [{ ...NOVEMBER, dryRun: true }, "dryRun"],
  ]) {
    const answer = await stack.request("POST", "/v1/licenses/acme/statements", body);
    expect([answer.status, (await answer.json()).detail]).toEqual([400, expect.stringContaining(cause)]);
  }
  await expect(stack.list("listStatements", { from: "2027-01-01", until: "2026-01-01" })).rejects.toThrow("after from");
  await expect(stack.list("listStatements", { license: "nobody" })).rejects.toThrow("no license nobody");
  await expect(close(stack, NOVEMBER, { id: "nobody" })).rejects.toThrow("no license nobody");
  expect(await stack.list("listStatements")).toEqual([]);
});

test("a list goes by date, whatever the order of closing, and is paged within a license", {
  tags: ["slow"],
}, async () => {
  const daily = { id: "d".repeat(240), from: "2016-01-01", every: "day" };
  const other = { id: "birch", labels: { region: "emea" }, quotas: [ended] };
  const stack = await stackWith([acme({ quotas: [daily] }), other]);
  for (const year of range(11).reverse())
    await close(stack, { from: `${2016 + year}-01-01`, until: `${2017 + year}-01-01` });
  await close(stack, BOTH, { id: "birch" });
  const dates = (await stack.list("listStatements", { license: "acme" })).map(({ date }) => date);
  expect((await stack.call("listStatements")).next).not.toBeNull();
  expect([dates.length, dates]).toEqual([4018, [...new Set(dates)].sort()]);
  expect(await stack.list("listStatements")).toHaveLength(4020);
  expect(await stack.list("listStatements", { from: "2026-11-30", until: "2026-12-01" })).toMatchObject([
    { license: "acme", date: "2026-11-30" },
    { license: "birch", date: "2026-11-30" },
  ]);
  expect(await stack.call("listStatements", { params: { labels: other.labels } })).toMatchObject({
    items: [{ number: 1 }, { number: 2 }],
    licenses: [{ license: "birch", labels: other.labels }],
  });
});

test("an edit that removes an ended period issues its statement, and a dry run only says so", async () => {
  const stack = await stackWith([acme({ quotas: [ended] })]);
  await stack.send(inNovember(150));
  const { changes } = await stack.put(acme(), { dryRun: true });
  expect(changes).toContain("period m/2026-11-01 gets its statement before it is removed");
  expect(await stack.list("listStatements")).toEqual([]);
  await stack.put(acme());
  expect(await stack.list("listStatements")).toMatchObject([{ period: "m/2026-11-01", billable: "50" }]);
});

test("a deletion is refused for overage that comes at its last moment, and later removes the statements", async () => {
  let beforeWrite: (() => Promise<unknown>) | undefined;
  const adapt = (name, platform) => {
    const withPause = async ({ operation, body }, send) => {
      const closesLicense = operation === "TransactWriteItems" && body.includes('"deleted"');
      if (closesLicense) await beforeWrite?.();
      return send();
    };
    return name === "api" ? { ...platform, dynamo: intercept(platform.dynamo, withPause) } : platform;
  };
  const stack = await closedStack({ adapt });
  beforeWrite = () => {
    beforeWrite = undefined;
    return stack.send(inNovember(7));
  };
  for (const _ of range(2)) await expect(remove(stack)).rejects.toThrow("no statement has: 7 aToken in m/2026-11-01");
  await close(stack, BOTH);
  expect(await remove(stack)).toMatchObject({ complete: true });
  expect(await itemsOfStatements(stack)).toEqual([]);
  await stack.put(acme({ quotas: [ended] }));
  expect((await close(stack, NOVEMBER)).statements).toMatchObject([{ number: 1, used: "0", corrections: [] }]);
});

test("if a statement is lost, nothing is stated again, and a deletion needs `unreadable`", async () => {
  const stack = await closedStack();
  const [{ pk, sk }] = await itemsOfStatements(stack);
  await stack.db.write([{ at: { table: "ledger", pk, sk }, delete: true }]);
  await expect(close(stack, BOTH)).rejects.toMatchObject({ problem: { status: 500 } });
  await expect(remove(stack)).rejects.toThrow(/A statement of license acme is missing.*--unreadable/);
  expect(await remove(stack, { unreadable: true })).toMatchObject({ complete: true });
});

test("the ended periods of a store of release 0.3.0 are closed with the figures that it gave", async () => {
  const stack = await openDump("3-edited");
  const { statements, unassigned } = await close(stack, { from: "2026-12-01", until: "2027-02-01" });
  expect(
    statements.map((each) => [each.date, each.allowance, each.carriedIn, each.used, each.fromGrants].join(" ")),
  ).toEqual([
    "2026-12-28 10 0 4 0",
    "2026-12-29 10 5 20 5",
    "2026-12-30 12 0 14 2",
    "2026-12-31 12 0 8 0",
    "2027-01-01 12 4 13 0",
    "2027-01-02 14 3 15 0",
    "2027-01-03 14 0 2 0",
    "2027-01-04 14 0 16 2",
  ]);
  expect(unassigned).toMatchObject([{ used: { aToken: "3" } }]);
  await stack.send(event({ aToken: 1, timestamp: "2026-12-28T12:00:00Z" }));
  const [{ corrections }] = (await close(stack, { from: "2026-12-01", until: "2027-01-01" })).statements;
  expect(corrections).toMatchObject([{ period: "e/2026-12-28", used: "1" }]);
});

test.each([2, 3])("format %i's periods can be closed", async (format) => {
  const stack = await openDump(format);
  const { statements } = await close(stack, { from: "2027-01-01", until: "2027-02-01" }, { id: "heir" });
  expect(statements.map(({ carriedIn }) => carriedIn)).toEqual(["0", "1", "2", "2"]);
});
