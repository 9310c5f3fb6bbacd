import { isDeepStrictEqual } from "node:util";
import { least } from "../../base/amount.ts";
import { groupBy } from "../../base/collections.ts";
import { DAY_MS } from "../../base/time.ts";
import { nearestPeriod, type Period, periodsBetween } from "../balance/periods.ts";
import { keepOverrun } from "../balance/pieces.ts";
import { type PeriodBalance, settleAll } from "../balance/settlement.ts";
import { type EditedAllowance, type PastTerms, type PeriodTerms, termsOfQuota } from "../balance/wallet.ts";
import { decide } from "../blocks/decide.ts";
import { followKeys } from "../catalog/key.ts";
import type { License, Quota } from "../catalog/license.ts";
import type { Draft } from "../commit/draft.ts";
import { LicenseView } from "../commit/view.ts";
import { closeRemoved } from "../statements/close.ts";
import { checkNotStated } from "../statements/stated.ts";
import { booksOfPeriod, quotaBooks, takeOverGaps } from "../usage/books.ts";
import { describeFigures, describeMoves } from "./diff.ts";
import { followMeters } from "./meters.ts";
import { checkFigures, checkPeriods, hasNewAmounts } from "./rules.ts";

// What an edit of a license does to its stored state: which period gets which usage, and which terms periods keep.

/** What an edit makes of one period that has begun. */
export interface Succession {
  before: PeriodBalance;
  hasUsage: boolean;
  /** The period that has the same id after the edit, or else the same start. Undefined if the period is removed. */
  after: Period | undefined;
  /** The period's quota after the edit, found by its id or, if it was renamed, by its start. */
  sameQuota: Quota | undefined;
}

/**
 * Updates a draft's state for its license, which replaces `previous`, and decides the license's own block. It refuses
 * an edit that would rewrite the past. Returns a line of text for each total or balance that the edit changes.
 */
export function adoptCatalog(draft: Draft, previous: License | undefined): string[] {
  const { head, license } = draft;
  const keys = followKeys(head.keyLineages ?? [], previous?.pers ?? [], license.pers);
  head.keyLineages = keys.length > 0 ? keys : undefined;
  const ofMeters = previous ? followMeters(draft, previous) : [];
  const ofQuotas = followQuotas(draft, previous ?? { ...license, quotas: [] });
  decide(draft, { license: license.id });
  return [...ofQuotas, ...ofMeters];
}

/**
 * Hands the usage of the old quotas' periods to the new ones, or refuses the edit. Without this, a renamed or re-dated
 * quota would start from zero. Returns lines for the operator: which period's usage went to which, and each allowance
 * or balance that changes.
 */
function followQuotas(draft: Draft, previous: License): string[] {
  const { license, state, now } = draft;
  if (isDeepStrictEqual(previous.quotas, license.quotas)) {
    // In a dry run, another edit may have given these periods' books away since `previous` was read.
    giveNewBooks(draft);
    return [];
  }
  const old = new LicenseView(state, previous, now);
  const before = settleAll(old);
  const successions = successionsOf(old, before.periods, license);
  checkPeriods(draft, previous, successions);
  const removed = successions.filter(({ after }) => !after).map(({ before }) => before.period);
  const ofStatements = closeRemoved(draft, old, removed);

  if (draft.wallet.checkpoints.length > 0) draft.setWallet({ ...draft.wallet, checkpoints: [] });
  handOverBooks(draft, successions);
  giveNewBooks(draft);
  const heirs = new Set(successions.map(({ after }) => after?.id));
  checkNotStated(
    draft,
    periodsThatMayHaveUsage(license, now).filter(({ id }) => !heirs.has(id)),
  );
  takeOverGaps(draft);
  keepTerms(draft, successions);
  for (const { before, after, hasUsage } of successions) {
    if (hasUsage && after && after.until < before.period.until) keepOverrun(draft, after, before.period.until);
  }

  const after = settleAll(draft);
  checkFigures(draft, previous, successions, after.periods);
  if (previous.quotas.length === 0) return [];
  return [...ofStatements, ...describeMoves(successions), ...describeFigures(now, successions, before, after)];
}

/** The periods that have begun, and future ones whose id may have had usage under other dates. */
function periodsThatMayHaveUsage(license: License, now: number): Period[] {
  // A period's id names its first local day. With another time zone or time of day, it can start up to two days later.
  const soon = now + 2 * DAY_MS;
  const later = license.quotas.filter(({ every, from }) => !every && from > soon);
  return [
    ...periodsBetween(license, Number.NEGATIVE_INFINITY, soon),
    ...later.map((quota) => nearestPeriod(quota, now)),
  ];
}

