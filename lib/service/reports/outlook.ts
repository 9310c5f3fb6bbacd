import { formatAmount } from "../../base/amount.ts";
import { DAY_MS, iso } from "../../base/time.ts";
import { windowAt } from "../../base/window.ts";
import type { LicenseOutlook } from "../../contract/reports.ts";
import { courseOfBalance } from "../../model/balance/course.ts";
import type { Draft } from "../../model/commit/draft.ts";
import { outlookOf } from "../../model/usage/outlook.ts";
import type { Core } from "../core.ts";
import { countBlocks, describeLicense, type UncountedRow } from "./overview.ts";

/** One license's row of the overview, with its balance over the last days and where that is heading. */
export async function readOutlook(core: Core, id: string, days: number): Promise<LicenseOutlook> {
  const described = await core.ledger.inspect(id, (draft) => describeOutlook(draft, days));
  return { ...described, blocks: await countBlocks(core, described) };
}

function describeOutlook(draft: Draft, days: number): UncountedRow & Omit<LicenseOutlook, "blocks"> {
  const { timezone } = draft.license;
  const outlook = outlookOf(draft);
  const { projection } = outlook;
  const points = courseOfBalance(draft, windowAt("day", timezone, draft.now - days * DAY_MS).from);
  return {
    ...describeLicense(draft, outlook),
    timezone,
    course: points.map(({ at, left }) => ({ at: iso(at), left: left === undefined ? null : formatAmount(left) })),
    projection: projection ? { at: iso(projection.at), left: formatAmount(projection.left) } : null,
  };
}
