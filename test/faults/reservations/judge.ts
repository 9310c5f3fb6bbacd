import assert from "node:assert/strict";
import { heldOf, isSameCaller, limitsOn, shares, usedOf } from "./rules.ts";

/** No instance's clock is further than this from the true time. */
export const SKEW_MS = 3000;
const SLACK_MS = 5000;
const NEVER = Number.POSITIVE_INFINITY;

/** `turn` orders what happened. `ms` is the true time. */
export interface Moment {
  turn: number;
  ms: number;
}

export interface Span {
  start: Moment;
  end: Moment;
  /** It answered, and left nothing undone. */
  isClean: boolean;
}

/** One request to reserve. From the store the judge takes only when its item was written and deleted, and by whom. */
export interface Attempt extends Span {
  call: object;
  answer?: object;
  item?: { putAt: Moment; madeAt: number; expiresAt: number; deletedAt?: Moment; deletedBy?: Batch | Span };
}

export interface Batch extends Span {
  /** The events that this invocation counted. */
  counted: object[];
}

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
const describe = (limit, call) => `${limit.max} ${limit.meter} of ${limit.kind} ${limit.of(call)}`;

/** Holds the answers against the least and the most that can have been used and reserved at the time. */
export class Judge {
  readonly attempts: Attempt[] = [];
  readonly batches: Batch[] = [];

  constructor(private readonly limits) {}

  judgeAll() {
    for (const attempt of this.attempts) {
      if (attempt.item) this.judgeAdmission(attempt);
      if (attempt.answer?.allowed === false) this.judgeRefusal(attempt);
    }
    for (const batch of this.batches) this.judgeEndings(batch);
  }

  /** For a call that was made while nothing else ran, and held no aToken. */
  judgeRemaining(probe: Attempt) {
    for (const { meter, remaining } of probe.answer.remaining ?? []) {
      const own = limitsOn(this.limits, probe.call).filter((limit) => limit.meter === meter);
      const left = (reserved) => {
        const room = (limit) =>
          limit.max - this.used(limit, probe.call, () => true) - this.held(limit, [probe, ...reserved(limit)]);
        return Math.max(0, Math.min(...own.map(room)));
      };
      const least = left((limit) => this.maybeHeld(limit, probe));
      const most = left((limit) => this.surelyHeld(limit, probe.call, probe.start));
      assert(least <= remaining && remaining <= most, `${remaining} ${meter} remain, and not ${least} to ${most}`);
    }
  }

  /** Whichever of the reservations that stand was admitted last, it must have had room beside the others. */
  private judgeAdmission({ call, item }: Attempt) {
    for (const limit of limitsOn(this.limits, call)) {
      const standing = this.surelyHeld(limit, call, item.putAt);
      const mayBeLast = standing.filter((one) => standing.every(({ start }) => start.turn < one.item.putAt.turn));
      const hadRoom = (last: Attempt) => {
        const others = standing.filter((each) => each !== last);
        const used = this.used(limit, call, ({ end }) => end.turn < last.start.turn);
        return used + this.turningIntoUsage(limit, last, item.putAt) + this.held(limit, others) < limit.max;
      };
      assert(standing.length === 0 || mayBeLast.some(hadRoom), `a call was admitted past ${describe(limit, call)}`);
    }
  }

  /** What events ended while `last` was decided. It must have seen each as reserved, or as used. */
  private turningIntoUsage(limit, last: Attempt, until: Moment) {
    const ended = this.surelyHeld(limit, last.call, { turn: last.start.turn, ms: until.ms }).filter(
      ({ item }) => item.deletedBy?.counted && item.deletedAt.turn <= until.turn,
    );
    const leastOf = ({ call, item }: Attempt) => {
      const events = item.deletedBy.counted.filter((event) => isSameCaller(event, call));
      const amounts = events.map((event) => (shares(limit, event, call) ? usedOf(limit, event) : 0));
      return Math.min(heldOf(this.limits, limit, call), ...amounts);
    };
    return sum(ended.map(leastOf));
  }

