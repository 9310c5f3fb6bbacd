import pLimit from "p-limit";
import { amountOrNull, formatAmount } from "../../base/amount.ts";
import { dayAt, windowAt } from "../../base/calendar.ts";
import { DAY_MS, iso } from "../../base/time.ts";
import type { GatewayBlock, StandingBlock } from "../../contract/blocks.ts";
import type { Unreadable } from "../../contract/lists.ts";
import type { LicenseOutlook, Naming, OverviewRow } from "../../contract/reports.ts";
import { courseOfBalance, outlookOf } from "../../model/balance/outlook.ts";
import { nearestPeriod } from "../../model/balance/periods.ts";
import { outrankedManual, withoutNote } from "../../model/blocks/block.ts";
import { metersOfCalls } from "../../model/calls/kept.ts";
import { type License, type LicenseFilter, passesFilter, withClients } from "../../model/catalog/license.ts";
import { NO_QUOTA } from "../../model/catalog/schema.ts";
import { type HistoryView, warningsOf, withCorrectionsJoined } from "../../model/commit/history.ts";
import type { Head } from "../../model/commit/state.ts";
import type { LicenseView } from "../../model/commit/view.ts";
import type { ReservedOf } from "../../model/reservations/admission.ts";
import { type ListedBlock, pageOfBlocks } from "../../store/license/block-records.ts";
import { pageOfLicenses, UnknownLicense } from "../../store/license/catalogs.ts";
import { pageOfHistory } from "../../store/license/history.ts";
import { JOURNALS_AT_ONCE } from "../../store/license/journal.ts";
import { type Page, type PageOptions, pageOfRows } from "../../store/paging.ts";
import { type Core, Skipped } from "../core.ts";
import { quotaUse, readReserved } from "./usage.ts";

const PAGE_BLOCKS = 1000;
const PAGE_LICENSES = 100;
const PAGE_COMMITS = 50;
/**
 * The size of the first page of lists that read each license's usage. It is small, so that the user soon sees
 * something.
 */
export const FIRST_PAGE_LICENSES = 100;

/** A page that spans licenses. A license that cannot be read is named in `unreadable`, and does not fail the page. */
export type PageOfMany<T> = Page<T> & { unreadable?: Unreadable[] | undefined };

export async function readLicense({ catalogs }: Core, id: string): Promise<{ license: License; etag: string }> {
  const { head, license } = await catalogs.current(id);
  if (!license || !head.catalog) throw new UnknownLicense(id);
  return { license, etag: head.catalog.etag };
}

/** A license's name and labels. Every row of a report repeats them, so empty labels are left out. */
export function namingOf({ name, labels }: License): Naming {
  return { name, labels: Object.keys(labels).length > 0 ? labels : undefined };
}

/** Whether a license passes the filter. This reads only its catalog, and nothing at all if the filter is empty. */
export async function isAskedFor(core: Core, id: string, filter: LicenseFilter): Promise<boolean> {
  if (filter.name === undefined && filter.labels === undefined) return true;
  return passesFilter((await readLicense(core, id)).license, filter);
}

/** Reads a page of licenses, and makes a row for each that passes the filter. */
export async function mapLicenses<T>(
  core: Core,
  options: PageOptions & LicenseFilter & { evenIfDeleted?: boolean },
  rowOf: (id: string) => Promise<T>,
): Promise<PageOfMany<T>> {
  const skipped = new Skipped(core);
  const limit = pLimit(JOURNALS_AT_ONCE);
  const rowsOf = async ({ id, isDeleted }: { id: string; isDeleted: boolean }): Promise<T[]> => {
    if (isDeleted && !options.evenIfDeleted) return [];
    const read = async (): Promise<T[]> => ((await isAskedFor(core, id, options)) ? [await limit(rowOf, id)] : []);
    return (await skipped.attempt(id, read)) ?? [];
  };
  return { ...(await pageOfRows(await pageOfLicenses(core.db, options), rowsOf)), unreadable: skipped.unreadable };
}

export function listLicenses<T>(
  core: Core,
  cursor: string | undefined,
  view: (license: License, head: Head) => T,
  options: LicenseFilter & { evenIfDeleted?: boolean },
): Promise<PageOfMany<T>> {
  return mapLicenses(core, { ...options, cursor, size: PAGE_LICENSES }, async (id) => {
    const {
      head,
      tombstone,
      license = options.evenIfDeleted ? tombstone : undefined,
    } = await core.catalogs.current(id);
    if (!license) throw new UnknownLicense(id);
    return view(license, head);
  });
}

/** Lists blocks for gateways. Operators' notes are private, so they are left out. */
export async function listBlocks(
  core: Core,
  license: string | undefined,
  cursor?: string,
): Promise<PageOfMany<GatewayBlock>> {
  const page = await listBlocksWithNotes(core, license, cursor);
  const items = page.items.map(({ version, outrankedManual: manual, ...block }) => ({
    ...withoutNote(block),
    version,
    outrankedManual: manual && { message: manual.message, until: manual.until },
  }));
  return { ...page, items };
}

