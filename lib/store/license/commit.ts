import assert from "node:assert";
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import type { Clock } from "../../base/clock.ts";
import type { License } from "../../model/catalog/license.ts";
import { Draft, type Listing } from "../../model/commit/draft.ts";
import type { Author } from "../../model/commit/history.ts";
import { type Head, type Review, reviewSchema } from "../../model/commit/state.ts";
import { compact, type Line } from "../../model/usage/journal.ts";
import { dueAttributes, reminderAction } from "../delivery/due.ts";
import { markUnsent } from "../delivery/outbox.ts";
import { type Action, binaryBytes } from "../dynamo/actions.ts";
import { jsonText } from "../dynamo/items.ts";
import { keys } from "../dynamo/keys.ts";
import { TRANSACTION_ACTIONS } from "../dynamo/writer.ts";
import { Outdated } from "../faults.ts";
import { messageActions } from "../webhooks/outbox.ts";
import { blockActions } from "./block-records.ts";
import type { CachedLicense } from "./cache.ts";
import { segmentOf } from "./calls.ts";
import { fencedHead, partActions, type StoredHead } from "./heads.ts";
import { historyActions } from "./history.ts";
import { changeJournal, type FoldStep, isFull, type JournalBounds } from "./journal.ts";
import { markerAction } from "./markers.ts";
import { statementActions } from "./statements.ts";
import { walletActions } from "./wallets.ts";

export interface Transaction<T> {
  license: string;
  author: Author;
  /**
   * Applies the first `count` units of the work (events, say) to the draft. It may first run with data missing, and
   * again once that has been loaded, so it must have no other effect.
   */
  change(draft: Draft, count: number): T;
  /**
   * Reads from the draft what later commits will need, so that it is loaded now. It runs only if this commit has to
   * load totals anyway.
   */
  readAhead?(draft: Draft, count: number): void;
  /** How many units of work to try. `count` starts here, and is lowered until they fit one transaction. */
  batchSize?: number;
  /**
   * Decide from the cache without reading the head first. If the cache is stale, the commit fails and is tried again.
   * This suits a writer that is usually the only one.
   */
  fromCache?: boolean | undefined;
  /** If the license has been deleted, use its tombstone as the catalog instead of failing. */
  evenIfDeleted?: boolean | undefined;
  /** Decides by this catalog instead of the stored one, which need not exist or be readable. */
  catalog?: License;
  foldStep?: FoldStep;
  /** The earliest time that the draft may take as now. It is used if the clock is behind it. */
  notBefore?: (head: Head) => number;
}

export interface Committed<T> {
  result: T;
  draft: Draft;
  /** How many units of work were committed. `nextCount` is how many the next commit should try. */
  count: number;
  nextCount: number;
  stored: StoredHead;
  /** If true, the caller should fold the journal. */
  isJournalFull: boolean;
}

/**
 * Plans a commit of as much of the work as fits one transaction. Returns undefined if a fold has made `loaded` out of
 * date.
 */
export async function planTransaction<T>(
  loaded: CachedLicense,
  transaction: Transaction<T>,
  clock: Clock,
  bounds: JournalBounds,
): Promise<{ commit: Commit; committed: Committed<T>; totals: Record<string, string> } | undefined> {
  const decide = (count: number): { draft: Draft; result: T; totals: Record<string, string> } => {
    const now = Math.max(clock.now(), transaction.notBefore?.(loaded.head) ?? 0);
    const draft = new Draft(loaded, loaded.license, now, transaction.author);
    const result = transaction.change(draft, count);
    if (loaded.totals.isMissingAny) transaction.readAhead?.(draft, count);
    return { draft, result, totals: draft.isEmpty ? {} : draft.totals({ license: transaction.license }) };
  };
  try {
    for (let count = transaction.batchSize ?? 1; ; ) {
      const { draft, result, totals } = await loaded.resolve(() => decide(count));
      const commit = planCommit(loaded.stored, draft, transaction.foldStep, bounds);
      commit.actions.push(...(await messageActions(loaded.db, draft)));
      const fewer = smallerBatchSize(count, commit.actions);
      if (fewer !== undefined) {
        count = fewer;
        continue;
      }
      const isJournalFull = isFull(commit.next.journal, bounds);
      const nextCount = nextBatchSize(count, commit.actions);
      return { commit, totals, committed: { result, draft, count, nextCount, stored: commit.next, isJournalFull } };
    }
  } catch (error) {
    if (error instanceof Outdated) return undefined;
    throw error;
  }
}

