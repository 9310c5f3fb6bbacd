import * as z from "zod";
import { amountSchema } from "../base/amount.ts";
import { BOUNDS } from "../base/bounds.ts";
import { type Fields, intactIdSchema, numberSchema, orNone, textSchema } from "../base/fields.ts";
import { GRANT_STATES } from "../model/balance/wallet.ts";
import { blockSchema } from "../model/blocks/block.ts";
import { dateSchema } from "../model/catalog/schema.ts";
import { figuresSchema } from "../model/statements/statement.ts";

// Periods and grants, as the API takes and shows them.

const date = orNone(dateSchema);

export const grantRequestSchema = z.strictObject({
  id: intactIdSchema,
  aToken: amountSchema.refine((amount) => amount > 0n, "must be above 0"),
  note: textSchema(BOUNDS.noteBytes),
  from: date.describe("In the license's time zone. Absent or past is now."),
  until: date.describe("In the license's time zone. Absent for no end."),
  priority: numberSchema(-1e9, 1e9).default(0).describe("The lowest pays first. The allowance has 0."),
});

/** One line of a file of grants. */
export interface ListedGrant {
  license: string;
  /** The body of the request that makes the grant. */
  body: Fields;
  line: number;
}

export const grantSchema = z
  .object({
    id: z.string(),
    aToken: z.string(),
    spent: z.string(),
    state: z.enum(GRANT_STATES),
    from: z.string(),
    until: z.string().nullable(),
    revokedAt: z.string().nullable(),
    priority: z.number(),
    note: z.string(),
    by: z.string(),
  })
  .meta({ id: "Grant" });
export type GrantView = z.output<typeof grantSchema>;

export const grantedSchema = grantSchema.extend({
  created: z.boolean().describe("False if it had been made before."),
  standing: blockSchema
    .nullable()
    .describe("The block that still refuses or throttles the whole license, without its clients."),
});
export type Granted = z.output<typeof grantedSchema>;

export const revocationSchema = z
  .strictObject({ note: orNone(textSchema(BOUNDS.noteBytes)).describe("Why. It is kept in the history.") })
  .prefault({});

export const periodSchema = z
  .object({
    id: z.string(),
    from: z.string(),
    until: z.string(),
    allowance: z.string().nullable().describe("Null for no cap."),
    carriedIn: z.string(),
    used: z.string(),
    fromGrants: z.string(),
    overage: z.string(),
    unused: z.string().describe("Of the allowance and what was carried in."),
  })
  .meta({ id: "Period" });
export type PeriodView = z.output<typeof periodSchema>;

export const statedPeriodSchema = periodSchema.extend({
  statement: z.int().optional().describe("The number of its statement. Absent if it has none."),
  unstated: figuresSchema.optional().describe("The differences that the next statement will list. Absent if none."),
});
export type StatedPeriodView = z.output<typeof statedPeriodSchema>;
