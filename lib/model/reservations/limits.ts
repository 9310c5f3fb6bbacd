import type { Block } from "../blocks/block.ts";
import { actionOf, blockOfReading } from "../blocks/decide.ts";
import { isLive, type Reading, readingsOf } from "../blocks/readings.ts";
import { place } from "../catalog/license.ts";
import type { Draft } from "../commit/draft.ts";
import type { Call } from "../usage/call.ts";
import type { Scope } from "../usage/scope.ts";

/** The meters whose use is known before a call is made. */
export const RESERVED_METERS = ["aToken", "requests"] as const;
export type ReservedMeter = (typeof RESERVED_METERS)[number];

/** A limit that binds a coming call, and that would block it. */
export interface BindingLimit extends Pick<Reading, "interval" | "max" | "used" | "resetsAt"> {
  scope: Scope;
  meter: ReservedMeter;
  /** Set if usage alone has reached it. The stored block may be a moment behind. */
  block: Block | undefined;
}

/** `scopes` are the call's, those of its keys included. */
export function bindingLimits(draft: Draft, call: Call, scopes: Scope[]): BindingLimit[] {
  const { consumer, token } = place(draft.license, call);
  // The call's event will put its token under this consumer's rules, though the token may be new or have been elsewhere.
  if (token !== undefined) draft.tally.setHome(token, { consumer, at: draft.now, arrivedAt: draft.now });
  const limits: BindingLimit[] = [];
  for (const scope of scopes.filter((each) => isLive(draft, each))) {
    for (const reading of readingsOf(draft, scope, draft.period)) {
      const { interval, max, used, resetsAt, isReached, enforcement } = reading;
      const meter = RESERVED_METERS.find((name) => name === reading.meter);
      const onlyCounts = max === 0n && !isReached;
      if (!meter || onlyCounts || actionOf(draft.license, enforcement) !== "block") continue;
      const block = isReached ? blockOfReading(draft, scope, reading) : undefined;
      limits.push({ scope, meter, interval, max, used, resetsAt, block });
    }
  }
  return limits;
}
