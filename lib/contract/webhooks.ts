import * as z from "zod";
import { BOUNDS } from "../base/bounds.ts";
import { textSchema, wordSchema } from "../base/fields.ts";
import { labelsSchema } from "../model/catalog/schema.ts";
import { FORMATS } from "../model/webhooks/endpoint.ts";
import { MESSAGE_TYPES, type Message } from "../model/webhooks/message.ts";

/** It is this narrow so that a URL given in its place is refused, and not repeated in a list or a log. */
export const webhookIdSchema = z
  .string()
  .regex(/^\w[\w.-]{0,63}$/, "must be 1 to 64 letters, digits and _.-, and start with neither . nor -");

export const webhookRequestSchema = z.strictObject({
  url: textSchema(BOUNDS.webhookUrlBytes).describe("An https URL. Only its host is ever shown."),
  format: wordSchema(FORMATS).default("standard"),
  types: z
    .array(wordSchema(MESSAGE_TYPES), "must be a list")
    .min(1, "must name at least one type")
    .default([...MESSAGE_TYPES]),
  labels: labelsSchema
    .refine((labels) => Object.keys(labels).length <= BOUNDS.labels, `must be at most ${BOUNDS.labels} labels`)
    .default({})
    .describe("Only for licenses with all of these labels."),
});
export type WebhookRequest = z.output<typeof webhookRequestSchema>;

export const webhookSchema = z
  .object({
    id: z.string(),
    host: z.string(),
    format: z.enum(FORMATS),
    types: z.array(z.enum(MESSAGE_TYPES)),
    labels: z.record(z.string(), z.string()),
    undelivered: z.object({ count: z.number(), more: z.boolean() }),
    oldest: z.string().nullable().describe("The time of its oldest undelivered message."),
    failingSince: z.string().nullable().describe("Null unless its latest tries failed."),
    lastError: z.object({ at: z.string(), message: z.string() }).nullable(),
  })
  .meta({ id: "Webhook" });
export type WebhookView = z.output<typeof webhookSchema>;

export const addedWebhookSchema = z.object({
  ...webhookSchema.shape,
  secret: z.string().optional().describe("The signing secret. It is given only when the id is new."),
});

export const webhookTestSchema = z.object({
  id: z.string(),
  delivered: z.boolean(),
  status: z.number().nullable().describe("Null if the endpoint did not answer."),
  answer: z.string().describe("The start of the answer's body, or why there was no answer."),
});
export type WebhookTest = z.output<typeof webhookTestSchema>;

/** What an endpoint of the standard format gets. */
export interface WebhookBody {
  type: Message["type"];
  timestamp: string;
  data: Pick<Message, "license" | "labels" | "items" | "omitted"> & { name: string | null; message: string };
}
