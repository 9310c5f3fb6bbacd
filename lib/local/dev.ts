import { setMaxListeners } from "node:events";
import * as z from "zod";
import { FUNCTIONS } from "../../infra/functions.ts";
import { listen } from "../base/listen.ts";
import { messageOf } from "../base/refusal.ts";
import { applyCatalog } from "../contract/apply.ts";
import { RECEIVERS, type Receiver } from "../contract/receivers.ts";
import type { License } from "../model/catalog/license.ts";
import { readSettings, tmsSettings } from "../platform/settings.ts";
import { httpTms } from "../receivers/tms.ts";
import { readTopology } from "../receivers/topology.ts";
import { inProcessBus, rabbitBus } from "./bus.ts";
import { devServer } from "./dev-server.ts";
import { startDynamoDbLocal } from "./dynamodb-local.ts";
import { QueueMapping } from "./mapping.ts";
import { every, runSweepSchedule, stoppableClock } from "./schedule.ts";
import { createStack, type Stack, type StackOptions } from "./stack.ts";
import { recordsFor } from "./stream.ts";
import { startTmsStandIn } from "./tms-stand-in.ts";

const devSettings = tmsSettings.partial({ TMS_URL: true }).extend({
  TMS_API_KEY: z.string().default("local"),
  AMQP_URL: z.url({ protocol: /^amqps?$/, error: "must be an amqp:// URL" }).optional(),
  AWS_ENDPOINT_URL_DYNAMODB: z.url("must be a URL").optional(),
});

export interface DevOptions extends Pick<StackOptions, "environment" | "onDelivery" | "adapt"> {
  port: number;
  licenses: License[];
}

export interface Dev {
  url: string;
  stack: Stack;
  /** Publishes a usage event, as Proxy would. */
  publish(event: Buffer): Promise<void>;
  stop(): Promise<void>;
}

const STREAM_POLL_MS = 250;

/** The whole service on this machine, with us in Lambda's part. */
export async function startDev(options: DevOptions): Promise<Dev> {
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const loops: Promise<void>[] = [];
  const cleanUps: (() => unknown)[] = [];
  const stop = async (): Promise<void> => {
    stopping.abort();
    await Promise.all(loops);
    for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  };
  try {
    return { ...(await start(options, stopping.signal, loops, cleanUps)), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function start(
  options: DevOptions,
  signal: AbortSignal,
  loops: Promise<void>[],
  cleanUps: (() => unknown)[],
): Promise<Omit<Dev, "stop">> {
  const settings = readSettings(devSettings, options.environment);
  const topology = readTopology(options.environment);
  const owned = <T extends { stop(): unknown }>(resource: T): T => {
    cleanUps.push(resource.stop);
    return resource;
  };
  const bus = settings.AMQP_URL
    ? await rabbitBus(settings.AMQP_URL, topology).catch((cause) => {
        throw new Error(`Cannot use the broker at AMQP_URL: ${messageOf(cause)}`, { cause });
      })
    : inProcessBus();
  const endpoint = settings.AWS_ENDPOINT_URL_DYNAMODB ?? owned(await startDynamoDbLocal()).endpoint;
  const tms = settings.TMS_URL
    ? { url: settings.TMS_URL, apiKey: settings.TMS_API_KEY }
    : owned(await startTmsStandIn((report) => bus.publish(topology.tms, report)));
  const clock = stoppableClock(signal);
  const stack = await createStack({
    ...options,
    endpoint,
    clock,
    tms: httpTms(tms.url, settings.TMS_TIMEOUT_MS, async () => tms.apiKey),
    broker: bus.broker,
  });
  cleanUps.push(stack.close);
  await applyCatalog(stack.api, options.licenses, { dryRun: false });

  for (const [{ queue }, name] of [
    [topology.usage, "ingest"],
    [topology.tms, "tmsCallback"],
  ] as const) {
    const mapping = new QueueMapping(FUNCTIONS[name].batchSize, stack[name]);
    loops.push(bus.feed(queue, mapping, signal), mapping.run(signal));
  }
  loops.push(...RECEIVERS.map((receiver) => every(STREAM_POLL_MS, signal, streamMapping(stack, receiver))));
  loops.push(runSweepSchedule(stack.scheduledSweep, clock, signal));

  const publish: Dev["publish"] = (event) => bus.publish(topology.usage, event);
  const server = devServer(stack, publish);
  cleanUps.push(() => server.close().closeAllConnections());
  return { url: await listen(server, options.port), stack, publish };
}

/** Each receiver follows the stream at its own pace. A batch that fails is given again. */
function streamMapping(stack: Stack, receiver: Receiver): () => Promise<void> {
  const stream = stack.openStream();
  const { batchSize } = FUNCTIONS[receiver === "tms" ? "deliverTms" : "deliverMiddleware"];
  let records: Awaited<ReturnType<typeof stream.read>> = [];
  return async () => {
    for (let isFull = true; isFull; records = []) {
      if (records.length === 0) records = await stream.read(batchSize);
      isFull = records.length === batchSize;
      const own = recordsFor(receiver, records);
      if (own.length > 0) await stack.deliver(receiver, own);
    }
  };
}
