import { QueryClientProvider } from "@tanstack/preact-query";
import { render, type VNode } from "preact";
import { LocationProvider } from "preact-iso/router";
import { type Connection, connect } from "./data/connection.ts";
import { queryClient } from "./data/queries.ts";
import { keepFresh } from "./freshness.tsx";
import { watchScrolling } from "./scroll.ts";

/** Starts one of the three pages, which differ in how they reach the API and in what they show. */
export function startPage(connection: Connection, page: VNode): void {
  connect(connection);
  watchScrolling();
  keepFresh();
  render(
    <QueryClientProvider client={queryClient}>
      <LocationProvider>{page}</LocationProvider>
    </QueryClientProvider>,
    document.body,
  );
}
