import * as z from "zod";
import { idSchema } from "../../base/fields.ts";
import { ROLES } from "../access.ts";
import { tokenSchema } from "../explanation.ts";
import { listOf, unreadableSchema } from "../lists.ts";
import { parkedDetailSchema, parkedRowSchema, parkReasonSchema, replayedSchema } from "../parked.ts";
import { RECEIVERS } from "../receivers.ts";
import { rejectedSchema, rowsSchema } from "../rows.ts";
import { statusSchema } from "../status.ts";
import { byId, cursor, flag, get, paged, post, put, type Route, remove } from "./route.ts";

const receiver = z.enum(RECEIVERS);

/** Running the service. */
export const OPERATION_ROUTES = {
  health: {
    ...get,
    path: "/health",
    summary: "200 when the store answers",
    reader: true,
    response: z.object({ status: z.literal("ok") }),
  },
  caller: {
    ...get,
    path: "/v1/caller",
    summary: "The name under which the history records you, and your role",
    reader: true,
    response: z.object({ name: z.string(), role: z.enum(ROLES) }),
  },
  listParked: {
    ...get,
    path: "/v1/parked",
    summary: "Rows that could not be counted, in the order of their first arrival",
    reader: true,
    params: paged,
    response: listOf(parkedRowSchema),
  },
  replay: {
    ...post,
    path: "/v1/parked/replay",
    summary: "Replay the named parked rows, or a page of all of them",
    operator: true,
    params: paged,
    body: z
      .strictObject({ ids: z.array(idSchema).max(500).optional(), reason: parkReasonSchema.optional() })
      .default({}),
    response: replayedSchema,
  },
  showParked: {
    ...get,
    path: "/v1/parked/{id}",
    summary: "One parked row; the values of fields that we do not read are hidden without `reveal`",
    operator: true,
    restricted: ["reveal"],
    params: byId.extend({ reveal: flag, offset: z.coerce.number().int().min(0).default(0) }),
    response: parkedDetailSchema,
  },
  discard: {
    ...remove,
    path: "/v1/parked/{id}",
    summary: "Discard a parked row",
    params: byId,
    response: z.object({ id: z.string() }),
  },
  token: {
    ...get,
    path: "/v1/tokens/{id}",
    summary: "What TMS last reported of a token, and our last delivery or error",
    reader: true,
    params: byId,
    response: tokenSchema,
  },
  importTokens: {
    ...post,
    path: "/v1/tokens",
    summary: "Record TMS reports, each row the JSON text of one",
    body: rowsSchema,
    response: z.object({ recorded: z.number(), rejected: rejectedSchema }),
  },
  status: {
    ...get,
    path: "/v1/status",
    summary: "Backlog, parked rows, undelivered changes and the switches",
    reader: true,
    response: statusSchema,
  },
  setDelivery: {
    ...put,
    path: "/v1/delivery/{receiver}",
    summary: "Pause or resume delivery to a receiver",
    params: z.strictObject({ receiver }),
    body: z.strictObject({ paused: z.boolean() }),
    response: z.object({ receiver, paused: z.boolean() }),
  },
  resync: {
    ...post,
    path: "/v1/delivery/{receiver}/resync",
    summary: "Send a page of everything to a receiver again",
    params: z.strictObject({ receiver, cursor }),
    response: z.object({ queued: z.number(), next: z.string().nullable(), unreadable: unreadableSchema }),
  },
} as const satisfies Record<string, Route>;
