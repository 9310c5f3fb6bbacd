import type { LicenseOutlook } from "../../../../contract/reports.ts";
import { type QueryState, useApiQuery } from "../../data/queries.ts";
import { DEFAULT_DAYS } from "../../parts/range.tsx";

/** The props of each tab of a license. */
export interface LicenseProps {
  outlook: LicenseOutlook;
}

/** With the default `days`, the license's heading and its balance chart share one request. */
export function useOutlook(id: string, days = DEFAULT_DAYS): QueryState<LicenseOutlook> {
  return useApiQuery(["outlook", id, days], (api) => api.call("outlook", { params: { id, days } }));
}
