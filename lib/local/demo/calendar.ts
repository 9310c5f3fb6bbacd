import { Temporal } from "temporal-polyfill";
import { addDays, dayAt } from "../../base/day.ts";

export const DAYS_OF_HISTORY = 60;

/** A customer's calendar, on which day 0 is today and day -1 yesterday. */
export class Calendar {
  constructor(
    readonly timezone: string,
    private readonly now: number,
  ) {}

  date(day: number): string {
    return addDays(dayAt(this.timezone, this.now), day);
  }

  startOf(day: number): number {
    return Temporal.PlainDate.from(this.date(day)).toZonedDateTime(this.timezone).epochMilliseconds;
  }

  isWeekend(day: number): boolean {
    return Temporal.PlainDate.from(this.date(day)).dayOfWeek > 5;
  }

  /** A start, at least two months back, for a monthly quota that is to renew on this day. */
  monthlyFrom(day: number): string {
    const renewal = Temporal.PlainDate.from(this.date(day));
    for (let months = 2; ; months++) {
      const from = renewal.subtract({ months });
      // A short month has no 31st.
      if (from.day === renewal.day) return from.toString();
    }
  }
}
