import * as z from "zod";
import { idSchema } from "../../base/fields.ts";
import { statementSchema } from "../../model/statements/statement.ts";
import { editedSchema } from "../license-changes.ts";
import { listOfMany } from "../lists.ts";
import { day, FROM_BEFORE_UNTIL, licenseFilterParams, namingSchema } from "../reports.ts";
import { byId, flag, get, paged, post, type Route } from "./route.ts";

const range = { from: day, until: day.describe("Excluded.") };

const periods = z.array(z.object({ period: z.string(), date: z.string(), until: z.string() }));

const closedSchema = z.object({
  license: z.string(),
  statements: z.array(statementSchema).describe("Those that this request has issued, or in a dry run would issue."),
  alreadyStated: z.number().describe("How many periods of the range had a statement before."),
  notEnded: periods.describe("Periods whose last day is in the range, and that are still running."),
  earlier: periods.describe("Periods before the range that have no statement."),
  unassigned: editedSchema.shape.unassigned.describe("Usage under `none`, which no statement has."),
});
export type Closed = z.output<typeof closedSchema>;

const listParams = paged
  .extend({ license: idSchema.optional(), ...z.object(range).partial().shape, ...licenseFilterParams })
  .refine(...FROM_BEFORE_UNTIL);
export type StatementQuery = z.output<typeof listParams>;

const listSchema = listOfMany(statementSchema).extend({
  licenses: z
    .array(z.object({ license: z.string(), ...namingSchema.shape }))
    .describe("Today's name and labels of each license that has a statement in this page."),
});
export type StatementList = z.output<typeof listSchema>;

export const STATEMENT_ROUTES = {
  close: {
    ...post,
    path: "/v1/licenses/{id}/statements",
    summary: "Issue a statement for each ended period that has its last day in a range, and has none",
    operator: true,
    params: byId.extend({ dryRun: flag }),
    body: z.strictObject(range).refine(...FROM_BEFORE_UNTIL),
    response: closedSchema,
  },
  listStatements: {
    ...get,
    path: "/v1/statements",
    summary: "The statements whose date is in a range, by license and then by date",
    reader: true,
    params: listParams,
    response: listSchema,
  },
} as const satisfies Record<string, Route>;