  private judgeRefusal(attempt: Attempt) {
    const { call, answer, end } = attempt;
    const { reason, meter, limit: max } = answer.block;
    const named = limitsOn(this.limits, call).filter((limit) => limit.meter === meter && limit.max === Number(max));
    const mayBeFull = (limit) => {
      const reserved = reason === "Calls in flight" ? this.held(limit, this.maybeHeld(limit, attempt)) : 0;
      return this.used(limit, call, ({ start }) => start.turn < end.turn) + reserved >= limit.max;
    };
    assert(named.some(mayBeFull), `a call was refused with room to spare: ${answer.block.message}`);
  }

  private judgeEndings(batch: Batch) {
    const isLive = ({ item }: Attempt) => item?.expiresAt > batch.end.ms + SKEW_MS;
    const isNamed = ({ answer }: Attempt) => answer && batch.counted.some((event) => event.reservationId === answer.id);
    const deleted = this.attempts.filter((each) => each.item?.deletedBy === batch && !isNamed(each));
    const eventsOf = ({ call }: Attempt) =>
      batch.counted.filter((event) => !event.reservationId && isSameCaller(event, call));
    const ofCaller = (some: Attempt[], { call }: Attempt) => some.filter((each) => isSameCaller(each.call, call));
    for (const ended of deleted.filter(isLive)) {
      const inTime = eventsOf(ended).filter(({ timestamp }) => Date.parse(timestamp) + SLACK_MS >= ended.item.madeAt);
      const later = ofCaller(deleted.filter(isLive), ended).filter(({ item }) => item.madeAt >= ended.item.madeAt);
      assert(later.length <= inTime.length, "a reservation was ended with no event of its own");
    }
    const stoodThroughout = ({ item }: Attempt) =>
      item?.putAt.turn < batch.start.turn && (item.deletedAt?.turn ?? NEVER) > batch.end.turn;
    for (const left of batch.isClean ? this.attempts.filter(stoodThroughout).filter(isLive) : []) {
      assert(!isNamed(left), "an event left the reservation that it named");
      const countsAt = ({ timestamp }) => Math.min(Date.parse(timestamp), batch.start.ms - SKEW_MS);
      const inTime = eventsOf(left).filter((event) => countsAt(event) + SLACK_MS >= left.item.madeAt);
      assert(inTime.length <= ofCaller(deleted, left).length, "an event left its reservation standing");
    }
  }

  private used(limit, call, isCounted: (batch: Batch) => boolean) {
    const events = this.batches.filter(isCounted).flatMap(({ counted }) => counted);
    return sum(events.filter((event) => shares(limit, event, call)).map((event) => usedOf(limit, event)));
  }

  private held(limit, attempts: Attempt[]) {
    return sum(attempts.map(({ call }) => heldOf(this.limits, limit, call)));
  }

  private surelyHeld(limit, call, { turn, ms }: Moment) {
    const stands = ({ putAt, deletedAt, expiresAt }) =>
      putAt.turn <= turn && (deletedAt?.turn ?? NEVER) > turn && expiresAt > ms + SKEW_MS;
    return this.attempts.filter((each) => shares(limit, each.call, call) && each.item && stands(each.item));
  }

  /** Whatever has crashed, that is nothing whose seconds were up. */
  private maybeHeld(limit, asker: Attempt) {
    const isOver = ({ call, item, end, isClean }: Attempt) => {
      const expiresAt = item?.expiresAt ?? end.ms + SKEW_MS + call.seconds * 1000;
      if (expiresAt + SKEW_MS <= asker.start.ms) return true;
      const last = item ? item.deletedBy : { end, isClean };
      // A fast clock takes it for expired, and subtracts nothing.
      const isSubtracted = last?.isClean && (!item || expiresAt > last.end.ms + SKEW_MS);
      return isSubtracted && last.end.turn < asker.start.turn;
    };
    const others = this.attempts.filter((each) => each !== asker && shares(limit, each.call, asker.call));
    return others.filter((each) => each.start.turn < asker.end.turn && !isOver(each));
  }
}
