import { useLocation } from "preact-iso/router";
import { addDays, type DayRange } from "../../base/calendar.ts";
import { type ReportRow, reportParams } from "../../contract/reports.ts";
import { wholeMonth } from "../../present/report.ts";

// The address holds a view's whole state, so that it can be shared. Ids go in the query, since a browser would rewrite
// a path that held an id such as `..`.

/** The path of the folder that has the page's files, with its last slash. */
export const FOLDER = new URL(".", import.meta.url).pathname;

export const PATHS = {
  licenses: FOLDER,
  license: `${FOLDER}license`,
  reports: `${FOLDER}reports`,
  why: `${FOLDER}why-blocked`,
  health: `${FOLDER}health`,
};

export type Query = Record<string, string | undefined>;

/** Builds an address, leaving out the parameters that are empty. */
export function addressOf(path: string, query: Record<string, unknown>): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) search.set(name, String(value));
  return search.size > 0 ? `${path}?${search}` : path;
}

export function licenseAddress(id: string, query: Record<string, unknown> = {}): string {
  return addressOf(PATHS.license, { id, ...query });
}

interface Address {
  path: string;
  query: Query;
  /** The current address with some parameters changed. Tables go back to page 1, unless `changes` names a page. */
  withChanges(changes: Query): string;
  /** Goes to the address that `withChanges` gives, without adding an entry to the browser's history. */
  change(changes: Query): void;
}

export function useAddress(): Address {
  const { path: trimmed, query, route } = useLocation();
  // The router drops a path's last slash.
  const path = `${trimmed}/` === FOLDER ? FOLDER : trimmed;
  // A customer's secret is in the fragment. Without it, a reload or a bookmark would not work.
  const withChanges = (changes: Query): string =>
    addressOf(path, { ...query, page: undefined, ...changes }) + location.hash;
  return { path, query, withChanges, change: (changes) => route(withChanges(changes), true) };
}

export type Choices<T extends string> = readonly [readonly [T, string], ...(readonly [T, string])[]];

/** Returns `asked` if it is one of the choices, and otherwise the first choice. */
export function chosen<T extends string>(choices: Choices<T>, asked: string | undefined): T {
  return (choices.find(([value]) => value === asked) ?? choices[0])[0];
}

export const [EARLIEST_DAY, LATEST_DAY] = ["2000-01-01", "2099-12-31"];

/** Returns a parameter's text if it is a day that the page can show. */
export function dayIn(text: string | undefined): string | undefined {
  const day = reportParams.shape.from.safeParse(text).data;
  return day !== undefined && day >= EARLIEST_DAY && day <= LATEST_DAY ? day : undefined;
}

/** A range as the address has it, which is with its last day. It replaces any hour that was chosen. */
export function daysQuery({ from, until }: DayRange): Query {
  return { from, through: addDays(until, -1), hour: undefined };
}

/** The calls behind a row of a report over `range`. */
export function callsAddress(row: Omit<ReportRow, "used">, range: DayRange): string {
  const { license, consumer, token, nexus, hour, month, day = hour?.slice(0, 10) } = row;
  const own = day ? { from: day, until: addDays(day, 1) } : month ? wholeMonth(month) : range;
  // A month may reach past the range. What two ranges share lies between the middle two of their four ends.
  const [, from = range.from, until = range.until] = [own.from, own.until, range.from, range.until].sort();
  const fields = Object.fromEntries(Object.entries(row).filter(([name]) => name.startsWith("field:")));
  return licenseAddress(license, {
    view: "calls",
    ...daysQuery({ from, until }),
    hour,
    consumer,
    token,
    nexus,
    ...fields,
  });
}

/**
 * Parses a parameter's `name=value&…`, or throws an error that starts with `title`. `URLSearchParams` would turn the
 * `+` of an e-mail address into a space.
 */
export function pairsIn(title: string, text = ""): Record<string, string> {
  const pairs = text.split("&").filter((pair) => pair.trim());
  return Object.fromEntries(
    pairs.map((pair) => {
      const [name = "", ...value] = pair.split("=");
      if (value.length === 0) throw new Error(`${title} must be name=value, with & between them.`);
      return [name.trim(), value.join("=")];
    }),
  );
}
