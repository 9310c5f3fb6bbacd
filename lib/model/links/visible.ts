import { actionOf } from "../blocks/decide.ts";
import { metersOfCalls } from "../calls/kept.ts";
import type { License } from "../catalog/license.ts";
import type { Selector } from "../catalog/rules.ts";
import { ANY } from "../catalog/schema.ts";
import type { LicenseView } from "../commit/view.ts";
import type { Scope } from "../usage/scope.ts";
import type { Link } from "./link.ts";

// Which meters and scopes a link shows.

type Subject = Pick<Link, "consumer">;

/**
 * The license's own meters that a limit names, unless that limit only counts or monitors. Any other may be the seller's
 * cost. A consumer is not shown those that only another consumer's rules, or one token's, name.
 */
export function visibleMeters(license: License, { consumer }: Subject): string[] {
  const applies = ({ consumer: named = ANY, token = ANY }: Selector): boolean =>
    consumer === undefined || ((named === ANY || named === consumer) && token === ANY);
  const limits = [...license.rules.values()].flatMap((rule) => (applies(rule.selector) ? rule.limits : []));
  return metersOfCalls(license).filter((meter) =>
    limits.some(({ max, enforcement }) => max.get(meter) && actionOf(license, enforcement) !== "monitor"),
  );
}

/** Whether a scope belongs to the link's license or consumer. A token belongs to the consumer of its latest call. */
export function isOwnScope(view: LicenseView, { consumer }: Subject, scope: Scope): boolean {
  return consumer === undefined || view.consumerOf(scope) === consumer;
}

/** A block on the license itself stops a consumer's calls too. One on a key may be of another consumer's end user. */
export function isSharedScope({ consumer, token, key }: Scope): boolean {
  return consumer === undefined && token === undefined && key === undefined;
}

/** Whether a scope's totals, its model and its end user may be those of another consumer, which had its token earlier. */
export function mayBeInherited({ consumer }: Subject, { token }: Scope): boolean {
  return consumer !== undefined && token !== undefined;
}
