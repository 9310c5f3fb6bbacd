import type { Amount } from "../../base/amount.ts";
import { type Interval, windowAt } from "../../base/calendar.ts";
import { type Funds, fundsOf } from "../balance/balance.ts";
import type { Period } from "../balance/periods.ts";
import { makesKey } from "../catalog/key.ts";
import { type Limit, type Rule, ruleFor, type Selector } from "../catalog/rules.ts";
import type { LicenseView } from "../commit/view.ts";
import { type BookSet, quotaBooks, windowBooks } from "../usage/books.ts";
import { NO_TOKEN, NO_TOKEN_FAULT } from "../usage/event.ts";
import { narrowness, type Scope } from "../usage/scope.ts";

/** One meter of one limit, compared with a scope's usage. */
export interface LimitState {
  meter: string;
  interval: Interval;
  /** A max of 0 only counts usage, and is never reached. */
  max: Amount;
  used: Amount;
  isReached: boolean;
  /** Set if this is the quota's own cap, and not a rule's limit. */
  funds?: Funds;
  /** Set if the limit has an enforcement of its own, which replaces the license's. */
  enforcement?: Limit["enforcement"];
  isConcurrent?: Limit["isConcurrent"];
  books: BookSet;
  resetsAt: number;
  /** The selector of the rule that has the limit, or "quota" for the quota's own cap. */
  source: Selector | "quota";
}

/** Says why a scope cannot have a block under the license's current catalog. Returns undefined if it can. */
export function whyNoScope(view: LicenseView, { consumer, token, group, key }: Scope): string | undefined {
  const { id, consumers, pers, groups, masterTokens } = view.license;
  if (key && !pers.some((per) => makesKey(view.head.keyLineages, per, key))) {
    return `no limit of license ${id} is per ${key.field} as ${key.as}${key.as === "address" ? " with these prefix bits" : ""}`;
  }
  if (consumer !== undefined && !consumers.has(consumer)) return `license ${id} has no such consumer`;
  if (group !== undefined && !groups.has(group)) return `license ${id} has no such group`;
  if (token === NO_TOKEN) return NO_TOKEN_FAULT;
  if (token === undefined || !masterTokens.has(token)) return undefined;
  const current = view.consumerOf({ token });
  const owner = current === undefined ? undefined : consumers.get(current);
  if (owner && !owner.masterTokens.has(token)) return undefined;
  const master = owner ?? [...consumers.values()].find((each) => each.masterTokens.has(token));
  return `it is a master token of consumer ${master?.id}, whose calls count under that consumer alone`;
}

export function isLive(view: LicenseView, scope: Scope): boolean {
  return whyNoScope(view, scope) === undefined;
}

/**
 * A scope's rule, with only the limits that apply to it: those `per` its key or, if it has none, those with no `per`.
 */
export function ruleOn(view: LicenseView, scope: Scope): Rule | undefined {
  const { key } = scope;
  const rule = ruleFor(view.license.rules, scope, view.consumerOf(scope));
  const binds = ({ per }: Limit): boolean => (per && key ? makesKey(view.head.keyLineages, per, key) : !per && !key);
  return rule && { ...rule, limits: rule.limits.filter(binds) };
}

/** The state of each limit on a scope. If `period` is not the active one, limits over clock windows are left out. */
export function limitStatesOf(
  view: LicenseView,
  scope: Scope,
  period: Period | undefined,
  isWanted: (limit: Limit) => boolean = () => true,
): LimitState[] {
  const limits = period && narrowness(scope) === 0 ? capStates(view, period) : [];
  const rule = ruleOn(view, scope);
  if (!rule) return limits;
  for (const { interval, max: maxima, enforcement, isConcurrent } of rule.limits.filter(isWanted)) {
    const window = windowOf(view, interval, period);
    if (!window) continue;
    const { books, resetsAt } = window;
    const usedOf = view.tally.usedIn(scope, books);
    for (const [meter, max] of maxima) {
      // A limit on calls at once has no usage, though a removed meter named `concurrent` may have left totals.
      const used = isConcurrent ? 0n : usedOf(meter);
      const source = rule.selector;
      limits.push({
        meter,
        interval,
        max,
        used,
        isReached: isReached({ max, used }),
        enforcement,
        isConcurrent,
        books,
        resetsAt,
        source,
      });
    }
  }
  return limits;
}

/** The period's own cap, if it has one. With unlimited overage it only counts and warns. */
function capStates(view: LicenseView, period: Period): LimitState[] {
  const funds = fundsOf(view, period);
  if (!funds) return [];
  const { used, cap = 0n, isExceeded } = funds;
  const window = { books: quotaBooks(view, period.id), resetsAt: period.until };
  return [
    { meter: "aToken", interval: "quota", max: cap, used, isReached: isExceeded, funds, ...window, source: "quota" },
  ];
}

export function windowOf(
  view: LicenseView,
  interval: Interval,
  period: Period | undefined,
): (Pick<LimitState, "books" | "resetsAt"> & { from: number }) | undefined {
  if (interval === "quota")
    return period && { books: quotaBooks(view, period.id), from: period.from, resetsAt: period.until };
  if (period?.id !== view.period?.id) return undefined;
  const books = windowBooks(view.license, interval, view.now);
  return { books, from: windowAt(interval, view.license.timezone, view.now).from, resetsAt: books.endsAt };
}

export function isReached({ max, used }: Pick<LimitState, "max" | "used">): boolean {
  return max > 0n && used >= max;
}
