import { someOf } from "../base/refusal.ts";
import type { Explanation, TokenState } from "../contract/explanation.ts";
import { RECEIVERS, tmsCanBeToldOf } from "../contract/receivers.ts";
import { describeUse } from "../model/blocks/block.ts";
import { describeScope } from "../model/usage/scope.ts";

import { amount, describeBlock, formatTime } from "./words.ts";

// How `quota check` and the console explain why a call is refused or allowed.

interface VerdictLine {
  text: string;
  tone: "good" | "warning" | "bad";
}

export function verdictLines(explanation: Explanation, zone?: string): VerdictLine[] {
  const { verdict, inFlight, license, token, scopes, narrower } = explanation;
  const obstacle = token && obstacleAtTms(token, license);
  const lines: VerdictLine[] = [];
  if (!verdict.allowed) {
    lines.push({ text: `Refused. ${describeBlock(verdict.block, zone)}`, tone: "bad" });
    for (const { scope, block } of scopes) {
      if (block?.note) lines.push({ text: `Private note on ${describeScope(scope)}: ${block.note}`, tone: "warning" });
    }
    if (obstacle) lines.push({ text: `Also, ${obstacle}.`, tone: "bad" });
    return lines;
  }
  if (inFlight)
    lines.push({ text: `Refused, if the call is reserved. ${describeInFlight(inFlight, zone)}`, tone: "bad" });
  const lead = inFlight ? "Also," : `License ${license} does not refuse the call, but`;
  if (obstacle) lines.push({ text: `${lead} ${obstacle}.`, tone: "bad" });
  if (verdict.throttle) lines.push({ text: `Throttled. ${describeBlock(verdict.throttle, zone)}`, tone: "warning" });
  const exceptions = describeNarrower(narrower);
  if (exceptions) {
    const start =
      lines.length > 0
        ? "Also,"
        : narrower.blocks.length > 0
          ? "Allowed, but not every call of this client is:"
          : "Allowed, but";
    lines.push({ text: `${start} ${exceptions}.`, tone: "warning" });
  }
  return lines.length > 0 ? lines : [{ text: "Allowed.", tone: "good" }];
}

function describeInFlight(block: NonNullable<Explanation["inFlight"]>, zone?: string): string {
  if (!zone || block.interval === undefined) return block.message;
  const use = describeUse(block, { amount });
  return `${block.reason}: ${describeScope(block.scope)} ${use}, and calls under way hold the rest.`;
}

const NARROWER_NAMED = 3;

function describeNarrower({ blocks, more }: Explanation["narrower"]): string | undefined {
  const facts = blocks.map(
    ({ scope, action }) => `${describeScope(scope)} is ${action === "block" ? "blocked" : "throttled"}`,
  );
  if (!more) return facts.length > 0 ? someOf(facts, NARROWER_NAMED) : undefined;
  return [...facts.slice(0, NARROWER_NAMED), "other blocks may stand"].join(", ");
}

/**
 * TMS, the token service, blocks a token for all licenses at once, so it may refuse a call that this license allows.
 */
function obstacleAtTms(token: TokenState, license: string): string | undefined {
  const { id, revoked, blockedBy, wanted, undeliveredSince, lastDelivery } = token;
  if (!tmsCanBeToldOf(id)) return undefined;
  if (revoked) return `TMS has revoked token ${id}`;
  const holdsOurBlock = lastDelivery?.status === "BLOCKED" && lastDelivery.found;
  const others = blockedBy.filter((each) => each !== license);
  if (others.length > 0) {
    const licenses = `${others.length === 1 ? "license" : "licenses"} ${others.join(", ")}`;
    return holdsOurBlock
      ? `TMS holds token ${id} blocked for ${licenses}`
      : `token ${id} is blocked in ${licenses}, and TMS will refuse it once it takes that block`;
  }
  const liftIsWaiting = wanted === "ACTIVE" && (undeliveredSince !== null || token.notFoundSince !== null);
  return liftIsWaiting ? `TMS may still hold token ${id} blocked: it has not taken the lift yet` : undefined;
}

export function describeToken(token: TokenState, zone?: string): string {
  const { id, status, reason, revoked, wanted, undeliveredSince, lastError } = token;
  if (!tmsCanBeToldOf(id)) return "no URL can name this token, so it is never told of it.";
  const facts = [
    status ? `it last reported ${status}${reason ? ` (${reason})` : ""}` : "it has reported nothing of this token",
    revoked && "the token is revoked, so we do not write to it",
    describeLastDelivery(token, zone),
    !revoked && undeliveredSince && `${wanted} has been waiting since ${formatTime(undeliveredSince, zone)}`,
    lastError && `the last attempt failed: ${lastError.message}`,
  ];
  return `${facts.filter(Boolean).join("; ")}.`;
}

function describeLastDelivery({ lastDelivery, notFoundSince }: TokenState, zone?: string): string | undefined {
  if (!lastDelivery) return undefined;
  const { status, at, found } = lastDelivery;
  if (notFoundSince)
    return `it has answered ${status} with 404 since ${formatTime(notFoundSince, zone)}, and we are still trying`;
  return `we sent ${status} at ${formatTime(at, zone)}${found ? "" : ", and it does not know the token"}`;
}

export function describePauses({ paused }: Explanation): string[] {
  return RECEIVERS.filter((receiver) => paused[receiver]).map((receiver) => `Delivery to ${receiver} is paused.`);
}
