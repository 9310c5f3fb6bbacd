import assert from "node:assert";
import { HOUR_MS } from "../../lib/base/time.ts";
import { apiHandler } from "../../lib/handlers/api.ts";
import { localClient } from "../../lib/local/dynamodb-local.ts";
import { httpEvent, lambdaContext } from "../../lib/local/invoke.ts";
import { actionsOf, withLayers } from "../support/dynamo-protocol.ts";
import { Partitions } from "../support/partitions.ts";
import { range, seeded } from "../support/random.ts";
import { acme, CENTURY, event, perToken } from "../support/samples.ts";
import { SimulatedClock } from "../support/simulated-clock.ts";
import { awsDelayMs, Recorder } from "./calls.ts";
import { Biller, writeUnitsOf } from "./cost.ts";
import { atLeast, atMost } from "./figures.ts";
import { startOurs } from "./ours.ts";
import { eventSource, licensesOf, WORKLOADS } from "./workloads.ts";

const CALLS = 300;

/** A token's limit and the license's cap bind. `/v1/check` of the same call is the baseline. */
export async function warmReservation(endpoint: string) {
  const [recorder, biller] = [new Recorder(), new Biller()];
  const license = acme({ quotas: [{ ...CENTURY, aToken: 1e12 }], rules: [perToken({ aToken: 1e7 })] });
  const adapt = (_, platform) => ({ ...platform, dynamo: recorder.tap(platform.dynamo) });
  const ours = await startOurs(endpoint, [license], { adapt });
  const body = { client: "bot", tokenId: "t", nexus: "gpt-4o", aToken: 2500 };
  const reserve = (parts = {}) => ours.api.call("reserve", { body: { ...body, ...parts } });
  const release = ({ id }) => ours.api.call("release", { params: { id } });

  /** For each of many calls, a third of a second apart. */
  async function measure(steps: ((before: unknown) => Promise<unknown>)[]) {
    biller.bill(recorder.take());
    const costs = steps.map(() => ({ ms: 0, requests: 0, writes: 0, reads: 0 }));
    for (const _ of range(CALLS)) {
      await ours.runTo(ours.now() + 333);
      let result: unknown;
      for (const [index, step] of steps.entries()) {
        const start = performance.now();
        result = await step(result);
        const ms = performance.now() - start;
        const calls = recorder.take();
        const units = biller.bill(calls);
        const cost = { ms, requests: calls.length, writes: writeUnitsOf(units), reads: units.reads };
        for (const name of Object.keys(cost)) costs[index][name] += cost[name];
      }
    }
    return costs.map((cost) => Object.fromEntries(Object.entries(cost).map(([name, total]) => [name, total / CALLS])));
  }

  await ours.take([JSON.stringify(event(body))]);
  await measure([reserve, release]);
  const [check, made, released] = await measure([() => ours.api.call("check", { body }), () => reserve(), release]);
  await reserve({ aToken: 1e7, seconds: 3600 });
  const [refused] = await measure([async () => assert.equal((await reserve()).allowed, false)]);
  await ours.close();
  const rest = ({ reads, ms }) => `${reads.toFixed(0)} read units, ${ms.toFixed(1)} ms`;
  return [
    `${atMost(made.requests, 4)} requests, ${rest(made)}`,
    `${atMost(made.writes + released.writes, 6)} write units with its release`,
    `refused: ${atMost(refused.writes, 0)} write units, ${rest(refused)}`,
    `check: ${check.requests} request, ${rest(check)}`,
  ].join("; ");
}

const { hot } = WORKLOADS;
const A_SECOND = 300;
const CALL_MS = [1000, 9000];
const WARM_UP_MS = 8000;
const MEASURED_MS = 6000;

