import { parse } from "csv-parse/sync";
import { beforeAll, describe, expect, test } from "vitest";
import { iso } from "../../lib/base/time.ts";
import { saveQueues } from "../../lib/store/delivery/queues.ts";
import { linesOf } from "../support/in-process.ts";
import { acme, messages, NOW, perToken, YEAR } from "../support/samples.ts";
import { servedStack } from "../support/served-stack.ts";

// The commands against one real stack. The reports come first: later tests add licenses and usage.

const license = (id, parts = {}) => acme({ id, consumers: [{ id }], ...parts });
const period = (id, from, until) => ({ id, from, until });
const LICENSES = [
  acme({
    quotas: [{ ...YEAR, aToken: 2000 }],
    consumers: [{ id: "bot" }, { id: "=1+1" }, { id: "Отдел, 東京" }],
    meters: { constructor: { sum: "bytes" }, run: { streak: { field: "status", in: [401] } } },
  }),
  license("zeta", { quotas: [{ ...YEAR, aToken: 700 }] }),
  license("ended", { quotas: [period("a", "2026-01-01", "2026-06-01"), period("b", "2026-06-01", "2026-12-20")] }),
  license("paused", { quotas: [period("a", "2026-01-01", "2026-06-01"), period("b", "2027-06-01", "2028-01-01")] }),
  license("soon", { quotas: [period("a", "2027-06-01", "2028-01-01")] }),
];

const stack = await servedStack(NOW);
const { run, put, send } = stack;
const json = async (args) => JSON.parse((await run(`${args} --json`)).stdout);

beforeAll(async () => {
  for (const each of LICENSES) await put(each);
  await send(
    { aToken: "1000.1", nexus: "big", tokenId: "t1", bytes: 7, timestamp: "2027-01-02" },
    { aToken: "0.2", client: "Отдел, 東京", timestamp: "2027-01-03" },
    { aToken: "1200", client: "=1+1", timestamp: "2026-12-31T23:00:00Z" },
    { aToken: "350", client: "zeta", timestamp: "2027-01-04" },
    { aToken: "41", client: "ended", timestamp: "2026-12-19" },
    { aToken: "5", client: "ended", timestamp: "2026-12-21" },
  );
  const refund = { id: "r", client: "=1+1", aToken: -1100, note: "n", timestamp: "2026-12-30" };
  await stack.api.call("adjust", { body: refund });
});

describe("report", () => {
  test("is this month's by license, with bars, an exact total, and a dash for a meter that a license lacks", async () => {
    expect(linesOf((await run("report")).stdout)).toEqual([
      "Usage from 2027-01-01 through 2027-01-31",
      "License aToken requests constructor",
      `acme 1,000.3 2 7 ${"█".repeat(20)}`,
      `zeta 350 1 - ${"█".repeat(6)}`,
      "Total 1,350.3 3 7",
    ]);
  });

  test("--top keeps the total, and sums what it leaves out", async () => {
    expect(linesOf((await run("report --by token --by nexus --top 2")).stdout).slice(2)).toEqual([
      `acme t1 big 1,000.1 1 7 ${"█".repeat(20)}`,
      `zeta (none) (none) 350 1 - ${"█".repeat(6)}`,
      "1 other 0.2 1 0",
      "Total 1,350.3 3 7",
    ]);
  });

  test("every grouping has the same total", async () => {
    for (const by of ["license", "consumer,month", "token,nexus,day"])
      expect((await json(`report --from 1.12.2026 --by ${by}`)).total).toMatchObject({
        aToken: "1496.3",
        requests: "6",
      });
  });

  test("the table is in the order of its columns", async () => {
    const lines = linesOf((await run("report acme --from 2026-12-01 --by day,consumer")).stdout).slice(2, -1);
    expect(lines.map((line) => line.split(" ")[1])).toEqual(["2026-12-30", "2026-12-31", "2027-01-02", "2027-01-03"]);
  });

  test("a refund makes its day negative", async () => {
    expect(linesOf((await run("report acme --month 12/2026 --by day")).stdout)).toContain("acme 2026-12-30 -1,100 0 0");
  });

  test("CSV keeps names as text and amounts as numbers", async () => {
    const args = "report --from 2026-12-30 --until 2027-02-01 --by consumer,day --csv";
    const { stdout, code } = await run(args);
    expect([code, stdout[0]]).toEqual([0, "\uFEFF"]);
    expect(parse(stdout, { bom: true })).toEqual([
      ["license", "consumer", "day", "aToken", "requests", "constructor", "completeFrom"],
      ["acme", "bot", "2027-01-02", "1000.1", "1", "7", ""],
      ["acme", "'=1+1", "2026-12-30", "-1100", "0", "0", ""],
      ["acme", "'=1+1", "2026-12-31", "1200", "1", "0", ""],
      ["acme", "Отдел, 東京", "2027-01-03", "0.2", "1", "0", ""],
      ["zeta", "zeta", "2027-01-04", "350", "1", "", ""],
    ]);
  });

  test.each(["report nobody", "report nobody --csv"])("%s is refused, and prints nothing", async (args) => {
    expect(await run(args)).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("nobody") });
  });
});

