import type { CustomerBlock, CustomerLimit } from "../../../contract/customer.ts";
import { accumulatePages, type List, type QueryState, useApiQuery } from "../data/queries.ts";
import { fullness } from "../parts/values.tsx";

/** A page may be empty, as when it covers other consumers' tokens. Reading on would use up the link's requests. */
export const MOST_PAGES = 5;

export function useBlocks(token?: string): QueryState<List<CustomerBlock>> {
  return useApiQuery(["blocks", token], (api) =>
    accumulatePages(api.pages("customerBlocks", { params: { token } }), undefined, MOST_PAGES),
  );
}

export function useLimits(token?: string): QueryState<List<CustomerLimit>> {
  return useApiQuery(["limits", token], (api) =>
    accumulatePages(api.pages("customerLimits", { params: { token } }), undefined, MOST_PAGES),
  );
}

const shareUsed = ({ used, limit, reached }: CustomerLimit): number => (used ? fullness(used, limit) : Number(reached));

export function fullestFirst(limits: CustomerLimit[]): CustomerLimit[] {
  return limits.toSorted((a, b) => shareUsed(b) - shareUsed(a));
}
