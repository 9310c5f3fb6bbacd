import { QueryCache, QueryClient, useQuery } from "@tanstack/preact-query";
import type { ApiClient } from "../../../contract/client.ts";
import type { Unreadable } from "../../../contract/lists.ts";
import { LeftOut } from "../../../present/left-out.ts";
import { codeOf, openApi } from "./connection.ts";

/** The key of the query that says who the user is. A page shows nothing else while that query is denied. */
export const USER_KEY = "user";

/** Whether the user's sign-in or link gives no access at all. */
export function isDenied(error: unknown): boolean {
  return ["signed-out", "no-group", "invalid-link"].includes(codeOf(error) ?? "");
}

export const queryClient: QueryClient = new QueryClient({
  // Without this, figures would stay on the page of a user who has lost access, until the next refresh.
  queryCache: new QueryCache({
    onError(error, { queryKey }) {
      if (isDenied(error) && queryKey[0] !== USER_KEY)
        void queryClient.invalidateQueries({ queryKey: [USER_KEY] }, { cancelRefetch: false });
    },
  }),
  defaultOptions: {
    queries: {
      // `ApiClient` does its own retries, and loopback works even when the browser is offline.
      retry: false,
      networkMode: "always",
      // It would compare up to 100,000 rows after each page.
      structuralSharing: false,
      // An answer is dropped once it leaves the page. It could otherwise come back beside newer ones.
      gcTime: 0,
      staleTime: Number.POSITIVE_INFINITY,
    },
  },
});

let refetchedAt = 0;

export function refetchAll(): void {
  refetchedAt = Date.now();
  void queryClient.invalidateQueries();
}

interface Progress<T> {
  value: T;
  isComplete: boolean;
  /** When its first page was asked for. */
  readAt: number;
}

interface Reading {
  readAt: number;
  tookMs: number;
  /** When the latest attempt to read it began, if that is under way, and otherwise when it ended. */
  triedAt: number;
  isBusy: boolean;
}

/** The times of each whole answer that is on the page. */
export function readings(): Reading[] {
  return queryClient.getQueriesData<Progress<unknown>>({ type: "active" }).flatMap(([key, data]) => {
    const state = queryClient.getQueryState(key);
    if (!data?.isComplete || !state) return [];
    const { dataUpdatedAt, errorUpdatedAt, fetchStatus } = state;
    const triedAt = Math.max(dataUpdatedAt, errorUpdatedAt, refetchedAt);
    return { readAt: data.readAt, tookMs: dataUpdatedAt - data.readAt, triedAt, isBusy: fetchStatus === "fetching" };
  });
}

export interface QueryState<T> {
  /** The answer so far, or undefined until its first page has arrived. */
  progress: Progress<T> | undefined;
  error: Error | null;
}

/** Returns one answer, or yields a fuller answer after each page. */
type Read<T> = (api: ApiClient) => Promise<T> | AsyncIterable<T>;

/**
 * Reads from the API while the component is shown. `key` is the cache key, so it must list all that `read` depends on.
 */
export function useApiQuery<T>(key: unknown[], read: Read<T>): QueryState<T> {
  const { data, error } = useQuery<Progress<T> | null>({
    queryKey: key,
    async queryFn({ signal }) {
      const readAt = Date.now();
      const answers = read(openApi(signal));
      if (answers instanceof Promise) return { value: await answers, isComplete: true, readAt };
      let latest: Progress<T> | undefined;
      for await (const value of answers) {
        signal.throwIfAborted();
        latest = { value, isComplete: false, readAt };
        // During a refresh, the earlier complete answer stays on screen instead of shrinking to the first page.
        if (!queryClient.getQueryData<Progress<T>>(key)?.isComplete) queryClient.setQueryData(key, latest);
      }
      return latest ? { ...latest, isComplete: true } : null;
    },
    // A user who returns to a failed view may just have renewed their credentials in another window.
    refetchOnWindowFocus: ({ state }) => state.status === "error" && "always",
  });
  // After a failure the earlier answer stays on screen, unless its subject or the user's access is gone.
  const isGone = codeOf(error) === "not-found" || isDenied(error);
  return { progress: isGone ? undefined : (data ?? undefined), error };
}

export interface List<T> {
  rows: T[];
  unreadable?: Unreadable[] | undefined;
  /** There are more rows than were read. */
  isTruncated?: boolean;
  /** What else the list lacks. */
  warning?: string | undefined;
}

interface Page<T> {
  items: T[];
  next: string | null;
  unreadable?: Unreadable[] | undefined;
}

/** Yields all the rows read so far after each page, and stops at `most` rows or `mostPages` pages. */
export async function* accumulatePages<P extends Page<unknown>>(
  pages: AsyncIterable<P>,
  most = Number.POSITIVE_INFINITY,
  mostPages = Number.POSITIVE_INFINITY,
): AsyncGenerator<List<P["items"][number]> & { lastPage: P }> {
  const leftOut = new LeftOut();
  let rows: P["items"][number][] = [];
  let pagesRead = 0;
  for await (const page of leftOut.watch(pages)) {
    rows = rows.concat(page.items);
    const isTruncated = (++pagesRead >= mostPages || rows.length >= most) && page.next !== null;
    yield { rows, unreadable: leftOut.unreadable, isTruncated, lastPage: page };
    if (isTruncated) return;
  }
}

/** The rows whose text contains `search`, in any letter case. An empty search keeps every row. */
export function matching<T>(rows: T[], search: string | undefined, textOf: (row: T) => string): T[] {
  const wanted = search?.trim().toLowerCase();
  return wanted ? rows.filter((row) => textOf(row).toLowerCase().includes(wanted)) : rows;
}
