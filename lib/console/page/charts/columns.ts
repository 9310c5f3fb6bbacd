import { Temporal } from "temporal-polyfill";
import { addDays, monthsOf } from "../../../base/calendar.ts";
import { formatDate } from "../../../base/format-date.ts";
import { HOUR_MS } from "../../../base/time.ts";
import { hourAt } from "../../../model/calls/groups.ts";
import type { ReportQuery } from "../../../present/report.ts";

/** What the bars of a stacked chart stand for: hours, days or months, each named as a report's rows name it. */
export interface Columns {
  step: "hour" | "day" | "month";
  names: string[];
  /** Such as "on 5 Jan 2027". */
  describe(name: string): string;
  /** Its label on the axis. */
  label(name: string): string;
}

/** `found` are the hours that have usage. Where a zone shifts by half an hour, counting on by hours would miss them. */
export function columnsOf(
  { from, until, by }: Omit<ReportQuery, "license">,
  zone: string,
  found: Iterable<string>,
): Columns {
  if (by.includes("month")) {
    return {
      step: "month",
      names: monthsOf(from, addDays(until, -1)),
      describe: (month) => `in ${formatDate(month, "month")}`,
      label: (month) => formatDate(month, "shortMonth"),
    };
  }
  if (by.includes("hour")) {
    const hours = new Set(found);
    const startOf = (day: string): number => Temporal.PlainDate.from(day).toZonedDateTime(zone).epochMilliseconds;
    for (let [at, end] = [startOf(from), startOf(until)]; at < end; at += HOUR_MS) hours.add(hourAt(at, zone));
    return {
      step: "hour",
      names: [...hours].sort((a, b) => Date.parse(a) - Date.parse(b)),
      describe: (hour) => `in the hour from ${formatDate(hour, "moment", zone)}`,
      label: (hour) => formatDate(hour, hour.includes("T00:00") ? "shortDay" : "clock", zone),
    };
  }
  const names: string[] = [];
  for (let day = from; day < until; day = addDays(day, 1)) names.push(day);
  return {
    step: "day",
    names,
    describe: (day) => `on ${formatDate(day, "day")}`,
    label: (day) => formatDate(day, "shortDay"),
  };
}
