import * as z from "zod";
import { BOUNDS } from "../../base/bounds.ts";
import { idSchema, textSchema } from "../../base/fields.ts";
import { zoneSchema } from "../../base/time.ts";
import { adjustedSchema, adjustmentSchema } from "../adjustments.ts";
import { listOfMany } from "../lists.ts";
import {
  licenseFilterParams,
  outlookParams,
  outlookSchema,
  overviewRowSchema,
  reportParams,
  reportSchema,
} from "../reports.ts";
import { backfilledSchema, backfillSchema } from "../rows.ts";
import { scopeChoiceSchema, usageSchema } from "../usage.ts";
import { byId, cursor, flag, get, paged, post, type Route } from "./route.ts";

/** Reading usage, and adding to it. */
export const USAGE_ROUTES = {
  usage: {
    ...get,
    path: "/v1/licenses/{id}/usage",
    summary: "A quota's totals and limits by scope; by default the active quota's",
    reader: true,
    params: byId
      .extend({ cursor, quota: idSchema.optional(), ...scopeChoiceSchema.shape })
      .refine(({ only, search }) => !(only && search), "takes only or search, not both"),
    response: usageSchema,
  },
  report: {
    ...get,
    path: "/v1/usage",
    summary: "Usage over a range of days, by license and any of consumer, token, nexus, and day or month",
    reader: true,
    params: reportParams,
    response: reportSchema,
  },
  overview: {
    ...get,
    path: "/v1/overview",
    summary: "Each license's use, what is left, its blocks, and the day it runs out",
    reader: true,
    params: paged.extend(licenseFilterParams),
    response: listOfMany(overviewRowSchema),
  },
  outlook: {
    ...get,
    path: "/v1/licenses/{id}/outlook",
    summary: "One license's row of the overview, with its balance against time and where that is heading",
    reader: true,
    params: outlookParams,
    response: outlookSchema,
  },
  adjust: {
    ...post,
    path: "/v1/adjustments",
    summary: "Add a signed amount, once per id",
    body: adjustmentSchema,
    response: adjustedSchema,
  },
  ingest: {
    ...post,
    path: "/v1/events",
    summary: "Count rows of a log, each the JSON text of one event with a time; bad rows are reported, not parked",
    params: z.strictObject({
      dryRun: flag,
      timeField: textSchema(BOUNDS.nameBytes).optional(),
      timezone: zoneSchema.optional(),
    }),
    body: backfillSchema,
    response: backfilledSchema,
  },
} as const satisfies Record<string, Route>;
