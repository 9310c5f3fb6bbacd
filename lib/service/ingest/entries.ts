import pMap from "p-map";
import { entryOf, isRepeat } from "../../base/collections.ts";
import type { License } from "../../model/catalog/license.ts";
import { isSameEvent, type Rejection, type UsageEvent } from "../../model/usage/event.ts";
import { inspectEvent, type Needs, type NoticeKind, NoticeTally, needsOf } from "../../model/usage/notices.ts";
import { keyPart } from "../../model/usage/scope.ts";
import type { Telemetry } from "../../platform/telemetry.ts";
import { readMarker } from "../../store/license/markers.ts";
import { type Core, reportUnlessTransient } from "../core.ts";

export interface Row {
  bytes: Buffer;
  arrivedAt: number;
  /**
   * For a replayed row, the id that it is parked under. After an erasure, that id can no longer be computed from its
   * bytes.
   */
  parkedAs?: string | undefined;
}

/** In a dry run, "counted" means that the event would be counted. */
export type Outcome = "counted" | "duplicate" | Rejection;

/** One event on its way through the stages of counting. Each stage handles the entries that have no outcome yet. */
export interface Entry {
  event: UsageEvent;
  license?: License | undefined;
  outcome?: Outcome;
  /** If its uuid had been counted before, the license that keeps that call. */
  keptIn?: string | undefined;
}

/** What became of one row. */
export interface Counted {
  row: Row;
  event: UsageEvent | undefined;
  outcome: Outcome;
  /** The event's license. It is always set if the event was counted. */
  license?: License | undefined;
  keptIn?: Entry["keptIn"];
}

export function undecided<E extends Entry>(entries: E[]): E[] {
  return entries.filter(({ outcome }) => outcome === undefined);
}

export function conclude(entries: Entry[], outcome: Outcome): void {
  for (const entry of entries) entry.outcome = outcome;
}

/**
 * Rejects the entries after a permanent fault, so that they are parked and do not jam the queue. A transient fault is
 * thrown.
 */
export function fail(telemetry: Telemetry, license: string | undefined, entries: Entry[], error: unknown): void {
  const cause = reportUnlessTransient(telemetry, license, error);
  conclude(entries, { reason: "internal", detail: cause.slice(0, 500).toWellFormed() });
}

export interface Summary {
  counted: Counted[];
  duplicates: number;
  rejected: Rejected[];
}

export interface Rejected {
  row: Row;
  /** The row's index among those that were passed in. */
  index: number;
  rejection: Rejection;
  event?: UsageEvent | undefined;
}

export function summarize(results: Counted[]): Summary {
  const summary: Summary = { counted: [], duplicates: 0, rejected: [] };
  for (const [index, result] of results.entries()) {
    const { row, event, outcome } = result;
    if (outcome === "counted") summary.counted.push(result);
    else if (outcome === "duplicate") summary.duplicates++;
    else summary.rejected.push({ row, index, event, rejection: outcome });
  }
  return summary;
}

export interface Inspection {
  notices: NoticeTally;
  /**
   * How many events have each kind of problem. An event counts once for a kind, however many of its fields or windows
   * have it.
   */
  eventsAmiss: Record<NoticeKind, number>;
}

/**
 * Finds counted events that escape a limit: they lack a field or an amount that it needs, or came after its window
 * closed.
 */
export function inspectCounted(results: Counted[]): Inspection {
  const notices = new NoticeTally();
  const eventsAmiss = { "missing-field": 0, "no-amount": 0, "too-late": 0 };
  const needsOfCalls = new Map<string, Needs>();
  for (const { outcome, license, event } of results) {
    if (outcome !== "counted" || !license || !event) continue;
    const call = keyPart("c", event.client) + keyPart("t", event.tokenId) + keyPart("n", event.nexus);
    const findings = inspectEvent(
      license,
      event,
      entryOf(needsOfCalls, call, () => needsOf(license, event)),
    );
    notices.add(findings);
    for (const kind of new Set(findings.filter(({ events }) => events > 0).map(({ kind }) => kind)))
      eventsAmiss[kind]++;
  }
  return { notices, eventsAmiss };
}

const CONFLICT: Rejection = {
  reason: "uuid-conflict",
  detail: "this uuid was counted with another client, token, nexus or amount",
};
const READS_AT_ONCE = 1000;

/**
 * Picks the first entry of each uuid, since only that one may be counted. `followFirsts` gives the others their
 * outcomes.
 */
export function firstOfEachUuid(entries: Entry[]): Entry[] {
  const seen = new Set<string>();
  return entries.filter(({ event }) => !isRepeat(seen, event.uuid));
}

/**
 * Gives each later entry of a uuid its outcome: a duplicate or a conflict, or the first entry's rejection if that was
 * rejected.
 */
export function followFirsts(entries: Entry[], firsts: Entry[]): void {
  const firstOf = new Map(firsts.map((first) => [first.event.uuid, first]));
  for (const entry of undecided(entries)) {
    const first = firstOf.get(entry.event.uuid);
    if (first?.outcome === undefined) continue;
    if (typeof first.outcome !== "string") entry.outcome = first.outcome;
    else entry.outcome = isSameEvent([first.event.fingerprint], entry.event) ? "duplicate" : CONFLICT;
  }
}

/**
 * The outcome of an event whose uuid was counted with these fingerprints. A different event that is rejected already
 * keeps its reason.
 */
export function outcomeOfKnownUuid(fingerprints: string[], { event, outcome }: Entry): Outcome {
  if (isSameEvent(fingerprints, event)) return "duplicate";
  return typeof outcome === "object" ? outcome : CONFLICT;
}

/** Gives an outcome to each entry whose uuid has been counted before, and says whether there were any. */
export async function findCounted(core: Core, entries: Entry[]): Promise<boolean> {
  const check = async (entry: Entry): Promise<boolean> => {
    try {
      const marker = await readMarker(core.db, "event", entry.event.uuid);
      if (!marker) return false;
      entry.outcome = outcomeOfKnownUuid(marker.fingerprints, entry);
      entry.keptIn = marker.call?.license;
    } catch (error) {
      fail(core, undefined, [entry], error);
    }
    return true;
  };
  return (await pMap(entries, check, { concurrency: READS_AT_ONCE })).includes(true);
}
