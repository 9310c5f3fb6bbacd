import * as z from "zod";
import { concernsTms, endOf, enforced } from "../model/block.ts";
import type { Draft, StandingChange } from "../model/draft.ts";
import { standingSchema } from "../model/state.ts";
import { DAY_MS } from "../model/time.ts";
import type { Action } from "./actions.ts";
import { dueAttributes } from "./due.ts";
import { jsonText } from "./faults.ts";
import { keys } from "./keys.ts";
import { timeToLive } from "./markers.ts";
import { markUnsent, unsentShape } from "./outbox.ts";
import { blockedByAction } from "./tokens.ts";

export const storedStandingSchema = z.object({
  standing: jsonText(standingSchema),
  version: z.number(),
  ...unsentShape,
});
export type StoredStanding = z.output<typeof storedStandingSchema>;

/** A delivered lift is kept this long, for a resync to send again. */
export const LIFT_KEPT_MS = 30 * DAY_MS;
/** No delivery starts this one's time, and an earlier lift may still be waiting behind a pause. */
const MONITORED_LIFT_KEPT_MS = 400 * DAY_MS;

export function standingActions({ head, now }: Draft, { before, after, resend }: StandingChange): Action[] {
  const { scope, block } = after;
  const isNews = resend || enforced(block) || enforced(before?.block);
  const set = {
    standing: JSON.stringify(after),
    version: head.version,
    ttl: block || isNews ? undefined : timeToLive(now + MONITORED_LIFT_KEPT_MS),
    ...dueAttributes("sweep", scope.license, block ? endOf(block) : undefined),
  };
  const actions: Action[] = [{ at: keys.standing(scope), edit: isNews ? markUnsent("middleware", now, set) : { set } }];
  if (scope.token !== undefined && concernsTms(before?.block) !== concernsTms(block)) {
    actions.push(blockedByAction(scope.token, scope.license, concernsTms(block), now));
  }
  return actions;
}
