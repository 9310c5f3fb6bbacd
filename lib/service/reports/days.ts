import * as z from "zod";
import type { Budget } from "../../base/clock.ts";
import { compareUtf8 } from "../../base/collections.ts";
import { idSchema } from "../../base/fields.ts";
import type { Report, ReportRow } from "../../contract/reports.ts";
import type { LicenseFilter } from "../../model/catalog/license.ts";
import type { LicenseView } from "../../model/commit/view.ts";
import {
  completeFrom,
  type DayGroup,
  type DayLevel,
  type DayQuery,
  dayBooksFor,
  daysOfOwner,
  groupDays,
  levelFor,
  metersCompleteFrom,
} from "../../model/usage/days.ts";
import { LICENSE_KEY } from "../../model/usage/scope.ts";
import type { Reader } from "../../store/license/ledger.ts";
import type { Core } from "../core.ts";
import { type Part, pageAcrossLicenses } from "./across-licenses.ts";
import { largePositionSchema, readLargeOwner } from "./large-owner.ts";
import { FIRST_PAGE_LICENSES, isAskedFor, namingOf } from "./lists.ts";

export interface ReportRequest extends DayQuery, LicenseFilter {
  license?: string | undefined;
  cursor?: string | undefined;
}

/** Where a report resumes. It goes license by license, and within a license in the order of the cells' keys. */
const positionSchema = z.object({
  license: idSchema,
  /** Earlier pages have covered the cells up to this key. */
  afterCell: z.string().min(1).max(1024).optional(),
  /** Set while the report is in the middle of the owner that ends at `afterCell`, which is read in pages of its own. */
  large: largePositionSchema.optional(),
  /** If a page had no room for all the rows made from its cells, the key of the last row that it held. */
  afterRow: z.string().optional(),
});
type Position = z.output<typeof positionSchema>;

type DaysPart = Part<ReportRow, Report["incomplete"][number], Position>;

/** The first read of a license is small, so that the user soon sees something. */
const CELLS_PER_PART = { first: 5000, later: 20_000 };
/** An owner with more cells than this, in a report by nexus, is read in pages of its own. */
const MOST_CELLS_OF_OWNER = 20_000;
/**
 * Licenses that were read ahead are wasted when the page fills, and a report by consumer or token fills a page quickly.
 */
const LICENSES_AT_ONCE: Record<DayLevel, number> = { license: 32, consumer: 4, token: 2 };

/** A page of usage by day. It holds everything that was committed before it was asked for. */
export async function reportDays(core: Core, request: ReportRequest, budget: Budget): Promise<Report> {
  const atOnce = LICENSES_AT_ONCE[levelFor(request.by)];
  const { items, notes, ...end } = await pageAcrossLicenses(core, request, budget, {
    positionSchema,
    pace: (start) =>
      start?.large ? { atOnce: 1, most: 1 } : { atOnce, most: start ? undefined : FIRST_PAGE_LICENSES },
    read: async (license, position = { license }) =>
      (await isAskedFor(core, license, request)) ? readPart(core, request, position) : undefined,
  });
  return { items, incomplete: notes, ...end };
}

/**
 * Says which figures lack data for `day`, because the license's days, or one of its meters, began to be kept only
 * later.
 */
export function incompleteAt(view: LicenseView, day: string): Report["incomplete"] {
  const starts = [[undefined, completeFrom(view)] as const, ...metersCompleteFrom(view)];
  return starts.flatMap(([meter, first]) =>
    first && day < first ? { license: view.license.id, ...namingOf(view.license), meter, completeFrom: first } : [],
  );
}

function readPart({ ledger }: Core, query: DayQuery, position: Position): Promise<DaysPart> {
  const { license, afterRow = "" } = position;
  return ledger.browse(license, async (reader) => {
    const { groups, next } = await readGroups(reader, query, position);
    const naming = await reader.ask((view) => namingOf(view.license));
    const rows = groups.filter(({ key }) => compareUtf8(key, afterRow) > 0).sort((a, b) => compareUtf8(a.key, b.key));
    return {
      items: rows.map(({ labels, used }) => ({ license, ...naming, ...labels, used })),
      notes: await reader.ask((view) => incompleteAt(view, query.from)),
      after: (count) => ({ ...position, afterRow: rows[count - 1]?.key }),
      next,
    };
  });
}

async function readGroups(
  reader: Reader,
  query: DayQuery,
  { license, afterCell, afterRow, large }: Position,
): Promise<{ groups: DayGroup[]; next: Position | undefined }> {
  const size = CELLS_PER_PART[afterCell === undefined ? "first" : "later"];
  const books = await reader.ask((view) => dayBooksFor(view, query));
  // A large owner's rows have keys of another form, so `afterRow` is dropped on the way in and on the way out.
  if (large) {
    const { groups, next } = await readLargeOwner({ reader, query, books, size }, large);
    return { groups, next: { license, afterCell, large: next, afterRow: next && afterRow } };
  }
  const isByNexus = query.by.includes("nexus");
  if (!isByNexus && levelFor(query.by) === "license") {
    const groups = await reader.ask((view) => groupDays(view, daysOfOwner(view, LICENSE_KEY, query), query));
    return { groups, next: undefined };
  }
  // An owner that has grown since some of its rows were given must still be finished in the same way.
  const isTooLarge = (owner: string, cells: number): boolean =>
    cells > MOST_CELLS_OF_OWNER && compareUtf8(owner, afterRow ?? "") > 0;
  const { keys, last, largeOwner } = await reader.listKeys({
    books,
    after: afterCell,
    size,
    wholeOwners: true,
    ...(isByNexus ? { isTooLarge } : { skipNexuses: true }),
  });
  const groups = await reader.ask((view) => groupDays(view, keys, query));
  if (last === undefined) return { groups, next: undefined };
  return {
    groups,
    next: { license, afterCell: last, ...(largeOwner ? { large: { owner: largeOwner } } : { afterRow }) },
  };
}
