import { isDeepStrictEqual } from "node:util";
import { formatAmount } from "../../base/amount.ts";
import { idText, isFields } from "../../base/fields.ts";
import type { Refusal } from "../../base/refusal.ts";
import { invalidLicense } from "../catalog/fault-list.ts";
import type { License, Quota } from "../catalog/license.ts";
import { Draft } from "../commit/draft.ts";
import { ownBookNames, quotaBooks, renewingBooks } from "../usage/books.ts";
import { periodBalances } from "./balance.ts";
import { keepPastTerms, movePastTerms } from "./past-terms.ts";
import { isSameSchedule, nearestPeriod, type Period, periodAt, periodsBetween, splitPeriodId } from "./periods.ts";
import { keepOverrun } from "./pieces.ts";

// What an edit of a license's quotas does to their usage and their past.

/**
 * Makes the draft's head and wallet fit its quotas, which replace those of `previous`. Returns a line for each
 * takeover, and for usage that nothing takes over.
 */
export function followQuotas(draft: Draft, previous: License): string[] {
  const { license, wallet, now } = draft;
  if (previous.timezone === license.timezone && isDeepStrictEqual(previous.quotas, license.quotas)) return [];
  if (wallet.checkpoint) draft.wallet = { ...wallet, checkpoint: undefined };
  return previous.quotas
    .filter(({ from }) => from <= now)
    .flatMap((old) => (old.every ? followRenewing(draft, previous, old) : followOnePeriod(draft, previous, old)));
}

function followOnePeriod(draft: Draft, previous: License, old: Quota): string[] {
  const { license, head, now } = draft;
  const period = nearestPeriod(previous, old, now);
  const sameId = license.quotas.find(({ id }) => id === old.id);
  if (sameId?.every && draft.hasUsage(quotaBooks(head, old.id))) {
    const first = nearestPeriod(license, sameId, sameId.from);
    const holdsAllUsage = first.from === old.from && first.until > Math.min(now, old.until - 1);
    const message = `quota ${old.id} has usage that does not lie in its first period, so it cannot begin to renew. Give it \`every: none\`, and begin another quota where it ends`;
    if (!holdsAllUsage) throw refusalOf(license, sameId, message);
  }
  const successor = sameId ?? license.quotas.find((quota) => quota.from === old.from && isNew(quota, previous));
  if (successor) {
    movePastTerms(draft, old.id, successor.id);
    keepPastTerms(draft, previous, old, successor);
  }
  if (!sameId || sameId.every) return handOver(draft, previous, old, [period]);
  // Its totals go by its id, whatever its dates.
  keepOverrun(draft, nearestPeriod(license, sameId, now), old.until);
  return [];
}

function followRenewing(draft: Draft, previous: License, old: Quota): string[] {
  const successor = renewingSuccessor(draft, previous, old);
  if (!successor) return handOver(draft, previous, old, begunPeriods(draft, previous, old));
  const notes = successor.id === old.id ? [] : [rename(draft, old.id, successor.id)];
  keepPastTerms(draft, previous, old, successor);
  if (successor.until >= old.until || successor.until > draft.now) return notes;
  const last = nearestPeriod(draft.license, successor, successor.until);
  keepOverrun(draft, last, nearestPeriod(previous, old, last.until - 1).until);
  const removed = begunPeriods(draft, previous, old)
    .filter(({ from }) => from >= successor.until)
    .map((period) => ({ ...period, id: successor.id + period.id.slice(old.id.length) }));
  return [...notes, ...handOver(draft, previous, old, removed)];
}

/** The quota that goes on with a renewing one's periods. Other periods in their place would be a refill. */
function renewingSuccessor(draft: Draft, previous: License, old: Quota): Quota | undefined {
  const { license } = draft;
  const overlapping = license.quotas.filter(({ from, until }) => from < old.until && until > old.from);
  const replacement =
    license.quotas.find(({ id }) => id === old.id) ?? overlapping.find((quota) => isNew(quota, previous));
  if (replacement && isSameSchedule(previous, old, license, replacement)) return replacement;
  const inItsPlace = replacement ?? overlapping[0];
  if (!inItsPlace) return undefined;
  const used = withUsage(draft, begunPeriods(draft, previous, old));
  // A neighbour may be stretched over it, as when an upgrade is undone, if that takes over all of its usage.
  if (used.every((period) => !replacement && heirOf(license, period))) return undefined;
  const message = `quota ${old.id} renews and has usage, so it cannot have another \`from\` or \`every\`, under a new id either. Give it an \`until\`, and begin another quota there`;
  throw refusalOf(license, inItsPlace, message);
}

