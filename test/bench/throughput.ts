import assert from "node:assert";
import { setTimeout } from "node:timers/promises";
import { DeleteTableCommand } from "@aws-sdk/client-dynamodb";
import pMap from "p-map";
import { localClient } from "../../lib/local/dynamodb-local.ts";
import { range } from "../support/random.ts";
import { intercept, type WireCall } from "../support/wire.ts";
import { CONTENDERS } from "./contenders.ts";
import { billFor } from "./cost.ts";
import { eventSource, type Shape, WORKLOADS } from "./workloads.ts";

const WARM_UP_MS = 2000;
/** The contenders take turns, so that a slow spell of the machine falls on all of them. */
const ROUNDS = 4;
const ROUND_MS = 1500;
const AWS_LIKE_DELAY_MS = { transaction: 30, other: 10 };

/** Feeds one contender whole batches, a round at a time. At the end it must have counted every event once. */
export async function enter(
  endpoint: string,
  name: keyof typeof CONTENDERS,
  shape: Shape,
  seed: number,
  delayed = false,
) {
  let calls: WireCall[] | undefined;
  const tap = (client) =>
    intercept(client, async (call, send) => {
      calls?.push(call);
      if (calls && delayed)
        await setTimeout(AWS_LIKE_DELAY_MS[call.operation === "TransactWriteItems" ? "transaction" : "other"]);
      return send();
    });
  const contender = await CONTENDERS[name](endpoint, shape, tap);
  const nextEvent = eventSource(shape, seed);
  const sent = new Set<string>();
  async function feed(forMs: number, batchSize: number) {
    let [events, ms] = [0, 0];
    for (; ms < forMs; events += batchSize) {
      const batch = range(batchSize).map(nextEvent);
      for (const event of batch) sent.add(event);
      const start = performance.now();
      await contender.take(batch);
      ms += performance.now() - start;
    }
    return { events, ms };
  }
  await feed(WARM_UP_MS, 1000);
  const measured: WireCall[] = [];
  let [events, ms] = [0, 0];
  async function round() {
    calls = measured;
    const fed = await feed(ROUND_MS, shape.batch);
    [events, ms] = [events + fed.events, ms + fed.ms];
    calls = undefined;
  }
  async function finish() {
    assert.equal(
      await contender.total(),
      [...sent].reduce((sum, event) => sum + JSON.parse(event).aToken, 0),
    );
    const client = localClient(endpoint);
    const { writeUnits, readUnits, dollars } = await billFor(client, contender.tables, measured);
    for (const TableName of contender.tables) await client.send(new DeleteTableCommand({ TableName }));
    await contender.close();
    client.destroy();
    return {
      rate: (events / ms) * 1000,
      writeUnits: writeUnits / events,
      readUnits: readUnits / events,
      dollars: (dollars / events) * 1e6,
    };
  }
  return { round, finish };
}

/** Java is slow until it has compiled what it runs most. */
export async function warmUp(endpoint: string) {
  const entrant = await enter(endpoint, "ours", WORKLOADS.mixed, 0);
  for (const _ of range(ROUNDS)) await entrant.round();
  await entrant.finish();
}

export async function throughput(endpoint: string, name: string, seed: number, delayed: boolean) {
  const { goal, ...shape } = WORKLOADS[name];
  const entrants = [];
  for (const contender of ["ours", "A", "B"] as const)
    entrants.push(await enter(endpoint, contender, shape, seed, delayed));
  for (const _ of range(ROUNDS)) for (const entrant of entrants) await entrant.round();
  const [ours, A, B] = await pMap(entrants, (entrant) => entrant.finish(), { concurrency: 1 });
  const against = (value: number, target: number | undefined, met: boolean) =>
    `${value.toFixed(2)}${target === undefined || delayed ? "" : ` (goal ${target}${met ? "" : ", MISSED"})`}`;
  const each = (figure: string, digits: number) =>
    [ours, A, B].map((result) => result[figure].toFixed(digits)).join(" / ");
  return [
    `events/s ${each("rate", 0)}`,
    `×A ${against(ours.rate / A.rate, goal.A, ours.rate / A.rate >= goal.A)}`,
    `×B ${against(ours.rate / B.rate, goal.B, ours.rate / B.rate >= goal.B)}`,
    `write units ${against(ours.writeUnits, goal.units, ours.writeUnits <= goal.units)} / ${A.writeUnits.toFixed(2)} / ${B.writeUnits.toFixed(2)}`,
    `read units ${each("readUnits", 2)}`,
    `$ per million ${each("dollars", 2)}`,
  ].join("  ");
}
