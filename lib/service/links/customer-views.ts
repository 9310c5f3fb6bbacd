import { amountOrNull } from "../../base/amount.ts";
import { iso } from "../../base/time.ts";
import type { CustomerBalance, CustomerBlock, CustomerLimit } from "../../contract/customer.ts";
import { outlookOf } from "../../model/balance/outlook.ts";
import { periodAt } from "../../model/balance/periods.ts";
import { type BlockRecord, endOf, enforced } from "../../model/blocks/block.ts";
import { actionOf } from "../../model/blocks/decide.ts";
import type { Selector } from "../../model/catalog/rules.ts";
import type { LicenseView } from "../../model/commit/view.ts";
import type { Link } from "../../model/links/link.ts";
import { isOwnScope, isSharedScope, mayBeInherited } from "../../model/links/visible.ts";
import { narrowness, type Scope } from "../../model/usage/scope.ts";
import { limitsOf, quotaUse } from "../reports/usage.ts";

// A license's balance, limits and blocks, as a link shows them.

const isNarrowed = ({ nexus, group, key }: Scope): boolean => (nexus ?? group ?? key) !== undefined;

export function customerBalance(view: LicenseView, { consumer }: Link): CustomerBalance | null {
  const { license, period } = view;
  if (consumer !== undefined || !period) return null;
  const { used, limit, exceeded, balance } = quotaUse(view, period.id);
  const { left, runsOutOn = null } = outlookOf(view);
  const next = periodAt(license, period.until);
  return {
    used,
    limit,
    left: amountOrNull(left),
    overage: balance?.overage ?? "0",
    allowedOverage: balance?.allowedOverage ?? "0",
    exceeded,
    runsOutOn,
    periodEndsAt: iso(period.until),
    renews: next !== undefined && !next.quota.prepaid,
  };
}

/** A scope shares an inherited limit with others, so its own use would overstate what is left of it. */
function isInherited({ consumer, token }: Scope, rule: Selector): boolean {
  return token === undefined ? consumer !== undefined && rule.consumer === undefined : rule.token === undefined;
}

/** Leaves out the limits that can refuse no call, inherited ones, and the quota's own cap, which is the balance. */
export function customerLimits(view: LicenseView, link: Link, scope: Scope): CustomerLimit[] {
  const hidesUse = mayBeInherited(link, scope);
  if (!isOwnScope(view, link, scope) || (hidesUse && isNarrowed(scope))) return [];
  return limitsOf(view, scope, view.period).flatMap((use) => {
    const { rule, meter, interval, limit, used, reached, resetsAt, concurrent } = use;
    const enforcement = actionOf(view.license, use.enforcement);
    if (rule === "quota" || isInherited(scope, rule) || limit === "0" || enforcement === "monitor") return [];
    const window = concurrent ? {} : { interval, resetsAt, used: hidesUse ? undefined : used };
    return { scope, meter, limit, reached, throttles: enforcement === "throttle", ...window };
  });
}

/** The record's block, if it restricts the link's calls now. */
export function customerBlocks(view: LicenseView, link: Link, record: BlockRecord | undefined): CustomerBlock[] {
  const block = enforced(record?.block);
  if (!block || endOf(block) <= view.now) return [];
  const { scope, action, reason, meter, interval, limit, requestsPerMinute, until } = block;
  if (isOwnScope(view, link, scope)) {
    // The block's own `message` is not used: up to release 0.3.0, it quoted the private note.
    const message = reason === "Manual" ? record?.manual?.message : undefined;
    const isPartial = mayBeInherited(link, scope) && isNarrowed(scope);
    const shown = isPartial ? { scope: { token: scope.token }, isPartial } : { scope };
    return [{ of: "own", ...shown, action, reason, meter, interval, limit, requestsPerMinute, until, message }];
  }
  return isSharedScope(scope) ? [{ of: narrowness(scope) === 0 ? "license" : "some models", reason, until }] : [];
}
