import type * as z from "zod";
import { mayCall } from "./access.ts";
import { BLOCK_ROUTES } from "./routes/blocks.ts";
import { CALL_ROUTES } from "./routes/calls.ts";
import { CUSTOMER_ROUTES } from "./routes/customer.ts";
import { LICENSE_ROUTES } from "./routes/licenses.ts";
import { LINK_ROUTES } from "./routes/links.ts";
import { OPERATION_ROUTES } from "./routes/operations.ts";
import type { Route } from "./routes/route.ts";
import { STATEMENT_ROUTES } from "./routes/statements.ts";
import { USAGE_ROUTES } from "./routes/usage.ts";
import { WEBHOOK_ROUTES } from "./routes/webhooks.ts";

/** The HTTP API. The server, the OpenAPI description, the IAM policies and the command line are all made from it. */
export const ROUTES = {
  ...BLOCK_ROUTES,
  ...LICENSE_ROUTES,
  ...USAGE_ROUTES,
  ...STATEMENT_ROUTES,
  ...CALL_ROUTES,
  ...OPERATION_ROUTES,
  ...WEBHOOK_ROUTES,
  ...LINK_ROUTES,
  ...CUSTOMER_ROUTES,
} as const;

/** The routes of the signed API, with their names. The others are served only to customers' links. */
export function signedRoutes(): [name: string, route: Route][] {
  return Object.entries<Route>(ROUTES).filter(([, route]) => mayCall("iam", route));
}

export type Routes = typeof ROUTES;
export type RouteName = keyof Routes;
export type ResponseOf<N extends RouteName> = z.output<Routes[N]["response"]>;
