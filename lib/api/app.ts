import { Hono } from "hono";
import type * as z from "zod";
import type { Budget } from "../base/clock.ts";
import { faultsOf } from "../base/fields.ts";
import { parseJson } from "../base/json.ts";
import { bodySizeFault } from "../base/payload.ts";
import { describeFault, messageOf, REFUSAL_STATUS, Refusal } from "../base/refusal.ts";
import { mayCall } from "../contract/access.ts";
import { IN_QUERY } from "../contract/client.ts";
import { problem } from "../contract/problem.ts";
import { ROUTES, type RouteName, type Routes } from "../contract/routes.ts";
import { listFaults } from "../model/catalog/sizes.ts";
import type { Environment } from "../platform/settings.ts";
import type { Core } from "../service/core.ts";
import { TransientFault } from "../store/faults.ts";
import { createOperations, type Identity, type Operations, type Reply } from "./operations.ts";

export interface Incoming {
  /** The percent-encoded path. It is passed beside the request, because a URL would resolve an id such as `..` away. */
  path: string;
  /** The request's headers, with their names in lower case. */
  headers: Record<string, string>;
  body: Buffer;
  budget: Budget;
  /** Who signed the request, if API Gateway has checked a signature. */
  signer: string | undefined;
}

/** Says who has sent a request, or throws a `Refusal`. */
export type Identify = (request: Incoming) => Promise<Identity>;

type App = Hono<{ Bindings: Incoming }>;

const ROUTE_NAMES = Object.keys(ROUTES).filter((name): name is RouteName => name in ROUTES);

/** A router that goes by `Incoming`'s path, and not by the request's URL. */
export function newRouter(): App {
  return new Hono({ getPath: (_, options) => options?.env?.path ?? "" });
}

export function createApp(core: Core, environment: Environment, identify: Identify): App {
  const app = newRouter();
  const operations = createOperations(core, environment);
  for (const name of ROUTE_NAMES) addRoute(app, name, operations, identify);
  app.notFound(() => problem(404, "not-found", "There is no such route."));
  app.onError((error) => {
    if (error instanceof Refusal) return problem(REFUSAL_STATUS[error.code], error.code, error.message, error.faults);
    core.log.error("The request failed", { cause: messageOf(error) });
    if (error instanceof TransientFault)
      return problem(503, "unavailable", "The store is busy or out of reach. Try again.");
    return problem(500, "internal", "The request failed. The service's log says why.");
  });
  return app;
}

function addRoute<N extends RouteName>(app: App, name: N, operations: Operations, identify: Identify): void {
  const route: Routes[N] = ROUTES[name];
  app.on(route.method, route.path.replace(/\{(\w+)\}/g, ":$1"), async ({ req, env }) => {
    const identity = await identify(env);
    if (!mayCall(identity.role, route, req.query()))
      throw new Refusal("forbidden", `This request is not open to the role ${identity.role}.`);
    const params = parse<Routes[N]["params"]>(route.params, joinParams(req.param(), req.query()));
    const body = parse<Routes[N]["body"]>(route.body, jsonBody(env.body.toString()));
    const reply: Reply = { status: 200, headers: {} };
    const { headers, budget } = env;
    const answer = await operations[name]({ ...identity, headers, budget, params, body }, reply);
    // Parsing keeps only the fields that the schema lists, whatever else the operation has returned.
    return Response.json(identity.link ? route.response.parse(answer) : answer, reply);
  });
}

function joinParams(inPath: Record<string, string>, inQuery: Record<string, string>): Record<string, string> {
  for (const [name, value] of Object.entries(inPath)) {
    if (value !== IN_QUERY && (inQuery[name] ?? value) !== value)
      throw new Refusal("invalid-request", `${name}: is in the query, so the path must have ${IN_QUERY} in its place`);
  }
  return { ...inPath, ...inQuery };
}

function jsonBody(body: string): unknown {
  const tooLarge = bodySizeFault(body);
  if (tooLarge) throw new Refusal("too-large", `The body ${tooLarge}.`);
  if (body.length === 0) return undefined;
  const value = parseJson(body.replace(/^\uFEFF/, ""));
  if (value === undefined) throw new Refusal("invalid-request", "The body is not JSON.");
  return value;
}

function parse<T>(schema: T & z.ZodType, input: unknown): z.output<T> {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const faults = listFaults(faultsOf(result.error));
  throw new Refusal("invalid-request", faults.slice(0, 5).map(describeFault).join("; "), faults);
}
