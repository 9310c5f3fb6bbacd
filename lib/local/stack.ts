import { Logger } from "@aws-lambda-powertools/logger";
import type { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { DynamoDBStreamsClient } from "@aws-sdk/client-dynamodb-streams";
import type { Context } from "aws-lambda";
import * as z from "zod";
import type { FunctionName } from "../../infra/functions.ts";
import type { Clock } from "../base/clock.ts";
import { PAGE_FOLDER } from "../console/server/folder.ts";
import { ApiClient } from "../contract/client.ts";
import { type Delivery, RECEIVERS, type Receiver } from "../contract/receivers.ts";
import { apiHandler } from "../handlers/api.ts";
import { consoleHandler } from "../handlers/console.ts";
import { deliverHandler } from "../handlers/deliver.ts";
import { type Ingested, ingestHandler } from "../handlers/ingest.ts";
import type { Handler } from "../handlers/lambda.ts";
import { type SweepTask, sweepHandler } from "../handlers/sweep.ts";
import { tmsCallbackHandler } from "../handlers/tms-callback.ts";
import { webhooksHandler } from "../handlers/webhooks.ts";
import type { Draft } from "../model/commit/draft.ts";
import type { Notice } from "../model/usage/notices.ts";
import { type Environment, readSettings } from "../platform/settings.ts";
import type { Telemetry } from "../platform/telemetry.ts";
import type { Broker } from "../receivers/broker.ts";
import type { Tms } from "../receivers/tms.ts";
import { readTopology } from "../receivers/topology.ts";
import type { Platform } from "../service/core.ts";
import { middlewareSender } from "../service/delivery/middleware.ts";
import { tmsSender } from "../service/delivery/tms.ts";
import { startUnpaused } from "../store/delivery/outbox.ts";
import { openStore, type Store } from "../store/store.ts";
import { createTables, localClient, localClientConfig } from "./dynamodb-local.ts";
import { lambdaContext, type Message, rabbitMqEvent, throughApiGateway } from "./invoke.ts";
import { StreamReader } from "./triggers.ts";

export interface StackOptions {
  endpoint: string;
  environment: Environment;
  clock: Clock;
  tms: Tms;
  broker: Broker;
  /** Called with each message or token status that a receiver has accepted. */
  onDelivery?: (delivery: Delivery) => void;
  /** Called with each batch's notices, which say how events escaped a limit. */
  onNotices?: (notices: Notice[]) => void;
  /** Called with each commit that has been written. */
  onCommit?: (draft: Draft) => void;
  /** Lets a test or a benchmark watch or disturb what one function does. */
  adapt?: (name: FunctionName, platform: Platform) => Platform;
}

/** The real handlers on local tables. As on Lambda, each has its own DynamoDB client and its own caches. */
export interface Stack {
  ingest(messages: Message[]): Promise<Ingested>;
  tmsCallback(messages: Message[]): Promise<void>;
  /** Runs the given tasks of the sweep once, without waiting for work that falls due later. */
  sweep(tasks: SweepTask[]): Promise<void>;
  /** Runs the sweep as its schedule does, so it keeps working until the next run is due to have begun. */
  scheduledSweep(context: Context): Promise<void>;
  /** Sends the webhooks that are due now. */
  sendWebhooks(): Promise<void>;
  /** Sends webhooks as the schedule does, until the next run is due to have begun. */
  scheduledWebhooks(context: Context): Promise<void>;
  deliver(receiver: Receiver, records: unknown[]): Promise<void>;
  /** Sends a request to the signed API. */
  fetch(request: Request): Promise<Response>;
  /** Sends a request to the console's function, which staff and customers reach without IAM. */
  visit(request: Request): Promise<Response>;
  api: ApiClient;
  db: Store["db"];
  openStream(): StreamReader;
  close(): void;
}

const logSettings = z.object({
  LOG_LEVEL: z
    .string()
    .toUpperCase()
    .pipe(z.enum(["DEBUG", "INFO", "WARN", "ERROR", "SILENT"]))
    .default("WARN"),
});

const SCHEDULED_EVENT = { source: "aws.events", "detail-type": "Scheduled Event", detail: {} };

export async function createStack(options: StackOptions): Promise<Stack> {
  const { endpoint, clock, adapt = (_, platform) => platform } = options;
  const { stage, usage, tms: reports } = readTopology(options.environment);
  const tables = {
    ledger: options.environment.LEDGER_TABLE || `quota-${stage}-ledger`,
    blocks: options.environment.BLOCKS_TABLE || `quota-${stage}-blocks`,
  };
  const names = {
    LEDGER_TABLE: tables.ledger,
    BLOCKS_TABLE: tables.blocks,
    USAGE_QUEUE: usage.queue,
    TMS_QUEUE: reports.queue,
  };
  const environment = { ...options.environment, ...names, WEBHOOKS_ON_LOOPBACK: "true" };
  const logLevel = readSettings(logSettings, environment).LOG_LEVEL;
  const clients: DynamoDBClient[] = [];
  const client = (): DynamoDBClient => {
    const created = localClient(endpoint);
    clients.push(created);
    return created;
  };
  const platform = (name: FunctionName): Platform => {
    const telemetry: Telemetry = { log: new Logger({ logLevel, serviceName: name }), metric() {}, flush() {} };
    return adapt(name, { environment, dynamo: client(), clock, telemetry, onCommit: options.onCommit });
  };
  const { tms, broker } = reportingDeliveries(options);
  const ingest = ingestHandler(platform("ingest"), options.onNotices);
  const tmsCallback = tmsCallbackHandler(platform("tmsCallback"));
  const sweep = withInstancePool(() => sweepHandler(platform("sweep"), tms, broker));
  const deliverTms = deliverHandler(platform("deliverTms"), (core) => tmsSender(core, tms));
  const deliverMiddleware = deliverHandler(platform("deliverMiddleware"), (core) => middlewareSender(core, broker));
  const webhooks = withInstancePool(() => webhooksHandler(platform("webhooks"), globalThis.fetch));
  const api = apiHandler(platform("api"));
  const hostedConsole = consoleHandler(platform("console"), PAGE_FOLDER);

  const streamArn = await createTables(client(), tables);
  const streams = new DynamoDBStreamsClient(localClientConfig(endpoint));
  const { db } = openStore({ dynamo: client(), tables, clock });
  // Delivery to both receivers starts switched on, unless it was paused before a restart.
  for (const receiver of RECEIVERS) await startUnpaused(db, receiver);
  const fetch = (request: Request): Promise<Response> =>
    throughApiGateway(request, (event) => api(event, lambdaContext("api")));
  return {
    ingest: (messages) => ingest(rabbitMqEvent(usage.queue, messages), lambdaContext("ingest")),
    tmsCallback: (messages) => tmsCallback(rabbitMqEvent(reports.queue, messages), lambdaContext("tmsCallback")),
    sweep: (tasks) => sweep({ tasks, lookAheadMs: 0 }, lambdaContext("sweep")),
    scheduledSweep: (context) => sweep(SCHEDULED_EVENT, context),
    sendWebhooks: () => webhooks({ lookAheadMs: 0 }, lambdaContext("webhooks")),
    scheduledWebhooks: (context) => webhooks(SCHEDULED_EVENT, context),
    deliver: (receiver, Records) =>
      receiver === "tms"
        ? deliverTms({ Records }, lambdaContext("deliverTms"))
        : deliverMiddleware({ Records }, lambdaContext("deliverMiddleware")),
    fetch,
    visit: (request) => throughApiGateway(request, (event) => hostedConsole(event, lambdaContext("console"))),
    api: new ApiClient((path, init) => fetch(new Request(`http://127.0.0.1${path}`, init))),
    db,
    openStream: () => new StreamReader(streams, streamArn),
    close() {
      for (const each of [...clients, streams]) each.destroy();
    },
  };
}

/** Gives each overlapping invocation its own instance of the handler, as Lambda does, so that they share no memory. */
function withInstancePool<R>(coldStart: () => Handler<R>): Handler<R> {
  const idle = [coldStart()];
  return (event, context) => {
    const handler = idle.pop() ?? coldStart();
    return handler(event, context).finally(() => idle.push(handler));
  };
}

function reportingDeliveries({ tms, broker, onDelivery }: StackOptions): { tms: Tms; broker: Broker } {
  const open: Tms["open"] = async () => {
    const send = await tms.open();
    return async (token, status) => {
      const result = await send(token, status);
      if (result.outcome === "applied") onDelivery?.({ receiver: "tms", token, status });
      return result;
    };
  };
  const publish: Broker["publish"] = async (messages) => {
    const failures = await broker.publish(messages);
    for (const [index, message] of messages.entries()) {
      if (failures[index] === undefined) onDelivery?.({ receiver: "middleware", message });
    }
    return failures;
  };
  return { tms: { ...tms, open }, broker: { ...broker, publish } };
}
