import { connect } from "amqplib";
import { withDeadline } from "../../base/deadline.ts";
import { parseJson } from "../../base/json.ts";
import { type ConfigUpdate, configUpdateSchema } from "../../contract/gate-messages.ts";
import { pluralize } from "../../present/words.ts";
import { BROKER_DEADLINE_MS, publishAll, withChannel } from "../../receivers/broker.ts";
import type { Binding } from "../../receivers/topology.ts";

export type Destination = Pick<Binding, "exchange" | "routingKey">;

/** Addresses one queue through AMQP's default exchange, so that no other consumer gets the canary's messages. */
export const onlyTo = (queue: string): Destination => ({ exchange: "", routingKey: queue });

export async function publish(url: string, destination: Destination, rows: object[]): Promise<void> {
  const messages = rows.map((row) => ({ ...destination, content: Buffer.from(JSON.stringify(row)) }));
  await withChannel(url, (channel) => publishAll(channel, messages));
}

export async function describeQueue(url: string, queue: string): Promise<string> {
  const { messageCount, consumerCount } = await withChannel(url, (channel) => channel.checkQueue(queue));
  return `${queue} has ${pluralize(messageCount, "message")} waiting and ${pluralize(consumerCount, "consumer")}`;
}

/**
 * Collects the `config.update` messages about one token, through a queue that is deleted when the connection closes.
 */
export class Listener {
  readonly received: ConfigUpdate[] = [];
  private readonly closing = new AbortController();

  constructor(private readonly token: string) {}

  start(url: string, exchange: string): Promise<void> {
    return withDeadline(`RabbitMQ at ${new URL(url).host}`, BROKER_DEADLINE_MS, async () => {
      const socketOptions = { noDelay: true, signal: this.closing.signal };
      const connection = await connect(url, socketOptions);
      // An error event with no listener would crash the process. The error still fails a pending call or a later step.
      connection.on("error", () => undefined);
      const channel = (await connection.createChannel()).on("error", () => undefined);
      const { queue } = await channel.assertQueue(`q.${this.token}`, { exclusive: true, durable: false });
      await channel.bindQueue(queue, exchange, "config.update");
      await channel.consume(queue, (message) => message && this.receive(message.content), { noAck: true });
      this.closeConnection = () => connection.close();
    });
  }

  async stop(): Promise<void> {
    // A clean close avoids a warning in the broker's log. If the broker does not answer, the abort drops the socket.
    await withDeadline("RabbitMQ", BROKER_DEADLINE_MS, this.closeConnection).catch(() => undefined);
    this.closing.abort();
  }

  private closeConnection = async (): Promise<void> => undefined;

  private receive(content: Buffer): void {
    const update = configUpdateSchema.safeParse(parseJson(content.toString())).data;
    if (update?.scope.token === this.token && update.scope.nexus === undefined) this.received.push(update);
  }
}
