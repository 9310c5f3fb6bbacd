import * as z from "zod";
import type { Budget } from "../base/clock.ts";
import { SECOND_MS } from "../base/time.ts";
import { queueSettings, readSettings } from "../platform/settings.ts";
import type { Broker } from "../receivers/broker.ts";
import type { Tms } from "../receivers/tms.ts";
import { type Core, createCore, type Platform } from "../service/core.ts";
import { middlewareSender } from "../service/delivery/middleware.ts";
import { LOOK_AGAIN_MS, retryUnsent } from "../service/delivery/outbox.ts";
import { tmsSender } from "../service/delivery/tms.ts";
import { sweepDue } from "../service/enforce/sweep.ts";
import { watch } from "../service/reports/status.ts";
import { TransientFault } from "../store/faults.ts";
import { DELIVERY_MARGIN_MS } from "./deliver.ts";
import { budgetOf, type Handler, lambda } from "./lambda.ts";

export const SWEEP_TASKS = ["due", "tms", "middleware", "watch"] as const;
export type SweepTask = (typeof SWEEP_TASKS)[number];

/** The rate of the schedule in serverless.yml. */
export const SWEEP_PERIOD_MS = 60 * SECOND_MS;
/** A run lasts this much longer than the period, because the next run may start late. */
const OVERLAP_MS = 5 * SECOND_MS;

/** How long a scheduled run goes on looking for work. */
export const lookAheadSchema = z
  .number()
  .min(0)
  .default(SWEEP_PERIOD_MS + OVERLAP_MS);

const sweepEventSchema = z.object({
  tasks: z.array(z.enum(SWEEP_TASKS)).default([...SWEEP_TASKS]),
  lookAheadMs: lookAheadSchema,
});

/**
 * The sweep's tasks run concurrently, so that a receiver that hangs or a broker that is down delays no other task.
 * `tms` is undefined in a deployment without TMS.
 */
export function sweepHandler(platform: Platform, tms: Tms | undefined, broker: Broker): Handler<void> {
  const core = createCore(platform);
  const { USAGE_QUEUE, TMS_QUEUE } = readSettings(queueSettings, platform.environment);
  return lambda(core, sweepEventSchema, async ({ tasks, lookAheadMs }, context) => {
    const horizon = core.clock.now() + lookAheadMs;
    const budget = budgetOf(context, DELIVERY_MARGIN_MS);
    const retrying = (task: () => Promise<void>): Promise<void> => retryTransientFaults(core, task, horizon, budget);
    const run: Record<SweepTask, () => Promise<void>> = {
      due: () => retrying(() => sweepDue(core, horizon, budget)),
      tms: async () => tms && retrying(() => retryUnsent(core, tmsSender(core, tms), horizon, budget)),
      middleware: () => retrying(() => retryUnsent(core, middlewareSender(core, broker), horizon, budget)),
      // The metrics are flushed at once. Otherwise alarms would wait a minute for the run to end.
      watch: () => watch(core, broker, { usage: USAGE_QUEUE, tms: TMS_QUEUE }).finally(core.flush),
    };
    const results = await Promise.allSettled(tasks.map((task) => run[task]()));
    core.metric("SweepRuns", 1);
    for (const result of results) if (result.status === "rejected") throw result.reason;
  });
}

/**
 * Restarts a task after a transient fault, or its work would wait for the next run. The fault is thrown once time runs
 * out.
 */
async function retryTransientFaults(
  core: Core,
  task: () => Promise<void>,
  horizon: number,
  budget: Budget,
): Promise<void> {
  for (;;) {
    try {
      return await task();
    } catch (error) {
      const hasTime = Math.min(horizon - core.clock.now(), budget()) > LOOK_AGAIN_MS;
      if (!(error instanceof TransientFault && hasTime)) throw error;
      core.log.warn("The sweep will try again", { cause: error.message });
      await core.clock.sleep(LOOK_AGAIN_MS);
    }
  }
}
