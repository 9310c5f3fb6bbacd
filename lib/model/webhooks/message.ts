import * as z from "zod";
import { BOUNDS } from "../../base/bounds.ts";
import { windowAt } from "../../base/calendar.ts";
import { digest } from "../../base/digest.ts";
import { isoOrNull } from "../../base/time.ts";
import {
  type Block,
  endOf,
  enforced,
  isRateLimit,
  lastingBlock,
  type VersionedBlock,
  versionedBlockSchema,
  withoutNote,
} from "../blocks/block.ts";
import type { Draft } from "../commit/draft.ts";
import { type Warning, warningSchema, warningsOf } from "../commit/history.ts";
import { statementSchema } from "../statements/statement.ts";
import { narrowness, type Scope } from "../usage/scope.ts";

export const MESSAGE_TYPES = ["quota.warning", "quota.blocked", "quota.lifted", "statement.issued"] as const;
export type MessageType = (typeof MESSAGE_TYPES)[number];

const datedWarningSchema = warningSchema.extend({ period: z.string().nullable(), resetsAt: z.string().nullable() });
export type DatedWarning = z.output<typeof datedWarningSchema>;

const common = z.object({
  license: z.string(),
  name: z.string().optional(),
  labels: z.record(z.string(), z.string()),
  timezone: z.string(),
  /** The version and the time of the commit. */
  version: z.number(),
  at: z.number(),
  /** How many of the narrowest items were left out, to keep the message within an item's size. */
  omitted: z.number().optional(),
});

/** What one commit has to tell of one type, with the license as it was then. */
export const messageSchema = z.discriminatedUnion("type", [
  common.extend({ type: z.literal("quota.warning"), items: z.array(datedWarningSchema) }),
  common.extend({ type: z.enum(["quota.blocked", "quota.lifted"]), items: z.array(versionedBlockSchema) }),
  common.extend({ type: z.literal("statement.issued"), items: z.array(statementSchema) }),
]);
export type Message = z.output<typeof messageSchema>;

export function messageId({ license, version, type }: Message): string {
  return `msg_${digest(JSON.stringify([license, version, type]), 32)}`;
}

/** The messages that a commit causes, at most one of each type. */
export function messagesOf(draft: Draft): Message[] {
  const { license, head, now } = draft;
  if (head.deleted) return [];
  const { id, name, labels, timezone } = license;
  const about = { license: id, name, labels, timezone, version: head.version, at: now };
  const { raised, lifted } = blockChangesOf(draft);
  const messages: Message[] = [
    { ...about, type: "quota.warning", ...widestFirst(warningsToSend(draft)) },
    { ...about, type: "quota.blocked", ...widestFirst(raised) },
    { ...about, type: "quota.lifted", ...widestFirst(lifted) },
    { ...about, type: "statement.issued", items: draft.issued.map(({ statement }) => statement) },
  ];
  return messages.filter(({ items }) => items.length > 0);
}

/** While the middleware is not told, nobody is cut off, so there is nothing to say of limits. */
export function isSentWhilePaused({ type }: { type: MessageType }): boolean {
  return type === "statement.issued";
}

function widestFirst<T extends { scope: Scope }>(all: T[]): { items: T[]; omitted?: number } {
  const items = all.toSorted((a, b) => narrowness(a.scope) - narrowness(b.scope)).slice(0, BOUNDS.webhookItems);
  return items.length < all.length ? { items, omitted: all.length - items.length } : { items };
}

function warningsToSend(draft: Draft): DatedWarning[] {
  return draft.history
    .flatMap(warningsOf)
    .filter((warning) => !isRateLimit(warning))
    .sort((a, b) => b.percent - a.percent)
    .map((warning) => ({ ...warning, period: draft.period?.id ?? null, resetsAt: resetOf(draft, warning) }));
}

function resetOf({ license, period, now }: Draft, { interval }: Warning): string | null {
  const window = interval === "quota" || interval === "overage" ? period : windowAt(interval, license.timezone, now);
  return isoOrNull(window?.until);
}

function blockChangesOf({ blockChanges, head, now }: Draft): Record<"raised" | "lifted", VersionedBlock[]> {
  const raised: VersionedBlock[] = [];
  const lifted: VersionedBlock[] = [];
  const toItem = ({ nexuses: _, ...block }: Block): VersionedBlock => ({
    ...withoutNote(block),
    version: head.version,
  });
  for (const { before, after } of blockChanges.values()) {
    const [old, current] = [enforced(lastingBlock(before)), enforced(lastingBlock(after))];
    if (current && !(old && continues(current, old, now))) raised.push(toItem(current));
    if (old && !current) lifted.push(toItem(old));
  }
  return { raised, lifted };
}

/** A block that only has another amount, end or message than before has been announced already. */
function continues(current: Block, old: Block, now: number): boolean {
  const cause = ["action", "reason", "meter", "interval"] as const;
  const hasRunOut = endOf(old) <= now && current.until !== old.until;
  return !hasRunOut && cause.every((field) => current[field] === old[field]);
}
