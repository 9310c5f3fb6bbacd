import { parse } from "csv-parse/sync";
import { describe, expect, test } from "vitest";
import { rangeOf } from "../../lib/cli/commands/report.ts";
import { linesOf, runHere, scriptedApi } from "../support/in-process.ts";
import { acme } from "../support/samples.ts";
import { serve } from "../support/serve.ts";

// The commands against answers that a real stack gives only rarely.

// Each CSV that is written in this process leaves listeners behind, and Node would warn of them on stderr.
process.stdout.setMaxListeners(0);

const row = (license, aToken, labels = {}) => ({ license, ...labels, used: { aToken, requests: "1" } });
const reportPage = (items, parts = {}) => ({ items, incomplete: [], ...parts });
const CATALOG = { "/v1/licenses": [{ items: [acme()] }] };

test.each(["2027-02", "2027-2", "2027/02", "202702", "02.2027", "2/2027", "Feb 2027", "february 2027", "2027-Feb"])(
  "--month %s is February",
  (month) => expect(rangeOf({ month })).toEqual({ from: "2027-02-01", until: "2027-03-01" }),
);

test.each(["2027-01-31", "2027/1/31", "20270131", "31.01.2027", "31/01/2027", "1/31/2027", "31 Jan 2027"])(
  "--from %s is January's last day",
  (from) => expect(rangeOf({ from, until: "2028-01-01" }).from).toBe("2027-01-31"),
);

test.each([
  ["report --from 01/02/2027", "ambiguous"],
  ["report --from 2027-02-30", "--from: must be a date"],
  ["report --from 2027-01-01T10:00", "no time of day"],
  ["report --from 2027-01-05 --until 2027-01-05", "--until: is excluded"],
  ["report --from 9000-01-01", "in the future"],
  ["report --until 2027-01-05", "needs --from"],
  ["report --month 2027-13", "--month: must be"],
  ["report --month 2027", "--month: must be"],
  ["report --by client", "must be among consumer"],
  ["report --by day,month", "not both"],
  ["report --top 0", "1 or more"],
  ["report --csv --json", "not both"],
  ["licenses --runs-out-within soon", "whole number"],
  ["adjust bot --id a --note n", "Give an amount"],
  ["adjust bot --meter requests=x --id a --note n", "--meter requests: must be a number"],
  ["adjust bot --meter a=1 --meter a=2 --id a --note n", "names a twice"],
])("quota %s is wrong usage", async (args, cause) => {
  const result = await runHere(await scriptedApi({}), args);
  expect(result).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(cause) });
});

