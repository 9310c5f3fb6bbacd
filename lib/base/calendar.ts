import { LRUCache } from "lru-cache";
import { Temporal } from "temporal-polyfill";
import { DAY_MS, HOUR_MS, iso, SECOND_MS } from "./time.ts";

export const CALENDAR_INTERVALS = ["hour", "day", "week", "month"] as const;
type CalendarInterval = (typeof CALENDAR_INTERVALS)[number];
/** A unit of the license's calendar, or seconds counted from the Unix epoch. */
export type ClockInterval = CalendarInterval | number;
export type Interval = "quota" | ClockInterval;

/** Includes `from` and excludes `until`, both in epoch milliseconds. */
export interface Window {
  from: number;
  until: number;
}

export function contains(window: Window, at: number): boolean {
  return window.from <= at && at < window.until;
}

// Calendar arithmetic is slow, and most times fall in the same window as the one before, so the latest is cached.
const latest = /* @__PURE__ */ new LRUCache<string, Window>({ max: 1000 });

export function windowAt(interval: ClockInterval, zone: string, at: number): Window {
  if (typeof interval === "number") return aligned(at, interval * SECOND_MS, 0);
  const name = `${interval} ${zone}`;
  const known = latest.get(name);
  if (known && contains(known, at)) return known;
  const local = Temporal.Instant.fromEpochMilliseconds(at).toZonedDateTimeISO(zone);
  const window = interval === "hour" ? hourOf(local) : daysOf(interval, local);
  latest.set(name, window);
  return window;
}

function aligned(at: number, lengthMs: number, offsetMs: number): Window {
  const from = Math.floor((at + offsetMs) / lengthMs) * lengthMs - offsetMs;
  return { from, until: from + lengthMs };
}

/**
 * The local hour around a time. A change of UTC offset ends it, so a repeated hour is two windows, and a half-hour
 * shift leaves a short one.
 */
function hourOf(local: Temporal.ZonedDateTime): Window {
  const { from, until } = aligned(local.epochMilliseconds, HOUR_MS, local.offsetNanoseconds / 1e6);
  const before = local.add({ milliseconds: 1 }).getTimeZoneTransition("previous")?.epochMilliseconds ?? from;
  const after = local.getTimeZoneTransition("next")?.epochMilliseconds ?? until;
  return { from: Math.max(from, before), until: Math.min(until, after) };
}

function daysOf(interval: Exclude<CalendarInterval, "hour">, local: Temporal.ZonedDateTime): Window {
  const date = local.toPlainDate();
  const first = date.subtract({ days: { day: 0, week: date.dayOfWeek - 1, month: date.day - 1 }[interval] });
  const next = first.add({ day: { days: 1 }, week: { weeks: 1 }, month: { months: 1 } }[interval]);
  const startOf = (day: Temporal.PlainDate): number => day.toZonedDateTime(local.timeZoneId).epochMilliseconds;
  return { from: startOf(first), until: startOf(next) };
}

// Here a day is a local date, written as 2027-01-31, and a month is written as 2027-01.

const names = /* @__PURE__ */ new LRUCache<string, string>({ max: 1000 });

export function localDay(at: number, zone: string): string {
  return Temporal.Instant.fromEpochMilliseconds(at).toZonedDateTimeISO(zone).toPlainDate().toString();
}

/** `localDay` with a cache, for counting. */
export function dayAt(zone: string, at: number): string {
  const { from } = windowAt("day", zone, at);
  const key = `${from} ${zone}`;
  const day = names.get(key) ?? localDay(from, zone);
  names.set(key, day);
  return day;
}

/** A day that no calendar has passed at that moment, since none is more than a day ahead of UTC. */
export function latestDayAt(at: number): string {
  return addDays(dayAt("UTC", at), 1);
}

export interface DayRange {
  from: string;
  /** The day after the range's last day. */
  until: string;
}

/** A range that lacks a bound is open on that side. */
export function holdsDay({ from, until }: Partial<DayRange>, day: string): boolean {
  return (from === undefined || from <= day) && (until === undefined || day < until);
}

export function addDays(day: string, days: number): string {
  return iso(Date.parse(day) + days * DAY_MS).slice(0, 10);
}

export function monthOf(day: string): string {
  return day.slice(0, -3);
}

/** The months that hold the days from `first` to `last`, both included. */
export function monthsOf(first: string, last: string): string[] {
  const months: string[] = [];
  for (let day = first; day <= last; day = `${monthOf(addDays(`${monthOf(day)}-01`, 31))}-01`)
    months.push(monthOf(day));
  return months;
}
