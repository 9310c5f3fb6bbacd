import * as z from "zod";
import { passesFilter } from "../catalog/license.ts";
import { MESSAGE_TYPES, type Message } from "./message.ts";

export const FORMATS = ["standard", "slack"] as const;

/** Where webhooks go, and which ones. `url` and `secret` must reach no log, list or error. */
export const endpointSchema = z.object({
  id: z.string(),
  /** Names its queue of deliveries. It is new each time that the id is added, so an old backlog is never sent. */
  queue: z.string(),
  url: z.url(),
  secret: z.string(),
  format: z.enum(FORMATS),
  types: z.array(z.enum(MESSAGE_TYPES)),
  labels: z.record(z.string(), z.string()),
  /** Set from a failure until it next takes a message. */
  failingSince: z.number().optional(),
  lastError: z.object({ at: z.number(), message: z.string() }).optional(),
  /** Nothing is sent to it before this time. */
  retryAt: z.number().default(0),
});
export type Endpoint = z.output<typeof endpointSchema>;

export function subscribesTo({ types, labels }: Endpoint, message: Message): boolean {
  return types.includes(message.type) && passesFilter({ name: message.name, labels: message.labels }, { labels });
}