describe("report", () => {
  test("sums and ranks across pages in exact decimals", async () => {
    const pages = [[row("a", "9007199254740992.1")], [], [row("b", "9007199254740992.2"), row("c", "0.000000001")]];
    const url = await scriptedApi({ "/v1/usage": pages.map((items) => reportPage(items)) });
    expect(JSON.parse((await runHere(url, "report --top 1 --json")).stdout)).toMatchObject({
      items: [{ license: "b" }],
      total: { aToken: "18014398509481984.300000001", requests: "3" },
    });
  });

  test("marks the days that were not kept, and never shows them as 0", async () => {
    const incomplete = ["a", "b"].map((license) => ({ license, completeFrom: "2027-01-06" }));
    const items = [row("a", "1", { day: "2027-01-05" }), row("a", "20", { day: "2027-01-06" })];
    const url = await scriptedApi({ ...CATALOG, "/v1/usage": [reportPage(items, { incomplete })] });
    const args = "report --month 2027-01 --by day";
    expect(linesOf((await runHere(url, args)).stdout).slice(2)).toEqual([
      "a 2027-01-05 1 1 █ incomplete",
      `a 2027-01-06 20 1 ${"█".repeat(20)}`,
      "b - - incomplete",
      "Total 21 2 incomplete",
      expect.stringContaining("license a are complete from 2027-01-06"),
      expect.stringContaining("license b are complete from 2027-01-06"),
    ]);
    expect(parse((await runHere(url, `${args} --csv`)).stdout, { bom: true, from: 2 })).toEqual([
      ["a", "2027-01-05", "1", "1", "2027-01-06"],
      ["a", "2027-01-06", "20", "1", ""],
      ["b", "", "", "", "2027-01-06"],
    ]);
    expect(JSON.parse((await runHere(url, `${args} --json`)).stdout).incomplete).toEqual(incomplete);
  });

  test("gives a meter's unknown amounts as a dash, an empty cell or null, in sums too", async () => {
    const incomplete = [{ license: "acme", meter: "usd", completeFrom: "2027-01-06" }];
    const on = (day, usd) => ({ license: "acme", day, used: { aToken: "1", requests: "1", usd } });
    const url = await scriptedApi({
      "/v1/licenses": [{ items: [acme({ meters: { usd: { sum: "cost" } } })] }],
      "/v1/usage": [reportPage([on("2027-01-04", null), on("2027-01-06", "0")], { incomplete })],
    });
    const report = async (flags) => (await runHere(url, `report --month 2027-01 --by day${flags}`)).stdout;
    expect(linesOf((await report("")).replaceAll("█", "")).slice(2)).toEqual([
      "acme 2027-01-04 1 1 - incomplete: usd",
      "acme 2027-01-06 1 1 0",
      "Total 2 2 - incomplete: usd",
      expect.stringContaining("Meter usd of license acme is complete from 2027-01-06"),
    ]);
    expect(parse(await report(" --csv"), { bom: true, from: 2 })).toEqual([
      ["acme", "2027-01-04", "1", "1", "", "2027-01-06"],
      ["acme", "2027-01-06", "1", "1", "0", ""],
    ]);
    expect(JSON.parse(await report(" --json"))).toMatchObject({ total: { aToken: "2", usd: null }, incomplete });
  });

  test("writes a page of CSV before the next has come", async () => {
    let sendSecond = () => {};
    const second = new Promise((resolve) => {
      sendSecond = () => resolve(reportPage([row("-second\r", "2")]));
    });
    const url = await scriptedApi({ ...CATALOG, "/v1/usage": [reportPage([row("first", "1")]), second] });
    const { stdout } = await runHere(url, "report --csv", (soFar) => soFar.includes("first") && sendSecond());
    expect(stdout).toContain(`first,1,1,\n"'-second\r",2,1,\n`);
  });

  test("fails rather than drop a meter that the header of its CSV lacks", async () => {
    const url = await scriptedApi({ ...CATALOG, "/v1/usage": [reportPage([{ license: "a", used: { fresh: "1" } }])] });
    expect(await runHere(url, "report --csv")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("meter fresh"),
    });
  });
});

const block = {
  scope: { license: "acme" },
  action: "block",
  status: 429,
  reason: "Manual",
  since: "2027-01-05T10:00:00.000Z",
  until: null,
  message: "m",
  version: 1,
};
const overviewRow = {
  license: "acme",
  enforcement: "block",
  today: "2027-01-05",
  quota: { id: "none", from: null, until: null, limit: null, used: "0", exceeded: false },
  left: null,
  blocks: { count: 0, more: false },
  block: null,
  dailyAverage: null,
  runsOutOn: null,
  endsAt: null,
  endsOn: null,
};

test.each([
  ["export", "/v1/licenses", { items: [acme()] }, "acme"],
  ["blocks", "/v1/blocks/with-notes", { items: [block] }, "Manual"],
  ["licenses", "/v1/overview", { items: [overviewRow] }, "acme"],
  ["report", "/v1/usage", { items: [row("acme", "5")] }, /Total +5 +1 +incomplete/],
  ["report --csv", "/v1/usage", { items: [row("acme", "5")] }, "acme,5,1"],
  ["delivery resync tms", "/v1/delivery/tms/resync", { queued: 3 }, "3 changes queued"],
])("%s names an unreadable license once, goes on, and exits 1", async (args, path, rest, shown) => {
  const broken = { items: [], incomplete: [], queued: 0, unreadable: [{ license: "bad", detail: "It is damaged." }] };
  const url = await scriptedApi({ ...CATALOG, [path]: [broken, { ...broken, ...rest }] });
  expect(await runHere(url, args)).toEqual({
    code: 1,
    stdout: expect.stringMatching(shown),
    stderr: "error: License bad cannot be read, and was left out: It is damaged.\n",
  });
});

