import * as z from "zod";
import { configExchangeSettings, type Environment, readSettings } from "../platform/settings.ts";
import { withChannel } from "./broker.ts";

const topologySettings = configExchangeSettings.extend({
  STAGE: z.string().default("dev"),
  USAGE_EXCHANGE: z.string().default("x.platform.app.v1"),
  USAGE_ROUTING_KEY: z.string().default("message_log.delivery"),
  USAGE_QUEUE: z.string().optional(),
  TMS_EXCHANGE: z.string().default("x.tms.token.v1"),
  TMS_ROUTING_KEY: z.string().default("token.delivery"),
  TMS_QUEUE: z.string().optional(),
});

export interface Binding {
  exchange: string;
  routingKey: string;
  queue: string;
  /** The exchange is ours to declare. Any other must exist already. */
  isOurExchange?: true;
}

export interface Topology {
  stage: string;
  usage: Binding;
  tms: Binding;
  /** Brings the events of in-line gates to the usage queue. */
  gates: Binding;
  configExchange: string;
}

/** Where in-line gates publish. It is not Proxy's exchange, whose other consumers expect Proxy's messages. */
export function gatesDestination(stage: string): Pick<Binding, "exchange" | "routingKey"> {
  return { exchange: `x.quota.${stage}.usage`, routingKey: "usage" };
}

export function readTopology(environment: Environment): Topology {
  const settings = readSettings(topologySettings, environment);
  const binding = (name: "USAGE" | "TMS"): Binding => ({
    exchange: settings[`${name}_EXCHANGE`],
    routingKey: settings[`${name}_ROUTING_KEY`],
    queue: settings[`${name}_QUEUE`] ?? `q.quota.${settings.STAGE}.${name.toLowerCase()}`,
  });
  return {
    stage: settings.STAGE,
    usage: binding("USAGE"),
    tms: binding("TMS"),
    gates: { ...gatesDestination(settings.STAGE), queue: binding("USAGE").queue, isOurExchange: true },
    configExchange: settings.CONFIG_EXCHANGE,
  };
}

/**
 * By default RabbitMQ 4 drops a message after 20 redeliveries. It takes -1 for "no limit", but RabbitMQ 3 does not, so
 * we set a limit that is never reached, which works on both.
 */
const QUEUE_ARGUMENTS = { "x-queue-type": "quorum", "x-delivery-limit": 2 ** 31 - 1 };

/** Declares our queues and our exchange, and binds them. If another's exchange is missing, nothing is declared. */
export function bindQueues(url: string, bindings: Binding[], environment: Environment = {}): Promise<void> {
  return withChannel(url, async (channel) => {
    if (isAmazonMq(url, environment)) requireQuorumQueues(channel.connection.serverProperties.version);
    const ours = bindings.filter(({ isOurExchange }) => isOurExchange).map(({ exchange }) => exchange);
    for (const { exchange } of bindings) if (!ours.includes(exchange)) await channel.checkExchange(exchange);
    for (const exchange of ours) await channel.assertExchange(exchange, "fanout", { durable: true });
    for (const { queue, exchange, routingKey } of bindings) {
      await channel.assertQueue(queue, { durable: true, arguments: QUEUE_ARGUMENTS });
      await channel.bindQueue(queue, exchange, routingKey);
    }
  });
}

/** Stops new messages from reaching our queues. The queues and the messages in them stay. */
export function unbindQueues(url: string, bindings: Binding[]): Promise<void> {
  return withChannel(url, async (channel) => {
    // RabbitMQ reports success for unbinding what does not exist, so the names are checked first.
    for (const { queue, exchange, isOurExchange } of bindings) {
      await channel.checkQueue(queue);
      if (!isOurExchange) await channel.checkExchange(exchange);
    }
    for (const { queue, exchange, routingKey } of bindings) await channel.unbindQueue(queue, exchange, routingKey);
  });
}

/** Creates the exchanges for a local run. One that exists is left as it is, whatever its type. */
export async function declareExchanges(url: string, { usage, tms, configExchange }: Topology): Promise<void> {
  for (const exchange of [usage.exchange, tms.exchange, configExchange]) {
    await withChannel(url, (channel) => channel.checkExchange(exchange)).catch(() =>
      withChannel(url, (channel) => channel.assertExchange(exchange, "direct", { durable: true })),
    );
  }
}

const AMAZON_MQ_HOST = /\.mq\.[a-z\d-]+\.(on\.aws|amazonaws\.com(\.cn)?)\.?$/i;
const FIRST_WITH_QUORUM_QUEUES = "3.13";

/** A tunnel or a custom DNS name hides Amazon MQ's host name, so a `BROKER_ARN` in the environment also counts. */
export function isAmazonMq(url: string, { BROKER_ARN }: Environment): boolean {
  return AMAZON_MQ_HOST.test(new URL(url).hostname) || Boolean(BROKER_ARN);
}

/** An older Amazon MQ accepts a quorum queue, and then puts the whole broker into "critical action required". */
export function requireQuorumQueues(version: string): void {
  if (/^\d/.test(version) && version.localeCompare(FIRST_WITH_QUORUM_QUEUES, "en", { numeric: true }) >= 0) return;
  throw new Error(
    `It runs RabbitMQ ${version}, and Amazon MQ has quorum queues only from ${FIRST_WITH_QUORUM_QUEUES}. ` +
      "Upgrade it first. Nothing was declared.",
  );
}
