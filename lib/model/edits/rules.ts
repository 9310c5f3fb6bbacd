import { formatAmount } from "../../base/amount.ts";
import type { Window } from "../../base/calendar.ts";
import { idText, isFields } from "../../base/fields.ts";
import type { Refusal } from "../../base/refusal.ts";
import { DAY_MS, HOUR_MS, iso } from "../../base/time.ts";
import { cutShortPeriods, type Period } from "../balance/periods.ts";
import type { PeriodBalance } from "../balance/settlement.ts";
import { NEVER } from "../balance/wallet.ts";
import type { License, Quota } from "../catalog/license.ts";
import { invalidLicense } from "../catalog/sizes.ts";
import type { LicenseView } from "../commit/view.ts";
import type { Succession } from "./adopt.ts";

// No edit rewrites the past. Each refusal names the period, and says what to do instead.

const END_AND_BEGIN = "Give its quota an `until`, and begin another quota there";
const ACCOUNT_FIGURES = ["carriedIn", "used", "fromGrants", "overage", "unused"] as const;

/** Builds the error for the period `old`. It points at `quota`, which is in that period's place after the edit. */
function refusal(license: License, old: Period, quota: Quota | undefined, fault: string, advice: string): Refusal {
  const zone = old.quota.timezone;
  const remedy =
    quota && quota.timezone !== zone ? `Give quota ${quota.id} its old time zone: \`timezone: ${zone}\`` : advice;
  const written: unknown[] = Array.isArray(license.source.quotas) ? license.source.quotas : [];
  const index = written.findIndex((each) => isFields(each) && idText(each.id) === quota?.id);
  return invalidLicense([{ path: index < 0 ? ["quotas"] : ["quotas", index], message: `${fault}. ${remedy}` }]);
}

function overlaps(a: Window, b: Window): boolean {
  return a.from < b.until && b.from < a.until;
}

function span({ from, until }: Window): string {
  return `${iso(from)} to ${iso(until)}`;
}

/** Refuses an edit that moves, shortens or removes a period which must stay. */
export function checkPeriods({ license, now }: LicenseView, previous: License, successions: Succession[]): void {
  for (const succession of successions) {
    const { after } = succession;
    checkSchedule(license, previous, succession, now);
    if (after) checkBounds(license, previous, succession, after, now);
    else checkRemoval(license, succession);
  }
  checkLastPeriods(license, previous, now);
}

/** Refuses a new schedule for a quota that has usage, since its new periods would each start with a full allowance. */
function checkSchedule(license: License, previous: License, succession: Succession, now: number): void {
  const { before, after, hasUsage, sameQuota } = succession;
  if (!hasUsage) return;
  const { period } = before;
  const old = period.quota;
  const isNew = ({ id }: Quota): boolean => !previous.quotas.some((each) => each.id === id);
  const quota = sameQuota ?? license.quotas.find((each) => overlaps(each, old) && isNew(each));
  if (old.every && quota && (quota.every !== old.every || quota.from !== old.from)) {
    const fault = `period ${period.id} has usage, so its quota cannot have another \`from\` or \`every\`, under a new id either`;
    throw refusal(license, period, quota, fault, END_AND_BEGIN);
  }
  const holdsAllUsage = after && after.until > Math.min(now, period.until - 1);
  if (!old.every && quota?.every && quota.id === old.id && !holdsAllUsage) {
    const fault = `quota ${old.id} has usage that does not lie in its first period, so it cannot begin to renew`;
    throw refusal(license, period, quota, fault, "Give it `every: none`, and begin another quota where it ends");
  }
}

/**
 * Refuses to move the start of a period that has usage, or the bounds of one that has ended, unless that is asked for.
 */
function checkBounds(license: License, previous: License, succession: Succession, after: Period, now: number): void {
  const { before, hasUsage, sameQuota } = succession;
  const { period } = before;
  const [old, { quota }] = [period.quota, after];
  const hasEnded = period.until <= now && quota === sameQuota;
  // If the time zone has changed, moved dates are taken for a side effect, and not for something that the edit asks
  // for.
  const isAsked = quota.timezone === old.timezone;
  const added = { from: after.from, until: period.from };
  const isStretchedOverGap =
    isAsked && !quota.every && after.from < period.from && !previous.quotas.some((each) => overlaps(each, added));
  const hasNewUntil = isAsked && quota.until !== old.until && (!old.every || quota.every === old.every);
  const startMoves = after.from !== period.from && !isStretchedOverGap;
  const endMoves = after.until !== period.until && !hasNewUntil;
  if (hasEnded ? !startMoves && !endMoves : !(hasUsage && startMoves)) return;
  const fault = `period ${period.id} ${hasEnded ? "has ended" : "has usage"}, and would move from ${span(period)} to ${span(after)}`;
  throw refusal(license, period, quota, fault, `Keep its dates. ${END_AND_BEGIN}`);
}

