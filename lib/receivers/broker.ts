import { type ConfirmChannel, connect, type Message } from "amqplib";
import { withDeadline } from "../base/deadline.ts";
import { messageOf } from "../base/refusal.ts";
import type { MiddlewareMessage } from "../contract/receivers.ts";

interface QueueState {
  messages: number;
  consumers: number;
}

export interface Broker {
  /** For each message, why it was not delivered, or undefined if it was. */
  publish(messages: MiddlewareMessage[]): Promise<(string | undefined)[]>;
  inspect(queue: string): Promise<QueueState>;
}

export const BROKER_DEADLINE_MS = 10_000;

type Work<T> = (channel: ConfirmChannel) => Promise<T>;

/**
 * Runs `work` on a new connection, and closes it. A frozen Lambda sends no heartbeats, so the broker would drop a
 * connection that was kept.
 */
export function withChannel<T>(url: string, work: Work<T>): Promise<T> {
  const broker = `RabbitMQ at ${URL.parse(url)?.host}`;
  return withDeadline(broker, BROKER_DEADLINE_MS, (signal) => connectAndWork(url, signal, work));
}

async function connectAndWork<T>(url: string, signal: AbortSignal, work: Work<T>): Promise<T> {
  // amqplib passes the signal to the socket, so the deadline ends the connection wherever the broker hangs.
  const socketOptions = { noDelay: true, signal };
  const connection = await connect(url, socketOptions);
  const outcome = new Promise<T>((resolve, reject) => {
    connection.on("error", reject);
    const workOn = (channel: ConfirmChannel): Promise<T> => work(channel.on("error", reject));
    connection.createConfirmChannel().then(workOn).then(resolve, reject);
  });
  // The close is not awaited: the outcome is known, and the deadline ends a connection that will not close.
  return outcome.finally(() => void connection.close().catch(() => undefined));
}

/** amqplib gives a refused login no code of its own. */
const LOGIN_REFUSED = /^Handshake terminated by server: 403/;

/** `url` is asked for a fresh password when the broker refuses the last one, which may have been rotated. */
export function rabbitBroker(url: (fresh: boolean) => Promise<string>, exchange: string): Broker {
  async function loggedIn<T>(work: Work<T>): Promise<T> {
    try {
      return await withChannel(await url(false), work);
    } catch (error) {
      if (!LOGIN_REFUSED.test(messageOf(error))) throw error;
      return withChannel(await url(true), work);
    }
  }
  return {
    async publish(messages) {
      try {
        return await loggedIn((channel) =>
          publishAll(
            channel,
            messages.map((each) => toMiddleware(exchange, each)),
          ),
        );
      } catch (error) {
        return messages.map(() => messageOf(error));
      }
    },
    async inspect(queue) {
      const { messageCount, consumerCount } = await loggedIn((channel) => channel.checkQueue(queue));
      return { messages: messageCount, consumers: consumerCount };
    },
  };
}

function toMiddleware(exchange: string, message: MiddlewareMessage): Outgoing {
  const content = Buffer.from(JSON.stringify(message));
  // A block that no queue receives counts as undelivered. Nobody has to listen to the other messages.
  return { exchange, routingKey: message.type, content, mandatory: message.type === "config.update" };
}

export interface Outgoing {
  exchange: string;
  routingKey: string;
  content: Buffer;
  /** The message counts as undelivered unless a queue receives it. */
  mandatory?: boolean;
}

/**
 * Publishes persistent messages, and waits until the broker has confirmed them. Returns, for each, why it was not
 * delivered, or undefined if it was. Only one call may be under way on a channel.
 */
export async function publishAll(channel: ConfirmChannel, messages: Outgoing[]): Promise<(string | undefined)[]> {
  // The broker returns an unroutable message before it confirms it.
  const returned = new Set<unknown>();
  const onReturn = ({ properties }: Message): unknown => returned.add(properties.correlationId);
  channel.on("return", onReturn);
  for (const [index, { exchange, routingKey, content, mandatory }] of messages.entries()) {
    const options = { persistent: true, mandatory, contentType: "application/json", correlationId: String(index) };
    channel.publish(exchange, routingKey, content, options);
  }
  await channel.waitForConfirms().finally(() => channel.off("return", onReturn));
  return messages.map(({ exchange, routingKey }, index) =>
    returned.has(String(index)) ? `no queue is bound to ${exchange} for ${routingKey}` : undefined,
  );
}
