import { setMaxListeners } from "node:events";
import type { Server } from "node:http";
import { setTimeout } from "node:timers/promises";
import type { _Record } from "@aws-sdk/client-dynamodb-streams";
import * as z from "zod";
import { FUNCTIONS } from "../../infra/functions.ts";
import { type Clock, systemClock } from "../base/clock.ts";
import { listen } from "../base/network.ts";
import { messageOf } from "../base/refusal.ts";
import { applyCatalog } from "../contract/apply.ts";
import { HOSTED_FOLDER } from "../contract/console.ts";
import { RECEIVERS, type Receiver } from "../contract/receivers.ts";
import type { WebhookBody } from "../contract/webhooks.ts";
import type { License } from "../model/catalog/license.ts";
import { linkSettings, readSettings, readSignInSettings, tmsSettings } from "../platform/settings.ts";
import { httpTms } from "../receivers/tms.ts";
import { readTopology } from "../receivers/topology.ts";
import { inProcessBus, rabbitBus } from "./bus.ts";
import { type DynamoDbLocal, startDynamoDbLocal, startDynamoDbLocalIn } from "./dynamodb-local.ts";
import { consoleServer, devServer } from "./servers.ts";
import { createStack, type Stack, type StackOptions } from "./stack.ts";
import { startTmsStandIn } from "./tms-stand-in.ts";
import { every, QueueMapping, recordsFor, runSchedule } from "./triggers.ts";
import { reportWebhooks, runWebhookSchedule } from "./webhooks.ts";

const devSettings = tmsSettings.partial({ TMS_URL: true }).extend({
  ...linkSettings.shape,
  TMS_API_KEY: z.string().default("local"),
  AMQP_URL: z.url({ protocol: /^amqps?$/, error: "must be an amqp:// URL" }).optional(),
  AWS_ENDPOINT_URL_DYNAMODB: z.url("must be a URL").optional(),
});

export interface DevOptions extends Pick<StackOptions, "environment" | "onDelivery" | "adapt"> {
  port: number;
  /** Where staff sign in and links open, if either is on. By default, a free port. */
  consolePort?: number;
  licenses: License[];
  /** The folder in which to keep the tables. Without it they are in memory. */
  data?: string | undefined;
  /** Called with each webhook that a commit causes, whether or not an endpoint takes it. */
  onWebhook?: (body: WebhookBody) => void;
}

export interface Dev {
  url: string;
  /** Where staff sign in, if sign-in is on. */
  signInAddress: string | undefined;
  stack: Stack;
  /** Publishes an event to the usage queue. */
  publish(event: Buffer): Promise<void>;
  /** Hands a message to `ingest` in its next batch, and resolves once it has been counted. */
  count(content: Buffer): Promise<void>;
  stop(): Promise<void>;
}

const STREAM_POLL_MS = 250;

/** Runs the whole service on this machine, and invokes its handlers as Lambda would. */
export async function startDev(options: DevOptions): Promise<Dev> {
  const stopping = new AbortController();
  const { signal } = stopping;
  setMaxListeners(0, signal);
  const loops: Promise<void>[] = [];
  const cleanUps: (() => unknown)[] = [];
  const stop = async (): Promise<void> => {
    stopping.abort();
    await Promise.all(loops);
    for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  };
  try {
    const settings = readSettings(devSettings, options.environment);
    const topology = readTopology(options.environment);
    const stopLater = <T extends { stop(): unknown }>(resource: T): T => {
      cleanUps.push(resource.stop);
      return resource;
    };
    const serve = (server: Server, port: number, option: string): Promise<string> => {
      cleanUps.push(() => server.close().closeAllConnections());
      return listen(server, port, undefined, option);
    };
    const hasSignIn = readSignInSettings(options.environment) !== undefined;
    // A link's address has the port, so the console listens before the stack is made.
    const hosted = consoleServer((request) => stack.visit(request));
    const hostedUrl =
      hasSignIn || settings.CUSTOMER_LINKS
        ? await serve(hosted, options.consolePort ?? 0, "--console-port")
        : undefined;
    const CONSOLE_ORIGIN = settings.CONSOLE_ORIGIN ?? hostedUrl;
    const bus = settings.AMQP_URL
      ? await rabbitBus(settings.AMQP_URL, topology).catch((cause) => {
          throw new Error(`Cannot use the broker at AMQP_URL: ${messageOf(cause)}`, { cause });
        })
      : inProcessBus();
    const startTables = (): Promise<DynamoDbLocal> =>
      options.data === undefined ? startDynamoDbLocal() : startDynamoDbLocalIn(options.data);
    const endpoint = settings.AWS_ENDPOINT_URL_DYNAMODB ?? stopLater(await startTables()).endpoint;
    const tms = settings.TMS_URL
      ? { url: settings.TMS_URL, apiKey: settings.TMS_API_KEY }
      : stopLater(await startTmsStandIn((report) => bus.publish(topology.tms, report)));
    // A sweep that slept on after `stop` would keep the process alive.
    const clock: Clock = {
      ...systemClock,
      sleep: (ms) => setTimeout(ms, undefined, { signal }).catch(() => undefined),
    };
    const stack: Stack = await createStack({
      ...options,
      environment: { ...options.environment, CONSOLE_ORIGIN },
      endpoint,
      clock,
      tms: httpTms(tms.url, settings.TMS_TIMEOUT_MS, async () => tms.apiKey),
      broker: bus.broker,
      onCommit: (draft) => void reportWebhooks(stack, draft, options.onWebhook),
    });
    cleanUps.push(stack.close);
    await applyCatalog(stack.api, options.licenses, { dryRun: false });

    const consume = (queue: string, name: "ingest" | "tmsCallback"): QueueMapping => {
      const mapping = new QueueMapping(FUNCTIONS[name].batchSize, stack[name]);
      loops.push(bus.feed(queue, mapping, signal), mapping.run(signal));
      return mapping;
    };
    const usage = consume(topology.usage.queue, "ingest");
    consume(topology.tms.queue, "tmsCallback");
    loops.push(...RECEIVERS.map((receiver) => every(STREAM_POLL_MS, signal, streamMapping(stack, receiver))));
    loops.push(runSchedule("sweep", stack.scheduledSweep, clock, signal), runWebhookSchedule(stack, clock, signal));

    const publish: Dev["publish"] = (event) => bus.publish(topology.usage, event);
    const count: Dev["count"] = (content) =>
      new Promise((ack, reject) =>
        usage.receive({ content, redelivered: false, ack, requeue: () => reject(new Error("ingest failed")) }),
      );
    const url = await serve(devServer(stack, publish), options.port, "--port");
    return { url, signInAddress: hasSignIn ? CONSOLE_ORIGIN + HOSTED_FOLDER : undefined, stack, publish, count, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Returns a function that delivers a receiver's new stream records. If a batch fails, the next call retries it. */
function streamMapping(stack: Stack, receiver: Receiver): () => Promise<void> {
  const stream = stack.openStream();
  const { batchSize } = FUNCTIONS[receiver === "tms" ? "deliverTms" : "deliverMiddleware"];
  let records: _Record[] = [];
  return async () => {
    for (let isFull = true; isFull; records = []) {
      if (records.length === 0) records = await stream.read(batchSize);
      isFull = records.length === batchSize;
      const own = recordsFor(receiver, records);
      if (own.length > 0) await stack.deliver(receiver, own);
    }
  };
}