/** Refuses to remove a period with usage if another quota covers its time, or if grants have paid for it. */
function checkRemoval(license: License, { before: { period, fromGrants }, hasUsage }: Succession): void {
  if (!hasUsage) return;
  const cover = license.quotas.find((quota) => overlaps(quota, period));
  if (cover) {
    const fault = `period ${period.id} has usage, which would be lost: quota ${cover.id} covers its time, and has no period that starts at ${iso(period.from)}`;
    throw refusal(license, period, cover, fault, `Keep that period. ${END_AND_BEGIN}`);
  }
  // Balances are derived, so a grant would get back what it has paid for a period that leaves them.
  if (fromGrants > 0n) {
    const fault = `grants have paid ${formatAmount(fromGrants)} aToken for ${period.id}, which would be free again if it were removed`;
    throw refusal(license, period, undefined, fault, "Keep it, and end its quota with an `until` after its start");
  }
}

/**
 * Refuses an `until` just past a renewal, as one written in UTC often is. It would give a whole allowance for an hour.
 */
function checkLastPeriods(license: License, previous: License, now: number): void {
  const known = new Set(cutShortPeriods(previous).map(span));
  for (const period of cutShortPeriods(license)) {
    const { id, from, until, quota } = period;
    const [shortest, inWords] = quota.every === "day" ? [3 * HOUR_MS, "three hours"] : [DAY_MS, "a day"];
    if (from <= now || until - from >= shortest || known.has(span(period))) continue;
    const fault = `period ${id} would last less than ${inWords}, from ${span(period)}, and have a whole allowance`;
    throw refusal(license, period, quota, fault, `To end with the period before it, write \`until: ${iso(from)}\``);
  }
}

/** Refuses an edit that changes an ended period's usage or who paid for it, unless the edit asks for that change. */
export function checkFigures(
  { license, now }: LicenseView,
  previous: License,
  successions: Succession[],
  balances: PeriodBalance[],
): void {
  const lateRenewals = balances.filter(({ period }) => !previous.quotas.some((quota) => overlaps(quota, period)));
  // Carry-over and grants pass a change on to later periods, so everything after the first asked-for change may differ.
  const askedAt = Math.min(...successions.map(askedChangeAt), ...lateRenewals.map(({ period }) => period.until));
  const byId = new Map(balances.map((balance) => [balance.period.id, balance]));
  for (const { before, after, sameQuota } of successions) {
    const { period } = before;
    const later = after && after.quota === sameQuota && byId.get(after.id);
    if (!later || period.until > now || period.until >= askedAt) continue;
    const figure = ACCOUNT_FIGURES.find((name) => later[name] !== before[name]);
    if (!figure) continue;
    const change = `${formatAmount(before[figure])} → ${formatAmount(later[figure])}`;
    const fault = `period ${period.id} has ended, and its \`${figure}\` would change: ${change}`;
    throw refusal(license, period, sameQuota, fault, "Keep the quotas up to it as they are");
  }
}

/**
 * Periods that end at or after the returned moment may change, because the edit asks for it. `NEVER` if it does not.
 */
function askedChangeAt(succession: Succession): number {
  const { before, after, sameQuota } = succession;
  const { from, until, quota } = before.period;
  if (!sameQuota) return NEVER;
  const isStretchedBack = after !== undefined && after.from < from;
  const ofDates = sameQuota.until === quota.until ? NEVER : Math.min(sameQuota.until, quota.until);
  return hasNewAmounts(succession) || isStretchedBack ? Math.min(until, ofDates) : ofDates;
}

/**
 * Whether the license itself, and not its plan, gives new amounts to a quota that does not renew. Such amounts apply
 * even if the quota has ended.
 */
export function hasNewAmounts({ before: { period }, sameQuota }: Succession): boolean {
  return !period.quota.every && sameQuota !== undefined && sameQuota.ownSource !== period.quota.ownSource;
}
