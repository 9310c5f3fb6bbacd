import { Temporal } from "temporal-polyfill";

export interface DayRange {
  from: string;
  /** Excluded. */
  until: string;
}

/** As this machine's calendar has it. */
export function thisMonth(): string {
  return Temporal.Now.plainDateISO().toPlainYearMonth().toString();
}

export function addMonths(month: string, months: number): string {
  return Temporal.PlainYearMonth.from(month).add({ months }).toString();
}

export function wholeMonth(month: string): DayRange {
  return { from: `${month}-01`, until: `${addMonths(month, 1)}-01` };
}
