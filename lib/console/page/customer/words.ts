import type { Interval } from "../../../base/calendar.ts";
import type { Customer, CustomerBlock, CustomerLimit, CustomerScope } from "../../../contract/customer.ts";
import { describeInterval } from "../../../model/blocks/block.ts";
import { amount, formatTime, pluralize } from "../../../present/words.ts";

// A customer does not know our words. An aToken is a unit, a token a key, a consumer an account, a nexus a model, a
// quota an allowance, a grant a top-up, and overage is extra usage.

export function meterName(meter: string): string {
  return meter === "aToken" ? "units" : meter;
}

/** The calls that a scope covers, such as "Calls with key k-1 to model gpt-4o". */
export function describeCalls(
  { consumer, token, nexus, group, key }: CustomerScope,
  { isWholeLicense }: Customer,
): string {
  const parts = [
    consumer !== undefined && isWholeLicense && `of account ${consumer}`,
    token !== undefined && `with key ${token}`,
    nexus !== undefined && `to model ${nexus}`,
    group !== undefined && `to the models of group ${group}`,
    key && (key.value === "" ? `with no ${key.field}` : `with ${key.field} ${key.value}`),
  ].filter(Boolean);
  return parts.length === 0 ? "All calls" : `Calls ${parts.join(" ")}`;
}

function perInterval(meter: string, interval: Interval): string {
  return `${meterName(meter)} per ${interval === "quota" ? "period" : describeInterval(interval)}`;
}

/** Such as "units per day". */
export function describeLimit({ meter, interval }: CustomerLimit): string {
  return interval === undefined ? "calls at once" : perInterval(meter, interval);
}

const REASONS: Record<CustomerBlock["reason"], { cause: string; end: string }> = {
  Manual: { cause: "Your provider has blocked them.", end: "Ask your provider to lift the block." },
  Denied: { cause: "Your plan does not include them.", end: "Ask your provider to add them." },
  "Quota expired": { cause: "No allowance is active.", end: "Ask your provider for a new one." },
  "Quota exceeded": { cause: "The allowance is used up.", end: "Ask your provider for a top-up." },
  "Limit reached": { cause: "A limit is reached.", end: "Ask your provider to raise it." },
};

function describeCause(block: CustomerBlock): string {
  const { cause } = REASONS[block.reason];
  if (block.of !== "own") return cause;
  const { reason, limit, meter, interval, message } = block;
  if (reason === "Limit reached" && limit && meter && interval)
    return `The limit of ${amount(limit)} ${perInterval(meter, interval)} is reached.`;
  return message ? `Your provider says: “${message}”` : cause;
}

/** Says which calls a block holds back, and how. */
function describeEffect(block: CustomerBlock, customer: Customer): string {
  if (block.of !== "own")
    return `${block.of === "license" ? "All calls" : "Calls to some models"} are refused or slowed.`;
  const { scope, action, requestsPerMinute = 0 } = block;
  const effect = action === "throttle" ? `slowed to ${pluralize(requestsPerMinute, "request")} a minute` : "refused";
  const calls = describeCalls(scope, customer);
  return `${block.isPartial ? calls.replace("Calls", "Some calls") : calls} are ${effect}.`;
}

function describeEnd({ reason, until }: CustomerBlock, { timezone }: Customer): string {
  if (!until) return REASONS[reason].end;
  // The next period may be prepaid and have no credit, so its start does not promise that the block ends.
  const what = reason.startsWith("Quota") ? "The next period or top-up starts" : "This ends";
  return `${what} on ${formatTime(until, timezone)}.`;
}

export function explainBlock(block: CustomerBlock, customer: Customer): Record<"effect" | "cause" | "end", string> {
  return {
    effect: describeEffect(block, customer),
    cause: describeCause(block),
    end: describeEnd(block, customer),
  };
}
