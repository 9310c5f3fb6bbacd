import assert from "node:assert";
import pMap from "p-map";
import { dayAt, monthsOf } from "../../lib/base/day.ts";
import { listen } from "../../lib/base/listen.ts";
import { DAY_MS } from "../../lib/base/time.ts";
import { devServer } from "../../lib/local/dev-server.ts";
import { dayBook } from "../../lib/model/usage/days.ts";
import { ownerKey } from "../../lib/model/usage/scope.ts";
import { keys, ranges } from "../../lib/store/dynamo/keys.ts";
import { quota } from "../support/cli.ts";
import { range } from "../support/random.ts";
import { sum } from "./cost.ts";
import { atMost } from "./goals.ts";
import { startOurs } from "./ours.ts";
import { eventSource, licenseOf, WORKLOADS } from "./workloads.ts";

const { mixed } = WORKLOADS;
const DAYS = 31;
const EVENTS_A_DAY = 100;
const UNFOLDED = { commits: 10, events: 10 };

/**
 * A store in which each license has had the same month, whose last events are not folded. Only the first is really
 * counted. The others get a copy of its journal and of its counters for the whole license; those of consumers and
 * tokens are left out, since neither command reads them.
 */
async function seed(endpoint: string, count: number, randomSeed: number) {
  const now = Date.now();
  const licenses = range(count).map((license) => licenseOf(mixed, license));
  const ours = await startOurs(endpoint, licenses, { at: now });
  const eventsAt = (at: number, events: number) =>
    range(events).map(eventSource(mixed, `${randomSeed} ${at}`, { now: () => at, license: 0 }));
  const folded = range(DAYS).flatMap((day) => eventsAt(now - (DAYS - day) * DAY_MS, EVENTS_A_DAY));
  const unfolded = range(UNFOLDED.commits).map((commit) => eventsAt(now - DAY_MS + 1 + commit, UNFOLDED.events));
  await ours.take(folded.slice(0, -1));
  await ours.takeAndFold(folded.slice(-1));
  for (const batch of unfolded) await ours.take(batch);

  const [from, until] = [dayAt("UTC", now - DAYS * DAY_MS), dayAt("UTC", now)];
  const copyTo = await copier(ours.db, licenses[0].id, monthsOf(from, until));
  await pMap(licenses.slice(1), ({ id }) => copyTo(id), { concurrency: 16 });
  await ours.close();
  const usedByEach = sum([...folded, ...unfolded.flat()].map((event) => JSON.parse(event).aToken));
  return { STAGE: ours.STAGE, from, until, usedByEach };
}

async function copier(db, original: string, months: string[]) {
  const counterAt = (license: string, book: string, key: string) =>
    keys.counter({ license, isSpread: true }, book, key);
  const parts = [];
  for await (const item of db.itemsOf(ranges.journal(original)))
    parts.push({ item, at: (license) => keys.journalPage(license, Number(item.sk)) });
  for (const book of months.map((month) => dayBook("license", month))) {
    for (const partition of ranges.counters({ license: original, isSpread: true }, book)) {
      for await (const item of db.itemsOf(partition))
        parts.push({ item, at: (license) => counterAt(license, book, item.sk) });
    }
  }
  const totalAt = (license) => counterAt(license, "q:current", ownerKey({}));
  parts.push({ item: await db.get(totalAt(original)), at: totalAt });
  const head = await db.get(keys.head(original));
  return async (license: string) => {
    const { catalog } = await db.get(keys.head(license));
    const copies = parts.map(({ item, at }) => ({ at: at(license), put: item }));
    await db.write([{ at: keys.head(license), put: { ...head, catalog } }, ...copies]);
  };
}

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
  return { seconds, items: JSON.parse(stdout).items };
}

export async function monthReport(endpoint: string, randomSeed: number) {
  async function secondsFor(count: number) {
    const { STAGE, from, until, usedByEach } = await seed(endpoint, count, randomSeed);
    const { seconds, items } = await run(endpoint, STAGE, [
      "report",
      "--from",
      from,
      "--until",
      until,
      "--by",
      "nexus",
    ]);
    assert.equal(items.length, count * mixed.nexuses);
    assert.equal(sum(items.map(({ used }) => Number(used.aToken))), count * usedByEach);
    return seconds;
  }
  const [small, large] = [await secondsFor(200), await secondsFor(2000)];
  return `quota report of ${DAYS} days by license and nexus, in seconds: 200 licenses ${atMost(small, 5, 1)}; 2000 licenses ${large.toFixed(1)}, ×${atMost(large / small, 12, 1)}`;
}

export async function overview(endpoint: string, randomSeed: number) {
  const COUNT = 1000;
  const { STAGE, usedByEach } = await seed(endpoint, COUNT, randomSeed);
  const { seconds, items } = await run(endpoint, STAGE, ["licenses"]);
  assert.equal(sum(items.map((item) => Number(item.quota.used))), COUNT * usedByEach);
  return `quota licenses over ${COUNT} licenses, in seconds: ${atMost(seconds, 3, 1)}`;
}
