import assert from "node:assert";
import type { Budget } from "../../base/clock.ts";
import { groupBy } from "../../base/collections.ts";
import { limitStatesOf } from "../../model/blocks/limits.ts";
import { nearLimits } from "../../model/blocks/near-limits.ts";
import type { Draft } from "../../model/commit/draft.ts";
import { WHOLE_LICENSE } from "../../model/commit/state.ts";
import { type CountingTerms, countEvents } from "../../model/usage/count.ts";
import { finishAll, TransientFault } from "../../store/faults.ts";
import { UnknownLicense } from "../../store/license/catalogs.ts";
import { type Committed, USUAL_BATCH_SIZE } from "../../store/license/commit.ts";
import { fold } from "../../store/license/folds.ts";
import { AlreadyCounted } from "../../store/license/ledger.ts";
import { type Core, Skipped } from "../core.ts";
import { reviewMovedTokens } from "../enforce/reviews.ts";
import { Endings } from "../reservations/endings.ts";
import { conclude, type Entry, fail, findCounted, undecided } from "./entries.ts";

export interface CommitOptions extends CountingTerms {
  by: string;
  budget: Budget;
}

const LICENSES_AT_ONCE = 256;
const EVENTS_READ_AHEAD = 1000;

/**
 * Counts entries whose licenses are known. A transient fault is thrown only once the other licenses are done, so that
 * each retry of the batch has less to do.
 */
export async function commitByLicense(core: Core, entries: Entry[], options: CommitOptions): Promise<void> {
  const byLicense = groupBy(entries, ({ license }) => license?.id ?? assert.fail("entries are routed first"));
  const countLicense = async ([license, own]: [string, Entry[]]): Promise<void> => {
    const endings = new Endings(core, options.isFirstArrival);
    await commitAll(core, license, own, { ...options, endings }).finally(() => endings.flush());
  };
  await finishAll(byLicense, countLicense, LICENSES_AT_ONCE);
}

/**
 * Counts one license's entries. Some are left without an outcome if an edit or a deletion has taken their clients, and
 * must then be routed again.
 */
async function commitAll(
  core: Core,
  license: string,
  entries: Entry[],
  { endings, ...options }: CommitOptions & { endings: Endings },
): Promise<void> {
  const movedTokens = new Set<string>();
  const failedFolds = new Skipped(core);
  for (let pending = entries; pending.length > 0; pending = undecided(pending)) {
    try {
      const { draft, result, count, isJournalFull } = await commitSome(core, license, pending, options);
      if (result === "client-moved") break;
      const counted = pending.slice(0, count);
      conclude(counted, "counted");
      endings.add(draft, counted);
      // Until their reservations end, these calls count as both used and reserved. So end them now, beside the next
      // commit.
      void endings.flush();
      core.metric("UnusableMeterFields", result.unusableFields);
      for (const token of draft.reviews.keys()) if (token !== WHOLE_LICENSE) movedTokens.add(token);
      // Waiting for the fold keeps the journal short. A fold that fails for good must not stop the counting.
      if (isJournalFull && !failedFolds.unreadable) await failedFolds.attempt(license, () => fold(core, license));
    } catch (error) {
      if (error instanceof UnknownLicense) return;
      if (!(error instanceof AlreadyCounted)) fail(core, license, pending, error);
      else if (!(await findCounted(core, pending))) throw new TransientFault("A marker expired as we met it.");
    }
  }
  await reviewMovedTokens(core, license, [...movedTokens], options.budget);
}

/**
 * Commits as many of the first entries as fit one transaction, with their markers, journal lines and the blocks that
 * they raise.
 */
function commitSome(
  { ledger }: Core,
  license: string,
  entries: Entry[],
  options: CommitOptions,
): Promise<Committed<{ unusableFields: number } | "client-moved">> {
  return ledger.transact({
    license,
    author: { by: options.by, why: "usage" },
    fromCache: true,
    batchSize: Math.min(USUAL_BATCH_SIZE, entries.length),
    readAhead: (draft, count) => askAboutTokens(draft, entries.slice(count, count + EVENTS_READ_AHEAD)),
    change(draft, count) {
      const events = entries.slice(0, count).map(({ event }) => event);
      if (events.some(({ client }) => !draft.license.consumerOfClient.has(client))) return "client-moved";
      return { unusableFields: countEvents(draft, events, options) };
    },
  });
}

/**
 * Asks for the totals of the tokens of later entries. They are then loaded in this commit's round of reads, and later
 * commits need none.
 */
function askAboutTokens(draft: Draft, entries: Entry[]): void {
  const isNear = nearLimits(draft);
  for (const token of new Set(entries.map(({ event }) => event.tokenId))) {
    if (token !== undefined) limitStatesOf(draft, { license: draft.license.id, token }, draft.period, isNear);
  }
}
