import * as z from "zod";
import { blockSchema } from "../model/blocks/block.ts";
import { tokenStatusSchema } from "../model/blocks/tms.ts";
import { scopeSchema } from "../model/usage/scope.ts";
import { outrankedManual, verdictSchema } from "./blocks.ts";
import { reservationBlockSchema } from "./reservations.ts";
import { limitUseSchema, quotaUseSchema } from "./usage.ts";

// Why a call is allowed or refused, and what TMS knows of its token.

export const tokenSchema = z
  .object({
    id: z.string(),
    status: z.string().nullable(),
    reason: z.string().nullable(),
    blockedByQuota: z.boolean(),
    reportedAt: z.string().nullable(),
    revoked: z.boolean(),
    blockedBy: z.array(z.string()).describe("The licenses whose block of the whole token stands."),
    wanted: tokenStatusSchema,
    undeliveredSince: z.string().nullable(),
    notFoundSince: z.string().nullable().describe("Set while TMS answers with 404 and we go on trying."),
    lastDelivery: z.object({ status: tokenStatusSchema, at: z.string(), found: z.boolean() }).nullable(),
    lastError: z.object({ message: z.string(), at: z.string() }).nullable(),
  })
  .meta({ id: "Token" });

export const explanationSchema = z.object({
  verdict: verdictSchema,
  inFlight: reservationBlockSchema
    .optional()
    .describe("Set if `verdict` allows the call, and a reservation would be refused."),
  license: z.string(),
  timezone: z.string(),
  narrower: z
    .object({
      blocks: z.array(blockSchema.extend({ outrankedManual })),
      more: z.boolean().describe("There may be others."),
    })
    .describe("Blocks on a token, a nexus or a key that the call did not name. They stop some such calls."),
  quota: quotaUseSchema.optional().describe("The active period. Absent if there is none."),
  groups: z
    .record(z.string(), z.array(z.string()))
    .optional()
    .describe("The patterns of each group that the call is in."),
  scopes: z.array(
    z.object({
      scope: scopeSchema,
      limits: z.array(limitUseSchema),
      block: blockSchema.nullable(),
      outrankedManual,
      middleware: z.enum(["told", "undelivered", "nothing"]),
    }),
  ),
  token: tokenSchema.nullable().describe("Null if the call has no token, or the stack has no TMS."),
  paused: z.object({ tms: z.boolean(), middleware: z.boolean() }),
});

export type TokenState = z.output<typeof tokenSchema>;
export type Explanation = z.output<typeof explanationSchema>;
