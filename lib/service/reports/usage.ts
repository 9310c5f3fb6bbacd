import { formatAmount } from "../../base/amount.ts";
import { countFitting } from "../../base/cursor.ts";
import { Refusal, someOf } from "../../base/refusal.ts";
import { iso } from "../../base/time.ts";
import type { LimitUse, ScopeChoice, Usage } from "../../contract/usage.ts";
import { fundsOf } from "../../model/balance/balance.ts";
import { nearestPeriod, type Period, periodById } from "../../model/balance/periods.ts";
import { isLive, limitStatesOf } from "../../model/blocks/limits.ts";
import { NO_QUOTA } from "../../model/catalog/schema.ts";
import type { Head } from "../../model/commit/state.ts";
import type { LicenseView } from "../../model/commit/view.ts";
import { type ReservedOf, type Series, seriesOf } from "../../model/reservations/admission.ts";
import { expectsReservations } from "../../model/reservations/reservation.ts";
import { openWindowNames, quotaBooks } from "../../model/usage/books.ts";
import type { Scope } from "../../model/usage/scope.ts";
import { Holdings } from "../../store/reservations/holds.ts";
import { viewOfPeriod } from "../balances.ts";
import type { Core } from "../core.ts";
import { chooseScopes } from "./usage-scopes.ts";

const QUOTAS_NAMED = 20;

export function limitsOf(
  view: LicenseView,
  scope: Scope,
  period: Period | undefined,
  reservedOf?: ReservedOf,
): LimitUse[] {
  if (!isLive(view, scope)) return [];
  const reservedIn = (series: Series | undefined): string | undefined =>
    reservedOf && series && formatAmount(reservedOf(scope, series));
  return limitStatesOf(view, scope, period).map((limit) => ({
    meter: limit.meter,
    interval: limit.interval,
    limit: formatAmount(limit.max),
    used: formatAmount(limit.used),
    reached: limit.isReached,
    resetsAt: iso(limit.resetsAt),
    rule: limit.source,
    enforcement: limit.enforcement,
    concurrent: limit.isConcurrent,
    reserved: reservedIn(seriesOf(view, limit)),
  }));
}

/**
 * Reads what is reserved of these scopes. For a license that makes no reservations, it reads nothing and returns
 * undefined.
 */
export async function readReserved({ db, clock }: Core, head: Head, scopes: Scope[]): Promise<ReservedOf | undefined> {
  return expectsReservations(head, clock.now()) ? (await Holdings.read(db, scopes)).reservedAt(clock.now()) : undefined;
}

/** The license's usage and balance in the period with this id. `reservedOf` is given only for the active period. */
export function quotaUse(view: LicenseView, id: string, reservedOf?: ReservedOf): Usage["quota"] {
  const { license, tally, now } = view;
  const period = periodById(license, id, now);
  const funds = period && fundsOf(view, period);
  const overage = funds?.balance.terms.overage;
  const limits = reservedOf && limitsOf(view, { license: license.id }, period, reservedOf);
  return {
    id,
    from: period ? iso(period.from) : null,
    until: period ? iso(period.until) : null,
    limit: funds ? formatAmount(funds.worth) : null,
    used: formatAmount(tally.used({ license: license.id }, quotaBooks(view, id), "aToken")),
    exceeded: funds?.isExceeded ?? false,
    balance: funds && {
      ...viewOfPeriod(funds.balance),
      left: formatAmount(funds.left),
      allowedOverage: typeof overage === "bigint" ? formatAmount(overage) : "unlimited",
    },
    reserved: limits?.find(({ rule }) => rule === "quota")?.reserved,
  };
}

interface UsageRequest extends ScopeChoice {
  id: string;
  quota?: string | undefined;
  cursor?: string | undefined;
}

/** A page of one quota's totals, by default the active quota's. */
export function readUsage(core: Core, { id, quota: asked, ...choice }: UsageRequest): Promise<Usage> {
  return core.ledger.browse(id, async (reader) => {
    const { view, quotaId } = await reader.ask((view) => ({ view, quotaId: knownQuota(view, asked) }));
    const { license, head, now } = view;
    const period = periodById(license, quotaId, now);
    const ofQuota = quotaBooks(view, quotaId);
    const isActive = quotaId === (view.period?.id ?? NO_QUOTA);
    const { windows, ...listed } = booksToList(view, quotaId);
    const { scopes, next, cursorAfter } = await chooseScopes(core, reader, view, listed, choice);
    const reservedOf = isActive ? await readReserved(core, head, [{ license: id }, ...scopes]) : undefined;
    const quota = await reader.ask((view) => quotaUse(view, quotaId, reservedOf));
    const rows = await reader.ask((view) =>
      scopes.map((scope) => {
        const candidates = scope.key ? [ofQuota, ...windows.map((name) => ({ names: [name] }))] : [];
        const books = candidates.filter((each) => view.hasUsage(each, scope))[0] ?? ofQuota;
        return { scope, used: view.totals(scope, books), limits: limitsOf(view, scope, period, reservedOf) };
      }),
    );
    const items = rows.slice(0, countFitting(rows));
    const last = items.length < rows.length ? items.at(-1)?.scope : undefined;
    const quotas = nearestPeriods(view).map((each) => ({ id: each.id, from: iso(each.from), until: iso(each.until) }));
    return { quota, quotas, items, next: last ? cursorAfter(last) : next };
  });
}

/**
 * The books in which a quota's scopes are found. A key, such as a user, may be counted only in one of the open
 * `windows` and not in the quota. Its row then gives that window's totals.
 */
export function booksToList(view: LicenseView, quota: string): Record<"books" | "booksOfKeys" | "windows", string[]> {
  const books = quotaBooks(view, quota).names;
  const windows = quota === (view.period?.id ?? NO_QUOTA) ? openWindowNames(view.license, view.now) : [];
  return { books, booksOfKeys: [...books, ...windows], windows };
}

function nearestPeriods({ license, now }: LicenseView): Period[] {
  return license.quotas.map((quota) => nearestPeriod(quota, now));
}

/**
 * Returns the id of the period that was asked for, or refuses. A quota that has left the catalog is still known if it
 * has usage.
 */
function knownQuota(view: LicenseView, asked: string | undefined): string {
  const { license, now } = view;
  const id = asked ?? view.period?.id ?? NO_QUOTA;
  const period = periodById(license, id, now);
  if (period) return period.id;
  if (id === NO_QUOTA || view.hasUsage(quotaBooks(view, id))) return id;
  const ids = nearestPeriods(view).map((each) => each.id);
  const known = `Its quotas, latest first: ${someOf(ids.reverse(), QUOTAS_NAMED)}.`;
  throw new Refusal(
    "not-found",
    `License ${license.id} has no quota ${id}. ${known} Usage outside them is under "${NO_QUOTA}".`,
  );
}
