import Big from "big.js";
import * as z from "zod";
import { type Block, blockSchema, intervalName } from "../blocks/block.ts";
import { statementSchema } from "../statements/statement.ts";
import { scopeSchema } from "../usage/scope.ts";

export const warningSchema = z.object({
  id: z.string(),
  scope: scopeSchema,
  meter: z.string(),
  interval: z.union([intervalName, z.literal("overage")]),
  percent: z.number(),
  limit: z.string(),
  used: z.string(),
});
export type Warning = z.output<typeof warningSchema>;

const others = [
  z.object({
    type: z.enum(["block-raised", "block-changed", "block-lifted"]),
    scope: scopeSchema,
    block: blockSchema,
    outranked: z
      .enum(["set", "removed"])
      .optional()
      .describe("`block` is as it was, and this was done to a manual block that it outlasts."),
    note: z.string().optional().describe("Given with an unblock, or with a manual block that is outranked."),
  }),
  z.object({
    type: z.literal("adjustment"),
    id: z.string(),
    client: z.string(),
    tokenId: z.string().optional(),
    nexus: z.string().optional(),
    aToken: z.string(),
    meters: z.record(z.string(), z.string()).optional(),
    keys: z.array(scopeSchema).optional(),
    note: z.string(),
    timestamp: z.string(),
  }),
  z.object({
    type: z.literal("correction"),
    note: z.string(),
    calls: z.number(),
    aToken: z.string().describe("The difference, signed."),
  }),
  z.object({
    type: z.literal("grant"),
    id: z.string(),
    aToken: z.string(),
    from: z.string(),
    until: z.string().nullable(),
    priority: z.number(),
    note: z.string(),
  }),
  z.object({ type: z.literal("grant-revoked"), id: z.string(), note: z.string().optional() }),
  z.object({ type: z.literal("statement"), statement: statementSchema }),
  z.object({ type: z.literal("link"), id: z.string(), consumer: z.string().optional(), expiresAt: z.string() }),
  z.object({ type: z.literal("link-revoked"), id: z.string() }),
  z.object({ type: z.literal("erasure"), field: z.string() }),
  z.object({ type: z.literal("catalog"), changes: z.array(z.string()) }),
] as const;

/** An entry of the history as it is stored. The percentages that one limit crosses in one commit share an entry. */
export const historyEntrySchema = z.discriminatedUnion("type", [
  ...others,
  warningSchema.omit({ percent: true }).extend({ type: z.literal("warning"), percents: z.array(z.number()) }),
]);
export type HistoryEntry = z.output<typeof historyEntrySchema>;

type BlockEntry = Extract<HistoryEntry, { block: Block }>;

/**
 * Leaves out the group's patterns. One event can block every group, and all their patterns would not fit in one item.
 */
export function blockEntry(type: BlockEntry["type"], { nexuses: _, ...block }: Block): BlockEntry {
  return { type, scope: block.scope, block };
}

/** Who made a commit, and why. */
export const authorSchema = z.object({ by: z.string(), why: z.string() });
export type Author = z.output<typeof authorSchema>;

export const historyViewSchema = z.intersection(
  authorSchema.extend({ at: z.string() }),
  z.discriminatedUnion("type", [...others, warningSchema.extend({ type: z.literal("warning") })]),
);
export type HistoryView = z.output<typeof historyViewSchema>;

export function warningsOf(entry: HistoryEntry): Warning[] {
  if (entry.type !== "warning") return [];
  const { id, scope, meter, interval, limit, used } = entry;
  return entry.percents.map((percent) => ({
    id: `${id}-${percent}`,
    scope,
    meter,
    interval,
    percent,
    limit,
    used,
  }));
}

/** A large correction takes many commits, each with an entry. This adds up those that follow one another. */
export function withCorrectionsJoined(views: HistoryView[]): HistoryView[] {
  const joined: HistoryView[] = [];
  let open: Extract<HistoryView, { type: "correction" }> | undefined;
  for (const view of views) {
    if (view.why !== open?.why || view.by !== open.by) open = undefined;
    if (view.type !== "correction") joined.push(view);
    else if (view.note === open?.note) {
      open.calls += view.calls;
      open.aToken = new Big(open.aToken).plus(view.aToken).toFixed();
    } else {
      open = { ...view };
      joined.push(open);
    }
  }
  return joined;
}
