import type { GrantView, PeriodView } from "../contract/balances.ts";
import type { Delivery } from "../contract/receivers.ts";
import type { LimitUse } from "../contract/usage.ts";
import type { WebhookBody } from "../contract/webhooks.ts";
import type { Notice } from "../model/usage/notices.ts";
import {
  amount,
  balanceFacts,
  blockInBrief,
  describeReserved,
  describeWarned,
  formatTime,
  limitFigures,
  limitName,
  limitSource,
  onlyCounts,
  percentOf,
  pluralize,
  type QuotaUse,
  scopeInLicense,
} from "../present/words.ts";
import { print, printSome } from "./output.ts";

// How several commands show quotas, limits, periods, grants and notices in a terminal.

const BAR_WIDTH = 20;

/** The filled part of a bar, for a share from 0 to 1. */
export function filledBar(share: number): string {
  return "█".repeat(Math.max(0, Math.min(BAR_WIDTH, Math.floor(share * BAR_WIDTH))));
}

export function bar(used: string, limit: string): string {
  if (Number(limit) === 0) return "";
  const percent = percentOf(used, limit);
  return `${filledBar(percent / 100).padEnd(BAR_WIDTH, "░")} ${String(percent).padStart(3)}%`;
}

export const LIMIT_COLUMNS = ["Limit", "Used>", "Max>", "", "Resets", "Rule"];

export function limitCells(use: LimitUse): string[] {
  const { used, reserved, resetsAt } = limitFigures(use);
  const taken = [amount(used), describeReserved(reserved)].filter(Boolean).join(" + ");
  const max = onlyCounts(use) ? "-" : amount(use.limit);
  return [limitName(use), taken, max, bar(used, use.limit), formatTime(resetsAt), limitSource(use)];
}

/** Gives a scope one table row for each of its limits. Only the first row has `scopeCells`. */
export function rowsPerLimit(scopeCells: string[], limits: LimitUse[], cellsOf = limitCells): string[][] {
  if (limits.length === 0) return [scopeCells];
  return limits.map((limit, index) => [...scopeCells.map((cell) => (index === 0 ? cell : "")), ...cellsOf(limit)]);
}

export const PERIOD_COLUMNS = [
  "Period",
  "From",
  "Until",
  "Allowance>",
  "Carried in>",
  "Used>",
  "From grants>",
  "Overage>",
  "Unused>",
];

export const PERIOD_AMOUNTS = ["allowance", "carriedIn", "used", "fromGrants", "overage", "unused"] as const;

export function periodCells(period: PeriodView): string[] {
  const amounts =
    period.allowance === null
      ? ["no cap", "-", period.used, "-", "-", "-"]
      : PERIOD_AMOUNTS.map((name) => period[name] ?? "-");
  return [period.id, formatTime(period.from), formatTime(period.until), ...amounts.map(amount)];
}

export const GRANT_COLUMNS = ["Grant", "aToken>", "Spent>", "State", "From", "Until", "Priority>", "Note"];

export function grantCells(grant: GrantView): string[] {
  const { id, aToken, spent, from, until, revokedAt, priority, note } = grant;
  const state = revokedAt === null ? grant.state : `revoked ${formatTime(revokedAt)}`;
  return [id, amount(aToken), amount(spent), state, formatTime(from), formatTime(until), String(priority), note];
}

export function printQuotaUse(license: string, quota: QuotaUse): void {
  const { id, from, until, used, limit, exceeded, balance } = quota;
  print(`${license}, quota ${id}${from ? `, ${formatTime(from)} until ${formatTime(until)}` : ""}`, "bold");
  const cap = limit ? ` of ${amount(limit)} aToken  ${bar(used, limit)}`.trimEnd() : " aToken";
  print(`${amount(used)}${cap}${exceeded ? "  exceeded" : ""}`, exceeded ? "red" : undefined);
  const facts = balanceFacts(quota);
  if (balance?.allowance && facts.length > 0) {
    print([`Allowance ${amount(balance.allowance)}`, ...facts, `${amount(balance.left)} left in all`].join("; "));
  }
}

export function printOutcome(sentence: string, caveats: string[]): void {
  print(sentence);
  for (const caveat of caveats) print(caveat, "yellow");
}

function describeNotice({ license, kind, subject, events, outOf }: Notice): string {
  const share = `${events.toLocaleString("en-US")} of ${pluralize(outOf, "event")}`;
  switch (kind) {
    case "missing-field":
      return `${license}: a meter or a \`per\` names the field ${subject}, which is missing or unusable in ${share}. A meter counts nothing for those, and a \`per\` puts them under one key.`;
    case "no-amount":
      return `${license}: aToken is null in ${share}, which count as 0.`;
    case "too-late":
      return `${license}: ${share} came too late to raise a block per ${subject}, as their window had closed.`;
  }
}

export function printNotices(notices: Notice[]): void {
  printSome(notices, (some) => {
    for (const notice of some) print(describeNotice(notice), "yellow");
  });
}

export function describeDelivery(delivery: Delivery): string | undefined {
  if (delivery.receiver === "tms") return `TMS         token ${delivery.token} is ${delivery.status}`;
  const { message } = delivery;
  if (message.type === "quota.clients") return undefined;
  const scope = scopeInLicense(message.scope);
  if (message.type === "quota.warning") {
    return `warning     ${scope} has used ${message.percent}% of its ${describeWarned(message)}`;
  }
  return `middleware  ${scope}: ${message.block ? blockInBrief(message.block) : "lifted"}`;
}

export function describeWebhook({ type, data }: WebhookBody): string {
  return `${type}: ${data.message}`;
}
