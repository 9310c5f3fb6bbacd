import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { Logger } from "@aws-lambda-powertools/logger";
import { DeleteTableCommand, DynamoDBClient, paginateScan } from "@aws-sdk/client-dynamodb";
import { DynamoDBStreamsClient } from "@aws-sdk/client-dynamodb-streams";
import { FUNCTIONS } from "../../infra/functions.ts";
import { apiHandler } from "../../lib/handlers/api.ts";
import { deliverHandler } from "../../lib/handlers/deliver.ts";
import { ingestHandler } from "../../lib/handlers/ingest.ts";
import { sweepHandler } from "../../lib/handlers/sweep.ts";
import { tmsCallbackHandler } from "../../lib/handlers/tms-callback.ts";
import { webhooksHandler } from "../../lib/handlers/webhooks.ts";
import { createTables, localClient, localClientConfig } from "../../lib/local/dynamodb-local.ts";
import { lambdaContext } from "../../lib/local/invoke.ts";
import { StreamReader } from "../../lib/local/triggers.ts";
import { httpTms } from "../../lib/receivers/tms.ts";
import { middlewareSender } from "../../lib/service/delivery/middleware.ts";
import { tmsSender } from "../../lib/service/delivery/tms.ts";
import type { JournalBounds } from "../../lib/store/license/journal.ts";
import { type Call, type Layer, withLayers } from "../support/dynamo-protocol.ts";
import type { Random } from "../support/random.ts";
import { START } from "./choices.ts";
import { sendDirectly, unsignedConfig } from "./direct-connection.ts";
import { FaultyDynamo } from "./faulty-dynamo.ts";
import { readMemo } from "./read-memo.ts";
import { FaultyMiddleware, FaultyTms } from "./receivers.ts";
import { Scheduler } from "./scheduler.ts";
import { plainQueueNames } from "./webhooks.ts";
import { type Errand, Witness } from "./witness.ts";

const HANDLERS = {
  ingest: (platform) => ingestHandler(platform),
  tmsCallback: (platform) => tmsCallbackHandler(platform),
  api: (platform) => apiHandler(platform),
  sweep: sweepHandler,
  deliverTms: (platform, tms) => deliverHandler(platform, (core) => tmsSender(core, tms)),
  deliverMiddleware: (platform, _tms, broker) => deliverHandler(platform, (core) => middlewareSender(core, broker)),
  webhooks: (platform, _tms, _broker, fetch) => webhooksHandler(platform, fetch),
};

/** The errors that our faults account for. Any other is a fault of the service, though a retry may hide it. */
const EXPLAINED =
  /The reply was lost|times in a row|races to write|being changed by someone else|has just been moved|overage to bill|Gave up on webhooks/;

/** Receivers and the stream are called far less often than the table, so each call is likelier to go wrong. */
function likelihood(fault: string) {
  if (fault === "TMS slow") return 20;
  if (/TMS|endpoint|broker|unroutable|confirm|stream|reports|index|page/.test(fault)) return 6;
  return fault.startsWith("crash") ? 0.3 : 0.6;
}

/**
 * `tearRate` is the share of transactions that are applied slowly, and `partitionUnits` a second's allowance.
 * `crashAt` counts the moments before and after each call.
 */
export const CALM = { faultRate: 0, tearRate: 0, partitionUnits: undefined, crashAt: undefined, skewed: false };

interface WorldOptions {
  sabotage?: Layer;
  journalBounds?: JournalBounds;
}

