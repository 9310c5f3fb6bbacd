import * as z from "zod";
import type { Budget } from "../../base/clock.ts";
import { entryOf } from "../../base/collections.ts";
import { decodeCursor, encodeCursor } from "../../base/cursor.ts";
import { nextBoundary } from "../../model/balance/periods.ts";
import { enforced } from "../../model/blocks/block.ts";
import { decide } from "../../model/blocks/decide.ts";
import type { License } from "../../model/catalog/license.ts";
import { type Draft, REVIEW_LEASE_MS } from "../../model/commit/draft.ts";
import type { Author } from "../../model/commit/history.ts";
import { type Review, WHOLE_LICENSE } from "../../model/commit/state.ts";
import { openWindowNames, quotaBooks } from "../../model/usage/books.ts";
import { ownerKey, type Scope, scopeKey } from "../../model/usage/scope.ts";
import { pageOfBlocks } from "../../store/license/block-records.ts";
import type { Reader } from "../../store/license/ledger.ts";
import { type Core, reportFailure } from "../core.ts";
import { inCommits } from "./in-commits.ts";
import { pageOfScopes, scopePositionSchema } from "./scope-pages.ts";

export const SWEEP: Author = { by: "sweep", why: "time" };

export interface ReviewOptions {
  budget: Budget;
  /** Do nothing if another worker still holds the review's lease. */
  onlyIfDue?: boolean;
  onCommit?: (draft: Draft) => void;
}

/**
 * Goes on with the review of a license's blocks, or of one token's, from its stored cursor. Returns false if there is
 * more to do.
 */
export async function runReview(core: Core, license: string, token: string, options: ReviewOptions): Promise<boolean> {
  // The loop starts again if a new edit, or another worker, changes the stored review meanwhile.
  for (let first = true; ; first = false) {
    const { stored, now } = await core.ledger.inspect(license, (view) => ({
      stored: view.state.review(token),
      now: view.now,
    }));
    if (!stored || stored.asOf > now) return true;
    if (options.budget() <= 0 || (first && options.onlyIfDue && stored.dueAt > now)) return false;
    let review: Review = stored.cursor === undefined ? { ...stored, asOf: now } : stored;
    for await (const page of reviewPages(core, { license, token, cursor: review.cursor })) {
      const step = (draft: Draft, toReview: ReviewedScope[], isLast: boolean): boolean =>
        reviewSome(draft, token, review, toReview, isLast ? page : undefined);
      const isDone = await inCommits(core, { ...options, license, author: review.author, items: page.toReview, step });
      if (!isDone || options.budget() <= 0) break;
      review = { ...review, cursor: page.next };
    }
  }
}

/**
 * Decides the blocks of some scopes, and stores the review's progress. `endedPage` is given if these scopes are the
 * last of their page. Returns false if the stored review has been replaced or moved on by someone else.
 */
function reviewSome(
  draft: Draft,
  token: string,
  review: Review,
  toReview: ReviewedScope[],
  endedPage: ReviewPage | undefined,
): boolean {
  const stored = draft.state.review(token);
  if (stored?.id !== review.id || stored.cursor !== review.cursor) return false;
  decide(draft, { license: draft.license.id });
  for (const { scope, onlyRaise } of toReview) {
    decide(draft, scope, { onlyRaise: onlyRaise && !review.mayMissBlocks });
    const mayBeStale = review.resendClients && !onlyRaise && scope.token === undefined;
    if (mayBeStale && enforced(draft.state.blockRecord(scope)?.block)) draft.resend(scope);
  }
  const leased: Review = { ...review, dueAt: draft.now + REVIEW_LEASE_MS };
  if (endedPage && endedPage.next === undefined) finish(draft, token, review.asOf);
  else if (endedPage) draft.reviews.set(token, { ...leased, cursor: endedPage.next });
  else if (!draft.isEmpty) draft.reviews.set(token, leased);
  return true;
}

/** Ends a review. A license's next review is scheduled for when one of its quotas starts or ends. */
function finish(draft: Draft, token: string, asOf: number): void {
  const dueAt = token === WHOLE_LICENSE ? nextBoundary(draft.license, asOf) : undefined;
  draft.reviews.set(
    token,
    dueAt === undefined ? undefined : { id: draft.head.version, asOf: dueAt, dueAt, author: SWEEP },
  );
  if (token === WHOLE_LICENSE) draft.list({ announceClients: false });
}

