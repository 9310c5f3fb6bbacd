import * as z from "zod";
import { signedSchema } from "../base/amount.ts";
import { BOUNDS } from "../base/bounds.ts";
import { intactIdSchema, textSchema } from "../base/fields.ts";
import { intervalName } from "../model/blocks/block.ts";
import { callSchema } from "../model/usage/event.ts";
import { scopeSchema } from "../model/usage/scope.ts";
import { noteSchema, optionalTimeSchema } from "./blocks.ts";

const fieldValue = z.union([z.string(), z.number(), z.boolean()], "must be text, a number or a boolean");

export const adjustmentSchema = z
  .strictObject({
    id: intactIdSchema,
    ...callSchema.shape,
    aToken: signedSchema.prefault(0),
    meters: z
      .record(textSchema(BOUNDS.nameBytes), signedSchema)
      .refine((meters) => !("aToken" in meters), "must not name aToken, which has a field of its own")
      .optional()
      .describe("Signed amounts of other meters."),
    fields: z
      .record(textSchema(BOUNDS.nameBytes), fieldValue)
      .optional()
      .describe("Values of `per` fields, whose keys are adjusted too."),
    note: noteSchema,
    timestamp: optionalTimeSchema,
  })
  .refine(({ aToken, meters = {} }) => [aToken, ...Object.values(meters)].some((amount) => amount !== 0n), {
    path: ["aToken"],
    error: "must not be 0, unless `meters` has an amount",
  });

export const adjustedSchema = z.object({
  id: z.string(),
  applied: z.boolean().describe("False if it had been applied before."),
  stoppedAtZero: z
    .array(z.object({ scope: scopeSchema, meter: z.string(), interval: intervalName }))
    .describe("The windows that held less than was taken off them."),
});
