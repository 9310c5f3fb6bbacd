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
const LAST_MOMENT_MS = Date.UTC(9999, 11, 31, 23, 59, 59, 999);
const LONGEST_SPELLING = 64;
const ISO_LENGTH = "2027-01-31T09:00:00.000Z".length;

export function iso(ms: number): string {
  return new Date(ms).toISOString();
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
  if (typeof value === "number") return Number.isFinite(value) && value >= 0 ? epochMs(new Big(value)) : undefined;
  if (value.length > LONGEST_SPELLING) return /^[1-9]\d*$/.test(value) ? LAST_MOMENT_MS : undefined;
  const text = value.trim();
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

export function timeSchema(zone: string): z.ZodType<number, string | number> {
  const expected = (input: unknown): string =>
    typeof input === "string" && input.length <= LONGEST_SPELLING && yearFirstReadings(input).length > 1
      ? "must be a time with one meaning: its day and month are ambiguous, so write it year first, as 2027-01-31"
      : "must be a time such as 2027-01-05T10:00:00Z, or epoch seconds";
  return scalar((value) => parseTime(value, zone), expected);
}

function isZone(name: string): boolean {
  try {
    return name === "UTC" || Boolean(new Temporal.ZonedDateTime(0n, name));
  } catch {
    return false;
  }
}

export const zoneSchema = z.string().refine(isZone, "must be a time zone such as Europe/Berlin");