test("licenses says who runs out, soonest first", async () => {
  const lines = linesOf((await run("licenses")).stdout);
  expect(lines).toContain(`zeta y27 350 ${"█".repeat(10)}${"░".repeat(10)} 50% 350 50 2027-01-12 0`);
  expect(lines).toContain("ended none 5 - 0 ended 2026-12-20 1 block, Quota expired");
  const within = async (days) => (await json(`licenses --runs-out-within ${days}`)).items.map((row) => row.license);
  expect([await within(5), await within(6), await within(7)]).toEqual([
    ["ended"],
    ["ended", "acme"],
    ["ended", "acme", "zeta"],
  ]);
});

describe("usage with no active quota", () => {
  test("shows the last that ended, and what was used since", async () => {
    expect((await run("usage ended")).stdout).toMatch(
      /^License ended has ended: quota b ended at 2026-12-20 .*quota b, .*\n41 aToken.*quota none\n5 aToken/s,
    );
    expect(Object.keys(await json("usage ended"))).toEqual(["quota", "items"]);
    expect((await json("usage ended")).quota.id).toBe("none");
  });

  test.each([
    ["paused", /is between quotas: quota a ended at 2026-06-01 .*, and quota b begins at 2027-06-01.*It had no usage/s],
    ["soon", /^License soon has not begun: quota a begins at 2027-06-01 00:00:00Z.\n$/],
  ])("says why for %s", async (id, words) => {
    expect((await run(`usage ${id}`)).stdout).toMatch(words);
  });
});

describe("check", () => {
  beforeAll(async () => {
    await put(license("strict", { rules: [perToken({ aToken: 1 })] }));
    await send({ client: "strict", tokenId: "shared" }, { client: "strict", tokenId: ".." });
    await stack.tmsCallback(messages([{ uuid: "leaked", status: "BLOCKED", reason: "Leaked" }]));
  });

  test.each([
    ["shared", "License acme does not refuse the call, but TMS holds token shared blocked for license strict."],
    ["leaked", "License acme does not refuse the call, but TMS has revoked token leaked."],
    ["..", "Allowed."],
    ["t1", "Allowed."],
  ])("heads its answer for token %s with what TMS does", async (token, verdict) => {
    expect(linesOf((await run(`check bot --token ${token}`)).stdout)[0]).toBe(verdict);
  });

  test("claims no delivery for a token that no URL can name", async () => {
    const lines = linesOf((await run("check strict --token ..")).stdout);
    expect(lines.at(-1)).toBe("TMS: no URL can name this token, so it is never told of it.");
  });

  test("says nothing of TMS in a deployment without it", async () => {
    const setPaused = (paused) => stack.api.call("setDelivery", { params: { receiver: "tms" }, body: { paused } });
    const queue = { name: "q", messages: 0, consumers: 1 };
    const checkWith = async (tms) => {
      await saveQueues(stack.db, { at: iso(NOW), usage: queue, tms });
      return (await run("check bot --token shared")).stdout;
    };
    await setPaused(true);
    const [without, withTms] = [await checkWith(undefined), await checkWith(queue)];
    await setPaused(false);
    expect(without).toMatch(/^Allowed\./);
    expect(without).not.toMatch(/tms/i);
    expect(withTms).toMatch(/TMS holds.*TMS: .*Delivery to tms is paused/s);
  });

  test("given a license, lists its clients", async () => {
    expect(await run("check acme")).toMatchObject({ code: 1, stderr: expect.stringMatching(/clients are: .*bot/) });
  });
});

test("block says that the license has never counted the token", async () => {
  expect((await run("block acme --token typo --note n")).stdout).toContain("has never counted token typo");
});

test("adjust lifts an end user's block, names a window that stopped at 0, and is in the history", async () => {
  const limits = [
    { per: { field: "user" }, max: { requests: 2 } },
    { interval: "day", max: { requests: 9 } },
  ];
  await put(license("users", { rules: [{ limits }] }));
  await send({ client: "users", user: "ann", timestamp: "2027-01-04" }, { client: "users", user: "ann" });
  expect((await run("check users --field user=ann")).code).toBe(1);
  expect(linesOf((await run("adjust users --meter requests=-2 --field user=ann --id u --note n")).stdout)).toEqual([
    "Applied u.",
    "Stopped at 0: requests per day of license users held less than was taken off.",
    "Stopped at 0: requests per day of consumer users held less than was taken off.",
  ]);
  expect((await run("check users --field user=ann")).code).toBe(0);
  expect((await run("history users")).stdout).toMatch(/-2 requests for users \(u\): n\n +also for .*user "ann"/);
});
