import { setTimeout } from "node:timers/promises";
import pLimit, { type LimitFunction } from "p-limit";
import { entryOf } from "../base/collections.ts";
import { messageOf } from "../base/refusal.ts";
import { SECOND_MS } from "../base/time.ts";
import { type ApiClient, ApiError } from "../contract/client.ts";
import type { Reserved } from "../contract/reservations.ts";
import type { Problem } from "../contract/views.ts";
import type { Call } from "../gate/gate.ts";
import type { Dependency } from "./dependency.ts";

// A call goes unreserved if the service is down, but not if it is only busy: a flood makes it busy, and a flood is what
// reservations are for. The service is busy for as long as it answers anyone.

/** The service's answer, its objection to the call's own fields, or why there is neither. */
export type ReserveResult = Reserved | Problem | "busy" | "down";

export interface Timeouts {
  /** A service that answers nobody for this long is down. */
  silenceMs: number;
  /** A call that has waited this long on a busy service is refused. */
  longestWaitMs: number;
  /** Between tries of a service that has fallen silent. */
  probeMs: number;
}

const TIMEOUTS: Timeouts = { silenceMs: 3 * SECOND_MS, longestWaitMs: 15 * SECOND_MS, probeMs: SECOND_MS };
/** A token's other calls queue here, so that its flood neither swamps the service nor stands before other tokens. */
const AT_ONCE_PER_TOKEN = 8;
/** Silence is counted in ticks, so that a pause of our own is not taken for the service's. */
const TICK_MS = 50;
const CALLS_OWN_FAULTS = ["unknown-client", "invalid-request"];
/** Our API's or API Gateway's "not now". With no status, the connection failed. */
const MAY_BE_LOAD = [undefined, 502, 503, 504];

/** Makes reservations, and tells a service that is down from one that is busy. */
export class Reserver {
  private readonly lanes = new Map<string, { limit: LimitFunction; calls: number }>();
  private readonly underWay = new Set<Promise<unknown>>();
  private answers = 0;
  private isSilent = false;

  constructor(
    private readonly api: ApiClient,
    private readonly service: Dependency,
    private readonly timeouts = TIMEOUTS,
  ) {}

  async reserve(body: Call, hasLeft: () => boolean): Promise<ReserveResult> {
    const giveUpAt = performance.now() + this.timeouts.longestWaitMs;
    const isOver = (): boolean => hasLeft() || performance.now() > giveUpAt;
    const key = JSON.stringify([body.client, body.tokenId]);
    const lane = entryOf(this.lanes, key, () => ({ limit: pLimit(AT_ONCE_PER_TOKEN), calls: 0 }));
    lane.calls++;
    try {
      return await lane.limit(() => this.ask(body, isOver));
    } finally {
      if (--lane.calls === 0) this.lanes.delete(key);
    }
  }

  private async ask(body: Call, isOver: () => boolean): Promise<ReserveResult> {
    if (this.isSilent) return "down";
    if (isOver()) return "busy";
    const sent = this.send(body);
    const outcome = await this.waitFor(sent, body, isOver);
    if (outcome !== "busy" && !isOver()) return outcome;
    // The call will not be made, so no event would end what is reserved for it.
    void sent.then((late) => this.release(late));
    return "busy";
  }

  private async waitFor(sent: Promise<ReserveResult>, body: Call, isOver: () => boolean): Promise<ReserveResult> {
    for (let quietMs = 0; quietMs < this.timeouts.silenceMs; ) {
      const answersBefore = this.answers;
      const outcome = await Promise.race([sent, setTimeout(TICK_MS, undefined)]);
      if (outcome) return outcome;
      if (isOver()) return "busy";
      quietMs = this.answers > answersBefore ? 0 : quietMs + TICK_MS;
    }
    if (!this.isSilent) void this.probeUntilAnswered(body);
    return "down";
  }

  private async send(body: Call): Promise<ReserveResult> {
    const answersBefore = this.answers;
    const request = this.request(body);
    this.underWay.add(request);
    const result = await request;
    this.underWay.delete(request);
    if (!("failure" in result)) return result;
    const status = result.failure instanceof ApiError ? result.failure.problem.status : undefined;
    if (status === 429) return "busy";
    if (MAY_BE_LOAD.includes(status)) {
      // A failure can come sooner than an answer, so the requests beside this one are heard out.
      await Promise.all(this.underWay);
      if (this.answers > answersBefore) return "busy";
    }
    this.service.failed(messageOf(result.failure));
    return "down";
  }

  private async request(body: Call): Promise<Reserved | Problem | { failure: unknown }> {
    try {
      return this.heard(await this.api.call("reserve", { params: { anyCase: true }, body }));
    } catch (failure) {
      const isAnswer = failure instanceof ApiError && CALLS_OWN_FAULTS.includes(failure.problem.code);
      return isAnswer ? this.heard(failure.problem) : { failure };
    }
  }

  private heard<T>(answer: T): T {
    this.answers++;
    this.isSilent = false;
    this.service.worked();
    return answer;
  }

  /** Meanwhile no call waits for the service. */
  private async probeUntilAnswered(body: Call): Promise<void> {
    this.isSilent = true;
    this.service.failed(`no answer within ${this.timeouts.silenceMs / SECOND_MS} s`);
    while (this.isSilent) {
      void this.request({ ...body, aToken: 0, seconds: 1 }).then((result) => this.release(result));
      await setTimeout(this.timeouts.probeMs, undefined, { ref: false });
    }
  }

  private async release(result: ReserveResult | { failure: unknown }): Promise<void> {
    if (typeof result === "string" || !("id" in result)) return;
    // If this fails, the reservation runs to its time.
    await this.api.call("release", { params: { id: result.id } }).catch(() => undefined);
  }
}
