import assert from "node:assert";
import { groupBy } from "../../lib/base/collections.ts";
import { DAY_MS, HOUR_MS } from "../../lib/base/time.ts";
import { itemBytes } from "../support/item-size.ts";
import { range, seeded } from "../support/random.ts";
import { NOW } from "../support/samples.ts";
import { type Answered, addedDelayMs, Recorder } from "./calls.ts";
import { actionsIn, Biller, BYTES_ADDED_TO_ITEM, purposeOf, type Units, weightedSum, writeUnitsOf } from "./cost.ts";
import { sum } from "./figures.ts";
import { BATCH_EVERY_MS, startOurs, tapping } from "./ours.ts";
import { eventSource, everyCall, licenseOf, licensesOf, type Shape, sharesOf, WORKLOADS } from "./workloads.ts";

// A license's costs repeat from one fold to the next, which may be an hour. Licenses share no items, so a sample of
// them is run, each alone through one such cycle, with the events that the whole workload would have given it.

/** All of these are for one event. */
export interface CycleCosts {
  units: Units;
  /** The storage of its call, with what AWS adds to each item. */
  callBytes: number;
  foldMs: number;
  /** What AWS's delays would add to `foldMs`. */
  foldDelayMs: number;
}

const MINUTE_MS = HOUR_MS / 60;
const known = new Map<string, Promise<CycleCosts>>();

/** Measured once for each shape, however many rows ask. */
export function cycleCosts(endpoint: string, shape: Shape, seed: number) {
  const name = JSON.stringify(shape);
  if (!known.has(name)) known.set(name, measureSample(endpoint, shape, seed));
  return known.get(name);
}

async function measureSample(endpoint: string, shape: Shape, seed: number): Promise<CycleCosts> {
  const cycles = [];
  for (const [license, picks] of groupBy(sampleOf(shape), (each) => each))
    cycles.push({ ...(await runCycle(endpoint, shape, license, seed)), share: picks.length / shape.sample });
  const perEvent = (figure: string) => sum(cycles.map((cycle) => (cycle[figure] * cycle.share) / cycle.events));
  return {
    units: weightedSum(cycles.map(({ units, share, events }) => [units, share / events])),
    callBytes: perEvent("callBytes"),
    foldMs: perEvent("foldMs"),
    foldDelayMs: perEvent("foldDelayMs"),
  };
}

/** With the events in order of their licenses' rank and cut into equal parts, the license in the middle of each. */
function sampleOf(shape: Shape) {
  const shares = sharesOf(shape);
  return range(shape.sample).map((part) =>
    shares.findIndex((_, license) => sum(shares.slice(0, license + 1)) >= (part + 0.5) / shape.sample),
  );
}

async function runCycle(endpoint: string, shape: Shape, license: number, seed: number) {
  const random = seeded(`${seed} ${license}`);
  const [recorder, biller] = [new Recorder(), new Biller()];
  // What a fold writes depends on how far the hour and the day have come.
  const at = NOW + random.int(0, DAY_MS);
  const ours = await startOurs(endpoint, [licenseOf(shape, license)], { adapt: tapping(recorder.tap), at });
  const nextEvent = eventSource(shape, `${seed} ${license}`, { now: ours.now, license });
  // The counters start as large as they get.
  await ours.take(everyCall(shape, license, at));
  await ours.takeAndFold([nextEvent()]);
  biller.bill(recorder.take());

  const share = sharesOf(shape)[license];
  const bills: [Units, number][] = [];
  for (let events = 0; ; ) {
    await nextWindow(ours);
    const batch = range(shape.batch).flatMap(() => (random.chance(share) ? nextEvent() : []));
    if (batch.length === 0) continue;
    await ours.take(batch);
    events += batch.length;
    const calls = recorder.take();
    const units = biller.bill(calls);
    bills.push([units, 1]);
    if (!units.writes["page deletes"]) continue;
    await ours.close();
    const fold = foldIn(calls);
    const foldMs = fold.at(-1).endedAt - fold[0].startedAt;
    const kept = fold.flatMap(actionsIn).filter((action) => purposeOf(action) === "kept calls");
    const callBytes = sum(kept.map(({ item }) => itemBytes(item) + BYTES_ADDED_TO_ITEM));
    return { events, units: weightedSum(bills), callBytes, foldMs, foldDelayMs: addedDelayMs(fold) };
  }
}

/** Moves the clock on by a batch. The sweep does what falls due, which is set an hour ahead. */
async function nextWindow(ours) {
  if (ours.now() % MINUTE_MS < BATCH_EVERY_MS) await ours.settle();
  await ours.runTo(ours.now() + BATCH_EVERY_MS);
}

/** From the commit that starts a fold to the deletion of its pages. */
function foldIn(calls: Answered[]) {
  const startsFold = ({ item }) => item.journal && item.journal.M.folding.N !== item.journal.M.folded.N;
  const first = calls.findIndex((call) => actionsIn(call).some(startsFold));
  const last = calls.findLastIndex((call) => actionsIn(call).some((action) => purposeOf(action) === "page deletes"));
  assert(first >= 0 && last > first);
  return calls.slice(first, last + 1);
}

export function describeUnits(units: Units) {
  const spent = Object.entries(units.writes)
    .filter(([, each]) => each >= 0.0005)
    .sort(([, a], [, b]) => b - a)
    .map(([purpose, each]) => `${purpose} ${each.toFixed(3)}`);
  return `${writeUnitsOf(units).toFixed(2)} write units an event (${spent.join(", ")}), ${units.reads.toFixed(2)} read units`;
}

/** The check on the sample: all of `steady`, for an hour after its first ten minutes. */
export async function wholeHour(endpoint: string, seed: number) {
  const { steady } = WORKLOADS;
  const [recorder, biller] = [new Recorder(), new Biller()];
  // The hourly folds then come when the hour is half gone, as they do on average.
  const at = NOW + HOUR_MS / 2;
  const ours = await startOurs(endpoint, licensesOf(steady), { adapt: tapping(recorder.tap), at });
  const nextEvent = eventSource(steady, seed, { now: ours.now });
  async function runFor(ms: number) {
    const batches = ms / BATCH_EVERY_MS;
    const bills: [Units, number][] = [];
    for (const _ of range(batches)) {
      await nextWindow(ours);
      await ours.take(range(steady.batch).map(nextEvent));
      bills.push([biller.bill(recorder.take()), 1 / (batches * steady.batch)]);
    }
    return weightedSum(bills);
  }
  await runFor(10 * MINUTE_MS);
  const units = await runFor(HOUR_MS);
  await ours.close();
  return describeUnits(units);
}
