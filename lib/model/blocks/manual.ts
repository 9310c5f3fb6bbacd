import { BOUNDS } from "../../base/bounds.ts";
import { fitsBytes } from "../../base/fields.ts";
import { formatDate } from "../../base/format-date.ts";
import { Refusal } from "../../base/refusal.ts";
import { isoOrNull } from "../../base/time.ts";
import { keyValue, perId, perOfValue, withKey } from "../catalog/key.ts";
import { withClients } from "../catalog/license.ts";
import { wildcardFault } from "../catalog/rules.ts";
import type { Draft } from "../commit/draft.ts";
import { blockEntry } from "../commit/history.ts";
import type { LicenseView } from "../commit/view.ts";
import { describeScope, type Scope, scopeKey } from "../usage/scope.ts";
import { type Block, endOf, type Manual } from "./block.ts";
import { decide } from "./decide.ts";
import { whyNoScope } from "./limits.ts";
import { standingAt } from "./overlap.ts";

export interface ManualRequest {
  /** Why the block was set. Only administrators see it. */
  note: string;
  /** What the refused caller reads. */
  message?: string | undefined;
  until?: number | undefined;
  /** If false, the block may not replace a manual one that would have lasted longer. */
  shorten?: boolean | undefined;
}

export interface LiftRequest {
  note?: string | undefined;
  /** What the caller takes the manual block to be. If it is another, it stays. */
  ifStill?: { note: string; until?: string | null | undefined } | undefined;
}

export interface ManualOutcome {
  /** The block that stands afterwards. */
  block: Block | null;
  /** Another block that holds the scope's calls back once the manual one has gone. */
  standing: Block | null;
  /** Why the block may do less than was meant. */
  notice?: string | undefined;
}

const OUTRANKED = "A longer block stands. The manual one is kept, and takes over if that is lifted early.";

export function blockByHand(
  draft: Draft,
  asked: Scope,
  { note, message, until, shorten = true }: ManualRequest,
): ManualOutcome {
  for (const name of ["consumer", "token", "nexus", "group"] as const) {
    const fault = asked[name] && wildcardFault(asked[name]);
    if (fault) throw new Refusal("invalid-request", `scope.${name}: ${fault}`);
  }
  const scope = storedScope(draft, asked);
  const why = whyNoScope(draft, scope);
  if (why) throw new Refusal("invalid-request", `Cannot block ${describeScope(scope)}: ${why}.`);
  if (until !== undefined && until <= draft.now) throw new Refusal("invalid-request", "until: must be in the future");
  // `message: undefined` would differ from the stored record, and a repeated request would look like a change.
  const manual = { note, ...(message !== undefined && { message }), until: isoOrNull(until) };
  const earlier = draft.state.blockRecord(scope)?.manual;
  const longer = earlier && endOf(earlier) > endOf(manual) ? describeManual(draft, earlier) : undefined;
  if (longer && !shorten) {
    const already = `There is a manual block on ${describeScope(scope)} already, ${longer}`;
    throw new Refusal("would-shorten", `${already}. This one would replace it, and end sooner.`);
  }
  decide(draft, scope, { manual });
  const own = draft.recordAfter(scope)?.block;
  const isOutranked = own?.reason !== "Manual";
  if (isOutranked) keepInHistory(draft, scope, "set", note);
  const notices = [longer && `It replaces a block ${longer}.`, noticeOf(draft, scope) ?? (isOutranked && OUTRANKED)];
  return {
    block: blockAfter(draft, scope),
    standing: standingAt(draft, scope, endOf(manual), isOutranked ? undefined : own),
    notice: notices.filter(Boolean).join(" ") || undefined,
  };
}

export function unblockByHand(draft: Draft, asked: Scope, { note, ifStill }: LiftRequest = {}): ManualOutcome {
  const scope = storedScope(draft, asked);
  const manual = draft.state.blockRecord(scope)?.manual;
  if (!manual) throw new Refusal("not-found", `There is no manual block on ${describeScope(scope)}.`);
  const { note: expectedNote = manual.note, until: expectedEnd = manual.until } = ifStill ?? {};
  if (expectedNote !== manual.note || endOf({ until: expectedEnd }) !== endOf(manual)) {
    const changed = `The manual block on ${describeScope(scope)} has changed, and was not removed`;
    throw new Refusal("block-changed", `${changed}. It now stands ${describeManual(draft, manual)}.`);
  }
  decide(draft, scope, { manual: null });
  keepInHistory(draft, scope, "removed", note);
  return { block: blockAfter(draft, scope), standing: standingAt(draft, scope, draft.now) };
}

function describeManual({ license }: LicenseView, { note, until }: Manual): string {
  const end = until === null ? "with no end" : `until ${formatDate(until, "moment", license.timezone)}`;
  return `${end}, under the note ${JSON.stringify(note)}`;
}

/** Adds the note to the history entry that `decide` made. Under a longer block `decide` makes none, so one is added. */
function keepInHistory(draft: Draft, scope: Scope, outranked: "set" | "removed", note: string | undefined): void {
  const noted = note === undefined ? {} : { note };
  const entry = draft.history.findLast((each) => "block" in each && scopeKey(each.scope) === scopeKey(scope));
  const standing = draft.blockChanges.get(scopeKey(scope))?.after.block;
  if (entry) Object.assign(entry, noted);
  else if (standing) draft.history.push({ ...blockEntry("block-changed", standing), outranked, ...noted });
}

function blockAfter(draft: Draft, scope: Scope): Block | null {
  const record = draft.recordAfter(scope);
  return record?.block ? withClients(record.block, draft.license) : null;
}

function noticeOf(view: LicenseView, { license, token }: Scope): string | undefined {
  if (token === undefined) return undefined;
  if (view.license.masterTokens.has(token))
    return `Token ${token} is another consumer's master token, so TMS is not told.`;
  if (view.tally.tokenConsumer(token)) return undefined;
  return `License ${license} has never counted token ${token}. Check the token's id and its license.`;
}

/** The scope as an event's would be stored: an address is masked, and a pattern is hashed unless it is a hash. */
function storedScope(view: LicenseView, { key, ...whole }: Scope): Scope {
  if (!key) return whole;
  const { value: given, ...asked } = key;
  if (asked.as !== "pattern" && !fitsBytes(given, BOUNDS.manualKeyBytes)) {
    throw new Refusal(
      "invalid-request",
      `scope.key.value: must be text of up to the limit of ${BOUNDS.manualKeyBytes} bytes`,
    );
  }
  const isHash = asked.as === "pattern" && /^[0-9a-f]{16}$/.test(given);
  const value = isHash ? given : keyValue(asked, { [asked.field]: given });
  if (asked.as === "address" && given && !value)
    throw new Refusal("invalid-request", "scope.key.value: must be an IP address");
  const per = view.license.pers.find((each) => perId(each) === perId(asked)) ?? asked;
  return withKey(whole, perOfValue(view.head.keyLineages, per, value), value);
}
