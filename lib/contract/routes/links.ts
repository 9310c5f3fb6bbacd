import * as z from "zod";
import { BOUNDS } from "../../base/bounds.ts";
import { idSchema, orNone } from "../../base/fields.ts";
import { listOf } from "../lists.ts";
import { byId, cursor, get, post, type Route, remove } from "./route.ts";

const DAYS = `must be a whole number from 1 to ${BOUNDS.linkDays}`;
export const linkDaysSchema = z.int(DAYS).min(1, DAYS).max(BOUNDS.linkDays, DAYS);
export const DEFAULT_LINK_DAYS = 30;

export const linkIdSchema = z.string().regex(/^[\da-f]{16}$/, "must be a link's id, as quota links lists it");

export const LINKS_ARE_OFF = "Customers' links are off, so none works. CUSTOMER_LINKS=true turns them on.";

// `consumer` takes neither null nor "". A caller whose variable was unset would otherwise give away the whole license.
const linkRequestSchema = z
  .strictObject({
    consumer: idSchema.optional().describe("If given, the link shows only this consumer."),
    days: orNone(linkDaysSchema).describe(`How long it works. By default, ${DEFAULT_LINK_DAYS}.`),
  })
  .prefault({});
export type LinkRequest = z.output<typeof linkRequestSchema>;

const linkViewSchema = z.object({
  id: z.string(),
  consumer: z.string().nullable().describe("Null if it shows the whole license."),
  createdAt: z.string(),
  expiresAt: z.string(),
  by: z.string(),
});
export type LinkView = z.output<typeof linkViewSchema>;

/** Making and revoking the links at which customers see their own usage. */
export const LINK_ROUTES = {
  link: {
    ...post,
    path: "/v1/licenses/{id}/links",
    summary: "Make a customer's link; its url is shown only now",
    operator: true,
    once: true,
    params: byId,
    body: linkRequestSchema,
    response: z.object({ id: z.string(), url: z.string(), expiresAt: z.string() }),
  },
  listLinks: {
    ...get,
    path: "/v1/licenses/{id}/links",
    summary: "The links that are neither revoked nor expired",
    reader: true,
    params: byId.extend({ cursor }),
    response: listOf(linkViewSchema).extend({ enabled: z.boolean().describe("False without CUSTOMER_LINKS.") }),
  },
  unlink: {
    ...remove,
    path: "/v1/licenses/{id}/links/{link}",
    summary: "Revoke a link",
    operator: true,
    params: byId.extend({ link: linkIdSchema }),
    response: z.object({ id: z.string() }),
  },
} as const satisfies Record<string, Route>;
