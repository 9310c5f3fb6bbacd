import type { Amount } from "../../base/amount.ts";
import { addDays, dayAt, monthOf } from "../../base/day.ts";
import { DAY_MS } from "../../base/time.ts";
import { fundsOf } from "../balance/balance.ts";
import type { Draft } from "../commit/draft.ts";
import { completeFrom, dayBook, dayKey } from "./days.ts";

const DAYS_AVERAGED = 7;

export interface Outlook {
  /** Of the active period and the valid grants; undefined if there is none, or it has no cap. */
  left: Amount | undefined;
  /** Undefined until one whole day has been kept. */
  dailyAverage: Amount | undefined;
  /** Undefined if, at that rate, the period ends first. */
  runsOutOn: string | undefined;
  /** Where that rate leads: to nothing left, or to the end of the period. */
  projection?: { at: number; left: Amount };
}

/** How fast a license uses its quota, going by the last seven whole days. */
export function outlookOf(draft: Draft): Outlook {
  const { license, period, tally, now } = draft;
  const today = dayAt(license.timezone, now);
  const firstKept = completeFrom(draft);
  const days = Array.from({ length: DAYS_AVERAGED }, (_, back) => addDays(today, -1 - back)).filter(
    (day) => firstKept === undefined || day >= firstKept,
  );
  const usedOn = (day: string): Amount =>
    tally.amountAt(dayBook("license", monthOf(day)), dayKey("license", { day }), "aToken");
  const total = days.reduce((sum, day) => sum + usedOn(day), 0n);
  const dailyAverage = days.length > 0 ? total / BigInt(days.length) : undefined;
  const left = period && fundsOf(draft, period)?.left;
  if (!period || left === undefined) return { left: undefined, dailyAverage, runsOutOn: undefined };
  if (left === 0n) return { left, dailyAverage, runsOutOn: today };
  const runsOutAt = total > 0n ? now + Number((left * BigInt(days.length * DAY_MS)) / total) : Number.POSITIVE_INFINITY;
  if (runsOutAt < period.until) {
    return {
      left,
      dailyAverage,
      runsOutOn: dayAt(license.timezone, runsOutAt),
      projection: { at: runsOutAt, left: 0n },
    };
  }
  if (dailyAverage === undefined) return { left, dailyAverage, runsOutOn: undefined };
  const stillToUse = total > 0n ? (dailyAverage * BigInt(period.until - now)) / BigInt(DAY_MS) : 0n;
  return { left, dailyAverage, runsOutOn: undefined, projection: { at: period.until, left: left - stillToUse } };
}
