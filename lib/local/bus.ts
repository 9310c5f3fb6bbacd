import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { connect } from "amqplib";
import DataLoader from "dataloader";
import {
  BROKER_DEADLINE_MS,
  type Broker,
  type Outgoing,
  publishAll,
  rabbitBroker,
  withChannel,
} from "../receivers/broker.ts";
import { type Binding, bindQueues, declareExchanges, type Topology } from "../receivers/topology.ts";
import type { QueueMapping } from "./triggers.ts";

/** The message broker of `quota dev`. */
export interface Bus {
  broker: Broker;
  publish(binding: Binding, content: Buffer): Promise<void>;
  /** Passes a queue's messages to `mapping` until `signal` is aborted. */
  feed(queue: string, mapping: QueueMapping, signal: AbortSignal): Promise<void>;
}

export function inProcessBus(): Bus {
  const mappings = new Map<string, QueueMapping>();
  const enqueue = (queue: string, content: Buffer, redelivered: boolean): void =>
    mappings.get(queue)?.receive({ content, redelivered, ack() {}, requeue: () => enqueue(queue, content, true) });
  return {
    broker: {
      publish: async (messages) => messages.map(() => undefined),
      inspect: async (queue) => ({ messages: mappings.get(queue)?.depth ?? 0, consumers: mappings.has(queue) ? 1 : 0 }),
    },
    publish: async ({ queue }, content) => enqueue(queue, content, false),
    feed: async (queue, mapping) => void mappings.set(queue, mapping),
  };
}

const RECONNECT_MS = 500;

export async function rabbitBus(url: string, topology: Topology): Promise<Bus> {
  await declareExchanges(url, topology);
  await bindQueues(url, [topology.usage, topology.tms, topology.gates]);
  // Messages that are published within 5 ms share one connection, since opening one for each is slow.
  const publisher = new DataLoader<Outgoing, unknown>(
    (messages) => withChannel(url, (channel) => publishAll(channel, [...messages])),
    { cache: false, batchScheduleFn: (send) => void setTimeout(5).then(send) },
  );
  return {
    broker: rabbitBroker(async () => url, topology.configExchange),
    publish: async (binding, content) => void (await publisher.load({ ...binding, content })),
    async feed(queue, mapping, signal) {
      while (!signal.aborted) {
        // A broker that is down is tried again, as Lambda would.
        await consume(url, queue, mapping, signal).catch(() => undefined);
        mapping.forget();
        if (!signal.aborted) await setTimeout(RECONNECT_MS);
      }
    },
  };
}

async function consume(url: string, queue: string, mapping: QueueMapping, signal: AbortSignal): Promise<void> {
  const connection = await connect(url, { noDelay: true, timeout: BROKER_DEADLINE_MS });
  connection.on("error", () => undefined);
  try {
    const channel = await connection.createChannel();
    const ended = once(channel, "close", { signal });
    ended.catch(() => undefined);
    // Acknowledging on a closed channel throws. That is harmless, since the broker has already requeued the message.
    const settle = (action: () => void) => (): void => {
      try {
        action();
      } catch {}
    };
    await channel.prefetch(2 * mapping.batchSize);
    await channel.consume(queue, (message) => {
      if (!message) return void channel.emit("close");
      const { content, fields } = message;
      mapping.receive({
        content,
        redelivered: fields.redelivered,
        ack: settle(() => channel.ack(message)),
        requeue: settle(() => channel.nack(message)),
      });
    });
    await ended;
  } finally {
    await connection.close();
  }
}