/** As on Lambda, an instance takes one request at a time, and another starts when all are busy. */
function apiInstances(newPlatform: () => object) {
  const idle = [];
  return async (body: object) => {
    const handler = idle.pop() ?? apiHandler(newPlatform());
    const request = new Request("http://127.0.0.1/v1/reservations", { method: "POST", body: JSON.stringify(body) });
    // Simulated time is far slower than the wall clock, which must not end an invocation.
    const context = { ...lambdaContext("api"), getRemainingTimeInMillis: () => HOUR_MS };
    const { statusCode } = await handler(await httpEvent(request), context);
    idle.push(handler);
    return statusCode;
  };
}

/**
 * `ingest` works through a backlog of `hot`, whose limits bind all six scopes, alone and then beside reservations
 * whose events join its batches. The clock charges AWS's delays and throttling, and nothing for work.
 */
export async function reservationRate(endpoint: string, seed: number) {
  const clock = new SimulatedClock(Date.now());
  const partitions = new Partitions(clock.now);
  const clients = [];
  let ended = 0;
  const countEnded = (call, send) => {
    if (call.operation === "DeleteItem") ended += actionsOf(call).length;
    return send(call);
  };
  const onAws = (platform) => {
    withLayers(platform.dynamo, countEnded, partitions.layer);
    return clock.drive(platform, awsDelayMs);
  };
  let apiPlatform: object;
  const adapt = (name, platform) => {
    if (name === "api") apiPlatform = platform;
    return name === "ingest" ? onAws(platform) : platform;
  };
  const ours = await startOurs(endpoint, licensesOf(hot), { adapt, at: clock.now() });
  const reserve = apiInstances(() => {
    clients.push(localClient(endpoint));
    return onAws({ ...apiPlatform, dynamo: clients.at(-1) });
  });
  const now = () => Math.floor(clock.now());
  const [backlog, reserved] = [seed, `reserved ${seed}`].map((each) => eventSource(hot, each, { now }));
  const random = seeded(seed);
  const published: string[] = [];

  async function ingestFor(ms: number) {
    const start = clock.now();
    let events = 0;
    for (; clock.now() - start < ms; events += hot.batch) {
      const own = published.splice(0, hot.batch);
      await ours.take([...own, ...range(hot.batch - own.length).map(backlog)]);
    }
    return (1000 * events) / (clock.now() - start);
  }

  const answers: { at: number; ms: number }[] = [];
  async function call() {
    const drawn = JSON.parse(reserved());
    // The backlog's events are to end none.
    const fields = { ...drawn, tokenId: `reserving ${drawn.tokenId}` };
    const start = clock.now();
    assert.equal(await reserve(fields), 201);
    answers.push({ at: clock.now(), ms: clock.now() - start });
    await clock.sleep(random.int(...CALL_MS));
    published.push(JSON.stringify(fields));
  }

  async function callFor(ms: number) {
    const calls = [];
    for (const _ of range((ms / 1000) * A_SECOND)) {
      calls.push(call());
      await clock.sleep(1000 / A_SECOND);
    }
    await Promise.all(calls);
  }

  await clock.run(ingestFor(1000));
  const alone = await clock.run(ingestFor(MEASURED_MS));
  const from = clock.now() + WARM_UP_MS;
  const [beside] = await clock.run(
    Promise.all([ingestFor(WARM_UP_MS).then(() => ingestFor(MEASURED_MS)), callFor(WARM_UP_MS + MEASURED_MS)]),
  );
  await ours.close();
  for (const client of clients) client.destroy();
  const times = answers
    .flatMap(({ at, ms }) => (at >= from && at < from + MEASURED_MS ? ms : []))
    .sort((a, b) => a - b);
  const percentile = (share: number) => times[Math.floor(share * times.length)].toFixed(0);
  return [
    `${atLeast(Math.round((1000 * times.length) / MEASURED_MS), A_SECOND, 0)} admitted a second of ${A_SECOND} offered, p50 ${percentile(0.5)} ms, p99 ${percentile(0.99)} ms`,
    `${clients.length} instances, ${ended} ended by events, ${partitions.throttled} requests throttled`,
    `ingest ${beside.toFixed(0)} a second against ${alone.toFixed(0)} alone: ${atLeast(beside / alone, 0.8)}`,
  ].join("; ");
}
