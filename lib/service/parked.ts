import pMap from "p-map";
import type { Budget } from "../base/clock.ts";
import { groupBy, isRepeat } from "../base/collections.ts";
import { splitRows } from "../base/json.ts";
import { Refusal } from "../base/refusal.ts";
import { iso } from "../base/time.ts";
import type { ParkedDetail, ParkedRow, Replayed } from "../contract/parked.ts";
import { clientOf, type ParkReason, readFields } from "../model/usage/event.ts";
import { ignoreUnreadable } from "../store/faults.ts";
import { readMarker } from "../store/license/markers.ts";
import type { Page } from "../store/paging.ts";
import {
  inArrivalOrder,
  type Parked,
  type Parking,
  pageOfParked,
  park,
  parkedContent,
  parkedId,
  readParked,
  shortenParked,
  unpark,
} from "../store/parked/rows.ts";
import type { Core } from "./core.ts";
import { recordReports } from "./delivery/tms.ts";
import type { Counting } from "./ingest/counting.ts";
import { type Rejected, type Row, summarize } from "./ingest/entries.ts";

/**
 * A batch's rows beyond this many are parked as one bundle for each reason, so that a flood of tiny rows cannot jam the
 * queue.
 */
const MOST_PARKED_APART = 10_000;
export const PAGE_ROWS = 500;

/** Parks the rows, and returns the ids that they are kept under. */
export async function parkRows(core: Core, source: Parked["source"], rows: Rejected[]): Promise<Set<string>> {
  const seen = new Set<string>();
  const distinct = rows.filter(({ row }) => !isRepeat(seen, row.bytes.toString("latin1")));
  const parkings = distinct.slice(0, MOST_PARKED_APART).map(
    ({ row, rejection, event }): Parking => ({
      ...rejection,
      id: row.parkedAs ?? parkedId(source, row.bytes),
      source,
      client: event?.client ?? clientOf(row.bytes),
      row: row.bytes,
      arrivedAt: row.arrivedAt,
      event: event && { uuid: event.uuid, fingerprint: event.fingerprint },
    }),
  );
  for (const [reason, rest] of groupBy(distinct.slice(MOST_PARKED_APART), ({ rejection }) => rejection.reason)) {
    // A bundle has one row on each line. Replacing a row's own line breaks is safe, since in JSON they are only white
    // space.
    const row = Buffer.from(
      rest.map((each) => each.row.bytes.toString("latin1").replace(/[\r\n]/g, " ")).join("\n"),
      "latin1",
    );
    const arrivedAt = rest.reduce((first, each) => Math.min(first, each.row.arrivedAt), Number.POSITIVE_INFINITY);
    parkings.push({
      id: parkedId(source, row),
      source,
      reason,
      detail: `${rest.length} rows, one per line`,
      row,
      arrivedAt,
      isBundle: true,
    });
  }
  await park(core.db, parkings);
  core.metric("EventsParked", rows.length);
  for (const [reason, own] of groupBy(rows, ({ rejection }) => rejection.reason)) {
    core.log.warn("Parked", { source, reason, rows: own.length });
  }
  return new Set(parkings.map(({ id }) => id));
}

/**
 * Lists parked rows, oldest first. A row whose event has since been sent again and counted is removed here, so that no
 * event is both counted and parked.
 */
export async function listParked({ db }: Core, cursor?: string): Promise<Page<Parked>> {
  const { items, next } = await pageOfParked(db, { cursor, size: PAGE_ROWS });
  const stillParked = async (parked: Parked): Promise<Parked[]> => {
    const { event } = parked;
    // A damaged marker may be the reason why the row is parked.
    const counted = event && (await readMarker(db, "event", event.uuid).catch(ignoreUnreadable));
    if (!event || !counted?.fingerprints.includes(event.fingerprint)) return [parked];
    await unpark(db, parked);
    return [];
  };
  return { items: (await Promise.all(items.map(stillParked))).flat(), next };
}

export async function findParked({ db }: Core, id: string): Promise<Parked> {
  const parked = await readParked(db, id);
  if (!parked) throw new Refusal("not-found", `There is no parked row ${id}.`);
  return parked;
}

const CONTENTS_AT_ONCE = 10;
const OPENED_PAGE_BYTES = 20_000_000;

/** A page of parked rows, cut short so that all their contents fit in memory. */
async function pageToOpen({ db }: Core, cursor: string | undefined): Promise<Page<Parked>> {
  const { items, cursors, next } = await pageOfParked(db, { cursor, size: PAGE_ROWS });
  let bytes = 0;
  for (const [index, parked] of items.entries()) {
    bytes += parked.bytes;
    if (bytes > OPENED_PAGE_BYTES) return { items: items.slice(0, index + 1), next: cursors[index] ?? null };
  }
  return { items, next };
}

function rowsIn({ isBundle }: Parked, content: Buffer): Buffer[] {
  return isBundle ? [...splitRows(content)] : [content];
}

const LINE_BREAK = Buffer.from("\n");

export interface Rewriting {
  /**
   * Returns the same buffer to keep a row, a shorter one to replace it, or undefined to remove it. It is called for
   * each row of a bundle.
   */
  row(bytes: Buffer, parked: Parked): Promise<Buffer | undefined>;
  detail?(parked: Parked): string;
}

