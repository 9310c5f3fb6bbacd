import { setTimeout } from "node:timers/promises";
import type { Context } from "aws-lambda";
import { FUNCTIONS } from "../../infra/functions.ts";
import { type Clock, systemClock } from "../base/clock.ts";
import { SECOND_MS } from "../base/time.ts";
import { SWEEP_PERIOD_MS } from "../handlers/sweep.ts";
import { lambdaContext } from "./invoke.ts";

/** The real clock, but nobody sleeps on once `signal` says stop. */
export function stoppableClock(signal: AbortSignal): Clock {
  return { ...systemClock, sleep: (ms) => setTimeout(ms, undefined, { signal }).catch(() => undefined) };
}

/**
 * Plays the sweep's schedule rule: a run starts each period, whether or not the last has ended, and none is retried.
 * When `signal` says stop, the runs under way are out of time.
 */
export async function runSweepSchedule(
  sweep: (context: Context) => Promise<void>,
  clock: Clock,
  signal: AbortSignal,
): Promise<void> {
  const running = new Set<Promise<unknown>>();
  while (!signal.aborted) {
    const endsAt = clock.now() + FUNCTIONS.sweep.timeoutSeconds * SECOND_MS;
    const getRemainingTimeInMillis = (): number => (signal.aborted ? 0 : endsAt - clock.now());
    // The handler has logged its own failure.
    const run = Promise.allSettled([sweep({ ...lambdaContext("sweep"), getRemainingTimeInMillis })]);
    running.add(run);
    run.then(() => running.delete(run));
    await clock.sleep(SWEEP_PERIOD_MS);
  }
  await Promise.all(running);
}

/** A handler logs its own failure, and the next round tries again. */
export async function every(periodMs: number, signal: AbortSignal, work: () => Promise<void>): Promise<void> {
  while (!signal.aborted) {
    await Promise.allSettled([work(), setTimeout(periodMs, undefined, { signal })]);
  }
}
