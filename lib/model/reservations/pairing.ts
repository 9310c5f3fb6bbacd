import { countLeading, groupBy } from "../../base/collections.ts";
import { SECOND_MS } from "../../base/time.ts";
import type { Reservation } from "./lifetime.ts";

/** How far Proxy's clock may be behind ours. */
const CLOCK_SLACK_MS = 5 * SECOND_MS;

/** An event that has just been counted. */
export interface FinishedCall {
  at: number;
  /** Its `keysDigest`. */
  keys: string;
}

/**
 * Pairs the events of one client, token and nexus with the reservations that they end. One that does not name its own
 * takes the smallest that was made by its time, and what stays reserved is never too little. One of the same end
 * user goes first, or a call would free another's limit and not its own.
 */
export class Pairing<R extends Reservation> {
  private readonly pairs = new Map<R, FinishedCall>();
  private readonly passedOver: R[] = [];
  /** By their `keys`. */
  private readonly waiting: Map<string, FinishedCall[]>;
  private readonly callCount: number;

  constructor(calls: FinishedCall[]) {
    this.waiting = groupBy(earliestFirst(calls), ({ keys }) => keys);
    this.callCount = calls.length;
  }

  /**
   * Offer them smallest first, and of equal ones the newest first. Ending the oldest would hand an abandoned reservation
   * on from call to call, and it would never expire.
   */
  offer(reservation: R): void {
    if (!this.pair(reservation, this.waiting.get(reservation.keys) ?? [])) this.passedOver.push(reservation);
  }

  /** No further offer can change the result. */
  get isComplete(): boolean {
    return this.pairs.size === this.callCount;
  }

  finish(): Map<R, FinishedCall> {
    const unpaired = earliestFirst([...this.waiting.values()].flat());
    for (const reservation of this.passedOver) this.pair(reservation, unpaired);
    return this.pairs;
  }

  /** Takes the earliest of `calls` that can end it, since a later event has more to choose from. */
  private pair(reservation: R, calls: FinishedCall[]): boolean {
    const tooEarly = countLeading(calls, ({ at }) => at < reservation.madeAt - CLOCK_SLACK_MS);
    const [call] = calls.splice(tooEarly, 1);
    if (call) this.pairs.set(reservation, call);
    return call !== undefined;
  }
}

function earliestFirst(calls: FinishedCall[]): FinishedCall[] {
  return calls.toSorted((a, b) => a.at - b.at);
}
