import * as z from "zod";
import { BOUNDS } from "../base/bounds.ts";
import { orNone, textSchema } from "../base/fields.ts";
import { timeSchema, YEAR_9999_MS } from "../base/time.ts";
import { blockSchema, manualSchema, versionedBlockSchema } from "../model/blocks/block.ts";
import { callSchema } from "../model/usage/event.ts";
import { scopeSchema } from "../model/usage/scope.ts";

// Checks and blocks, as the API takes and shows them.

export const checkSchema = callSchema.loose().describe("The coming call's fields, with any that a `per` names.");

export const verdictSchema = z.discriminatedUnion("allowed", [
  z.object({ allowed: z.literal(true), throttle: blockSchema.optional() }),
  z.object({ allowed: z.literal(false), block: blockSchema }),
]);

export const noteSchema = textSchema(BOUNDS.noteBytes);
export const optionalTimeSchema = orNone(
  timeSchema("UTC").refine((ms) => ms < YEAR_9999_MS, "must be before the year 9999"),
);

export const manualBlockSchema = z.strictObject({
  scope: scopeSchema,
  note: noteSchema.describe("Private: only administrators and readers see it."),
  message: orNone(noteSchema).describe("What the refused caller reads, in place of the standard sentence."),
  until: optionalTimeSchema,
  shorten: z.boolean().optional().describe("If false, a block that would replace a longer manual one is a 409."),
});

export const manualLiftSchema = manualBlockSchema.partial({ note: true }).extend({
  ifStill: z
    .strictObject({ note: noteSchema, until: z.iso.datetime().nullable().optional() })
    .optional()
    .describe("412 unless the manual block has this note and, if one is given, this end."),
});

export const outrankedManual = manualSchema.optional().describe("A manual block that waits under this longer one.");

export const standingBlockSchema = versionedBlockSchema.extend({ outrankedManual });
export type StandingBlock = z.output<typeof standingBlockSchema>;

export const gatewayBlockSchema = versionedBlockSchema
  .omit({ note: true })
  .extend({ outrankedManual: manualSchema.omit({ note: true }).optional() });
export type GatewayBlock = z.output<typeof gatewayBlockSchema>;

export const manualAnswerSchema = z.object({
  block: blockSchema.nullable(),
  standing: blockSchema
    .nullable()
    .describe(
      "The strongest other block on all of the scope's calls, once the manual one has gone. It has no clients.",
    ),
  notice: z.string().optional().describe("Why the block may do less than was meant."),
});
export type ManualAnswer = z.output<typeof manualAnswerSchema>;
