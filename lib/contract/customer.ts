import * as z from "zod";
import { blockSchema, intervalName } from "../model/blocks/block.ts";
import { callViewSchema } from "../model/calls/kept.ts";
import { statementSchema } from "../model/statements/statement.ts";

// The fields that a customer's link may show. Every answer under a link is parsed by these schemas, which drops any
// other field. So each names its fields one by one, and a field that another schema gains stays hidden.

const scopeSchema = z.object({
  consumer: z.string().optional(),
  token: z.string().optional(),
  nexus: z.string().optional(),
  group: z.string().optional(),
  key: z.object({ field: z.string(), value: z.string() }).optional(),
});
export type CustomerScope = z.output<typeof scopeSchema>;

export const customerLimitSchema = z.object({
  scope: scopeSchema,
  meter: z.string(),
  /** Absent, as is `resetsAt`, if it limits calls at once. */
  interval: intervalName.optional(),
  limit: z.string(),
  used: z.string().optional(),
  reached: z.boolean(),
  /** Whether reaching it slows calls instead of refusing them. */
  throttles: z.boolean(),
  resetsAt: z.string().optional(),
});
export type CustomerLimit = z.output<typeof customerLimitSchema>;

const reasonAndEnd = blockSchema.pick({ reason: true, until: true });

export const customerBlockSchema = z.discriminatedUnion("of", [
  reasonAndEnd.extend({
    of: z.literal("own"),
    scope: scopeSchema,
    /** Set if it holds for only some of the scope's calls, and the link may not show which. */
    isPartial: z.boolean().optional(),
    ...blockSchema.pick({ action: true, meter: true, interval: true, limit: true, requestsPerMinute: true }).shape,
    /** What an operator wrote for the refused caller to read. */
    message: z.string().optional(),
  }),
  // This is all that a consumer learns of a block on its license.
  reasonAndEnd.extend({ of: z.enum(["license", "some models"]) }),
]);
export type CustomerBlock = z.output<typeof customerBlockSchema>;

const balanceSchema = z.object({
  used: z.string(),
  /** Null, as is `left`, if there is no cap. */
  limit: z.string().nullable(),
  left: z.string().nullable(),
  overage: z.string(),
  /** An amount, or "unlimited". */
  allowedOverage: z.string(),
  exceeded: z.boolean(),
  runsOutOn: z.string().nullable(),
  periodEndsAt: z.string(),
  /** Whether a new allowance starts when the period ends. */
  renews: z.boolean(),
});
export type CustomerBalance = z.output<typeof balanceSchema>;

export const customerSchema = z.object({
  /** The license's name or, under a consumer's link, the consumer's id. */
  name: z.string(),
  isWholeLicense: z.boolean(),
  timezone: z.string(),
  today: z.string(),
  expiresAt: z.string(),
  /** The meters that are shown besides `aToken` and `requests`. */
  meters: z.array(z.string()),
  /** Null under a consumer's link, and if no period is active. */
  balance: balanceSchema.nullable(),
  /** Those on all of its calls. */
  limits: z.array(customerLimitSchema),
  blocks: z.array(customerBlockSchema),
});
export type Customer = z.output<typeof customerSchema>;

export const customerDaySchema = z.object({ day: z.string(), used: z.record(z.string(), z.string().nullable()) });
export type CustomerDay = z.output<typeof customerDaySchema>;

export const customerCallSchema = callViewSchema.pick({
  uuid: true,
  timestamp: true,
  consumer: true,
  tokenId: true,
  nexus: true,
  aToken: true,
  meters: true,
});
export type CustomerCall = z.output<typeof customerCallSchema>;

const figures = { used: true, fromGrants: true, overage: true, billable: true } as const;

export const customerStatementSchema = statementSchema
  .pick({
    number: true,
    date: true,
    period: true,
    from: true,
    allowance: true,
    carriedIn: true,
    unused: true,
    ...figures,
  })
  .extend({ corrections: z.array(statementSchema.shape.corrections.element.pick({ period: true, ...figures })) });
export type CustomerStatement = z.output<typeof customerStatementSchema>;
