import pMap from "p-map";
import type { DayRange } from "../base/calendar.ts";
import { idSchema } from "../base/fields.ts";
import { messageOf } from "../base/refusal.ts";
import { type ApiClient, ApiError, allItems } from "../contract/client.ts";
import type { Unreadable } from "../contract/lists.ts";
import type { Closed } from "../contract/routes/statements.ts";
import type { LicenseFilter } from "../model/catalog/license.ts";
import { LeftOut } from "./left-out.ts";

const LICENSES_AT_ONCE = 16;

export interface ClosedLicenses {
  closed: Closed[];
  failed: { license: string; detail: string }[];
}

/** Selects licenses by id, name and labels. With none of these it selects all. */
export interface LicenseChoice extends LicenseFilter {
  license: string | undefined;
}

export async function licensesToClose(
  api: ApiClient,
  { license, ...filter }: LicenseChoice,
): Promise<{ ids: string[]; unreadable?: Unreadable[] | undefined }> {
  if (license !== undefined) {
    // An id that does not exist is refused here, where it would otherwise only match nothing.
    await api.call("getLicense", { params: { id: license } });
    if ((filter.name ?? filter.labels) === undefined) return { ids: [license] };
  }
  const leftOut = new LeftOut();
  const sources = await allItems(leftOut.watch(api.pages("listLicenses", { params: filter })));
  const ids = sources.map(({ id }) => idSchema.parse(id));
  return { ids: ids.filter((id) => id === (license ?? id)), unreadable: leftOut.unreadable };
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

/** A bad range, a caller without the right to close, or an API out of reach would fail alike for every license. */
function isOwnFailure(error: unknown): boolean {
  return (
    error instanceof ApiError &&
    error.problem.code !== "foreign" &&
    ![400, 401, 403, 502].includes(error.problem.status)
  );
}
