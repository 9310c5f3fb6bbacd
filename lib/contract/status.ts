import * as z from "zod";
import { webhookSchema } from "./webhooks.ts";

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
