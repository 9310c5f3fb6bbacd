import { useLocation } from "preact-iso/router";

// A view's whole state is in its address. Ids go in the query, since a path cannot hold one such as `..`.

export const PATHS = {
  licenses: "/",
  license: "/license",
  reports: "/reports",
  why: "/why-blocked",
  health: "/health",
} as const;

export type Query = Record<string, string | undefined>;

/** What is empty is left out. */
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
  /** This view with some changes. Unless they name a page, it is on its first. */
  withChanges(changes: Query): string;
  /** Goes there, with no new step in the browser's history. */
  change(changes: Query): void;
}

export function useAddress(): Address {
  const { path, query, route } = useLocation();
  const withChanges = (changes: Query): string => addressOf(path, { ...query, page: undefined, ...changes });
  return { path, query, withChanges, change: (changes) => route(withChanges(changes), true) };
}

export type Choices<T extends string> = readonly [readonly [T, string], ...(readonly [T, string])[]];

/** The choice that an address names, or else the first. */
export function chosen<T extends string>(choices: Choices<T>, asked: string | undefined): T {
  return (choices.find(([value]) => value === asked) ?? choices[0])[0];
}
