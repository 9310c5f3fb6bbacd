import { entryOf } from "./collections.ts";

const DATE = { day: "numeric", month: "short", year: "numeric" } as const;
const CLOCK = { hour: "2-digit", minute: "2-digit" } as const;

const STYLES = {
  moment: { ...DATE, ...CLOCK, timeZoneName: "short" },
  second: { ...DATE, ...CLOCK, second: "2-digit", timeZoneName: "short" },
  day: DATE,
  shortDay: { day: "numeric", month: "short" },
  month: { month: "long", year: "numeric" },
  shortMonth: { month: "short", year: "numeric" },
  clock: CLOCK,
} satisfies Record<string, Intl.DateTimeFormatOptions>;

export type DateStyle = keyof typeof STYLES;

/** Formats are cached, because creating one takes far longer than using one. */
const formats = new Map<string, Intl.DateTimeFormat>();

/**
 * Writes a time for a person to read. For a plain day or month such as 2027-01-31, leave out `timeZone`: another zone
 * could shift it by a day.
 */
export function formatDate(at: string | number, style: DateStyle, timeZone = "UTC"): string {
  const create = (): Intl.DateTimeFormat => new Intl.DateTimeFormat("en-GB", { ...STYLES[style], timeZone });
  return entryOf(formats, `${style} ${timeZone}`, create).format(new Date(at));
}
