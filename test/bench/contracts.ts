import assert from "node:assert";
import { DAY_MS, iso } from "../../lib/base/time.ts";
import { range, seeded } from "../support/random.ts";
import { NOW } from "../support/samples.ts";
import { keysAskedFor, Recorder } from "./calls.ts";
import { withDev } from "./commands.ts";
import { Biller, writeUnitsOf } from "./cost.ts";
import { cycleCosts } from "./cycles.ts";
import { atLeast, atMost, sum, timed } from "./figures.ts";
import { startOurs } from "./ours.ts";
import { eventSource, licenseOf, WORKLOADS } from "./workloads.ts";

const DAYS = 5 * 365;
const GRANTS = 1000;
const ROUNDS = 12;

/** `hot`'s license after five years with usage on every day: under one quota, or under daily periods and grants. */
async function withPast(endpoint: string, seed: number, hasContract: boolean) {
  const { hot } = WORKLOADS;
  const random = seeded(seed);
  const start = NOW - DAYS * DAY_MS;
  const daily = [{ id: "daily", from: iso(start).slice(0, 10), every: "day", aToken: 1000, carryOver: 500 }];
  const license = { ...licenseOf(hot, 0), ...(hasContract && { quotas: daily }) };
  const [recorder, biller] = [new Recorder(), new Biller()];
  const adapt = (_, platform) => ({
    ...platform,
    dynamo: recorder.tap(platform.dynamo),
    environment: { ...platform.environment, DEDUPE_DAYS: String(2 * DAYS) },
  });
  const first = await startOurs(endpoint, [license], { adapt, at: start });
  // They start throughout the five years, and none ends. The last pays for the benchmark.
  for (const n of range(hasContract ? GRANTS : 0)) {
    const from = iso(start + Math.floor((n / GRANTS) * DAYS * DAY_MS));
    const body = {
      id: random.uuid(),
      aToken: n === GRANTS - 1 ? 1e12 : random.int(1000, 9000),
      note: "a top-up",
      from,
    };
    await first.api.call("grant", { params: { id: license.id }, body });
    biller.bill(recorder.take());
  }
  await first.close();
  const reopen = () => startOurs(endpoint, [], { adapt, STAGE: first.STAGE });
  const warm = await reopen();
  let day = 0;
  const pastEvent = eventSource(hot, `${seed} past`, { now: () => start + day++ * DAY_MS });
  await warm.takeAndFold(range(DAYS).map(pastEvent));
  const nextEvent = eventSource(hot, seed, { now: warm.now });
  await warm.take([nextEvent()]);
  biller.bill(recorder.take());

  const cold = await reopen();
  recorder.take();
  assert.equal((await cold.take([nextEvent()])).counted, 1);
  const calls = recorder.take();
  const keys = sum(
    calls.map(({ operation, body }) => (operation === "TransactWriteItems" ? 0 : keysAskedFor(body).length)),
  );
  await cold.close();
  async function round() {
    const batch = range(1000).map(nextEvent);
    const ms = await timed(() => warm.take(batch));
    recorder.take();
    return ms;
  }
  return { round, keys, readUnits: biller.bill(calls).reads, close: warm.close };
}

export async function longContract(endpoint: string, seed: number) {
  const both = [await withPast(endpoint, seed, false), await withPast(endpoint, seed, true)];
  const ms = [0, 0];
  for (const _ of range(ROUNDS)) for (const [index, each] of both.entries()) ms[index] += await each.round();
  await Promise.all(both.map((each) => each.close()));
  const [plain, contract] = both;
  return [
    `speed against one quota ${atLeast(ms[0] / ms[1], 0.9)}`,
    `a cold decision reads ${contract.keys} items against ${plain.keys}, ×${atMost(contract.keys / plain.keys, 2)}`,
    `${contract.readUnits} read units against ${plain.readUnits}, ×${atMost(contract.readUnits / plain.readUnits, 2)}`,
  ].join("; ");
}

export async function groupUnits(endpoint: string, seed: number) {
  const unitsOf = async (shape) => writeUnitsOf((await cycleCosts(endpoint, shape, seed)).units);
  const [without, grouped] = [await unitsOf(WORKLOADS.rich), await unitsOf({ ...WORKLOADS.rich, grouped: true })];
  return `${grouped.toFixed(2)} write units an event against ${without.toFixed(2)}, percent more: ${atMost(100 * (grouped / without - 1), 10, 1)}`;
}

export function changedPlan(endpoint: string) {
  const catalog = (aToken) =>
    JSON.stringify({
      plans: [
        { id: "pro", quota: { every: "month", aToken }, rules: [{ token: "*", limits: [{ max: { aToken: 50 } }] }] },
      ],
      licenses: range(1000).map((n) => ({
        id: `l${n}`,
        plan: "pro",
        quotas: [{ id: "m", from: "2020-01-03" }],
        consumers: [{ id: `c${n}` }],
      })),
    });
  return withDev(endpoint, async ({ file, run }) => {
    await run(["apply", file("catalog.json", catalog(100))]);
    const ms = await timed(() => run(["apply", file("catalog.json", catalog(200))]));
    return `seconds for quota apply to change the plan of 1,000 licenses: ${atMost(ms / 1000, 60, 0)}`;
  });
}
