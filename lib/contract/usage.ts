import * as z from "zod";
import { idSchema } from "../base/fields.ts";
import { blockSchema, intervalName } from "../model/blocks/block.ts";
import { scopeSchema } from "../model/usage/scope.ts";
import { periodSchema } from "./balances.ts";
import { listOf } from "./lists.ts";

// A period's usage against its limits.

const amounts = z.record(z.string(), z.string());
const selectorSchema = z.object({
  consumer: z.string().optional(),
  token: z.string().optional(),
  nexus: z.string().optional(),
  group: z.string().optional(),
});

const reserved = z.string().optional().describe("Held by calls in flight. Absent where nothing is reserved.");

export const limitUseSchema = z
  .object({
    meter: z.string(),
    interval: intervalName,
    limit: z.string().describe("0 only counts."),
    used: z.string(),
    reached: z.boolean(),
    resetsAt: z.string(),
    rule: z.union([z.literal("quota"), selectorSchema]).describe("The selector of the rule, or the quota's own cap."),
    enforcement: blockSchema.shape.action.optional().describe("Set if the limit has its own."),
    concurrent: z
      .literal(true)
      .optional()
      .describe("It limits calls at once, so `interval` and `resetsAt` mean nothing."),
    reserved,
  })
  .meta({ id: "LimitUse" });

export const quotaUseSchema = z.object({
  id: z.string(),
  from: z.string().nullable(),
  until: z.string().nullable(),
  limit: z
    .string()
    .nullable()
    .describe("What the period has paid plus what is left, grants included. Null for no cap."),
  used: z.string(),
  reserved,
  exceeded: z.boolean(),
  balance: z
    .object({ ...periodSchema.shape, left: z.string(), allowedOverage: z.string() })
    .optional()
    .describe("Absent for no cap."),
});

export const scopeChoiceSchema = z.strictObject({
  only: z
    .enum(["license", "consumers", "blocked"], "must be license, consumers or blocked")
    .optional()
    .describe("Only the license's own scopes or the consumers', with no keys; or only the scopes that have a block."),
  search: idSchema
    .optional()
    .describe("Only this token's scopes or, if it is no token, the scopes that hold this text in any letter case."),
});
export type ScopeChoice = z.output<typeof scopeChoiceSchema>;

export const usageSchema = listOf(
  z.object({ scope: scopeSchema, used: amounts, limits: z.array(limitUseSchema) }),
).extend({
  quota: quotaUseSchema,
  quotas: z
    .array(z.object({ id: z.string(), from: z.string(), until: z.string() }))
    .describe("All of the license's, earliest first; of one that renews, the period nearest to now."),
});

export type LimitUse = z.output<typeof limitUseSchema>;
export type Usage = z.output<typeof usageSchema>;
