import type { Fields } from "../../base/fields.ts";
import { groupsOf } from "../catalog/groups.ts";
import { keyValue } from "../catalog/key.ts";
import { place } from "../catalog/license.ts";
import type { Draft } from "../commit/draft.ts";
import type { LicenseView } from "../commit/view.ts";
import type { Call } from "../usage/event.ts";
import type { Scope } from "../usage/scope.ts";
import { type Block, candidate, verdict } from "./block.ts";
import { mayBeBlocked } from "./kinds.ts";

// A call counts in several scopes, so one scope's block does not tell whether calls are accepted.

/** The scope itself, and each wider one that all of its calls count in. */
function enclosingScopes(view: LicenseView, scope: Scope): Scope[] {
  const { license, token, nexus, group, key } = scope;
  const consumer = view.consumerOf(scope);
  const groups = nexus ? groupsOf(view.license, nexus) : group ? [group] : [];
  const owners = [{}, ...(consumer ? [{ consumer }] : []), ...(token ? [{ token }] : [])];
  const models = [{}, ...groups.map((name) => ({ group: name })), ...(nexus ? [{ nexus }] : [])];
  const scopes = owners.flatMap((owner) => models.map((model) => ({ license, ...owner, ...model })));
  return key ? scopes.flatMap((whole) => [whole, { ...whole, key }]) : scopes;
}

/** The strongest block that will still refuse or throttle all of a scope's calls at the time `at`, other than `own`. */
export function standingAt(draft: Draft, scope: Scope, at: number, own?: Block | null): Block | null {
  const blocks = enclosingScopes(draft, scope)
    .filter((each) => mayBeBlocked(draft.head, each))
    .flatMap((each) => draft.recordAfter(each)?.block ?? [])
    .filter((block) => block !== own);
  // Nothing ends after Infinity, so two blocks with no end would each seem to be the only one.
  const answer = verdict(blocks.map(candidate), Math.min(at, Number.MAX_SAFE_INTEGER));
  return (answer.allowed ? answer.throttle : answer.block) ?? null;
}

/**
 * Whether a scope holds calls that are like this one in all that it names: it may leave out its token, nexus or fields.
 */
export function mayHold(view: LicenseView, call: Call & Fields, scope: Scope): boolean {
  const { consumer, token, groups } = place(view.license, call);
  const { nexus = call.nexus, group, key } = scope;
  const hasOwner =
    scope.token && call.tokenId ? scope.token === token : (view.consumerOf(scope) ?? consumer) === consumer;
  const hasModel = !call.nexus || (group ? groups.includes(group) : nexus === call.nexus);
  const hasKey = !key || ["", key.value].includes(keyValue(key, call));
  return hasOwner && hasModel && hasKey;
}
