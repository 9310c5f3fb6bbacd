import pMap from "p-map";
import type { DayRange } from "../base/calendar.ts";
import { messageOf } from "../base/refusal.ts";
import { type ApiClient, ApiError } from "../contract/client.ts";
import type { Closed } from "../contract/routes/statements.ts";

const LICENSES_AT_ONCE = 16;

export interface ClosedLicenses {
  closed: Closed[];
  failed: { license: string; detail: string }[];
}

/** Closes a range for each of these licenses. One that the API refuses or fails does not stop the others. */
export async function closeLicenses(
  api: ApiClient,
  licenses: string[],
  { dryRun, from, until }: DayRange & { dryRun: boolean },
): Promise<ClosedLicenses> {
  const closeOne = (id: string): Promise<Closed | ClosedLicenses["failed"][number]> =>
    api.call("close", { params: { id, dryRun }, body: { from, until } }).catch((error: unknown) => {
      if (!isOwnFailure(error)) throw error;
      return { license: id, detail: messageOf(error) };
    });
  const results = await pMap(licenses, closeOne, { concurrency: LICENSES_AT_ONCE });
  return {
    closed: results.filter((result) => "statements" in result),
    failed: results.filter((result) => "detail" in result),
  };
}

/** A bad range, or a caller without the right to close, would fail alike for every license. */
function isOwnFailure(error: unknown): boolean {
  return error instanceof ApiError && !["invalid-request", "foreign"].includes(error.problem.code);
}