function successionsOf(old: LicenseView, balances: PeriodBalance[], license: License): Succession[] {
  const periods = periodsThatMayHaveUsage(license, old.now);
  const byId = new Map(periods.map((period) => [period.id, period]));
  const byStart = new Map(periods.map((period) => [period.from, period]));
  const oldIds = new Set(old.license.quotas.map(({ id }) => id));
  const sameQuotaAs = ({ id, from }: Quota): Quota | undefined =>
    license.quotas.find((quota) => quota.id === id) ??
    license.quotas.find((quota) => quota.from === from && !oldIds.has(quota.id));
  return balances.map((before) => {
    const { id, from, quota } = before.period;
    const hasUsage = old.hasUsage(quotaBooks(old, id));
    return {
      before,
      hasUsage,
      after: byId.get(id) ?? byStart.get(from),
      sameQuota: byId.get(id)?.quota ?? sameQuotaAs(quota),
    };
  });
}

/** A period that starts when a removed one did takes over its usage, so that a new id is no refill. */
function handOverBooks(draft: Draft, successions: Succession[]): void {
  const { lineage } = draft;
  const moves = successions.flatMap(({ before: { period }, after, hasUsage }) =>
    after?.id === period.id ? [] : [{ id: period.id, heir: after?.id, hasUsage }],
  );
  const books = new Map(lineage.books);
  for (const { id, heir, hasUsage } of moves) if (heir !== undefined || !hasUsage) books.delete(id);
  for (const { id, heir, hasUsage } of moves) {
    if (heir === undefined || !hasUsage) continue;
    const own = booksOfPeriod(lineage, heir).filter((name) => draft.hasUsage({ names: [name] }));
    books.set(heir, [...booksOfPeriod(lineage, id), ...own]);
  }
  if (!isDeepStrictEqual(books, lineage.books)) draft.setLineage({ ...lineage, books });
}

/** Gives an empty book to each period whose usual book another has taken over, or both would count the same usage. */
function giveNewBooks(draft: Draft): void {
  const { lineage, license, head, now } = draft;
  if (lineage.books.size === 0) return;
  const bookless = periodsThatMayHaveUsage(license, now).filter(({ id }) => booksOfPeriod(lineage, id).length === 0);
  const added = bookless.map(({ id }): [string, string[]] => [id, [`q${head.version}:${id}`]]);
  if (added.length > 0) draft.setLineage({ ...lineage, books: new Map([...lineage.books, ...added]) });
}

/** Notes in the wallet what an edit must leave alone: the terms of ended periods, and what an allowance has paid. */
function keepTerms(draft: Draft, successions: Succession[]): void {
  const { wallet } = draft;
  const pastTerms = termsOfEnded(draft, successions);
  const editedAllowances = successions.flatMap((succession) => editedAllowance(draft, succession) ?? []);
  if (!isDeepStrictEqual([pastTerms, editedAllowances], [wallet.pastTerms, wallet.editedAllowances]))
    draft.setWallet({ ...wallet, pastTerms, editedAllowances });
}

/** The terms of the ended periods. Neighbours with equal terms share an entry, so that the list stays short. */
function termsOfEnded({ license, now }: LicenseView, successions: Succession[]): PastTerms[] {
  const keeping = successions.filter((each) => each.after?.quota === each.sameQuota && !hasNewAmounts(each));
  const kept = new Map(keeping.map(({ before, after }) => [after?.id, before.terms]));
  const ended = periodsBetween(license, Number.NEGATIVE_INFINITY, now).filter(({ until }) => until <= now);
  return [...groupBy(ended, ({ quota }) => quota)].flatMap(([quota, periods]) => {
    const termsOf = (period: Period | undefined): PeriodTerms => (period && kept.get(period.id)) ?? termsOfQuota(quota);
    return periods
      .filter((period, index) => !isDeepStrictEqual(termsOf(period), termsOf(periods[index + 1])))
      .map((period) => ({ quota: quota.id, until: period.until, ...termsOf(period) }));
  });
}

/** A lowered allowance stays at what it has paid, but at no more than the period began with. */
function editedAllowance({ wallet, now }: LicenseView, { before, after }: Succession): EditedAllowance | undefined {
  const { period, terms } = before;
  if (!after || (period.until <= now && after.until <= now)) return undefined;
  // A period that this edit opens again begins anew, with the allowance that it ended with.
  const isRunning = period.until > now;
  const earlier = isRunning ? wallet.editedAllowances.find(({ from }) => from === period.from) : undefined;
  const beganWith = earlier ? earlier.beganWith : terms.allowance;
  const old = isRunning ? termsOfQuota(period.quota).allowance : terms.allowance;
  const { allowance } = termsOfQuota(after.quota);
  const isLowered = allowance !== undefined && (old === undefined || allowance < old);
  // Usage is charged to the carried-in amount first, so that only the rest counts as paid by the allowance.
  const paid = terms.allowance === undefined ? before.used : terms.allowance - before.unused;
  const floor = isLowered ? least(paid, beganWith ?? paid) : (earlier?.floor ?? 0n);
  return earlier || allowance !== beganWith ? { from: after.from, beganWith, floor } : undefined;
}