/** How long ingest may keep the queue waiting to review tokens that have changed consumer. The sweep does the rest. */
const HEAD_START_MS = 5000;

export async function reviewMovedTokens(core: Core, license: string, tokens: string[], overall: Budget): Promise<void> {
  const reserve = Math.max(0, overall() - HEAD_START_MS);
  const budget = (): number => overall() - reserve;
  try {
    for (const token of tokens) if (budget() > 0) await runReview(core, license, token, { budget });
  } catch (error) {
    reportFailure(core, license, error);
  }
}

const PAGE_BLOCKS = 500;
const PAGE_SCOPES = 2000;

/** A scope to review. `onlyRaise` is set if it has no block, so that there is nothing to lift or change. */
export interface ReviewedScope {
  scope: Scope;
  onlyRaise: boolean;
}

export interface ReviewPage {
  toReview: ReviewedScope[];
  /** The cursor of the next page, or undefined on the last. */
  next: string | undefined;
}

export interface ReviewQuery {
  license: string;
  /** The token whose scopes are reviewed, or `WHOLE_LICENSE`. */
  token: string;
  cursor?: string | undefined;
  /** For a dry run: the proposed catalog to use instead of the stored one. `adopt` applies the edit to a draft. */
  proposal?: { catalog: License; adopt(draft: Draft): void };
}

const positionSchema = z.object({
  blocks: z.string().optional(),
  denied: z.int().min(0).optional(),
  scopes: scopePositionSchema.optional(),
});
type Position = z.output<typeof positionSchema>;

/**
 * Yields every scope that has a block or may need one, a page at a time. Scopes with blocks come first, so that lifts
 * are not kept waiting.
 */
export async function* reviewPages(core: Core, query: ReviewQuery): AsyncGenerator<ReviewPage> {
  let { cursor } = query;
  do {
    const page = await readReviewPage(core, query, cursor === undefined ? {} : decodeCursor(positionSchema, cursor));
    yield page;
    cursor = page.next;
  } while (cursor !== undefined);
}

async function readReviewPage(core: Core, query: ReviewQuery, position: Position): Promise<ReviewPage> {
  const { license, token, proposal } = query;
  const toReview = new Map<string, ReviewedScope>();
  if (!position.scopes && position.denied === undefined) {
    const { items, next } = await pageOfBlocks(
      core.db,
      { license, owners: token ? [ownerKey({ token })] : undefined },
      { cursor: position.blocks, size: PAGE_BLOCKS },
    );
    for (const { scope, block } of items.map((listed) => listed.read().record)) {
      if (block) toReview.set(scopeKey(scope), { scope, onlyRaise: false });
    }
    if (next !== null) return { toReview: [...toReview.values()], next: encodeCursor({ blocks: next }) };
  }
  const readScopes = async (reader: Reader): Promise<{ scopes: Scope[]; next: Position | undefined }> => {
    const draft = await reader.tryOut((draft) => {
      proposal?.adopt(draft);
      return draft;
    });
    // A scope that the catalog denies needs a block even with no usage, so the counters alone would not find it.
    const [first, end] = [position.denied ?? 0, (position.denied ?? 0) + PAGE_SCOPES];
    const allDenied = position.scopes
      ? []
      : draft.license.denied.filter((each) => token === WHOLE_LICENSE || each.token === token);
    const denied = allDenied.slice(first, end).map((selector) => ({ license, ...selector }));
    if (end < allDenied.length) return { scopes: denied, next: { denied: end } };
    const ofQuota = draft.period ? quotaBooks(draft, draft.period.id).names : [];
    const books = [...ofQuota, ...openWindowNames(draft.license, draft.now)];
    const used = await pageOfScopes(
      reader,
      draft,
      { books, booksOfKeys: books, token, size: PAGE_SCOPES },
      position.scopes,
    );
    return { scopes: [...denied, ...used.scopes], next: used.next && { scopes: used.next } };
  };
  const { scopes, next } = await core.ledger.browse(license, readScopes, proposal?.catalog);
  for (const scope of scopes) entryOf(toReview, scopeKey(scope), () => ({ scope, onlyRaise: true }));
  return { toReview: [...toReview.values()], next: next && encodeCursor(next) };
}
