import type { Status } from "../contract/status.ts";

/** Only the sweep knows whether a deployment has TMS. Until it has seen the queues, one is taken to have it. */
export function hasTms(queues: Status["queues"] | undefined): boolean {
  return !queues || queues.tms !== undefined;
}
