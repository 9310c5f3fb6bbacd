import * as z from "zod";
import { signedSchema } from "../base/amount.ts";
import { BOUNDS } from "../base/bounds.ts";
import { idSchema, intactIdSchema, orNone, textSchema } from "../base/fields.ts";
import { timeSchema } from "../base/time.ts";
import { blockSchema, intervalName, manualSchema, versionedBlockSchema } from "../model/blocks/block.ts";
import { tokenStatusSchema } from "../model/blocks/tms.ts";
import { callSchema, PARK_REASONS } from "../model/usage/event.ts";
import { noticeSchema } from "../model/usage/notices.ts";
import { scopeSchema } from "../model/usage/scope.ts";
import { periodSchema } from "./balances.ts";
import { reservationBlockSchema } from "./reservations.ts";
import { webhookSchema } from "./webhooks.ts";

// Schemas of the API's requests and responses.

export function listOf<T extends z.ZodType>(
  item: T,
): z.ZodObject<{ items: z.ZodArray<T>; next: z.ZodNullable<z.ZodString> }> {
  return z.object({ items: z.array(item), next: z.string().nullable() });
}

export const unreadableSchema = z
  .array(z.object({ license: z.string().nullable(), detail: z.string() }))
  .optional()
  .describe("What was left out because it cannot be read. Absent if nothing was.");
export type Unreadable = NonNullable<z.output<typeof unreadableSchema>>[number];

/**
 * A page of a list that covers many licenses. A license that cannot be read is named in `unreadable`, and does not fail
 * the page.
 */
export function listOfMany<T extends z.ZodType>(
  item: T,
): z.ZodObject<ReturnType<typeof listOf<T>>["shape"] & { unreadable: typeof unreadableSchema }> {
  return z.object({ ...listOf(item).shape, unreadable: unreadableSchema });
}

export const checkSchema = callSchema.loose().describe("The coming call's fields, with any that a `per` names.");

export const verdictSchema = z.discriminatedUnion("allowed", [
  z.object({ allowed: z.literal(true), throttle: blockSchema.optional() }),
  z.object({ allowed: z.literal(false), block: blockSchema }),
]);

const note = textSchema(BOUNDS.noteBytes);
const LAST_TIME_MS = Date.UTC(9999, 0);
const time = orNone(timeSchema("UTC").refine((ms) => ms < LAST_TIME_MS, "must be before the year 9999"));

export const manualBlockSchema = z.strictObject({
  scope: scopeSchema,
  note: note.describe("Private: only administrators and readers see it."),
  message: orNone(note).describe("What the refused caller reads, in place of the standard sentence."),
  until: time,
  shorten: z.boolean().optional().describe("If false, a block that would replace a longer manual one is a 409."),
});

export const manualLiftSchema = manualBlockSchema.partial({ note: true }).extend({
  ifStill: z
    .strictObject({ note, until: z.iso.datetime().nullable().optional() })
    .optional()
    .describe("412 unless the manual block has this note and, if one is given, this end."),
});

const outrankedManual = manualSchema.optional().describe("A manual block that waits under this longer one.");

export const standingBlockSchema = versionedBlockSchema.extend({ outrankedManual });
export type StandingBlock = z.output<typeof standingBlockSchema>;

export const gatewayBlockSchema = versionedBlockSchema
  .omit({ note: true })
  .extend({ outrankedManual: manualSchema.omit({ note: true }).optional() });
export type GatewayBlock = z.output<typeof gatewayBlockSchema>;

export const manualAnswerSchema = z.object({
  block: blockSchema.nullable(),
  standing: blockSchema
    .nullable()
    .describe(
      "The strongest other block on all of the scope's calls, once the manual one has gone. It has no clients.",
    ),
  notice: z.string().optional().describe("Why the block may do less than was meant."),
});
export type ManualAnswer = z.output<typeof manualAnswerSchema>;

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
    note,
    timestamp: time,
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

const amounts = z.record(z.string(), z.string());
const selectorSchema = z.object({
  consumer: z.string().optional(),
  token: z.string().optional(),
  nexus: z.string().optional(),
  group: z.string().optional(),
});

const reserved = z.string().optional().describe("Held by calls in flight. Absent where nothing is reserved.");

const limitUseSchema = z
  .object({
    meter: z.string(),
    interval: intervalName,
    limit: z.string().describe("0 only counts."),
    used: z.string(),
    reached: z.boolean(),
    resetsAt: z.string(),
    rule: z.union([z.literal("quota"), selectorSchema]).describe("The selector of the rule, or the quota's own cap."),
    enforcement: z.string().optional().describe("Set if the limit has its own."),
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
  token: tokenSchema.nullable(),
  paused: z.object({ tms: z.boolean(), middleware: z.boolean() }),
});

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

const MOST_ROWS_PER_REQUEST = 5000;

export const rowsSchema = z.strictObject({
  rows: z.array(z.string()).max(MOST_ROWS_PER_REQUEST, `has more than the limit of ${MOST_ROWS_PER_REQUEST} rows`),
});

export const rejectedSchema = z.array(z.object({ index: z.number(), reason: parkReasonSchema, detail: z.string() }));

export const replayedSchema = z.object({
  counted: z.number(),
  duplicates: z.number(),
  reports: z.number().describe("TMS reports recorded."),
  parked: z.number().describe("Still cannot be used."),
  next: z.string().nullable(),
});

const count = z.object({ count: z.number(), more: z.boolean() });
const queueSchema = z.object({ name: z.string(), messages: z.number(), consumers: z.number() });
export type Queue = z.output<typeof queueSchema>;
export const queuesSchema = z.object({
  at: z.string(),
  usage: queueSchema,
  tms: queueSchema.optional().describe("Absent in a deployment without TMS."),
});
const deliverySchema = z.object({ paused: z.boolean(), undelivered: count, oldest: z.string().nullable() });

export const statusSchema = z.object({
  queues: queuesSchema.nullable().describe("As the sweep last saw them."),
  parked: count,
  delivery: z.object({ tms: deliverySchema, middleware: deliverySchema }),
  webhooks: z.array(webhookSchema),
  webhooksStalledSince: z
    .string()
    .nullable()
    .describe("Set if a message has waited two minutes for the function that sends webhooks."),
  overdueSince: z.string().nullable(),
  endingSoon: z.array(z.object({ license: z.string(), at: z.string() })),
});
export type Status = z.output<typeof statusSchema>;

export type LimitUse = z.output<typeof limitUseSchema>;
export type Usage = z.output<typeof usageSchema>;
export type TokenState = z.output<typeof tokenSchema>;
export type Explanation = z.output<typeof explanationSchema>;
export type ParkedRow = z.output<typeof parkedRowSchema>;
export type ParkedDetail = z.output<typeof parkedDetailSchema>;
export type Replayed = z.output<typeof replayedSchema>;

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