export const storedReviewSchema = z.object({ pass: jsonText(reviewSchema) });

/** Everything that a draft changes, as one transaction. */
export interface Commit {
  draft: Draft;
  lines: Line[];
  next: StoredHead;
  fence: Action;
  markers: Action[];
  /** Every action, including `fence` and `markers`. The list is empty if nothing would change. */
  actions: Action[];
}

function planCommit(stored: StoredHead, draft: Draft, foldStep: FoldStep | undefined, bounds: JournalBounds): Commit {
  const { license, head, now } = draft;
  const lines = compact(draft.tally.lines);
  const { journal, actions: ofJournal } = changeJournal(license.id, stored.journal, {
    lines,
    foldStep,
    now,
    arrivedAt: head.arrivedAt,
    bounds,
  });
  const next = { ...stored, head, journal, turn: undefined };
  const fence = fencedHead(license.id, stored.head, next);
  const markers = draft.markers.map((marker) => markerAction(marker, license.id, segmentOf(stored.journal.sealed + 1)));
  if (draft.isEmpty && isDeepStrictEqual(journal, stored.journal))
    return { draft, lines, next: stored, fence, markers, actions: [] };
  const actions = [
    fence,
    ...markers,
    ...ofJournal,
    ...[...draft.blockChanges.values()].flatMap((change) => blockActions(draft, change)),
    ...[...draft.reviews].map(([token, review]) => reviewAction(license.id, token, review)),
    ...walletActions(draft),
    ...partActions(draft, "lineage", draft.lineage),
    ...(head.nextCut === stored.head.nextCut
      ? []
      : [reminderAction(keys.cutReminder(license.id), license.id, head.nextCut)]),
    ...statementActions(draft),
    ...historyActions(draft),
    ...(draft.listing ? [listingAction(draft, draft.listing)] : []),
  ];
  return { draft, lines, next, fence, markers, actions };
}

export function reviewAction(license: string, token: string, review: Review | undefined): Action {
  const at = keys.review(license, token);
  if (!review) return { at, delete: true };
  return { at, put: { pass: JSON.stringify(review), ...dueAttributes("sweep", license, review.dueAt) } };
}

function listingAction({ license, head, now }: Draft, { announceClients, uncoveredAt }: Listing): Action {
  const set = { ...dueAttributes("uncovered", license.id, uncoveredAt), isDeleted: head.deleted && true };
  const edit = announceClients ? markUnsent("middleware", now, { ...set, version: head.version }) : { set };
  return { at: keys.listing(license.id), edit };
}

// How much work goes in one commit is settled here alone.

/** How many units of work fit if each is one action, with room left for the head and a page of the journal. */
export const USUAL_BATCH_SIZE = TRANSACTION_ACTIONS - 2;
/** Well under an item's 400 KB. */
const LARGEST_VALUE_BYTES = 300_000;

/**
 * If `count` units of work made too many or too large actions for one transaction, returns a smaller count to try.
 * Otherwise returns undefined.
 */
export function smallerBatchSize(count: number, actions: Action[]): number | undefined {
  const largest = Math.max(0, ...actions.map(binaryBytes));
  const load = Math.max(actions.length / TRANSACTION_ACTIONS, largest / LARGEST_VALUE_BYTES);
  if (load <= 1) return undefined;
  assert(count > 1, "the catalog's limits keep one unit of work inside one transaction");
  return Math.max(1, Math.floor(count / load));
}

/** Estimates how many units of work would fill a transaction, given that `count` of them took these actions. */
export function nextBatchSize(count: number, actions: Action[]): number {
  return Math.max(
    count,
    Math.floor((count * (TRANSACTION_ACTIONS - 1)) / Math.max(actions.length, TRANSACTION_ACTIONS / 4)) - 1,
  );
}
