import * as z from "zod";
import { BOUNDS } from "../../base/bounds.ts";
import { textSchema } from "../../base/fields.ts";
import { callParams, callsSchema, correctedSchema, correctionsSchema } from "../calls.ts";
import { flag, get, post, type Route } from "./route.ts";

/** The calls behind the totals. */
export const CALL_ROUTES = {
  listCalls: {
    ...get,
    path: "/v1/licenses/{id}/calls",
    summary: "A license's calls, day by day; a page may be empty and still have a next",
    reader: true,
    params: callParams,
    response: callsSchema,
  },
  correct: {
    ...post,
    path: "/v1/corrections",
    summary: "Give calls the amounts in these rows, each the JSON text of a call as it should have been",
    params: z.strictObject({ dryRun: flag, timeField: textSchema(BOUNDS.nameBytes).optional() }),
    body: correctionsSchema,
    response: correctedSchema,
  },
} as const satisfies Record<string, Route>;
