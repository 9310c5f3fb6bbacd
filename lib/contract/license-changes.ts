import * as z from "zod";
import { BOUNDS } from "../base/bounds.ts";
import { textSchema } from "../base/fields.ts";
import { blockSchema } from "../model/blocks/block.ts";

const blockList = z.object({ count: z.number(), blocks: z.array(blockSchema).describe("The first 200.") });

export const editedSchema = z.object({
  id: z.string(),
  etag: z.string(),
  changes: z.array(z.string()),
  raised: blockList.describe("New blocks, and those that get a stronger action or a later end."),
  changed: blockList.describe("Blocks that stand in another form, such as those that now only monitor."),
  lifted: blockList,
  complete: z
    .boolean()
    .describe(
      "False if time ran out. Another PUT of the same body does the rest; the sweep does too, but takes no clients.",
    ),
  claimed: z
    .array(z.object({ client: z.string(), license: z.string() }))
    .describe("Clients of other licenses, in a dry run or with `takeClients`."),
  removedClients: z.array(z.string()).describe("Clients that the license had, and has no longer."),
  gaps: z.array(z.object({ from: z.string(), until: z.string() })).describe("Stretches between quotas."),
  unassigned: z
    .array(z.object({ first: z.string(), last: z.string(), used: z.record(z.string(), z.string()) }))
    .describe("Usage left under `none`."),
});

export type Edited = z.output<typeof editedSchema>;

/** These fields say whose usage an event is and how much, and totals depend on them, so they cannot be erased. */
const NO_END_USER = ["uuid", "client", "tokenId", "nexus", "aToken"];

export const erasureSchema = z.strictObject({
  field: textSchema(BOUNDS.nameBytes).refine(
    (field) => !NO_END_USER.includes(field),
    `must be an end user's field. ${NO_END_USER.join(", ")} go only with their license`,
  ),
  value: textSchema(BOUNDS.erasedValueBytes),
});

const complete = z.boolean().describe("False with status 202: ask again, or leave the rest to the sweep");

/** How much an erasure has removed or changed, and the ids of the parked rows that still hold the value. */
export const erasureCountsSchema = z.object({
  counters: z.number(),
  blocks: z.number(),
  calls: z.number().default(0),
  historyEntries: z.number(),
  parkedRows: z.number(),
  malformed: z.array(z.string()).describe("Parked rows that hold the value and have no fields to take out"),
  quoting: z.array(z.string()).describe("Parked rows that quote the value in another field"),
});

export const erasedSchema = erasureCountsSchema.extend({
  license: z.string(),
  field: z.string(),
  complete,
  notice: z.string().optional(),
});
export type Erased = z.output<typeof erasedSchema>;

export const deletedSchema = z.object({ id: z.string(), complete, blockedClients: z.array(z.string()) });
export type Deleted = z.output<typeof deletedSchema>;
