import { yearFirstReadings } from "../../base/date-spelling.ts";
import { addDays, dayAt, monthOf } from "../../base/day.ts";
import { DAY_MS, parseDate } from "../../base/time.ts";
import { type DayRange, thisMonth, wholeMonth } from "../../present/months.ts";
import { WrongUsage } from "../failure.ts";

export interface RangeOptions {
  month?: string;
  from?: string;
  until?: string;
}

/** The days that a report's options name; by default this month, as this machine's calendar has it. */
export function rangeOf({ month, from, until }: RangeOptions): DayRange {
  if (from === undefined && until !== undefined) throw new WrongUsage("--until: needs --from");
  if (from === undefined) {
    return wholeMonth(month === undefined ? thisMonth() : readMonth(month));
  }
  const first = readDay("--from", from);
  // No calendar is more than a day ahead of UTC.
  const end = until === undefined ? addDays(dayAt("UTC", Date.now()), 2) : readDay("--until", until);
  if (first < end) return { from: first, until: end };
  throw new WrongUsage(
    until === undefined ? "--from: is in the future" : "--until: is excluded, so it must be after --from",
  );
}

function readDay(option: string, spelling: string): string {
  const midnight = parseDate(spelling, "UTC");
  if (midnight !== undefined && midnight % DAY_MS === 0) return dayAt("UTC", midnight);
  throw new WrongUsage(
    yearFirstReadings(spelling).length > 1
      ? `${option}: its day and month are ambiguous, so write it year first, as 2027-01-31`
      : `${option}: must be a date such as 2027-01-31, with no time of day`,
  );
}

const YEAR_THEN_MONTH = /^(?<year>\d{4})[-/. ]?(?<month>\d\d?|[a-z]{3,9})$/i;
const MONTH_THEN_YEAR = /^(?<month>\d\d?|[a-z]{3,9})[-/., ]+(?<year>\d{4})$/i;

function readMonth(spelling: string): string {
  const text = spelling.trim();
  const { year, month = "" } = (YEAR_THEN_MONTH.exec(text) ?? MONTH_THEN_YEAR.exec(text))?.groups ?? {};
  const firstDay = /^\d/.test(month) ? `${year}-${month}-01` : `1 ${month} ${year}`;
  const midnight = parseDate(firstDay, "UTC");
  if (midnight === undefined) throw new WrongUsage("--month: must be a month and its year, such as 2027-01");
  return monthOf(dayAt("UTC", midnight));
}
