import { isDeepStrictEqual } from "node:util";
import { type Amount, formatAmount, least, ONE } from "../../base/amount.ts";
import { digest } from "../../base/digest.ts";
import { iso, isoOrNull } from "../../base/time.ts";
import { nextFunding, updateNextCut } from "../balance/balance.ts";
import { clientListFor, type License, withClients } from "../catalog/license.ts";
import { type Limit, selectorKey } from "../catalog/rules.ts";
import type { Draft } from "../commit/draft.ts";
import { blockEntry, type Warning } from "../commit/history.ts";
import type { LicenseView } from "../commit/view.ts";
import { writtenBook } from "../usage/books.ts";
import { narrowness, type Scope, scopeKey } from "../usage/scope.ts";
import {
  type Block,
  type BlockRecord,
  compareForce,
  compareReason,
  concernsTms,
  endOf,
  isRateLimit,
  type Manual,
  withMessage,
} from "./block.ts";

import { blockedKinds, kindOfScope } from "./kinds.ts";
import { isLive, type LimitState, limitStatesOf } from "./limits.ts";

type Cause = Pick<Block, "action" | "reason" | "until" | "meter" | "interval" | "limit" | "used"> & Partial<Manual>;

export interface DecideOptions {
  /**
   * Set if usage has only grown. No block can then be lifted, so a scope under its limits needs no read of its record.
   */
  onlyRaise?: boolean;
  /** Leaves out the limits that are too far off to block or to warn: see `nearLimits`. */
  isNear?: (limit: Limit) => boolean;
  /** Sets the scope's manual block; null removes it. */
  manual?: Manual | null;
}

/** Raises, changes or lifts a scope's block, and adds its warnings, as the catalog, the usage and the time require. */
export function decide(draft: Draft, scope: Scope, options: DecideOptions = {}): void {
  const live = isLive(draft, scope);
  const limits = live ? limitStatesOf(draft, scope, draft.period, options.isNear) : [];
  const hasPassedCut = narrowness(scope) === 0 && updateNextCut(draft);
  if (draft.license.warnAt.length > 0) for (const limit of limits) warn(draft, scope, limit);
  const causes = live ? causesOf(draft, scope, limits) : [];
  if (options.onlyRaise && !hasPassedCut && causes.length === 0) return;

  const before = draft.state.blockRecord(scope);
  const wanted = options.manual === undefined ? before?.manual : options.manual;
  const manual = live && wanted && endOf(wanted) > draft.now ? wanted : undefined;
  if (manual) causes.push({ action: "block", reason: "Manual", ...manual });
  const inForce = [before?.block, before?.lasting].flatMap((each) => (each && endOf(each) > draft.now ? each : []));
  const [block = null, ...outranked] = causes
    .map((cause) => blockFor(draft, before?.scope ?? scope, cause, inForce))
    .sort((a, b) => compareForce(a, b) || compareReason(a, b));
  const lasting = block && isRateLimit(block) ? outranked.find((each) => !isRateLimit(each)) : undefined;
  const audience = block ? clientListFor(draft.license, scope)?.digest : undefined;
  const isMasterToken = scope.token !== undefined && draft.license.masterTokens.has(scope.token);
  const sparedAtTms = (isMasterToken && concernsTms(block)) || undefined;
  record(draft, before, {
    scope: block?.scope ?? before?.scope ?? scope,
    block,
    manual,
    lasting,
    audience,
    sparedAtTms,
  });
}

function causesOf(view: LicenseView, scope: Scope, limits: LimitState[]): Cause[] {
  const { license } = view;
  const causes = limits.filter((limit) => limit.isReached).map((limit) => causeOf(view, limit));
  if (!view.period && narrowness(scope) === 0)
    causes.push({ action: actionOf(license, "block"), reason: "Quota expired", until: renewalOf(view) });
  const isDenied = license.denied.length > 0 && !scope.key && license.rules.get(selectorKey(scope))?.deny;
  if (isDenied) causes.push({ action: actionOf(license, "block"), reason: "Denied", until: null });
  return causes;
}

function causeOf(view: LicenseView, { source, meter, interval, max, used, resetsAt, enforcement }: LimitState): Cause {
  return {
    action: actionOf(view.license, enforcement),
    reason: source === "quota" ? "Quota exceeded" : "Limit reached",
    meter,
    interval,
    limit: formatAmount(max),
    used: formatAmount(used),
    until: source === "quota" ? renewalOf(view) : iso(resetsAt),
  };
}

/** A block's action: `own` if its limit or reason has one, or else the license's. A monitored license only monitors. */
export function actionOf({ enforcement }: License, own: Block["action"] | undefined): Block["action"] {
  return enforcement === "monitor" ? "monitor" : (own ?? enforcement);
}

function renewalOf(view: LicenseView): string | null {
  return isoOrNull(nextFunding(view));
}

/** The block that a reached limit calls for, without storing it. */
export function blockOfLimit(view: LicenseView, scope: Scope, limit: LimitState): Block {
  return withClients(blockFor(view, scope, causeOf(view, limit), []), view.license);
}

/** While its cause is the same, a block keeps the `used` and `since` of the commit that raised it. */
function blockFor(view: LicenseView, scope: Scope, cause: Cause, inForce: Block[]): Block {
  const identity = ["reason", "meter", "interval", "limit"] as const;
  const kept = inForce.find((block) => identity.every((field) => block[field] === cause[field]));
  return withMessage({
    scope,
    status: 429,
    ...cause,
    ...(kept?.used !== undefined && { used: kept.used }),
    ...(cause.action === "throttle" && { requestsPerMinute: view.license.requestsPerMinute }),
    ...(scope.group !== undefined && { nexuses: view.license.groups.get(scope.group) }),
    since: kept?.since ?? iso(view.now),
  });
}

