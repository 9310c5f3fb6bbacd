import * as z from "zod";
import { noticeSchema } from "../model/usage/notices.ts";
import { parkReasonSchema } from "./parked.ts";

// Rows of a log that are sent through the API.

const MOST_ROWS_PER_REQUEST = 5000;

export const rowsSchema = z.strictObject({
  rows: z.array(z.string()).max(MOST_ROWS_PER_REQUEST, `has more than the limit of ${MOST_ROWS_PER_REQUEST} rows`),
});

export const rejectedSchema = z.array(z.object({ index: z.number(), reason: parkReasonSchema, detail: z.string() }));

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
  licenses: z.array(z.string()).describe("Those that the rows' clients belong to, or that their calls are kept in."),
  inFuture: z.number().describe("Rows stamped in the future, which count as of now."),
  first: z.string().nullable().describe("The earliest time among the rows."),
  last: z.string().nullable(),
  countedByClient: z.array(z.object({ client: z.string(), events: z.number(), aToken: z.string() })),
  notices: z.array(noticeSchema).describe("How the counted events slip past their limits."),
  timeField: z.string().describe("The field that times were read from."),
  timezone: z.string().describe("The zone of the times that have no offset."),
});
export type Backfilled = z.output<typeof backfilledSchema>;
