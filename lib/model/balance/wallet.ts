import type { Amount } from "../../base/amount.ts";
import { compareUtf8, countLeading } from "../../base/collections.ts";
import type { Quota } from "../catalog/license.ts";
import type { Period } from "./periods.ts";

/** A top-up or credit. Nothing is ever deducted from it: what it has paid is worked out from the usage. */
export interface Grant {
  id: string;
  aToken: Amount;
  from: number;
  until?: number | undefined;
  revokedAt?: number | undefined;
  priority: number;
}

/** What a period may use. */
export interface PeriodTerms {
  /** Undefined for no cap. */
  allowance?: Amount | undefined;
  carryOver: Amount;
  overage: Amount | "unlimited";
}

/** The terms that a quota's periods keep if they had ended when it was edited. */
export interface PastTerms extends PeriodTerms {
  quota: string;
  editedAt: number;
}

/** How a period's use has been paid so far. */
export interface Account {
  carriedIn: Amount;
  used: Amount;
  fromGrants: Amount;
  overage: Amount;
  /** Of the allowance and what was carried in. */
  unused: Amount;
}

/** Everything before `at`, worked out once, so that a decision does not grow with the license's past. */
export interface Checkpoint {
  at: number;
  /** Of the period that holds `at`. */
  account: Account;
  spent: [grant: string, amount: Amount][];
}

/** A period's end was moved back past cuts, and the usage that it had counted by then is still its own. */
interface Overrun {
  book: string;
  lastCut: number;
}

/** What balances need beside the catalog and the usage. No edit of the catalog touches its grants. */
export interface Wallet {
  /** In the order in which they pay. */
  grants: Grant[];
  pastTerms: PastTerms[];
  overruns?: Overrun[] | undefined;
  checkpoint?: Checkpoint | undefined;
}

export const EMPTY_WALLET: Wallet = { grants: [], pastTerms: [] };

export function termsOfQuota({ aToken, prepaid, carryOver, overage }: Quota): PeriodTerms {
  return { allowance: prepaid ? 0n : aToken, carryOver, overage };
}

export function termsOfPeriod({ pastTerms }: Wallet, { quota, until }: Period): PeriodTerms {
  return pastTerms.find((past) => past.quota === quota.id && until <= past.editedAt) ?? termsOfQuota(quota);
}

const NEVER = Number.MAX_SAFE_INTEGER;

/** The lowest priority first, then what ends first by its own `until`, the earlier `from`, the id. */
export function compareGrants(a: Grant, b: Grant): number {
  return (
    a.priority - b.priority || (a.until ?? NEVER) - (b.until ?? NEVER) || a.from - b.from || compareUtf8(a.id, b.id)
  );
}

/** The allowance has priority 0, ends with its period, and goes first on a tie. */
export function paysBeforeAllowance({ priority, until = NEVER }: Grant, period: Period): boolean {
  return priority < 0 || (priority === 0 && until < period.until);
}

function lastsUntil({ until = NEVER, revokedAt = NEVER }: Grant): number {
  return Math.min(until, revokedAt);
}

export function isValidAt(grant: Grant, at: number): boolean {
  return grant.from <= at && at < lastsUntil(grant);
}

const cutsOfGrants = new WeakMap<Grant[], number[]>();

/** The moments at which a grant starts or ends, in order. Between two of them the order of payment is fixed. */
export function cutsOf({ grants }: Wallet): number[] {
  const known = cutsOfGrants.get(grants);
  if (known) return known;
  const moments = grants.flatMap((grant) => (isValidAt(grant, grant.from) ? [grant.from, lastsUntil(grant)] : []));
  const cuts = [...new Set(moments)].filter((cut) => cut !== NEVER).sort((a, b) => a - b);
  cutsOfGrants.set(grants, cuts);
  return cuts;
}

/** The cuts that are after `after`, up to and including `last`. */
export function cutsBetween(wallet: Wallet, after: number, last: number): number[] {
  const cuts = cutsOf(wallet);
  const countUpTo = (moment: number): number => countLeading(cuts, (cut) => cut <= moment);
  return cuts.slice(countUpTo(after), countUpTo(last));
}