function isNew(quota: Quota, previous: License): boolean {
  return !previous.quotas.some(({ id }) => id === quota.id);
}

function begunPeriods({ now }: Draft, previous: License, old: Quota): Period[] {
  return periodsBetween(previous, old.from, Math.min(now, old.until - 1));
}

function withUsage(draft: Draft, periods: Period[]): Period[] {
  return periods.filter(({ id }) => draft.hasUsage(quotaBooks(draft.head, id)));
}

function refusalOf(license: License, quota: Quota, message: string): Refusal {
  return invalidLicense([{ path: ["quotas", positionOfQuota(license, quota.id)], message }]);
}

function positionOfQuota({ source }: License, id: string): number {
  const written: unknown[] = Array.isArray(source.quotas) ? source.quotas : [];
  return written.findIndex((quota) => isFields(quota) && idText(quota.id) === id);
}

/** A renewing quota may have thousands of periods, so they follow a new id all at once. */
function rename(draft: Draft, old: string, heir: string): string {
  const { head } = draft;
  const renamed = (period: string): string => {
    const parts = splitPeriodId(period);
    return parts?.quota === old ? `${heir}/${parts.day}` : period;
  };
  head.renames = [
    ...(head.renames ?? []).filter(({ quota }) => quota !== old && quota !== heir),
    { quota: heir, books: renewingBooks(head, old) },
    { quota: old, books: unusedBook(draft, old) },
  ];
  head.takeovers &&= head.takeovers.map((takeover) => ({ ...takeover, quota: renamed(takeover.quota) }));
  head.gaps = head.gaps.map((gap) =>
    gap.takenOverBy === undefined ? gap : { ...gap, takenOverBy: renamed(gap.takenOverBy) },
  );
  movePastTerms(draft, old, heir);
  return `quota ${heir} takes over the periods of quota ${old}, which started at the same moment`;
}

/** A period that starts when a removed one did takes over its usage: a new id is no refill. */
function heirOf(license: License, removed: Period): Period | undefined {
  const period = periodAt(license, removed.from);
  return period?.from === removed.from ? period : undefined;
}

/** Gives the usage of a quota's removed periods to their heirs. */
function handOver(draft: Draft, previous: License, old: Quota, removed: Period[]): string[] {
  const notes: string[] = [];
  const dropped: Period[] = [];
  for (const period of withUsage(draft, removed)) {
    const heir = heirOf(draft.license, period);
    if (!heir) {
      dropped.push(period);
      continue;
    }
    if (heir.id !== period.id) notes.push(takeOver(draft, period.id, heir.id));
    keepOverrun(draft, heir, period.until);
  }
  if (dropped.length > 0 && draft.wallet.grants.length > 0) refuseIfGrantsPaid(draft, previous, dropped);
  const [first, ...others] = dropped;
  if (!first || !old.every) return notes;
  const more = others.length > 0 ? ` and ${others.length} more of its periods` : "";
  return [...notes, `the usage of ${first.id}${more} leaves the balances`];
}

/** Balances are derived, so a grant would get back what it has paid for a period that leaves them. */
function refuseIfGrantsPaid({ state, now, author }: Draft, previous: License, dropped: Period[]): void {
  const starts = new Set(dropped.map(({ from }) => from));
  const balances = periodBalances(new Draft(state, previous, now, author));
  const paid = balances.find(({ period, fromGrants }) => starts.has(period.from) && fromGrants > 0n);
  if (!paid) return;
  const message = `grants have paid ${formatAmount(paid.fromGrants)} aToken for ${paid.period.id}, which would be free again if it were removed. Keep it, and end its quota with an \`until\` after its start`;
  throw invalidLicense([{ path: ["quotas"], message }]);
}

function takeOver(draft: Draft, removed: string, heir: string): string {
  const { head } = draft;
  const inUse = ownBookNames(head, heir).filter((name) => draft.hasUsage({ names: [name] }));
  head.takeovers = [
    ...(head.takeovers ?? []).filter(({ quota }) => quota !== removed && quota !== heir),
    { quota: heir, books: [...ownBookNames(head, removed), ...inUse] },
    { quota: removed, books: [unusedBook(draft, removed)] },
  ];
  head.gaps = head.gaps.map((gap) => (gap.takenOverBy === removed ? { ...gap, takenOverBy: heir } : gap));
  return `quota ${heir} takes over the usage of quota ${removed}, which started at the same moment`;
}

/** Should a removed id come back, it must not find what it has given away. */
function unusedBook({ head }: Draft, id: string): string {
  return `q${head.version}:${id}`;
}
