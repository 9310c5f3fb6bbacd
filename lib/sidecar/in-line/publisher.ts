import { setTimeout } from "node:timers/promises";
import { type ChannelModel, type ConfirmChannel, connect } from "amqplib";
import { withDeadline } from "../../base/deadline.ts";
import { messageOf } from "../../base/refusal.ts";
import { SECOND_MS } from "../../base/time.ts";
import { BROKER_DEADLINE_MS, publishAll } from "../../receivers/broker.ts";
import { gatesDestination } from "../../receivers/topology.ts";
import type { Dependency } from "../dependency.ts";
import type { Send, Spool } from "./spool.ts";

/**
 * The events of this long share a message. A message for each would cost the broker more than the call costs the gate.
 */
const ROUND_MS = 50;
const CHECK_EVERY_MS = SECOND_MS;

export interface Sender {
  send: Send;
  close(): Promise<void>;
}

/** Sends the spool's events round after round, and once more after `stopping`. */
export async function keepSending(
  spool: Spool,
  { send }: Sender,
  health: Dependency,
  stopping: AbortSignal,
): Promise<void> {
  const sendAndNote: Send = (messages) => send(messages).then(() => health.worked());
  let checkedAt = Number.NEGATIVE_INFINITY;
  for (let isLast = false, pauseMs = 0; !isLast; ) {
    await setTimeout(pauseMs, undefined, { signal: stopping }).catch(() => undefined);
    isLast = stopping.aborted;
    const isCheckDue = performance.now() - checkedAt >= CHECK_EVERY_MS;
    if (isCheckDue) {
      checkedAt = performance.now();
      spool.check();
    }
    try {
      await spool.drain(sendAndNote);
      if (isCheckDue) await spool.adoptAbandoned();
      pauseMs = ROUND_MS;
    } catch (error) {
      health.failed(messageOf(error));
      pauseMs = CHECK_EVERY_MS;
    }
  }
}

/**
 * Publishes to the stage's exchange for gates. It has a connection of its own, because a broker that is short of memory
 * stops reading from those that publish. After any failure it connects again.
 */
export function brokerSender(url: string, stage: () => string): Sender {
  let closing = new AbortController();
  let opened: Promise<{ connection: ChannelModel; channel: ConfirmChannel }> | undefined;
  let brokersError: unknown;
  const noteError = (error: unknown): void => {
    brokersError = error;
  };
  async function open(signal: AbortSignal): NonNullable<typeof opened> {
    const socketOptions = { noDelay: true, signal };
    const connection = (await connect(url, socketOptions)).on("error", noteError);
    return { connection, channel: (await connection.createConfirmChannel()).on("error", noteError) };
  }
  async function publish(contents: Buffer[]): Promise<void> {
    brokersError = undefined;
    opened ??= open(closing.signal);
    const messages = contents.map((content) => ({ ...gatesDestination(stage()), content, mandatory: true }));
    const failure = (await publishAll((await opened).channel, messages)).find(Boolean);
    if (failure) throw new Error(failure);
  }
  return {
    send: (contents) =>
      withDeadline("RabbitMQ", BROKER_DEADLINE_MS, () => publish(contents)).catch((error) => {
        closing.abort();
        closing = new AbortController();
        opened = undefined;
        // A publish fails only with "channel closed". The broker's own error says why, such as a missing exchange.
        throw brokersError ?? error;
      }),
    close: async () => opened?.then(({ connection }) => connection.close()).catch(() => undefined),
  };
}
