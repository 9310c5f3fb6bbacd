import * as z from "zod";
import { BOUNDS } from "../base/bounds.ts";
import type { DayRange } from "../base/calendar.ts";
import { idSchema, isFields, textSchema } from "../base/fields.ts";
import { parseJson } from "../base/json.ts";
import { blockSchema } from "../model/blocks/block.ts";
import { needsCalls } from "../model/calls/groups.ts";
import { perShape } from "../model/catalog/key.ts";
import { GROUPINGS } from "../model/usage/days.ts";
import { listOfMany } from "./lists.ts";
import { quotaUseSchema } from "./usage.ts";

// Usage over time, as the API shows it.

export const day = z.iso.date("must be a date such as 2027-01-31");

/** The arguments of a `refine` that refuses a range of no days. */
export const FROM_BEFORE_UNTIL = [
  ({ from, until }: Partial<DayRange>): boolean => from === undefined || until === undefined || from < until,
  { path: ["until"], error: "must be after from" } satisfies z.core.$ZodCustomParams,
] as const;

const GROUPING_FORM = `${GROUPINGS.join(", ")}, hour and field:NAME`;
const fieldGrouping = z.templateLiteral(["field:", z.string().min(1)]);

/** A field's name keeps its letter case. */
const foldGrouping = (word: string): string => word.trim().replace(/^[^:]*/, (start) => start.toLowerCase());

const groupings = z
  .string()
  .transform((list) => [...new Set(list.split(",").map(foldGrouping))].filter(Boolean))
  .pipe(z.array(z.union([z.enum([...GROUPINGS, "hour"]), fieldGrouping], `must be among ${GROUPING_FORM}`)))
  .refine((by) => !(by.includes("day") && by.includes("month")), "takes day or month, not both");

function isTexts(value: unknown): value is Record<string, string> {
  return isFields(value) && Object.values(value).every((each) => typeof each === "string");
}

/** A parameter that is a JSON object of text, like this example. */
export function textsParam(example: string): z.ZodType<Record<string, string>, string> {
  const form = `must be a JSON object of text, such as ${example}`;
  return z.string().transform(parseJson).pipe(z.custom<Record<string, string>>(isTexts, form));
}

export const licenseFilterParams = {
  name: textSchema(BOUNDS.idBytes).optional().describe("Only licenses whose name holds this, in any letter case."),
  labels: textsParam('{"region":"emea"}')
    .optional()
    .describe('Only licenses with all of these labels, as a JSON object: {"region":"emea"}.'),
};

export const namingSchema = z.object({
  name: z.string().optional(),
  labels: z.record(z.string(), z.string()).optional(),
});
/** A license's name and labels in the catalog. */
export type Naming = z.output<typeof namingSchema>;

export const reportParams = z
  .strictObject({
    from: day.describe("On each license's own calendar."),
    until: day.describe("Excluded."),
    by: groupings
      .default([])
      .describe(
        `Any of ${GROUPING_FORM}, with commas between. Rows are always by license. With hour or a field, a group may have a row on several pages: add them up.`,
      ),
    license: idSchema.optional(),
    ...licenseFilterParams,
    cursor: z.string().optional(),
  })
  .refine(...FROM_BEFORE_UNTIL)
  .refine(({ by, license }) => license !== undefined || !by.some(needsCalls), {
    path: ["by"],
    error: "takes hour or a field only for one license",
  });

const label = z.string().nullable().optional();

const plainRowSchema = z.object({
  license: z.string(),
  ...namingSchema.shape,
  consumer: label,
  token: label.describe("Null for usage with no token."),
  nexus: label.describe("Null for usage with no nexus."),
  day: label,
  month: label,
  hour: label.describe("Its start, with the license's offset. Null for adjustments, and before calls were kept."),
  used: z
    .record(z.string(), z.string().nullable())
    .describe("Null where a meter has no known amount: see `incomplete`."),
});
const reportRowSchema = plainRowSchema.and(z.looseRecord(fieldGrouping, label));
export type ReportRow = z.output<typeof reportRowSchema>;

export const reportSchema = listOfMany(reportRowSchema).extend({
  incomplete: z
    .array(
      z.object({
        license: z.string(),
        ...namingSchema.shape,
        meter: z.string().optional(),
        completeFrom: z.string(),
        calls: z.literal(true).optional(),
      }),
    )
    .describe(
      "Licenses of this page whose days were not yet kept at `from` or, with `meter`, that added or redefined that meter since. Earlier usage is missing, not 0. With `calls`, it is there, under null for its hour and fields.",
    ),
});
export type Report = z.output<typeof reportSchema>;

export const overviewRowSchema = z.object({
  license: z.string(),
  ...namingSchema.shape,
  enforcement: z.string(),
  today: z.string().describe("On the license's calendar."),
  quota: quotaUseSchema.describe("The active quota, or `none`."),
  left: z.string().nullable().describe("Null with no cap, or no active quota."),
  blocks: z.object({ count: z.number(), more: z.boolean() }).describe("How many stand, on any of its scopes."),
  block: blockSchema.nullable().describe("That of the whole license, without its clients."),
  dailyAverage: z
    .string()
    .nullable()
    .describe("Of aToken over the last seven whole days, or those of them that were kept."),
  runsOutOn: z
    .string()
    .nullable()
    .describe(
      "At that rate, or today's if it is higher, with grants that start or end first. Null if the period ends first, or has no cap.",
    ),
  endsAt: z.string().nullable().describe("The end of its last quota. Null if that renews without end, or it has none."),
  endsOn: z.string().nullable().describe("The day of `endsAt`, on the license's calendar."),
});
export type OverviewRow = z.output<typeof overviewRowSchema>;

export const MOST_DAYS_OF_BALANCE = 400;

export const outlookParams = z.strictObject({
  id: idSchema,
  days: z.coerce.number().int().min(1).max(MOST_DAYS_OF_BALANCE).default(60).describe("How far back `course` goes."),
});

export const outlookSchema = overviewRowSchema.extend({
  timezone: z.string(),
  latestPeriod: z.string().nullable().describe("The id of the last period that has begun, even if it has ended."),
  pers: z.array(z.object(perShape)).describe("What its limits are `per`. One value of each can be blocked."),
  keep: z.array(z.string()).describe("The fields that its calls keep, besides the token counts."),
  meters: z.array(z.string()).describe("The names in its calls' `meters`."),
  course: z
    .array(z.object({ at: z.string(), left: z.string().nullable().describe("Null from where nothing is capped.") }))
    .describe("What was left at each midnight, on both sides of each renewal and each grant's start or end, and now."),
  projection: z
    .object({ at: z.string(), left: z.string() })
    .nullable()
    .describe("Where the forecast of `runsOutOn` leads: to nothing left, or to the end of the period."),
});
export type LicenseOutlook = z.output<typeof outlookSchema>;
