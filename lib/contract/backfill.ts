import * as z from "zod";
import { noticeSchema } from "../model/usage/notices.ts";
import { rejectedSchema, rowsSchema } from "./views.ts";

const fingerprintsSchema = z.array(z.object({ index: z.number().int().min(0), fingerprint: z.string() }));

export const backfillSchema = rowsSchema.extend({
  missingBefore: fingerprintsSchema
    .default([])
    .describe("Dry run only: the rows whose uuid an earlier answer had as `missing`, each with that fingerprint."),
});
export type Backfill = z.output<typeof backfillSchema>;

export const backfilledSchema = z.object({
  counted: z.number().describe("In a dry run: would be counted."),
  missing: fingerprintsSchema.describe("Dry run only: the rows that would be counted."),
  duplicates: z.number(),
  rejected: rejectedSchema,
  inFuture: z.number().describe("Rows stamped in the future, which count as of now."),
  first: z.string().nullable().describe("The earliest time among the rows."),
  last: z.string().nullable(),
  countedByClient: z.array(z.object({ client: z.string(), events: z.number(), aToken: z.string() })),
  notices: z.array(noticeSchema).describe("How the counted events slip past their limits."),
  timeField: z.string().describe("The field that times were read from."),
});
export type Backfilled = z.output<typeof backfilledSchema>;