export async function listBlocksWithNotes(
  core: Core,
  license: string | undefined,
  cursor?: string,
): Promise<PageOfMany<StandingBlock>> {
  if (license !== undefined) await readLicense(core, license);
  const licenseOf = core.catalogs.reader();
  const skipped = new Skipped(core);
  const rowsOf = async (listed: ListedBlock): Promise<StandingBlock[]> => {
    const { record, version } = listed.read();
    if (!record.block) return [];
    const block = withClients(record.block, await licenseOf(listed.license, version));
    return [{ ...block, version, outrankedManual: outrankedManual(record) }];
  };
  const page = await pageOfBlocks(core.db, { license }, { cursor, size: PAGE_BLOCKS });
  const blocks = await pageOfRows(
    page,
    async (listed) => (await skipped.attempt(listed.license, () => rowsOf(listed))) ?? [],
  );
  return { ...blocks, unreadable: skipped.unreadable };
}

/** Lists a license's history, newest first. */
export async function listHistory(core: Core, id: string, cursor?: string): Promise<Page<HistoryView>> {
  await readLicense(core, id);
  const stored = await pageOfHistory(core.db, id, { cursor, size: PAGE_COMMITS });
  const { items, next } = await pageOfRows(stored, async ({ at, by, why, entries }) => {
    const stamp = { at: iso(at), by, why };
    const views = entries.flatMap((entry): HistoryView[] =>
      entry.type === "warning"
        ? warningsOf(entry).map((warning) => ({ ...stamp, type: "warning", ...warning }))
        : [{ ...stamp, ...entry }],
    );
    return views.reverse();
  });
  return { items: withCorrectionsJoined(items), next };
}

const PAGE_OVERVIEW = 500;
const MOST_RECORDS_COUNTED = 1000;

/** Each license's use, what is left, and when it runs out. */
export function readOverview(
  core: Core,
  request: LicenseFilter & { cursor?: string | undefined },
): Promise<PageOfMany<OverviewRow>> {
  const size = request.cursor === undefined ? FIRST_PAGE_LICENSES : PAGE_OVERVIEW;
  return mapLicenses(core, { ...request, size }, async (id) => {
    const row = await core.ledger.inspect(id, describeLicense);
    return { ...row, blocks: await countBlocks(core, row) };
  });
}

/**
 * A row whose `blocks` is the count kept in the head, or null if the head keeps none and the records must be counted.
 */
export type UncountedRow = Omit<OverviewRow, "blocks"> & { blocks: number | null };

function describeLicense(view: LicenseView, outlook = outlookOf(view), reservedOf?: ReservedOf): UncountedRow {
  const { license, head, state, now } = view;
  const { left, dailyAverage, runsOutOn } = outlook;
  const block = head.blocks === 0 ? undefined : state.blockRecord({ license: license.id })?.block;
  const end = license.quotas.at(-1)?.until ?? Number.POSITIVE_INFINITY;
  return {
    license: license.id,
    name: license.name,
    labels: license.labels,
    enforcement: license.enforcement,
    today: dayAt(license.timezone, now),
    quota: quotaUse(view, view.period?.id ?? NO_QUOTA, reservedOf),
    left: amountOrNull(left),
    blocks: head.blocks,
    block: block ?? null,
    dailyAverage: amountOrNull(dailyAverage),
    runsOutOn: runsOutOn ?? null,
    endsAt: Number.isFinite(end) ? iso(end) : null,
    endsOn: Number.isFinite(end) ? dayAt(license.timezone, end) : null,
  };
}

async function countBlocks({ db }: Core, { license, blocks }: UncountedRow): Promise<OverviewRow["blocks"]> {
  if (blocks !== null) return { count: blocks, more: false };
  const { items, next } = await pageOfBlocks(db, { license }, { size: MOST_RECORDS_COUNTED });
  return { count: items.filter((listed) => listed.read().record.block).length, more: next !== null };
}

/** One license's row of the overview, with its balance over the last days and where that is heading. */
export async function readOutlook(core: Core, id: string, days: number): Promise<LicenseOutlook> {
  const described = await core.ledger.browse(id, async (reader) => {
    const reservedOf = await readReserved(core, await reader.ask(({ head }) => head), [{ license: id }]);
    return reader.ask((view) => describeOutlook(view, days, reservedOf));
  });
  return { ...described, blocks: await countBlocks(core, described) };
}

function describeOutlook(
  view: LicenseView,
  days: number,
  reservedOf?: ReservedOf,
): UncountedRow & Omit<LicenseOutlook, "blocks"> {
  const { timezone, quotas, pers, keep } = view.license;
  const latest = quotas.findLast(({ from }) => from <= view.now);
  const outlook = outlookOf(view);
  const { projection } = outlook;
  const points = courseOfBalance(view, windowAt("day", timezone, view.now - days * DAY_MS).from);
  return {
    ...describeLicense(view, outlook, reservedOf),
    timezone,
    latestPeriod: latest ? nearestPeriod(latest, view.now).id : null,
    pers,
    keep,
    meters: metersOfCalls(view.license),
    course: points.map(({ at, left }) => ({ at: iso(at), left: amountOrNull(left) })),
    projection: projection ? { at: iso(projection.at), left: formatAmount(projection.left) } : null,
  };
}
