import { useLocation } from "preact-iso/router";
import { addDays } from "../../base/calendar.ts";
import { reportParams } from "../../contract/reports.ts";
import type { DayRange } from "../../present/report.ts";

// The address holds a view's whole state, so that it can be shared. Ids go in the query, since a browser would rewrite
// a path that held an id such as `..`.

export const PATHS = {
  licenses: "/",
  license: "/license",
  reports: "/reports",
  why: "/why-blocked",
  health: "/health",
} as const;

export type Query = Record<string, string | undefined>;

/** Builds an address, leaving out the parameters that are empty. */
export function addressOf(path: string, query: Query): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) search.set(name, value);
  return search.size > 0 ? `${path}?${search}` : path;
}

export function licenseAddress(id: string, query: Query = {}): string {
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
  const { path, query, route } = useLocation();
  const withChanges = (changes: Query): string => addressOf(path, { ...query, page: undefined, ...changes });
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

/** A range as the address has it, which is with its last day. */
export function daysQuery({ from, until }: DayRange): Query {
  return { from, through: addDays(until, -1) };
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