test("parked rows keep the API's order, and an empty page ends neither a list nor a replay", async () => {
  const parked = (id, arrivedAt) => ({ id, arrivedAt, reason: "malformed", detail: "", source: "usage", bytes: 1 });
  const nothing = { counted: 0, duplicates: 0, reports: 0, parked: 0 };
  const none = { count: 0, more: false };
  const idle = { paused: false, undelivered: none, oldest: null };
  const status = { queues: null, parked: none, webhooksStalledSince: null, overdueSince: null };
  const url = await scriptedApi({
    "/v1/parked": [{ items: [parked("a", "2027-01-02")] }, { items: [] }, { items: [parked("b", "2027-01-01")] }],
    "/v1/parked/replay": [nothing, { ...nothing, counted: 2 }],
    "/v1/status": [{ ...status, delivery: { tms: idle, middleware: idle }, webhooks: [], endingSoon: [] }],
  });
  expect(JSON.parse((await runHere(url, "parked list --json")).stdout).items.map(({ id }) => id)).toEqual(["a", "b"]);
  expect((await runHere(url, "parked replay")).stdout).toContain("2 events counted");
});

test("check tells of a lift that TMS answers with 404", async () => {
  const at = "2027-01-05T10:00:00.000Z";
  const token = {
    ...{ id: "t", status: null, reason: null, blockedByQuota: false, reportedAt: null, revoked: false },
    ...{ blockedBy: [], wanted: "ACTIVE", undeliveredSince: null, lastError: null },
    notFoundSince: at,
    lastDelivery: { status: "ACTIVE", at, found: false },
  };
  const [paused, narrower] = [
    { tms: false, middleware: false },
    { blocks: [], more: false },
  ];
  const url = await scriptedApi({
    "/v1/explain": [
      { verdict: { allowed: true }, license: "acme", timezone: "UTC", scopes: [], narrower, token, paused },
    ],
  });
  expect((await runHere(url, "check bot --token t")).stdout).toMatch(
    /^License acme does not refuse .* not taken the lift.*answered ACTIVE with 404 since .* still trying/s,
  );
});

test("licenses --runs-out-within keeps those whose last quota ends by then, soonest first", async () => {
  const ending = (license, endsOn) => ({ ...overviewRow, license, endsOn, endsAt: `${endsOn}T00:00:00.000Z` });
  const items = [
    overviewRow,
    ending("last-day", "2027-01-12"),
    ending("later", "2027-01-13"),
    { ...ending("low", "2027-12-01"), runsOutOn: "2027-01-06" },
    ending("gone", "2027-01-01"),
  ];
  const { stdout } = await runHere(await scriptedApi({ "/v1/overview": [{ items }] }), "licenses --runs-out-within 7");
  expect(linesOf(stdout).slice(1)).toEqual(
    [/^gone .* ended 2027-01-01/, /^low .* 2027-01-06/, /^last-day .* ends 2027-01-12/].map((line) =>
      expect.stringMatching(line),
    ),
  );
});

test("the columns of `calls --csv` come from the license alone, with no balance worked out", async () => {
  const meters = { out: { sum: "outputTokens" }, run: { streak: { field: "status", in: [401] } } };
  const url = await serve((request, response) => {
    const path = request.url.split("?")[0];
    const answer = {
      "/v1/licenses/a": { id: "a", keep: ["user"], meters },
      "/v1/licenses/a/calls": { items: [], next: null },
    }[path];
    response.writeHead(answer ? 200 : 404).end(JSON.stringify(answer));
  });
  expect(await runHere(url, "calls a --from 2027-01-01 --csv")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/,aToken,meters\.out,fields\.inputTokens,.*,fields\.user,corrected\.was,/),
  });
});
