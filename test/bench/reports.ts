import assert from "node:assert";
import { dayAt, monthOf } from "../../lib/base/calendar.ts";
import { chunks } from "../../lib/base/collections.ts";
import { listen } from "../../lib/base/network.ts";
import { devServer } from "../../lib/local/servers.ts";
import { closeLicenses } from "../../lib/present/closing.ts";
import { addMonths } from "../../lib/present/report.ts";
import { quota } from "../support/cli.ts";
import { range } from "../support/random.ts";
import { event } from "../support/samples.ts";
import { atMost, sum } from "./figures.ts";
import { DAYS, seedLicenses } from "./large-data.ts";
import { startOurs } from "./ours.ts";
import { WORKLOADS } from "./workloads.ts";

/** Runs the built command against an `api` function that has read nothing yet. */
async function run(endpoint: string, STAGE: string, args: string[]) {
  const ours = await startOurs(endpoint, [], { STAGE, at: Date.now() });
  const server = devServer(ours, () => assert.fail("these commands publish nothing"));
  const env = { QUOTA_URL: await listen(server, 0) };
  const start = performance.now();
  const { code, stdout, stderr } = await quota([...args, "--json"], { env });
  const seconds = (performance.now() - start) / 1000;
  server.close().closeAllConnections();
  await ours.close();
  assert.equal(code, 0, stderr);
  return { seconds, ...JSON.parse(stdout) };
}

export async function monthReport(endpoint: string, randomSeed: number) {
  async function secondsFor(count: number) {
    const { STAGE, from, until, usedByEach } = await seedLicenses(endpoint, count, randomSeed);
    const { seconds, items } = await run(endpoint, STAGE, [
      "report",
      "--from",
      from,
      "--until",
      until,
      "--by",
      "nexus",
    ]);
    assert.equal(items.length, count * WORKLOADS.mixed.nexuses);
    assert.equal(sum(items.map(({ used }) => Number(used.aToken))), count * usedByEach);
    return seconds;
  }
  const [small, large] = [await secondsFor(200), await secondsFor(2000)];
  return `quota report of ${DAYS} days by license and nexus, in seconds: 200 licenses ${atMost(small, 5, 1)}; 2000 licenses ${large.toFixed(1)}, ×${atMost(large / small, 12, 1)}`;
}

export async function overview(endpoint: string, randomSeed: number) {
  const COUNT = 1000;
  const { STAGE, usedByEach } = await seedLicenses(endpoint, COUNT, randomSeed);
  const { seconds, items } = await run(endpoint, STAGE, ["licenses"]);
  assert.equal(sum(items.map((item) => Number(item.quota.used))), COUNT * usedByEach);
  return `quota licenses over ${COUNT} licenses, in seconds: ${atMost(seconds, 3, 1)}`;
}

/** Each license has a year of monthly statements behind it, and usage in the month that is closed. */
export async function monthEnd(endpoint: string) {
  const [COUNT, EVENTS] = [1000, 10];
  const [last, first] = [-1, -13].map((months) => addMonths(monthOf(dayAt("UTC", Date.now())), months));
  const quotas = [{ id: "monthly", from: `${first}-01`, every: "month", aToken: 4, overage: "unlimited" }];
  const ids = range(COUNT).map((index) => `license-${index}`);
  const ours = await startOurs(
    endpoint,
    ids.map((id) => ({ id, quotas, consumers: [{ id }] })),
    { at: Date.now() },
  );
  const eventsOf = (client) => range(EVENTS).map(() => JSON.stringify(event({ client, timestamp: `${last}-15` })));
  for (const some of chunks(ids, 100)) await ours.takeAndFold(some.flatMap(eventsOf));
  await closeLicenses(ours.api, ids, { from: `${first}-01`, until: `${last}-01`, dryRun: false });
  await ours.close();
  const closed = await run(endpoint, ours.STAGE, ["close", "--month", last]);
  const listed = await run(endpoint, ours.STAGE, ["statements", "--month", last]);
  for (const statements of [closed.statements, listed.items])
    assert.equal(sum(statements.map(({ billable }) => Number(billable))), COUNT * (EVENTS - 4));
  return `over ${COUNT} licenses, in seconds: quota close ${atMost(closed.seconds, 20, 1)}; quota statements ${listed.seconds.toFixed(1)}`;
}
