import * as z from "zod";
import { isLoopback } from "../../base/network.ts";
import { messageOf } from "../../base/refusal.ts";
import { readSettings } from "../../platform/settings.ts";
import { type Binding, bindQueues, readTopology, unbindQueues } from "../../receivers/topology.ts";
import { readAmqpUrl } from "../arguments.ts";
import type { GlobalOptions } from "../options.ts";
import { print, show } from "../output.ts";

type BrokerOptions = GlobalOptions & { stage?: string };

async function onBroker(
  options: BrokerOptions,
  verb: string,
  change: (url: string, bindings: Binding[]) => Promise<void>,
): Promise<void> {
  const AMQP_URL = readAmqpUrl();
  const environment = { ...process.env, STAGE: options.stage ?? process.env.STAGE };
  // The defaults of these settings are made up for local runs, and would bind wrong queues on a real broker.
  const isLocal = isLoopback(AMQP_URL) && !process.env.BROKER_ARN;
  const hasTms = isLocal || ["TMS_URL", "TMS_EXCHANGE", "TMS_ROUTING_KEY"].some((name) => process.env[name]);
  const required = z.string("is required for a broker that is not on loopback, or has a BROKER_ARN");
  const ofTms = hasTms ? { TMS_EXCHANGE: required, TMS_ROUTING_KEY: required } : {};
  if (!isLocal) readSettings(z.object({ STAGE: required, ...ofTms }), environment);
  const { usage, tms, gates } = readTopology(environment);
  const bindings = hasTms ? [usage, tms, gates] : [usage, gates];
  await change(AMQP_URL, bindings).catch((cause) => {
    throw new Error(`The broker at ${new URL(AMQP_URL).host} failed: ${messageOf(cause)}`, { cause });
  });
  show(options, { items: bindings }, ({ items }) => {
    for (const { queue, exchange, routingKey } of items) print(`${queue} ${verb} ${exchange} (${routingKey}).`);
    if (!hasTms) print("TMS_URL is not set, so TMS's queue was left out.");
  });
}

export function setup(options: BrokerOptions): Promise<void> {
  return onBroker(options, "is bound to", (url, bindings) => bindQueues(url, bindings, process.env));
}

export function unbind(options: BrokerOptions): Promise<void> {
  return onBroker(options, "is no longer bound to", unbindQueues);
}