/** Rewrites a page of the parked rows without changing their order, and counts those that it changes. */
export async function rewriteParked(
  core: Core,
  cursor: string | undefined,
  rewriting: Rewriting,
): Promise<{ count: number; next: string | null }> {
  const { db } = core;
  const rewrite = async (parked: Parked | undefined): Promise<boolean> => {
    if (!parked?.content) return false;
    const content = await parkedContent(db, parked);
    if (content) {
      const rows = rowsIn(parked, content);
      const rests = await pMap(rows, (row) => rewriting.row(row, parked), { concurrency: CONTENTS_AT_ONCE });
      const detail = rewriting.detail?.(parked) ?? parked.detail;
      if (detail === parked.detail && rests.every((rest, index) => rest === rows[index])) return false;
      const lines = rests.flatMap((rest) => (rest ? [LINE_BREAK, rest] : [])).slice(1);
      if (await shortenParked(db, parked, Buffer.concat(lines), detail)) return true;
    }
    // Another erasure may have rewritten the row since it was listed. If so, start again from its new content.
    const latest = await readParked(db, parked.id);
    return latest?.bytes !== parked.bytes && rewrite(latest);
  };
  const { items, next } = await pageToOpen(core, cursor);
  const changed = await pMap(items, rewrite, { concurrency: CONTENTS_AT_ONCE });
  return { count: changed.filter(Boolean).length, next };
}

const FIELDS_WE_READ = { usage: ["uuid", "client", "tokenId", "nexus", "aToken"], tms: ["uuid", "status", "reason"] };
const MOST_FIELDS = 200;
const LONGEST_SHOWN = 300;
const REVEALED_BYTES = 3_000_000;

export function parkedRow({ id, reason, detail, client, source, arrivedAt, bytes }: Parked): ParkedRow {
  return { id, reason, detail, client, source, arrivedAt: iso(arrivedAt), bytes };
}

export interface ShowRequest {
  id: string;
  reveal: boolean;
  offset: number;
  timeField: string;
}

/**
 * Shows the values of only the fields that counting reads. Other fields may hold prompts, so only their names are
 * shown.
 */
export async function showParked(core: Core, { id, reveal, offset, timeField }: ShowRequest): Promise<ParkedDetail> {
  const parked = await findParked(core, id);
  const content = await parkedContent(core.db, parked);
  if (!content) return { ...parkedRow(parked), fields: null, bytes: 0 };
  const ours = [...FIELDS_WE_READ[parked.source], timeField];
  const shown = ([name, value]: [string, unknown]): [string, string] => {
    const isPlain = typeof value !== "object" || value === null;
    const text = ours.includes(name) && isPlain ? JSON.stringify(value) : "(hidden)";
    return [name.slice(0, LONGEST_SHOWN), text.slice(0, LONGEST_SHOWN)];
  };
  const fields = readFields(content);
  return {
    ...parkedRow(parked),
    fields: fields ? Object.fromEntries(Object.entries(fields).slice(0, MOST_FIELDS).map(shown)) : null,
    content: reveal ? content.toString("base64", offset, offset + REVEALED_BYTES) : undefined,
  };
}

export interface ReplayRequest {
  ids?: string[] | undefined;
  reason?: ParkReason | undefined;
  cursor?: string | undefined;
}

/**
 * Replays the named parked rows, or else one page of all rows. They are counted in their original order, with their
 * original arrival times.
 */
export async function replayParked(
  core: Core,
  counting: Counting,
  { ids, reason, cursor }: ReplayRequest,
  options: { by: string; budget: Budget },
): Promise<Replayed> {
  const { items, next } = ids ? { items: await namedRows(core, ids), next: null } : await pageToOpen(core, cursor);
  const chosen = items.filter((each) => !reason || each.reason === reason);
  const contents = await pMap(chosen, async (parked) => ({ parked, rows: await rowsOf(core, parked) }), {
    concurrency: CONTENTS_AT_ONCE,
  });
  const rowsFrom = (source: Parked["source"]): Row[] =>
    contents.flatMap(({ parked, rows }) => (parked.source === source ? rows : []));

  const results = await counting.count(rowsFrom("usage"), { ...options, expectRepeats: true });
  const { counted, duplicates, rejected } = summarize(results);
  const reports = rowsFrom("tms");
  const badReports = await recordReports(core, reports);
  const kept = new Set([...(await parkRows(core, "usage", rejected)), ...(await parkRows(core, "tms", badReports))]);
  // A row whose content cannot be read has not been replayed, and stays until it is discarded.
  const replayed = contents.filter(({ rows }) => rows.length > 0);
  const unread = contents.length - replayed.length;
  await Promise.all(replayed.filter(({ parked }) => !kept.has(parked.id)).map(({ parked }) => unpark(core.db, parked)));
  return {
    counted: counted.length,
    duplicates,
    reports: reports.length - badReports.length,
    parked: rejected.length + badReports.length + unread,
    next,
  };
}

async function namedRows(core: Core, ids: string[]): Promise<Parked[]> {
  return inArrivalOrder(await Promise.all([...new Set(ids)].map((id) => findParked(core, id))));
}

async function rowsOf({ db }: Core, parked: Parked): Promise<Row[]> {
  const content = await parkedContent(db, parked);
  if (!content) return [];
  return rowsIn(parked, content).map((bytes) => ({
    bytes,
    arrivedAt: parked.arrivedAt,
    parkedAs: parked.isBundle ? undefined : parked.id,
  }));
}
