import assert from "node:assert";
import { DeleteTableCommand } from "@aws-sdk/client-dynamodb";
import pMap from "p-map";
import { localClient } from "../../lib/local/dynamodb-local.ts";
import { range } from "../support/random.ts";
import { Recorder } from "./calls.ts";
import { CONTENDERS } from "./contenders.ts";
import { Biller, dollarsOf, weightedSum, writeUnitsOf } from "./cost.ts";
import { cycleCosts, describeUnits } from "./cycles.ts";
import { atLeast, atMost, sum } from "./figures.ts";
import { BATCH_EVERY_MS } from "./ours.ts";
import { eventSource, GOALS, oneEach, type Shape, WORKLOADS } from "./workloads.ts";

const WARM_UP_MS = 2000;
/** The contenders take turns, so that a slow spell of the machine falls on all of them. */
const ROUNDS = 4;
const ROUND_MS = 1500;

/** Feeds one contender whole batches, a round at a time. At the end it must have counted every event once. */
async function enter(endpoint: string, name: keyof typeof CONTENDERS, shape: Shape, seed: number, delayed = false) {
  const [recorder, biller] = [new Recorder(), new Biller()];
  const contender = await CONTENDERS[name](endpoint, shape, recorder.tap);
  const nextEvent = eventSource(shape, seed, { now: contender.now });
  const sent = new Set<string>();
  const noted = (batch: string[]) => {
    for (const event of batch) sent.add(event);
    return batch;
  };
  async function feed(forMs: number, batchSize: number) {
    const fed = { events: 0, ms: 0 };
    for (; fed.ms < forMs; fed.events += batchSize) {
      if (name === "ours") await contender.runTo(contender.now() + BATCH_EVERY_MS);
      const batch = noted(range(batchSize).map(nextEvent));
      const start = performance.now();
      await contender.take(batch);
      fed.ms += performance.now() - start;
    }
    return fed;
  }
  await feed(WARM_UP_MS, 1000);
  if (name === "ours") {
    // The rounds start as a cycle does, with every counter to be read. They are too short for their share of folds.
    await contender.takeAndFold(noted(oneEach(shape, contender.now())));
    contender.putOffFolds();
  }
  biller.bill(recorder.take());
  recorder.isDelayed = delayed;
  const rounds = [];
  const round = async () => void rounds.push({ ...(await feed(ROUND_MS, shape.batch)), calls: recorder.take() });
  async function finish() {
    recorder.isDelayed = false;
    assert.equal(await contender.total(), sum([...sent].map((event) => JSON.parse(event).aToken)));
    const client = localClient(endpoint);
    for (const TableName of contender.tables) await client.send(new DeleteTableCommand({ TableName }));
    await contender.close();
    client.destroy();
    const events = sum(rounds.map((each) => each.events));
    return {
      events,
      msPerEvent: sum(rounds.map(({ ms }) => ms)) / events,
      units: weightedSum(rounds.map(({ calls }) => [biller.bill(calls), 1 / events])),
    };
  }
  return { round, finish };
}

/** Java is slow until it has compiled what it runs most. */
export async function warmUp(endpoint: string) {
  const entrant = await enter(endpoint, "ours", WORKLOADS.mixed, 0);
  for (const _ of range(2)) await entrant.round();
  await entrant.finish();
}

export async function throughput(endpoint: string, name: string, seed: number, delayed: boolean) {
  const [shape, goal] = [WORKLOADS[name], (delayed ? GOALS[`delayed-${name}`] : GOALS[name]) ?? {}];
  const entrants = [];
  for (const contender of ["ours", "A", "B", "floor"] as const)
    entrants.push(await enter(endpoint, contender, shape, seed, delayed));
  for (const _ of range(ROUNDS)) for (const entrant of entrants) await entrant.round();
  const [commits, A, B, floor] = await pMap(entrants, (entrant) => entrant.finish(), { concurrency: 1 });
  const cycle = await cycleCosts(endpoint, shape, seed);
  const foldMs = cycle.foldMs + (delayed ? cycle.foldDelayMs : 0);
  const ours = { msPerEvent: commits.msPerEvent + foldMs, units: cycle.units };
  const each = (figure, digits: number) => [ours, A, B].map((result) => figure(result).toFixed(digits)).join(" / ");
  const figures = [
    `events/s ${each(({ msPerEvent }) => 1000 / msPerEvent, 0)}`,
    `×A ${atLeast(A.msPerEvent / ours.msPerEvent, goal.A)}`,
    `×B ${atLeast(B.msPerEvent / ours.msPerEvent, goal.B)}`,
    `×floor ${atLeast(floor.msPerEvent / ours.msPerEvent, goal.floor)}`,
    `folds ${((100 * foldMs) / ours.msPerEvent).toFixed(0)}% of our time`,
    `write units ${atMost(writeUnitsOf(ours.units), goal.units)} / ${[A, B].map(({ units }) => writeUnitsOf(units).toFixed(2)).join(" / ")}`,
    `$ per million ${each(({ units }) => dollarsOf(units) * 1e6, 2)}`,
  ];
  return `${figures.join("  ")}\n  ${describeUnits(ours.units)}, ${describeStorage(cycle)}`;
}

/** Needs no quiet machine. */
export async function unitsOnly(endpoint: string, name: string, seed: number) {
  const { units, ...cycle } = await cycleCosts(endpoint, WORKLOADS[name], seed);
  return `${atMost(writeUnitsOf(units), GOALS[name].units)}, $${(dollarsOf(units) * 1e6).toFixed(2)} per million\n  ${describeUnits(units)}, ${describeStorage(cycle)}`;
}

const describeStorage = ({ callBytes }) => `${callBytes.toFixed(0)} bytes a call`;
