import { formatDate } from "../base/format-date.ts";
import { iso } from "../base/time.ts";
import type { WebhookBody } from "../contract/webhooks.ts";
import type { Block } from "../model/blocks/block.ts";
import type { Statement } from "../model/statements/statement.ts";
import { describeScope, type Scope } from "../model/usage/scope.ts";
import type { DatedWarning, Message } from "../model/webhooks/message.ts";
import { printable } from "./printable.ts";
import { amount, blockDetail, describeWarned, pluralize } from "./words.ts";

export function webhookBody(message: Message): WebhookBody {
  const { type, at, license, name = null, labels, items, omitted } = message;
  return { type, timestamp: iso(at), data: { license, name, labels, message: sentenceOf(message), items, omitted } };
}

/** Slack would make a link or a mention of text between `<` and `>`, and would take `*` and `_` for styles. */
export function slackBody(message: Message): { text: string; mrkdwn: false } {
  const text = sentenceOf(message).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return { text, mrkdwn: false };
}

type LocalTime = (time: string | number) => string;

/**
 * Tells of the widest item, and counts the others. It has its own time, since messages can come late and out of order.
 */
function sentenceOf(message: Message): string {
  const local: LocalTime = (time) => formatDate(time, "moment", message.timezone);
  const others = message.items.length - 1 + (message.omitted ?? 0);
  const more = others > 0 ? ` And ${pluralize(others, `more ${NOUNS[message.type]}`)}.` : "";
  const license = message.name ? `${message.name} (${message.license})` : message.license;
  // A line break in a name could pass for a message of its own, or for a header of an e-mail.
  return printable(`${license}, ${local(message.at)}: ${describeWidest(message, local)}${more}`);
}

const NOUNS: Record<Message["type"], string> = {
  "quota.warning": "warning",
  "quota.blocked": "block",
  "quota.lifted": "lift",
  "statement.issued": "statement",
};

function describeWidest({ type, items }: Message, local: LocalTime): string | undefined {
  if (type === "quota.warning") return items[0] && describeWarning(items[0], local);
  if (type === "statement.issued") return items[0] && describeStatement(items[0]);
  return items[0] && (type === "quota.blocked" ? describeBlock(items[0], local) : describeLift(items[0]));
}

function subject(scope: Scope): string {
  const isWhole = scope.consumer === undefined && scope.token === undefined;
  return isWhole ? describeScope(scope).replace(`license ${scope.license}`, "the license") : describeScope(scope);
}

function describeWarning(warning: DatedWarning, local: LocalTime): string {
  const { scope, percent, used, limit, resetsAt } = warning;
  const use = `${percent}% of its ${describeWarned(warning)} (${amount(used)} of ${amount(limit)})`;
  const window = warning.interval === "quota" || warning.interval === "overage" ? "period" : "window";
  return `${subject(scope)} has reached ${use}.${resetsAt ? ` The ${window} ends on ${local(resetsAt)}.` : ""}`;
}

const CAUSES: Record<Block["reason"], string> = {
  Manual: "by an administrator",
  Denied: "because such calls are not allowed",
  "Quota expired": "because no quota is active",
  "Quota exceeded": "because its quota is spent",
  "Limit reached": "because it has reached a limit",
};

function describeBlock(block: Block, local: LocalTime): string {
  const { scope, action, reason, meter, until, requestsPerMinute = 0 } = block;
  const state = action === "throttle" ? `held to ${pluralize(requestsPerMinute, "call")} a minute` : "blocked";
  const use = meter ? ` (${blockDetail(block)})` : "";
  return `${subject(scope)} is ${state} ${CAUSES[reason]}${use}${until ? `, until ${local(until)}` : ""}.`;
}

function describeLift({ scope, action, reason }: Block): string {
  return `the ${action} on ${subject(scope)} (${reason}) is lifted.`;
}

function describeStatement({ number, period, used, billable, corrections }: Statement): string {
  const corrects = pluralize(corrections.length, "earlier period");
  if (period === null) return `statement ${number} is issued, and only corrects ${corrects}.`;
  const own = `statement ${number} is issued for ${period}: ${amount(used)} aToken used, ${amount(billable)} billable.`;
  return corrections.length > 0 ? `${own} It also corrects ${corrects}.` : own;
}
