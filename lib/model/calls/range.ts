import { addDays, contains, type DayRange, dayAt, holdsDay, type Window } from "../../base/calendar.ts";
import { Refusal } from "../../base/refusal.ts";
import { DAY_MS, HOUR_MS, parseTime, YEAR_9999_MS } from "../../base/time.ts";

/** The calls that were counted under these days, and whose times lie between these. Each `until` is excluded. */
export interface CallRange {
  days: DayRange;
  times: Window;
}

export const ALL_TIMES: Window = { from: Number.NEGATIVE_INFINITY, until: Number.POSITIVE_INFINITY };

const LAST_DAY = "9999-12-31";
const HAS_TIME_OF_DAY = /:|\dT\d|^\d{9}/i;

/** Whether text names a date or a time that a range can start or end at. */
export function isBound(text: string): boolean {
  // A year, such as 2027, would pass for an epoch time in 1970.
  return !/^\d{1,7}$/.test(text.trim()) && (parseTime(text, "UTC") ?? YEAR_9999_MS) < YEAR_9999_MS;
}

function readBound(text: string | undefined, zone: string): { day?: string; at?: number } {
  if (text === undefined) return {};
  const inUtc = parseTime(text, "UTC") ?? 0;
  const isDate = inUtc % DAY_MS === 0 && !HAS_TIME_OF_DAY.test(text.trim());
  return isDate ? { day: dayAt("UTC", inUtc) } : { at: parseTime(text, zone) ?? inUtc };
}

/** Reads a range's ends, each a date on the license's calendar or a time. An end that is left out is open. */
export function readRange(bounds: { from?: string | undefined; until?: string | undefined }, zone: string): CallRange {
  const [from, until] = [readBound(bounds.from, zone), readBound(bounds.until, zone)];
  const [start, end] = [bounds.from, bounds.until].map((text) => (text === undefined ? text : parseTime(text, zone)));
  if (start !== undefined && end !== undefined && start >= end)
    throw new Refusal("invalid-request", "until: is excluded, so it must be after from");
  // A call keeps the day that it was counted under, and the license's time zone may have changed since. No zone is
  // more than 14 hours from UTC.
  const dayNear = (at: number, hours: number): string => dayAt("UTC", at + hours * HOUR_MS);
  return {
    days: {
      from: from.day ?? (from.at === undefined ? "" : dayNear(from.at, -14)),
      until: until.day ?? (until.at === undefined ? LAST_DAY : addDays(dayNear(until.at, 14), 1)),
    },
    times: { from: from.at ?? ALL_TIMES.from, until: until.at ?? ALL_TIMES.until },
  };
}

/** Whether a range holds a call that was counted under this day and at this time. */
export function holds({ days, times }: CallRange, day: string, at: number): boolean {
  return holdsDay(days, day) && contains(times, at);
}

export function reachesBefore({ days, times }: CallRange, day: string, zone: string): boolean {
  return (Number.isFinite(times.from) ? dayAt(zone, times.from) : days.from) < day;
}
