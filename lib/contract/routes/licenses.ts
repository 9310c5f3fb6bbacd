import * as z from "zod";
import { idSchema } from "../../base/fields.ts";
import { historyViewSchema } from "../../model/commit/history.ts";
import { grantedSchema, grantRequestSchema, grantSchema, revocationSchema, statedPeriodSchema } from "../balances.ts";
import { deletedSchema, editedSchema, erasedSchema, erasureSchema } from "../license-changes.ts";
import { listOf, listOfMany } from "../lists.ts";
import { licenseFilterParams } from "../reports.ts";
import { byId, cursor, flag, get, paged, post, put, type Route, remove } from "./route.ts";

export const licenseBody = z.record(z.string(), z.unknown());
const DONE_OR_BEGUN = { 200: "Done", 202: "Begun, and not yet complete" };

/** The catalog, and each license's contract. */
export const LICENSE_ROUTES = {
  listLicenses: {
    ...get,
    path: "/v1/licenses",
    summary: "The catalog",
    reader: true,
    params: paged.extend(licenseFilterParams),
    response: listOfMany(licenseBody),
  },
  getLicense: {
    ...get,
    path: "/v1/licenses/{id}",
    summary: "One license, with its ETag",
    reader: true,
    params: byId,
    response: licenseBody,
  },
  putLicense: {
    ...put,
    path: "/v1/licenses/{id}",
    summary: "Replace a license, and raise and lift its blocks to match; honours If-Match and If-None-Match",
    headers: {
      "If-Match": "412 unless the license has one of these ETags.",
      "If-None-Match": "With *, 412 if the license exists. With ETags, 412 if it has one of them.",
    },
    params: byId.extend({
      dryRun: flag,
      takeClients: flag.describe("Move here the clients that other licenses have."),
    }),
    body: licenseBody,
    response: editedSchema,
  },
  deleteLicense: {
    ...remove,
    path: "/v1/licenses/{id}",
    summary: "Delete a license whose quotas have ended; its clients stay blocked. 202 while there is more to do",
    statuses: DONE_OR_BEGUN,
    params: byId.extend({
      unreadable: flag.describe("If its head or balances cannot be read, delete it whatever its quotas and overage."),
    }),
    response: deletedSchema,
  },
  erase: {
    ...post,
    path: "/v1/licenses/{id}/erasures",
    summary: "Remove an end user's value of one field. 202 while there is more to do",
    statuses: DONE_OR_BEGUN,
    params: byId,
    body: erasureSchema,
    response: erasedSchema,
  },
  periods: {
    ...get,
    path: "/v1/licenses/{id}/periods",
    summary: "Each period that has begun, with who paid for its usage and what is stated",
    reader: true,
    params: byId.extend({ cursor }),
    response: listOf(statedPeriodSchema),
  },
  listGrants: {
    ...get,
    path: "/v1/licenses/{id}/grants",
    summary: "A license's grants in the order in which they pay, each with what it has paid",
    reader: true,
    params: byId.extend({ cursor }),
    response: listOf(grantSchema),
  },
  grant: {
    ...post,
    path: "/v1/licenses/{id}/grants",
    summary: "Make a top-up or credit, once per id",
    operator: true,
    params: byId,
    body: grantRequestSchema,
    response: grantedSchema,
  },
  revoke: {
    ...remove,
    path: "/v1/licenses/{id}/grants/{grant}",
    summary: "Stop a grant paying from now",
    operator: true,
    params: byId.extend({ grant: idSchema }),
    body: revocationSchema,
    response: grantSchema,
  },
  history: {
    ...get,
    path: "/v1/licenses/{id}/history",
    summary: "Blocks, warnings, adjustments and catalog changes, newest first",
    reader: true,
    params: byId.extend({ cursor }),
    response: listOf(historyViewSchema),
  },
} as const satisfies Record<string, Route>;
