import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { CONSOLE_CAPS } from "../../infra/console-api.ts";
import { HOUR_MS, SECOND_MS } from "../../lib/base/time.ts";
import { PAGE_FOLDER } from "../../lib/console/server/folder.ts";
import { apiHandler } from "../../lib/handlers/api.ts";
import { consoleHandler } from "../../lib/handlers/console.ts";
import { localClientConfig } from "../../lib/local/dynamodb-local.ts";
import { httpEvent, lambdaContext } from "../../lib/local/invoke.ts";
import { type Layer, withLayers } from "../support/dynamo-protocol.ts";
import { Partitions } from "../support/partitions.ts";
import { range } from "../support/random.ts";
import { NOW } from "../support/samples.ts";
import { SimulatedClock } from "../support/simulated-clock.ts";
import { awsDelayMs } from "./calls.ts";
import { atLeast, atMost } from "./figures.ts";
import { startOurs } from "./ours.ts";

/** An overloaded API would start instances until we ran out of memory. Lambda refuses those past its own limit. */
const MOST_INSTANCES = 200;
/** Calls that start together go to DynamoDB Local together, which makes a run several times shorter. */
const TICK_MS = 10;

/**
 * `ingest` and as many instances of `api` and `console` as are needed, on a clock that charges AWS's delays and
 * throttling, and nothing for work. `layers` lie between them and the partitions.
 */
export async function startSimulatedAws(endpoint: string, license: object, ...layers: Layer[]) {
  const clock = new SimulatedClock(NOW);
  const partitions = new Partitions(clock.now);
  const clients: DynamoDBClient[] = [];
  function onAws(platform) {
    // The SDK would retry by the wall clock. The store retries what was throttled, by ours.
    const dynamo = new DynamoDBClient({ ...localClientConfig(endpoint), maxAttempts: 1 });
    clients.push(withLayers(dynamo, ...layers, partitions.layer, partitions.readLayer));
    return clock.drive({ ...platform, dynamo }, awsDelayMs);
  }
  const platforms = {};
  const adapt = (name, platform) => {
    platforms[name] = platform;
    return name === "ingest" ? onAws(platform) : platform;
  };
  const ours = await startOurs(endpoint, [license], { adapt });

  let answers: { status: number; ms: number }[] = [];
  const instances = { api: 0, console: 0 };
  /** As on Lambda, an instance takes one request at a time, and another starts when all are busy. */
  function invoker(name: keyof typeof instances, most: number, handlerOf) {
    const idle = [];
    return async (request: Request) => {
      if (idle.length === 0) {
        if (instances[name] === most) return { statusCode: 500 };
        instances[name]++;
        idle.push(handlerOf(onAws(platforms[name])));
      }
      const handler = idle.pop();
      // Simulated time is far slower than the wall clock, which must not end an invocation.
      const context = { ...lambdaContext(name), getRemainingTimeInMillis: () => HOUR_MS };
      const reply = await handler(await httpEvent(request), context);
      idle.push(handler);
      return reply;
    };
  }
  const invoke = invoker("api", MOST_INSTANCES, apiHandler);
  const visit = invoker("console", CONSOLE_CAPS.concurrency, (platform) => consoleHandler(platform, PAGE_FOLDER));

  async function request(method: string, path: string, body?: object) {
    const start = clock.now();
    const reply = await invoke(new Request(`http://127.0.0.1${path}`, { method, body: JSON.stringify(body) }));
    answers.push({ status: reply.statusCode, ms: clock.now() - start });
    return reply;
  }

  /** What the API answers and the partitions spend while `work` is under way. */
  async function measure<T>(work: () => Promise<T>) {
    const [start, throttledBefore] = [clock.now(), partitions.throttled];
    answers = [];
    for (const { spent } of [partitions.writes, partitions.reads]) spent.clear();
    const result = await work();
    return {
      result,
      seconds: (clock.now() - start) / SECOND_MS,
      answers: [...answers],
      throttled: partitions.throttled - throttledBefore,
      instances: instances.api,
      writes: new Map(partitions.writes.spent),
      reads: new Map(partitions.reads.spent),
    };
  }

  /** Starts `call` at an even rate, however slow the answers, for as long as `work` takes. */
  async function offering<T>(perSecond: number, call: () => Promise<unknown>, work: () => Promise<T>) {
    let isOver = false;
    const result = work().finally(() => {
      isOver = true;
    });
    const calls: Promise<unknown>[] = [result];
    while (!isOver) {
      calls.push(...range((perSecond * TICK_MS) / SECOND_MS).map(call));
      await clock.sleep(TICK_MS);
    }
    await Promise.all(calls);
    return result;
  }

  async function close() {
    await ours.close();
    for (const client of clients) client.destroy();
  }
  return { ours, clock, request, visit, measure, offering, close };
}

export type SimulatedAws = Awaited<ReturnType<typeof startSimulatedAws>>;
type Measured = Awaited<ReturnType<SimulatedAws["measure"]>>;

/** As in "holds". */
export const kindOfPartition = (partition: string) => /,([a-z]+)/.exec(partition)[1];

/** The answers with `status`, against the rate that was offered, and the partitions that were nearest their limits. */
export function describeLoad(measured: Measured, status: number, offered: number) {
  const { answers, seconds, throttled, instances, writes, reads } = measured;
  const times = answers.flatMap((answer) => (answer.status === status ? answer.ms : [])).sort((a, b) => a - b);
  const percentile = (share: number) => times[Math.floor(share * times.length)]?.toFixed(0);
  const busiest = (spent: Map<string, number>) =>
    [...spent]
      .sort(([, a], [, b]) => b - a)
      .slice(0, 3)
      .map(([partition, units]) => `${kindOfPartition(partition)} ${(units / seconds).toFixed(0)}`)
      .join(", ") || "none";
  // A few more or fewer requests are under way at the end than at the start.
  const rate = 10 * Math.round(times.length / seconds / 10);
  return [
    `${atLeast(rate, offered, 0)} a second over ${seconds.toFixed(1)} s, p50 ${percentile(0.5)} ms, p99 ${percentile(0.99)} ms`,
    `${answers.length - times.length} other answers, ${atMost(throttled, 0, 0)} requests throttled, ${instances} instances`,
    `the busiest partitions' units a second: writes ${busiest(writes)}; reads ${busiest(reads)}`,
  ].join("\n  ");
}
