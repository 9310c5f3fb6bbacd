import { FUNCTIONS } from "../../infra/functions.ts";
import { systemClock } from "../base/clock.ts";
import { iso } from "../base/time.ts";
import { type MiddlewareMessage, RECEIVERS } from "../contract/receivers.ts";
import type { TokenStatus } from "../model/blocks/tms.ts";
import { httpTms } from "../receivers/tms.ts";
import { firstDue } from "../store/delivery/due.ts";
import type { Message } from "./invoke.ts";
import { createStack, type Stack, type StackOptions } from "./stack.ts";
import { startTmsStandIn } from "./tms-stand-in.ts";
import { recordsFor } from "./triggers.ts";

/** A local stack whose clock moves only when told to, and which records what it delivers to each receiver. */
export interface SteppedStack extends Omit<Stack, "close"> {
  now(): number;
  middleware: (MiddlewareMessage & { at: string })[];
  tms: { at: string; token: string; status: TokenStatus }[];
  /** Delivers until nothing is left on the stream. */
  settle(): Promise<void>;
  /** When the sweep next has work to do, as found by the last `settle`. */
  nextDue(): number | undefined;
  /** Moves the clock on, with a sweep at each moment that something falls due. */
  runTo(moment: number): Promise<void>;
  close(): Promise<void>;
}

const TMS_TIMEOUT_MS = 10_000;

export async function createSteppedStack(
  options: Pick<StackOptions, "endpoint" | "environment" | "adapt" | "onNotices" | "onCommit">,
  startAt: number,
): Promise<SteppedStack> {
  let now = startAt;
  let nextDue: number | undefined;
  const middleware: SteppedStack["middleware"] = [];
  const tms: SteppedStack["tms"] = [];
  const reports: Message[] = [];
  const standIn = await startTmsStandIn(async (content) => void reports.push({ content }));
  const stack = await createStack({
    ...options,
    clock: { now: () => now, sleep: systemClock.sleep },
    tms: httpTms(standIn.url, TMS_TIMEOUT_MS, async () => standIn.apiKey),
    broker: {
      publish: async (messages) => messages.map(() => undefined),
      inspect: async () => ({ messages: 0, consumers: 1 }),
    },
    onDelivery(delivery) {
      const at = iso(now);
      if (delivery.receiver === "tms") tms.push({ at, token: delivery.token, status: delivery.status });
      else middleware.push({ at, ...delivery.message });
    },
  }).catch(async (error) => {
    await standIn.stop();
    throw error;
  });
  const stream = stack.openStream();

  async function settle(): Promise<void> {
    for (let changed = false; ; changed = true) {
      const records = await stream.read(FUNCTIONS.deliverTms.batchSize);
      if (records.length === 0) {
        if (changed) nextDue = await firstDue(stack.db, { until: Number.MAX_SAFE_INTEGER });
        return;
      }
      const batches = RECEIVERS.map((receiver) => ({ receiver, own: recordsFor(receiver, records) }));
      await Promise.all(batches.map(({ receiver, own }) => own.length > 0 && stack.deliver(receiver, own)));
      if (reports.length > 0) await stack.tmsCallback(reports.splice(0));
    }
  }

  async function runTo(moment: number): Promise<void> {
    while (nextDue !== undefined && nextDue <= moment) {
      const due = nextDue;
      now = Math.max(now, due);
      await stack.sweep(["due"]);
      await settle();
      if (nextDue === due) throw new Error(`The sweep could not do what was due at ${iso(due)}.`);
    }
    now = Math.max(now, moment);
  }

  const close = async (): Promise<void> => {
    stack.close();
    await standIn.stop();
  };
  return { ...stack, now: () => now, middleware, tms, settle, nextDue: () => nextDue, runTo, close };
}
