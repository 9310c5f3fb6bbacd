import type { Fields } from "../base/fields.ts";
import type { Call, Gate } from "../gate/gate.ts";
import type { RefusedCall } from "../gate/http-refusal.ts";
import { IN_FLIGHT, retryAfterSeconds } from "../model/blocks/block.ts";
import { type Answer, BadRequest, type Reservation, refusalAnswer, UNKNOWN_CLIENT } from "./answers.ts";
import type { Metrics } from "./metrics.ts";
import type { ReserveResult, Reserver } from "./reserver.ts";

const BUSY: RefusedCall = {
  block: { action: "block", reason: "Busy", message: "Too many calls are waiting for a reservation. Try again." },
  retryAfterSeconds: 1,
};

/** The answer that refuses a call, or the reservation of one that may go ahead. Undefined lets it go with none. */
export type Decision = Answer | Reservation | undefined;

export function isRefusal(decision: Answer | Reservation): decision is Answer {
  return "status" in decision;
}

/** Decides whether a known client's call may go ahead, in both of the gate's modes. */
export class Admitter {
  constructor(
    private readonly gate: Gate,
    private readonly reserver: Reserver,
    private readonly metrics: Metrics | undefined,
  ) {}

  /** `estimate` has the fields to reserve with, if any. A promise is returned only if the call has to wait for that. */
  admit(call: Call, estimate: Fields | undefined, hasHungUp: () => boolean): Decision | Promise<Decision> {
    // The Gate goes first, so that a call that it refuses leaves no reservation.
    const admission = this.gate.admit(call);
    if (!admission.allowed) return refusalAnswer(admission);
    return estimate && this.reserve(call, estimate, hasHungUp);
  }

  private async reserve(call: Call, estimate: Fields, hasHungUp: () => boolean): Promise<Decision> {
    const startedAt = performance.now();
    const decision = decisionOn(await this.reserver.reserve({ ...call, ...estimate }, hasHungUp));
    const isRefused = decision !== undefined && isRefusal(decision);
    if (isRefused) this.gate.giveBack(call);
    this.metrics?.reserved(isRefused ? "refused" : decision ? "made" : "skipped", performance.now() - startedAt);
    return decision;
  }
}

function decisionOn(result: ReserveResult): Decision {
  if (result === "down") return undefined;
  if (result === "busy") return refusalAnswer(BUSY);
  if ("code" in result)
    return result.code === "unknown-client" ? UNKNOWN_CLIENT : new BadRequest("invalid_header", result.detail).answer();
  if (result.allowed) return result;
  const { block } = result;
  const seconds = block.reason === IN_FLIGHT ? 1 : retryAfterSeconds(block, Date.now());
  return refusalAnswer({ block, retryAfterSeconds: seconds });
}
