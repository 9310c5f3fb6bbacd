import * as z from "zod";
import { idSchema } from "../../base/fields.ts";

/** Only administrators may call a route, unless it says otherwise. */
export interface Route {
  method: "GET" | "PUT" | "POST" | "PATCH" | "DELETE";
  /** Each `{name}` is a parameter. */
  path: string;
  summary: string;
  /** Gateways may call it, as well as administrators. */
  gateway?: true;
  /** Finance and support may call it: it changes nothing, and shows no parked row's content. */
  reader?: true;
  /** It is one of the console's actions, which an operator may take as well as what a reader may. */
  operator?: true;
  /** Parameters that only an administrator may give. */
  restricted?: readonly string[];
  /** Only a customer's link may call it: any link, or only one to a whole license. The link says whose data it gives. */
  link?: "any" | "license";
  /** The route is not idempotent, so the client never retries it. */
  once?: true;
  /** The request headers that it honours, each with its meaning. */
  headers?: Record<string, string>;
  /** The statuses that come with `response`, each with its meaning. By default there is only 200. */
  statuses?: Record<number, string>;
  /** The parameters of the path and of the query. */
  params: z.ZodObject;
  body: z.ZodType;
  response: z.ZodType;
}

export const cursor = z.string().optional();
export const flag = z.stringbool().default(false);
export const paged = z.strictObject({ cursor });
export const byId = z.strictObject({ id: idSchema });

const noBody = z.unknown().optional();
// A route takes no parameters and no body unless it names them.
export const get = { method: "GET", params: z.strictObject({}), body: noBody } as const;
export const put = { ...get, method: "PUT" } as const;
export const post = { ...get, method: "POST" } as const;
export const remove = { ...get, method: "DELETE" } as const;

export const hasBody = (route: Route): boolean => route.body !== noBody;
