import * as z from "zod";
import { BOUNDS } from "../base/bounds.ts";
import { idSchema, textSchema } from "../base/fields.ts";
import { CORRECTION_FAULTS } from "../model/calls/correct.ts";
import { callViewSchema } from "../model/calls/kept.ts";
import { isBound } from "../model/calls/range.ts";
import { listOf } from "./lists.ts";
import { textsParam } from "./reports.ts";
import { rowsSchema } from "./rows.ts";

export const boundSchema = z
  .string()
  .refine(isBound, "must be a date or a time that reads only one way, such as 2027-01-31 or 2027-01-31T09:00:00Z");

export const callParams = z
  .strictObject({
    id: idSchema,
    from: boundSchema.optional().describe("A date on the license's calendar, or a time. Required without `uuid`."),
    until: boundSchema.optional().describe("Excluded. By default the range has no end."),
    consumer: idSchema.optional(),
    token: idSchema.optional(),
    nexus: idSchema.optional(),
    uuid: idSchema.optional(),
    fields: textsParam('{"user":"ann"}').optional().describe("Values of kept fields, as a JSON object."),
    cursor: z.string().optional(),
  })
  .refine(({ from, uuid }) => (from ?? uuid) !== undefined, { path: ["from"], error: "is required" });
export type CallQuery = z.output<typeof callParams>;

export const callsSchema = listOf(callViewSchema).extend({
  completeFrom: z
    .string()
    .optional()
    .describe("Set if the range reaches back before calls were kept: the first day that has all of its calls."),
});
export type Calls = z.output<typeof callsSchema>;

export const correctionsSchema = rowsSchema.extend({ note: textSchema(BOUNDS.noteBytes) });

export const correctedSchema = z.object({
  corrected: z.number().describe("In a dry run: would be corrected."),
  unchanged: z.number(),
  rejected: z.array(z.object({ index: z.number(), reason: z.enum(CORRECTION_FAULTS), detail: z.string() })),
  changes: z
    .array(
      z.object({ license: z.string(), period: z.string(), calls: z.number(), before: z.string(), after: z.string() }),
    )
    .describe("For each period, the corrected calls with the sum of their `aToken` before and after."),
  unfinished: z.array(z.number()).describe("The indexes of the rows that there was no time for. Send them again."),
});
export type Corrected = z.output<typeof correctedSchema>;
