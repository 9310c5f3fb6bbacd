import * as z from "zod";
import type { DayRange } from "../../base/calendar.ts";
import { idSchema } from "../../base/fields.ts";
import { DAY_MS } from "../../base/time.ts";
import {
  customerBlockSchema,
  customerCallSchema,
  customerDaySchema,
  customerLimitSchema,
  customerSchema,
  customerStatementSchema,
} from "../customer.ts";
import { listOf } from "../lists.ts";
import { day, FROM_BEFORE_UNTIL } from "../reports.ts";
import { get, paged, type Route } from "./route.ts";

export const MOST_CUSTOMER_DAYS = 366;

export function isShortEnough({ from, until }: DayRange): boolean {
  return Date.parse(until) - Date.parse(from) <= MOST_CUSTOMER_DAYS * DAY_MS;
}

const range = { from: day, until: day };
const ofToken = paged.extend({ token: idSchema.optional() });
const completeFrom = z.string().optional();

/** What the customer's page reads. No route takes a license or a consumer, so none can be asked for another's. */
export const CUSTOMER_ROUTES = {
  customer: {
    ...get,
    path: "/v1/customer",
    summary: "The balance, and the limits and blocks on all of the customer's calls",
    link: "any",
    response: customerSchema,
  },
  customerDays: {
    ...get,
    path: "/v1/customer/days",
    summary: "Usage by day",
    link: "any",
    params: z
      .strictObject(range)
      .refine(...FROM_BEFORE_UNTIL)
      .refine(isShortEnough, `covers more than ${MOST_CUSTOMER_DAYS} days`),
    response: z.object({ items: z.array(customerDaySchema), completeFrom }),
  },
  customerLimits: {
    ...get,
    path: "/v1/customer/limits",
    summary: "Limits with their use; a consumer's tokens are given only one at a time",
    link: "any",
    params: ofToken,
    response: listOf(customerLimitSchema),
  },
  customerBlocks: {
    ...get,
    path: "/v1/customer/blocks",
    summary: "The blocks that refuse or throttle calls now; with a token, all that may hold for it",
    link: "any",
    params: ofToken,
    response: listOf(customerBlockSchema),
  },
  customerCalls: {
    ...get,
    path: "/v1/customer/calls",
    summary: "Calls, day by day",
    link: "any",
    params: ofToken.extend(range).refine(...FROM_BEFORE_UNTIL),
    response: listOf(customerCallSchema).extend({ completeFrom }),
  },
  customerStatements: {
    ...get,
    path: "/v1/customer/statements",
    summary: "Every statement, in the order of their numbers",
    link: "license",
    response: z.object({ items: z.array(customerStatementSchema) }),
  },
} as const satisfies Record<string, Route>;
