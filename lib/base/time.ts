import Big from "big.js";
import { Temporal } from "temporal-polyfill";
import * as z from "zod";
import { yearFirstReadings } from "./date-spelling.ts";
import { scalar } from "./fields.ts";

export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 3_600_000;
export const DAY_MS = 86_400_000;
/** Longer than a yearly quota. */
export const DEFAULT_DEDUPE_DAYS = 400;
/** Seconds, milliseconds, microseconds and nanoseconds, told apart by the number's size. */
const EPOCH_UNITS = [
  { from: 0, ms: 1000 },
  { from: 1e11, ms: 1 },
  { from: 1e14, ms: 0.001 },
  { from: 1e17, ms: 0.000001 },
] as const;
/**
 * Matches an epoch time. With an exponent it needs ten digits: a spreadsheet's 1.79914E+15 has already lost the
 * seconds.
 */
const EPOCH = /^(\d+(\.\d+)?|\d\.\d{9,}e\+?\d\d?)$/i;
/** A spreadsheet counts days from 1900, so a date that has lost its format reads 46388, or 46388.5 at noon. */
const SERIAL_DATE = /^\d{5}([.,]\d+)?$/;
const UNMARKED_DATE = /^\d{8}$/;
/** A time that a user gives must be before this, or the end of its day or window could have a year of five digits. */
export const YEAR_9999_MS = Date.UTC(9999, 0);
const LAST_MOMENT_MS = Date.UTC(9999, 11, 31, 23, 59, 59, 999);
const LONGEST_SPELLING = 64;
const ISO_LENGTH = "2027-01-31T09:00:00.000Z".length;

export function iso(ms: number): string {
  return new Date(ms).toISOString();
}

export function isoOrNull(ms: number | undefined): string | null {
  return ms === undefined ? null : iso(ms);
}

/** Reads a date, or a date and time, in any spelling that has only one meaning. With no offset it is in `zone`. */
export function parseDate(spelling: string, zone: string): number | undefined {
  if (spelling.length > LONGEST_SPELLING) return undefined;
  // Most events are stamped as `iso` writes, and `Date` reads that many times faster.
  const plain = spelling.length === ISO_LENGTH ? Date.parse(spelling) : Number.NaN;
  if (!Number.isNaN(plain) && iso(plain) === spelling) return plain;
  const direct = parseIso(spelling.trim(), zone);
  if (direct !== undefined) return direct;
  const [reading, another] = yearFirstReadings(spelling);
  return reading === undefined || another !== undefined ? undefined : parseIso(reading, zone);
}

function parseIso(spelling: string, zone: string): number | undefined {
  const text = spelling.replace(/ ?(UTC|GMT)$/i, "Z").replace(/ ([+-]\d\d(:?\d\d)?)$/, "$1");
  try {
    const hasOffset = /[T ].*(Z|[+-]\d)/i.test(text);
    const moment = hasOffset ? Temporal.Instant.from(text) : Temporal.PlainDateTime.from(text).toZonedDateTime(zone);
    return moment.epochMilliseconds <= LAST_MOMENT_MS ? moment.epochMilliseconds : undefined;
  } catch {
    return undefined;
  }
}

/** Reads an epoch time, or a date as `parseDate` does. */
export function parseTime(value: string | number, zone: string): number | undefined {
  const text = String(value).trim();
  // Each of these would pass for an epoch time of the early 1970s.
  if (SERIAL_DATE.test(text) || UNMARKED_DATE.test(text)) return undefined;
  if (typeof value === "number") return Number.isFinite(value) && value >= 0 ? epochMs(new Big(value)) : undefined;
  if (value.length > LONGEST_SPELLING) return /^[1-9]\d*$/.test(value) ? LAST_MOMENT_MS : undefined;
  if (EPOCH.test(text)) return epochMs(new Big(text));
  return parseDate(text, zone);
}

/**
 * Rounds down to milliseconds in exact decimals. A double would round the last nanoseconds of a day into the next day.
 */
function epochMs(epoch: Big): number {
  const { ms } = EPOCH_UNITS.findLast(({ from }) => epoch.gte(from)) ?? EPOCH_UNITS[0];
  return Math.min(epoch.times(ms).round(0, Big.roundDown).toNumber(), LAST_MOMENT_MS);
}

/** The fault of a value that is a spreadsheet's serial date. Undefined for any other value. */
export function serialDateFault(value: unknown): string | undefined {
  if ((typeof value !== "string" && typeof value !== "number") || !SERIAL_DATE.test(String(value).trim()))
    return undefined;
  return "is a spreadsheet's serial date, a count of days: format its column as yyyy-mm-dd hh:mm:ss, and save the file again";
}

function expectedOfTime(input: unknown): string {
  const isShort = typeof input === "number" || (typeof input === "string" && input.length <= LONGEST_SPELLING);
  const text = isShort ? String(input).trim() : "";
  if (UNMARKED_DATE.test(text))
    return "must be a time with one meaning: eight digits may be a date or epoch seconds, so write it as 2027-01-31";
  if (yearFirstReadings(text).length > 1)
    return "must be a time with one meaning: its day and month are ambiguous, so write it year first, as 2027-01-31";
  return serialDateFault(text) ?? "must be a time such as 2027-01-05T10:00:00Z, or epoch seconds";
}

export function timeSchema(zone: string): z.ZodType<number, string | number> {
  return scalar((value) => parseTime(value, zone), expectedOfTime);
}

function isZone(name: string): boolean {
  try {
    return name === "UTC" || Boolean(new Temporal.ZonedDateTime(0n, name));
  } catch {
    return false;
  }
}

export const zoneSchema = z.string().refine(isZone, "must be a time zone such as Europe/Berlin");
