import type { Clock } from "../../base/clock.ts";
import { describeFault, messageOf } from "../../base/refusal.ts";
import { SECOND_MS } from "../../base/time.ts";
import { ApiError } from "../../contract/client.ts";
import type { Receiver } from "../../contract/receivers.ts";

export interface Step {
  name: string;
  /** A step fails by throwing an error that says what it saw. A string that it returns is printed as a remark. */
  run(): Promise<unknown>;
  likelyCause: string;
  /** The step is skipped while delivery to this receiver is paused. */
  needs?: Receiver;
  /** The step is left out in a deployment without TMS. */
  isOfTms?: true;
  /** The time to measure the step from, if an earlier step caused what it waits for. */
  timedFrom?: () => number;
}

export type StepResult =
  | { name: string; outcome: "passed"; ms: number; remark?: string | undefined }
  | { name: string; outcome: "skipped"; remark: string }
  | { name: string; outcome: "failed"; seen: string; likelyCause: string };

export async function runStep(step: Step, clock: Clock, paused: Receiver[]): Promise<StepResult> {
  const { name, likelyCause, needs, timedFrom } = step;
  if (needs && paused.includes(needs)) return { name, outcome: "skipped", remark: `Delivery to ${needs} is paused.` };
  const startedAt = clock.now();
  try {
    const remark = await step.run();
    const ms = Math.max(0, clock.now() - (timedFrom?.() ?? startedAt));
    return { name, outcome: "passed", ms, remark: typeof remark === "string" ? remark : undefined };
  } catch (error) {
    return { name, outcome: "failed", seen: describe(error), likelyCause };
  }
}

function describe(error: unknown): string {
  const faults = error instanceof ApiError ? (error.problem.faults ?? []) : [];
  return [messageOf(error), ...faults.map(describeFault)].join(" ");
}

export interface Wait<T> {
  poll(): Promise<T> | T;
  until(seen: T): unknown;
  /** Describes the last result of `poll`, for the error when time is up. */
  otherwise(seen: T): Promise<string> | string;
}

const POLL_EVERY_MS = 200;

export async function waitFor<T>(clock: Clock, timeoutMs: number, { poll, until, otherwise }: Wait<T>): Promise<T> {
  const giveUpAt = clock.now() + timeoutMs;
  for (;;) {
    const seen = await poll();
    if (until(seen)) return seen;
    if (clock.now() >= giveUpAt) throw new Error(`After ${timeoutMs / SECOND_MS} s, ${await otherwise(seen)}.`);
    await clock.sleep(POLL_EVERY_MS);
  }
}
