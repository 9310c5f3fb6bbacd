import type { Route } from "./routes/route.ts";

/** A caller with the role `iam` has already passed their IAM policy, at API Gateway. */
export const ROLES = ["iam", "operator", "reader", "license link", "consumer link"] as const;
export type Role = (typeof ROLES)[number];

const IS_OPEN_TO: Record<Role, (route: Route) => boolean> = {
  iam: ({ link }) => link === undefined,
  operator: ({ reader, operator }) => reader === true || operator === true,
  reader: ({ reader }) => reader === true,
  "license link": ({ link }) => link !== undefined,
  "consumer link": ({ link }) => link === "any",
};

/** Whether the route table opens a route, with the parameters of this query, to a role. */
export function mayCall(role: Role, route: Route, query: Record<string, string> = {}): boolean {
  const isRestricted = route.restricted?.some((name) => name in query);
  return IS_OPEN_TO[role](route) && (role === "iam" || !isRestricted);
}
