import { randomUUID } from "node:crypto";
import { connect } from "amqplib";
import { publishAll, withChannel } from "../../lib/receivers/broker.ts";
import { declareExchanges, readTopology } from "../../lib/receivers/topology.ts";

export const LOCAL_BROKER = process.env.AMQP_URL || "amqp://guest:guest@127.0.0.1:5672";

/** Exchanges and queues under names of their own, with Proxy's and the middleware's ends of them. */
export async function ownTopology(AMQP_URL: string) {
  const STAGE = randomUUID();
  const env = {
    AMQP_URL,
    STAGE,
    USAGE_EXCHANGE: `x.${STAGE}.usage`,
    TMS_EXCHANGE: `x.${STAGE}.tms`,
    CONFIG_EXCHANGE: `x.${STAGE}.config`,
  };
  const topology = readTopology(env);
  await declareExchanges(AMQP_URL, topology);
  const middlewareQueue = `q.${STAGE}.middleware`;
  const onChannel = (work) => withChannel(AMQP_URL, work);
  const listeners = [];
  const send = (binding, rows) =>
    onChannel((channel) =>
      publishAll(
        channel,
        rows.map((row) => ({ ...binding, content: Buffer.from(JSON.stringify(row)) })),
      ),
    );
  return {
    env,
    topology,
    publish: (...events) => send(topology.usage, events),
    report: (...reports) => send(topology.tms, reports),
    depth: async (queue = topology.usage.queue) =>
      (await onChannel((channel) => channel.checkQueue(queue))).messageCount,
    /** Binds a queue as the middleware would. The list that it returns fills as messages arrive. */
    async listen() {
      const connection = await connect(AMQP_URL, { noDelay: true });
      listeners.push(connection.on("error", () => undefined));
      const channel = await connection.createChannel();
      await channel.assertQueue(middlewareQueue, { durable: true });
      await channel.bindQueue(middlewareQueue, topology.configExchange, "config.update");
      const heard = [];
      const hear = ({ content, properties }) =>
        heard.push({ ...JSON.parse(content), deliveryMode: properties.deliveryMode, heardAt: performance.now() });
      await channel.consume(middlewareQueue, (message) => message && hear(message), { noAck: true });
      return heard;
    },
    async remove() {
      for (const connection of listeners) await connection.close().catch(() => undefined);
      await onChannel(async (channel) => {
        for (const queue of [topology.usage.queue, topology.tms.queue, middlewareQueue])
          await channel.deleteQueue(queue);
        for (const exchange of [env.USAGE_EXCHANGE, env.TMS_EXCHANGE, env.CONFIG_EXCHANGE, topology.gates.exchange])
          await channel.deleteExchange(exchange);
      });
    },
  };
}
