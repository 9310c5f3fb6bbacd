import type { ApiClient } from "../contract/client.ts";
import type { Replayed } from "../contract/parked.ts";
import type { ParkReason } from "../model/usage/event.ts";
import { atLeast, pluralize } from "./words.ts";

type ReplayTotals = Omit<Replayed, "next">;

/** Which parked rows to replay. With neither `ids` nor `reason`, all of them are replayed. */
export interface ReplayChoice {
  ids?: string[] | undefined;
  reason?: ParkReason | undefined;
}

/** The API replays one page of parked rows per request. This asks for every page, and adds up the results. */
export async function replayAll(
  api: ApiClient,
  body: ReplayChoice,
  onProgress?: (soFar: ReplayTotals) => void,
): Promise<ReplayTotals> {
  const totals = { counted: 0, duplicates: 0, reports: 0, parked: 0 };
  for await (const page of api.pages("replay", { body })) {
    for (const name of ["counted", "duplicates", "reports", "parked"] as const) totals[name] += page[name];
    onProgress?.(totals);
  }
  return totals;
}

/** Says what a replay did, and how many rows are parked now, those that it did not try included. */
export async function describeReplay(api: ApiClient, totals: ReplayTotals): Promise<string> {
  const { parked } = await api.call("status");
  const reports = totals.reports > 0 ? `, ${pluralize(totals.reports, "TMS report")} recorded` : "";
  return `${pluralize(totals.counted, "event")} counted, ${totals.duplicates} counted before${reports}, ${atLeast(parked)} still parked.`;
}
