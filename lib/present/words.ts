import Big from "big.js";
import { formatDate } from "../base/format-date.ts";
import type { Granted, GrantView } from "../contract/balances.ts";
import type { ManualAnswer } from "../contract/blocks.ts";
import type { Edited } from "../contract/license-changes.ts";
import type { LimitUse, Usage } from "../contract/usage.ts";
import { type Block, describeInterval, standardMessage, withoutNote } from "../model/blocks/block.ts";
import { describeSelector } from "../model/catalog/rules.ts";
import { NO_QUOTA } from "../model/catalog/schema.ts";
import type { HistoryView, Warning } from "../model/commit/history.ts";
import { FIGURES, type Figures, type Statement } from "../model/statements/statement.ts";
import { describeScope, type Scope } from "../model/usage/scope.ts";

// How the commands and the console put things into words. The console passes a license's `zone`, and gets its times
// as a person there reads them. The commands pass none, and get UTC.

/** A count with its noun, such as "1 row" or "1,200 rows". */
export function pluralize(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Puts commas between the thousands of a decimal. */
export function amount(decimal: string): string {
  return decimal.replace(/\d+/, (whole) => BigInt(whole).toLocaleString("en-US"));
}

/** Shows a count as "100+" if the API stopped counting before the end. */
export function atLeast({ count, more }: { count: number; more: boolean }): string {
  return `${count}${more ? "+" : ""}`;
}

export function formatTime(time: string | null, zone?: string): string {
  if (time === null) return "-";
  return zone ? formatDate(time, "moment", zone) : time.replace("T", " ").replace(/\.\d+Z$/, "Z");
}

/** The percentage is rounded down, or a limit that is nearly reached would show as 100%. A limit of 0 gives 100. */
export function percentOf(used: string, limit: string): number {
  if (limit === "0") return 100;
  const hundredfold = new Big(used).times(100);
  return hundredfold.minus(hundredfold.mod(limit)).div(limit).toNumber();
}

export function scopeInLicense(scope: Scope): string {
  return `${describeScope(scope)}${(scope.consumer ?? scope.token) === undefined ? "" : ` of ${scope.license}`}`;
}

export function blockInBrief({ action, reason, until }: Block, zone?: string): string {
  return `${action}, ${reason}${until ? `, until ${formatTime(until, zone)}` : ""}`;
}

/** A block in a sentence. An operator's own message gets a prefix, since alone it would not say what is blocked. */
export function describeBlock(block: Block, zone?: string): string {
  const { message } = withoutNote(block);
  if (message !== standardMessage(block))
    return block.reason === "Manual" ? `${blockedUntil(block, zone)} Callers read: ${message}` : message;
  return zone ? standardMessage(block, { amount, time: (at) => formatTime(at, zone) }) : message;
}

function blockedUntil({ scope, until }: Block, zone?: string): string {
  return `Blocked ${describeScope(scope)}${until ? ` until ${formatTime(until, zone)}` : ""}.`;
}

/** Says what is behind a block: the limit that was reached, the operator's note, or a denied group's patterns. */
export function blockDetail({ meter, interval = "quota", used = "0", limit = "0", note, nexuses }: Block): string {
  if (!meter) return note ?? nexuses?.join(", ") ?? "";
  return `${amount(used)} of ${amount(limit)} ${meter} per ${describeInterval(interval)}`;
}

/** What ends a block that has no `until`. */
export const ENDED_BY: Record<Block["reason"], string> = {
  Manual: "until it is unblocked",
  Denied: "until the rule is removed",
  "Quota expired": "until a new quota starts",
  "Quota exceeded": "until a grant, or more quota",
  "Limit reached": "until the limit is raised",
};

/** What a customer's link shows. */
export function describeLinked(consumer: string | null | undefined): string {
  return consumer ? `consumer ${consumer}` : "the whole license";
}

export function describeGroup(name: string, patterns: string[]): string {
  return `Group ${name} is ${patterns.join(", ")}`;
}

export function limitName({ meter, interval, enforcement, concurrent }: LimitUse): string {
  const name = concurrent ? "concurrent calls" : `${meter} per ${describeInterval(interval)}`;
  return `${name}${enforcement ? ` (${enforcement})` : ""}`;
}

type LimitFigures = Pick<LimitUse, "used" | "reserved"> & { resetsAt: string | null };

/**
 * The figures to show for a limit. A limit on concurrent calls counts only reservations, so they are shown as its use.
 */
export function limitFigures({ used, reserved, resetsAt, concurrent }: LimitUse): LimitFigures {
  return concurrent ? { used: reserved ?? "0", resetsAt: null } : { used, reserved, resetsAt };
}

export function describeReserved(reserved = "0"): string | undefined {
  return reserved === "0" ? undefined : `${amount(reserved)} reserved`;
}

export function limitSource({ rule }: LimitUse): string {
  return rule === "quota" ? "the quota" : describeSelector(rule);
}

/**
 * A limit of 0 measures usage and never blocks. The exception is a prepaid period with no funds, which is `reached`.
 */
export function onlyCounts({ limit, reached }: LimitUse): boolean {
  return limit === "0" && !reached;
}

/** Confirms a manual block. It says when calls are accepted again only if no other block outlasts it. */
export function describeBlocking({ block, standing }: ManualAnswer, zone?: string): string {
  if (block?.reason !== "Manual") return "Blocked by hand.";
  return standing ? blockedUntil(block, zone) : describeBlock(block, zone);
}

export function describeUnblocking({ standing }: ManualAnswer): string {
  return standing ? "The manual block is removed." : "Lifted.";
}

/** Warns that a block, an unblock or a grant does less than it may seem to. */
export function caveatsOf({ standing, notice }: Omit<ManualAnswer, "block">, zone?: string): string[] {
  return [...(standing ? [`Another block stands. ${describeBlock(standing, zone)}`] : []), ...(notice ? [notice] : [])];
}

export type QuotaUse = Usage["quota"];

/** Phrases for what affects a period's balance besides its allowance and usage, such as "500 carried in". */
export function balanceFacts({ balance, reserved }: QuotaUse): string[] {
  if (!balance) return [];
  const { carriedIn, fromGrants, left, unused, overage, allowedOverage } = balance;
  const leftInGrants = new Big(left).minus(unused).toFixed();
  const allowed = allowedOverage === "0" ? "none" : amount(allowedOverage);
  return [
    carriedIn !== "0" && `${amount(carriedIn)} carried in`,
    fromGrants !== "0" && `${amount(fromGrants)} paid by grants`,
    leftInGrants !== "0" && `${amount(leftInGrants)} left in grants`,
    (overage !== "0" || allowedOverage !== "0") && `overage ${amount(overage)} (${allowed} allowed)`,
    describeReserved(reserved),
  ].filter((fact) => typeof fact === "string");
}

export function describeGranting(license: string, made: Granted, zone?: string): string {
  if (!made.created)
    return `${made.id} had been granted before${made.revokedAt ? ", and stays revoked" : ""}. Nothing changed.`;
  const dates = `from ${formatTime(made.from, zone)}${made.until ? ` until ${formatTime(made.until, zone)}` : ", with no end"}`;
  return `Granted ${amount(made.aToken)} aToken to ${license} as ${made.id}, ${dates}.`;
}

export function describeRevoking({ id, revokedAt, spent, aToken }: GrantView, zone?: string): string {
  return `Revoked ${id} at ${formatTime(revokedAt, zone)}. It has paid ${amount(spent)} of its ${amount(aToken)} aToken, which stays paid.`;
}

/** Explains why the active quota cannot spend grants. Returns undefined if it can. */
export function whyGrantsIdle(license: string, quota: QuotaUse): string | undefined {
  if (quota.id === NO_QUOTA) return `License ${license} has no active quota, and a grant does not stand in for one.`;
  return quota.limit === null ? `Quota ${quota.id} has no cap, so it spends no grant.` : undefined;
}

export function describeUnassigned({ first, last, used }: Edited["unassigned"][number]): string {
  const totals = `${amount(used.aToken ?? "0")} aToken in ${pluralize(Number(used.requests), "request")}`;
  return `under quota "none": ${totals}, from ${formatTime(first)} to ${formatTime(last)}`;
}

export function historyLines(entry: HistoryView, zone?: string): string[] {
  if (entry.type === "catalog")
    return entry.changes.length > 0
      ? entry.changes.map((line) => withTimesIn(line, zone))
      : ["rewritten, to the same effect"];
  if (entry.type === "erasure") return [`erased a value of ${entry.field}`];
  if (entry.type === "adjustment") return linesOfAdjustment(entry);
  if (entry.type === "correction")
    return [`corrected ${pluralize(entry.calls, "call")} by ${amount(entry.aToken)} aToken: ${entry.note}`];
  if (entry.type === "grant") {
    const dates = `from ${formatTime(entry.from, zone)}${entry.until ? ` until ${formatTime(entry.until, zone)}` : ""}`;
    return [`granted ${amount(entry.aToken)} aToken ${dates} (${entry.id}): ${entry.note}`];
  }
  if (entry.type === "grant-revoked") return [`revoked grant ${entry.id}${entry.note ? `: ${entry.note}` : ""}`];
  if (entry.type === "link")
    return [`made link ${entry.id} to ${describeLinked(entry.consumer)}, until ${formatTime(entry.expiresAt, zone)}`];
  if (entry.type === "link-revoked") return [`revoked link ${entry.id}`];
  if (entry.type === "statement") return linesOfStatement(entry.statement);
  const scope = describeScope(entry.scope);
  if (entry.type === "warning") return [`warned: ${scope} at ${entry.percent}% of ${describeWarned(entry)}`];
  const what = entry.outranked
    ? `manual block ${entry.outranked} under a longer one`
    : entry.type.replace("block-", "");
  const note = entry.note ?? (entry.type === "block-lifted" ? undefined : entry.block.note);
  return [`${what}: ${scope} (${blockInBrief(entry.block, zone)})${note === undefined ? "" : `: ${note}`}`];
}

const STORED_TIME = /\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z/g;

/** A catalog's changes are stored as text, with a quota's dates in UTC. Other lines hold users' text, and stay as they are. */
function withTimesIn(line: string, zone: string | undefined): string {
  return zone && /^(quota|period) /.test(line) ? line.replace(STORED_TIME, (time) => formatTime(time, zone)) : line;
}

function linesOfAdjustment(entry: Extract<HistoryView, { type: "adjustment" }>): string[] {
  const { id, client, note, aToken, meters, keys = [] } = entry;
  const amounts = Object.entries({ aToken, ...meters })
    .filter(([, change]) => change !== "0")
    .map(([meter, change]) => `${amount(change)} ${meter}`);
  return [
    `${amounts.join(", ")} for ${client} (${id}): ${note}`,
    ...keys.map((scope) => `also for ${describeScope(scope)}`),
  ];
}

function linesOfStatement({ number, period, used, billable, corrections }: Statement): string[] {
  const own = period === null ? "corrections alone" : `${period}, ${amount(used)} used, ${amount(billable)} billable`;
  const others = corrections.map((each) => `corrects ${each.period}: ${describeDifference(each)}`);
  return [`issued statement ${number}: ${own}`, ...others];
}

/** An amount with its sign, such as "+1,200". */
export function signed(decimal: string): string {
  return decimal === "0" || decimal.startsWith("-") ? amount(decimal) : `+${amount(decimal)}`;
}

/** The figures of a period that have changed, such as "+40 used, +40 overage". */
export function describeDifference(difference: Figures<string>): string {
  const changed = FIGURES.filter((name) => difference[name] !== "0");
  return changed
    .map((name) => `${signed(difference[name])} ${name === "fromGrants" ? "from grants" : name}`)
    .join(", ");
}

/** Names the limit that a warning is about, such as "aToken per day". */
export function describeWarned({ meter, interval }: Pick<Warning, "meter" | "interval">): string {
  return interval === "overage" ? "allowed overage" : `${meter} per ${describeInterval(interval)}`;
}