/** The real handlers on real tables, as instances that Lambda starts, reuses and loses, with a fault behind every call. */
export async function createWorld(endpoint: string, random: Random, { sabotage, journalBounds }: WorldOptions) {
  const tables = { ledger: `ledger-${randomUUID()}`, blocks: `blocks-${randomUUID()}` };
  const environment = {
    LEDGER_TABLE: tables.ledger,
    BLOCKS_TABLE: tables.blocks,
    USAGE_QUEUE: "usage",
    TMS_QUEUE: "tms",
  };
  const admin = localClient(endpoint);
  const streams = new DynamoDBStreamsClient(localClientConfig(endpoint));
  const stream = new StreamReader(streams, await createTables(admin, tables));
  const struck: Record<string, number> = {};
  const settings = { ...CALM };
  const note = (fault: string) => {
    struck[fault] = (struck[fault] ?? 0) + 1;
    return true;
  };
  const happens = (fault: string) => random.chance(settings.faultRate * likelihood(fault)) && note(fault);
  let moments = 0;
  const isPlannedCrash = () =>
    settings.crashAt !== undefined && ++moments === settings.crashAt && note("planned crash");
  const tms = new FaultyTms(random, happens, random.chance(0.3));
  const middleware = new FaultyMiddleware(happens);
  const scheduler = new Scheduler(random, START, () => tms.tick(scheduler.now));
  const witness = new Witness();
  const faulty = new FaultyDynamo({ random, scheduler, witness, settings, happens, note });
  const memo = readMemo();
  const clients = [admin, streams];
  const idle = new Map<string, object[]>();
  const arrivals = new Set<number>();
  const senders = new Map<string, (call: () => Response) => Promise<Response>>();
  let answerWebhook: (url: string, init: object, crash: () => void) => Response;
  let stallIfChosen: ((call: Call) => Promise<void> | undefined) | undefined;
  const longStall: Layer = async (call, send) => {
    await stallIfChosen?.(call);
    return send(call);
  };

  /** Holds back the first call that is chosen until `wake`, which is far longer than any stall drawn by lot. */
  function stallOne(isChosen: (call: Call) => boolean) {
    const signals = new EventEmitter().setMaxListeners(0);
    const started: Promise<unknown>[] = [];
    stallIfChosen = (call) => {
      if (!isChosen(call)) return undefined;
      stallIfChosen = undefined;
      note("stall during a removal");
      signals.emit("stalled");
      return once(signals, "wake");
    };
    return {
      /** Waits for some work, but no longer than until a call stalls, since that call may be the work's own. */
      orUntilStalled(work: Promise<unknown>) {
        started.push(work);
        return Promise.race([work, new Promise((resolve) => signals.once("stalled", resolve))]);
      },
      async wake() {
        stallIfChosen = undefined;
        signals.emit("wake");
        await Promise.all(started);
      },
    };
  }

  function startInstance(name: string) {
    const instance = {
      isDead: false,
      errand: {},
      skewMs: random.int(-3000, 3000),
      now: () => clock.now(),
      handler: undefined,
    };
    // A dead instance can only unwind: nothing that it does from then on reaches the outside.
    const unlessDead = (moment: string) => {
      instance.isDead ||= happens(`crash ${moment} a call`) || isPlannedCrash();
      if (instance.isDead) throw new Error("Crashed");
    };
    const call = async (action) => {
      if (instance.isDead) throw new Error("Crashed");
      if (happens("stall")) for (let naps = random.int(1, 12); naps > 0; naps--) await clock.sleep();
      return scheduler.step(async () => {
        unlessDead("before");
        const result = await action();
        unlessDead("after");
        return result;
      });
    };
    const dynamo = new DynamoDBClient(unsignedConfig(endpoint));
    clients.push(dynamo);
    withLayers(
      dynamo,
      ...(sabotage ? [sabotage] : []),
      plainQueueNames,
      longStall,
      faulty.layer(call, () => instance.errand),
      memo,
      sendDirectly(endpoint),
    );
    const clock = {
      now: () => scheduler.now + (settings.skewed ? instance.skewMs : 0),
      sleep: () => (instance.isDead ? Promise.resolve() : scheduler.step(() => undefined, true)),
    };
    const log = new Logger({ logLevel: "SILENT" });
    log.error = (message, { cause = "" } = {}) => {
      if (!instance.isDead && !EXPLAINED.test(`${message}: ${cause}`))
        witness.violations.push(`${name} logged "${message}: ${cause}"`);
    };
    log.warn = () => instance.errand.onWarning?.();
    const telemetry = { log, metric() {}, flush() {} };
    const key = randomUUID();
    senders.set(`Bearer ${key}`, call);
    const broker = {
      publish: (messages) => call(() => middleware.publish(messages)),
      inspect: async () => ({ messages: 0, consumers: 1 }),
    };
    instance.handler = HANDLERS[name](
      { environment, dynamo, clock, telemetry, journalBounds },
      httpTms("http://127.0.0.1:9", 5000, async () => key),
      broker,
      (url, init) => call(() => answerWebhook(url, init, () => Object.assign(instance, { isDead: true }))),
    );
    return instance;
  }

  const realFetch = globalThis.fetch;
  globalThis.fetch = (url, { headers, body }) =>
    senders.get(headers.authorization)(() => tms.answer(url, body, scheduler.now));

  return {
    random,
    settings,
    struck,
    happens,
    scheduler,
    witness,
    tms,
    middleware,
    /** Starts an action after a few turns of the others, so that it lands in the midst of their work. */
    async later(action: () => Promise<unknown>) {
      for (let turns = random.int(0, 6); turns > 0; turns--) await scheduler.step(() => undefined);
      await action();
    },
    /** Starts an action while a transaction is half applied, if one is before long. */
    async midTransaction(action: () => Promise<unknown>) {
      for (let turns = 0; turns < 20 && !faulty.torn.isApplying; turns++) await scheduler.step(() => undefined);
      await action();
    },
    stallOne,
    onWebhook(answer: typeof answerWebhook) {
      answerWebhook = answer;
    },
    async storedItems() {
      const items = [];
      for (const TableName of Object.values(tables))
        for await (const { Items } of paginateScan({ client: admin }, { TableName })) items.push(...Items);
      return items;
    },
    isMidTransaction: () => faulty.torn.isApplying,
    readStream: () => scheduler.step(async () => faulty.visibleRecords(tables.blocks, await stream.read(1000))),
    /** Undefined if the invocation failed. */
    async invoke(name: keyof typeof HANDLERS, event: object, errand: Errand = {}) {
      // One that answered may have crashed since, in a call that it had not waited for.
      const pool = random.shuffled(idle.get(name) ?? []).filter(({ isDead }) => !isDead);
      const instance = pool.pop() ?? startInstance(name);
      idle.set(name, pool);
      // Two batches that arrived in the same millisecond would have no order to judge by.
      while (errand.rows && settings.skewed && arrivals.has(instance.now())) instance.skewMs++;
      if (errand.rows) arrivals.add(instance.now());
      instance.errand = { ...errand, invokedAt: instance.now() };
      const endsAt = scheduler.now + FUNCTIONS[name].timeoutSeconds * 1000;
      // Middy sets a real timer if the context tells the time as it is called, and a slow machine would run into that.
      const context = { ...lambdaContext(name), getRemainingTimeInMillis: undefined };
      const running = instance.handler(event, context);
      context.getRemainingTimeInMillis = () => (instance.isDead ? 0 : endsAt - scheduler.now);
      const result = await running.then(
        (value) => ({ value }),
        () => undefined,
      );
      if (instance.isDead) return undefined;
      idle.get(name).push(instance);
      return result;
    },
    async close() {
      globalThis.fetch = realFetch;
      for (const TableName of Object.values(tables)) await admin.send(new DeleteTableCommand({ TableName }));
      for (const client of clients) client.destroy();
    },
  };
}

export type World = Awaited<ReturnType<typeof createWorld>>;

export const MOST_ATTEMPTS = 50;

/**
 * Waiting out a crashed writer's turn takes 100 reads, which may never all get through the faults. So they stop before
 * the last attempt at something that must succeed.
 */
export function stopFaultsIfLast({ settings }: World, attempt: number) {
  if (attempt === MOST_ATTEMPTS - 1) settings.faultRate = 0;
}
