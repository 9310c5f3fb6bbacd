import * as z from "zod";
import { isLoopback } from "../base/loopback.ts";
import { messageOf } from "../base/refusal.ts";
import { RECEIVERS, type Receiver } from "../contract/receivers.ts";
import { readSettings } from "../platform/settings.ts";
import { LeftOut } from "../present/left-out.ts";
import { atLeast, counted, moment } from "../present/words.ts";
import { type Binding, bindQueues, readTopology, unbindQueues } from "../receivers/topology.ts";
import { connect } from "./connect.ts";
import type { GlobalOptions } from "./options.ts";
import { print, printTable, show, withProgress } from "./output.ts";
import { reportLeftOut } from "./unreadable.ts";

export async function status(options: GlobalOptions): Promise<void> {
  show(options, await connect(options).call("status"), ({ queues, parked, delivery, overdueSince, endingSoon }) => {
    const backlog = queues
      ? [queues.usage, queues.tms].map((queue) => [
          queue.name,
          String(queue.messages),
          String(queue.consumers),
          moment(queues.at),
        ])
      : [];
    printTable(["Queue", "Backlog>", "Consumers>", "Seen"], backlog, "The sweep has not seen the queues yet.");
    print();
    const receivers = Object.entries(delivery).map(([name, { paused, undelivered, oldest }]) => [
      name,
      paused ? "paused" : "on",
      atLeast(undelivered),
      moment(oldest),
    ]);
    printTable(["Receiver", "Delivery", "Undelivered>", "Oldest"], receivers, "");
    print();
    print(`Parked rows: ${atLeast(parked)}`, parked.count > 0 ? "yellow" : undefined);
    if (overdueSince) print(`The sweep has had work due since ${moment(overdueSince)}.`, "yellow");
    for (const { license, at } of endingSoon) print(`License ${license} has no quota after ${moment(at)}.`, "yellow");
  });
}

async function setPaused(options: GlobalOptions, only: Receiver | undefined, paused: boolean): Promise<void> {
  const api = connect(options);
  const items = [];
  for (const receiver of only ? [only] : RECEIVERS)
    items.push(await api.call("setDelivery", { params: { receiver }, body: { paused } }));
  show(options, { items }, (result) => {
    for (const { receiver } of result.items) print(`Delivery to ${receiver} is ${paused ? "paused" : "on"}.`);
  });
}

export function pause(options: GlobalOptions, receiver?: Receiver): Promise<void> {
  return setPaused(options, receiver, true);
}

export function resume(options: GlobalOptions, receiver?: Receiver): Promise<void> {
  return setPaused(options, receiver, false);
}

export async function resync(options: GlobalOptions, only?: Receiver): Promise<void> {
  const api = connect(options);
  const items = (only ? [only] : RECEIVERS).map((receiver) => ({ receiver, queued: 0 }));
  const leftOut = new LeftOut();
  await withProgress("Queueing", async (update) => {
    for (const item of items) {
      for await (const { queued } of leftOut.watch(api.pages("resync", { params: { receiver: item.receiver } }))) {
        item.queued += queued;
        update(`Queued ${item.queued} for ${item.receiver}`);
      }
    }
  });
  show(options, { items, unreadable: leftOut.unreadable }, () => {
    for (const { receiver, queued } of items) print(`${counted(queued, "change")} queued for ${receiver}.`);
  });
  reportLeftOut(leftOut);
}

export function readAmqpUrl(): string {
  const AMQP_URL = z.url({ protocol: /^amqps?$/, error: "must be the broker's amqp:// or amqps:// URL" });
  return readSettings(z.object({ AMQP_URL })).AMQP_URL;
}

type BrokerOptions = GlobalOptions & { stage?: string };

async function onBroker(
  options: BrokerOptions,
  verb: string,
  change: (url: string, bindings: Binding[]) => Promise<void>,
): Promise<void> {
  const AMQP_URL = readAmqpUrl();
  // The defaults for TMS's reports and for the stage are made up for local runs, and a real broker must not get them.
  const environment = { ...process.env, STAGE: options.stage ?? process.env.STAGE };
  const required = z.string("is required for a broker that is not on loopback");
  if (!isLoopback(AMQP_URL))
    readSettings(z.object({ STAGE: required, TMS_EXCHANGE: required, TMS_ROUTING_KEY: required }), environment);
  const { usage, tms } = readTopology(environment);
  await change(AMQP_URL, [usage, tms]).catch((cause) => {
    throw new Error(`The broker at ${new URL(AMQP_URL).host} failed: ${messageOf(cause)}`, { cause });
  });
  show(options, { items: [usage, tms] }, ({ items }) => {
    for (const { queue, exchange, routingKey } of items) print(`${queue} ${verb} ${exchange} (${routingKey}).`);
  });
}

export function setup(options: BrokerOptions): Promise<void> {
  return onBroker(options, "is bound to", (url, bindings) => bindQueues(url, bindings, process.env));
}

export function unbind(options: BrokerOptions): Promise<void> {
  return onBroker(options, "is no longer bound to", unbindQueues);
}
