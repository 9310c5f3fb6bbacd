import * as z from "zod";
import { PARK_REASONS } from "../model/usage/event.ts";

// Rows that could not be counted.

export const parkReasonSchema = z.enum(PARK_REASONS);

export const parkedRowSchema = z.object({
  id: z.string(),
  reason: parkReasonSchema,
  detail: z.string(),
  client: z.string().optional().describe("Absent if the row names none, or was parked before release 0.4.0."),
  source: z.enum(["usage", "tms"]),
  arrivedAt: z.string(),
  bytes: z.number(),
});

export const parkedDetailSchema = parkedRowSchema.extend({
  fields: z.record(z.string(), z.string()).nullable().describe("Null if the row is no JSON object."),
  content: z.string().optional().describe("With `reveal`: up to 3 MB of the row from `offset`, in base64."),
});

export const replayedSchema = z.object({
  counted: z.number(),
  duplicates: z.number(),
  reports: z.number().describe("TMS reports recorded."),
  parked: z.number().describe("Still cannot be used."),
  next: z.string().nullable(),
});

export type ParkedRow = z.output<typeof parkedRowSchema>;
export type ParkedDetail = z.output<typeof parkedDetailSchema>;
export type Replayed = z.output<typeof replayedSchema>;
