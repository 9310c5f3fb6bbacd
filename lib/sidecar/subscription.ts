import { randomUUID } from "node:crypto";
import { type ChannelModel, connect } from "amqplib";
import { messageOf } from "../base/refusal.ts";
import { SECOND_MS } from "../base/time.ts";
import { BROKER_DEADLINE_MS } from "../receivers/broker.ts";

export interface Subscriber {
  onMessage(content: Buffer): void;
  /** From now on no message is missed. */
  onListening(): void;
  onDeaf(cause: string): void;
}

const ROUTING_KEYS = ["config.update", "quota.clients"];
const LONGEST_BACKOFF_MS = 5 * SECOND_MS;

/** Listens to the middleware's messages, and reconnects for ever. It returns before it is connected. */
export async function subscribe(
  url: string,
  exchange: string,
  subscriber: Subscriber,
): Promise<{ close(): Promise<void> }> {
  const setup = (model: ChannelModel): Promise<void> => consume(model, exchange, subscriber);
  const recovery = { setup, waitForConnect: false, maxDelay: LONGEST_BACKOFF_MS };
  const connection = await connect(url, { noDelay: true, timeout: BROKER_DEADLINE_MS, recovery });
  const onDeaf = (error: Error): void => subscriber.onDeaf(messageOf(error));
  return connection
    .on("connect", () => subscriber.onListening())
    .on("connect-failed", onDeaf)
    .on("disconnect", onDeaf)
    .on("error", onDeaf);
}

async function consume(model: ChannelModel, exchange: string, subscriber: Subscriber): Promise<void> {
  // amqplib recovers only a connection, so the loss of the channel or the queue is made into the loss of that.
  const reconnect = (cause: string): void => {
    subscriber.onDeaf(cause);
    model.close().catch(() => undefined);
  };
  const channel = await model.createChannel();
  channel.on("error", (error) => reconnect(messageOf(error)));
  // A name of our own, so that the broker's user needs no right to other server-named queues.
  const { queue } = await channel.assertQueue(`q.quota.gate.${randomUUID()}`, { exclusive: true, durable: false });
  for (const key of ROUTING_KEYS) await channel.bindQueue(queue, exchange, key);
  await channel.consume(
    queue,
    (message) => (message ? subscriber.onMessage(message.content) : reconnect("the queue was deleted")),
    { noAck: true },
  );
}