/** Adds a changed record to the draft, and notes a changed block in the head's counts and in the history. */
function record(draft: Draft, before: BlockRecord | undefined, after: BlockRecord): void {
  const old = before?.block ?? null;
  const sameBlock = isDeepStrictEqual(old, after.block) && before?.audience === after.audience;
  const isAsDelivered =
    sameBlock && isDeepStrictEqual(before?.manual, after.manual) && before?.sparedAtTms === after.sparedAtTms;
  const key = scopeKey(after.scope);
  if ((isAsDelivered && isDeepStrictEqual(before?.lasting, after.lasting)) || draft.blockChanges.has(key)) return;
  draft.blockChanges.set(key, { before, after, isAsDelivered });
  const block = after.block ?? old;
  if (!block || sameBlock) return;
  const { head } = draft;
  if (!old) {
    head.raisedAt = draft.now;
    head.blockKinds = blockedKinds(head) | kindOfScope(after.scope);
  }
  if (head.blocks !== null) head.blocks += Number(after.block !== null) - Number(old !== null);
  const type = !after.block ? "block-lifted" : old ? "block-changed" : "block-raised";
  draft.history.push(blockEntry(type, block));
}

const asAmount = (percent: number): Amount => BigInt(Math.round(percent * Number(ONE)));

/** An amount that `warnAt` gives percentages of: a limit, a quota's funds, or its allowed overage. */
interface Gauge {
  /** Keeps what is stored about this gauge's warnings apart from that of the meter's other gauges. */
  name: string;
  interval: Warning["interval"];
  limit: Amount;
  used: Amount;
  /**
   * The size of the limit. If it has grown since the last warning, the percentages that usage is now below warn again.
   */
  height: Amount;
  /** When a top-up last restarted the gauge. All of its percentages then warn again. */
  restartedAt?: number;
}

/** Warns of each `warnAt` percentage that the usage of a limit has reached, once per window. */
function warn(draft: Draft, scope: Scope, state: LimitState): void {
  const { interval, max, used, funds, enforcement = "" } = state;
  if (!funds) {
    // Most scopes are below every percentage, and need no read of their earlier warnings.
    if (percentsReached(draft, used, max).length > 0)
      warnOf(draft, scope, state, { name: enforcement, interval, limit: max, used, height: max });
    return;
  }
  const { base, toppedUpAt, overage, terms } = funds.balance;
  const ofBase = { limit: base, used: base - funds.left, height: base, restartedAt: toppedUpAt };
  warnOf(draft, scope, state, { name: "quota", interval, ...ofBase });
  const { allowance = 0n, overage: limit } = terms;
  if (limit === "unlimited") return;
  warnOf(draft, scope, state, {
    name: "overage",
    interval: "overage",
    limit,
    used: overage,
    height: allowance + limit,
  });
}

export function percentsReached({ license }: LicenseView, used: Amount, limit: Amount): number[] {
  return limit === 0n ? [] : license.warnAt.filter((percent) => used * 100n * ONE >= limit * asAmount(percent));
}

/**
 * Adds the warnings that are due for one gauge. So that none is repeated, three notes are stored beside the meter's
 * total, as if they were meters: the highest percentage warned of, and the gauge's height and restart at that time.
 */
function warnOf(draft: Draft, scope: Scope, { meter, books, funds }: LimitState, gauge: Gauge): void {
  const { tally, head } = draft;
  const { interval, limit, used, height, restartedAt = 0 } = gauge;
  const percentNote = `${tally.storedName(meter)}%${gauge.name}`;
  const [heightNote, restartNote] = [`${percentNote}max`, `${percentNote}at`];
  // A sum of notes would mean nothing, so a period with several books reads only the one that it writes to.
  const noted = tally.usedIn(scope, { names: [writtenBook(books).name] });
  const highest = (amount: Amount): Amount => asAmount(percentsReached(draft, amount, limit).at(-1) ?? 0);

  let warned = noted(percentNote);
  if (BigInt(restartedAt) > noted(restartNote)) warned = 0n;
  else if (height > noted(heightNote)) {
    // The limit has been raised, so see which percentages usage was still at then. The license's funds are decided in
    // the commit that raises them. Another scope may first be decided with a new event, whose usage must be left out.
    warned = least(warned, highest(funds ? used : tally.usedBefore(scope, books, meter)));
  }
  const percents = percentsReached(draft, used, limit).filter((percent) => asAmount(percent) > warned);
  if (percents.length === 0 && (!funds || warned === noted(percentNote))) return;

  tally.addToScope(scope, books, [
    [percentNote, (percents.length > 0 ? highest(used) : warned) - noted(percentNote)],
    [heightNote, height - noted(heightNote)],
    [restartNote, BigInt(restartedAt) - noted(restartNote)],
  ]);
  if (percents.length === 0) return;
  const id = digest(JSON.stringify([scope.license, scopeKey(scope), interval, percentNote, head.version]), 24);
  const amounts = { limit: formatAmount(limit), used: formatAmount(used) };
  draft.history.push({ type: "warning", id, scope, meter, interval, percents, ...amounts });
}
