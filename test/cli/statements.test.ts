import { expect, test } from "vitest";
import { linesOf } from "../support/in-process.ts";
import { acme, NOW } from "../support/samples.ts";
import { servedStack } from "../support/served-stack.ts";

// The tests follow one another on one stack.

const monthly = { id: "m", from: "2026-11-01", every: "month", aToken: 100, overage: "unlimited" };
const stack = await servedStack(NOW);
await stack.put(acme({ name: "=Acme, Ltd", labels: { region: "asia" }, timezone: "Asia/Tokyo", quotas: [monthly] }));
await stack.put({ id: "birch", quotas: [monthly], consumers: [{ id: "desk" }] });
await stack.send(
  { aToken: 150, timestamp: "2026-11-20" },
  { client: "desk", aToken: 3, timestamp: "2026-10-20" },
  { client: "desk", aToken: 120, timestamp: "2026-12-20" },
);

test.each([
  ["close", "Give --month, or --from and --until."],
  ["close --from 2026-11-01", "Give --month, or --from and --until."],
  ["close --month 2026-13", "--month: must be a month"],
  ["close --from 2026-12-01 --until 2026-11-01", "--until: is excluded"],
  ["statements --from 01/02/2026", "ambiguous"],
])("%s is wrong usage", async (command, cause) => {
  expect(await stack.run(command)).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
});

test("a month in the future is refused once, and not for each license", async () => {
  expect(await stack.run("close --month 2072-01")).toEqual({
    code: 1,
    stdout: "",
    stderr: "error: from: is in the future\n",
  });
});

test("a close keeps to its label, and names what it leaves without a statement", async () => {
  const first = JSON.parse((await stack.run("close --month Nov-2026 --label region=asia --json")).stdout);
  expect(first.statements).toMatchObject([{ license: "acme", billable: "50" }]);
  await stack.run("adjust bot -30 --id r --note refund --timestamp 2026-11-21");
  expect(linesOf((await stack.run("close --from 2026-12-01 --until 2027-02-01")).stdout)).toEqual([
    "License Number Date Period Allowance Used From grants Overage Billable",
    "acme 2 2026-12-31 m/2026-12-01 100 0 0 0 0",
    "corrects m/2026-11-01 -30 0 -30 -30",
    "birch 1 2026-12-31 m/2026-12-01 100 120 0 20 20",
    "Total 90 0 -10 -10",
    "acme: m/2027-01-01 has no statement yet: it ends at 2027-01-31 15:00:00Z",
    "birch: m/2027-01-01 has no statement yet: it ends at 2027-02-01 00:00:00Z",
    "birch: earlier periods have no statement: m/2026-11-01",
    'birch: no statement has the usage under quota "none": 3 aToken in 1 request, from 2026-10-20 00:00:00Z to 2026-10-20 00:00:00Z',
    "Issued 2 statements for 2026-12-01 through 2027-01-31, in 2 licenses.",
  ]);
});

test("CSV has a row for each statement and correction, with local dates, and a name stays text", async () => {
  expect((await stack.run("statements --csv")).stdout.split("\n")).toEqual([
    "\uFEFFlicense,name,label:region,number,date,kind,period,from,until,allowance,carriedIn,used,fromGrants,overage,billable,unused",
    `acme,"'=Acme, Ltd",asia,1,2026-11-30,statement,m/2026-11-01,2026-11-01,2026-12-01,100,0,150,0,50,50,0`,
    `acme,"'=Acme, Ltd",asia,2,2026-12-31,statement,m/2026-12-01,2026-12-01,2027-01-01,100,0,0,0,0,0,100`,
    `acme,"'=Acme, Ltd",asia,2,2026-12-31,correction,m/2026-11-01,,,,,-30,0,-30,-30,`,
    "birch,,,1,2026-12-31,statement,m/2026-12-01,2026-12-01,2027-01-01,100,0,120,0,20,20,0",
    "",
  ]);
});

test("the balance marks what is stated and what is not, and the history has each statement", async () => {
  await stack.send({ aToken: 4, timestamp: "2026-11-20" });
  const marks = linesOf((await stack.run("balance acme --csv")).stdout).map((line) => line.split(",").slice(-5).join());
  expect(marks).toEqual([
    "statement,unstated:used,unstated:fromGrants,unstated:overage,unstated:billable",
    "1,4,0,4,4",
    "2,,,,",
    ",,,,",
  ]);
  const { stdout } = await stack.run("history acme");
  expect(stdout).toContain("issued statement 2: m/2026-12-01, 0 used, 0 billable");
  expect(stdout).toContain("corrects m/2026-11-01: -30 used, -30 overage, -30 billable");
});

test("a license that is refused does not keep the others from being closed, and the exit code is 1", async () => {
  await stack.put({ id: "a-daily", quotas: [{ id: "d", from: "2025-01-01", every: "day" }] });
  const { code, stdout, stderr } = await stack.run("close --from 2025-01-01 --until 2027-01-01");
  expect([code, stderr]).toEqual([1, expect.stringContaining("License a-daily was not closed: This would issue 730")]);
  expect(stdout).toContain("Issued 2 statements for 2025-01-01 through 2026-12-31, in 2 licenses. 3 periods had one");
});
