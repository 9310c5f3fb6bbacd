import type * as z from "zod";
import { isFields } from "../base/fields.ts";
import { bodySizeFault } from "../base/payload.ts";
import { Refusal } from "../base/refusal.ts";
import { type Problem, problemSchema } from "./problem.ts";
import type { Route } from "./routes/route.ts";
import { type ResponseOf, ROUTES, type RouteName, type Routes } from "./routes.ts";

export type Transport = (
  path: string,
  init: { method: string; body?: string; headers: Record<string, string> },
) => Promise<Response>;

export class ApiError extends Error {
  constructor(readonly problem: Problem) {
    super(problem.detail);
  }
}

export interface ApiRequest<N extends RouteName> {
  params?: { [K in keyof z.output<Routes[N]["params"]>]?: z.output<Routes[N]["params"]>[K] | undefined };
  body?: unknown;
  cursor?: string | undefined;
}

type Paged = { [N in RouteName]: ResponseOf<N> extends { next: string | null } ? N : never }[RouteName];

const ATTEMPTS = 4;
const WORTH_RETRYING = [502, 503, 504];

/** The API, typed by its contract. A transient failure is tried again, wherever that is safe. */
export class ApiClient {
  constructor(private readonly transport: Transport) {}

  async call<N extends RouteName>(name: N, request?: ApiRequest<N>): Promise<ResponseOf<N>>;
  async call(
    name: RouteName,
    { params, body, cursor }: { params?: object; body?: unknown; cursor?: string } = {},
  ): Promise<unknown> {
    const { method, path, response: schema, once }: Route = ROUTES[name];
    const target = targetOf(path, { ...params, cursor });
    const init = { method, headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
    // API Gateway would refuse a body that is too large without saying what the limit is.
    const tooLarge = bodySizeFault(init.body ?? "");
    if (tooLarge) throw new Refusal("too-large", `The body ${tooLarge}.`);
    for (let attempt = 1; ; attempt++) {
      const response = await this.transport(target, init);
      const answer: unknown = await response.json().catch(() => undefined);
      const result = response.ok || response.status === 429 ? schema.safeParse(answer) : undefined;
      if (result?.success) return result.data;
      const isTransient = WORTH_RETRYING.includes(response.status) || response.status === 429;
      if (once || !isTransient || attempt === ATTEMPTS)
        throw new ApiError(problemSchema.safeParse(answer).data ?? foreign(response));
      await new Promise((resume) => setTimeout(resume, 250 * 2 ** attempt));
    }
  }

  async *pages<N extends Paged>(name: N, request?: ApiRequest<N>): AsyncGenerator<ResponseOf<N>> {
    for (let cursor: string | null | undefined; cursor !== null; ) {
      const page: ResponseOf<N> = await this.call(name, { ...request, cursor });
      yield page;
      cursor = page.next;
    }
  }
}

const HINTS: Record<number, string> = {
  403: "Check your AWS credentials and their policy.",
  413: "The request is too large.",
  429: "The API is getting too many requests. Try again.",
  504: "The API took too long. Try again, or ask for less at once.",
};

/** Describes an answer that did not come from our handler, such as an error of API Gateway's. */
function foreign({ status, statusText }: Response): Problem {
  const hint = HINTS[status] ?? (status >= 500 ? "The API has failed. Try again." : "Is this the quota API's address?");
  return {
    type: "about:blank",
    title: statusText,
    status,
    code: "foreign",
    detail: `The server answered ${status}. ${hint}`,
  };
}

/** Every item of a list. */
export async function allItems<T>(pages: AsyncIterable<{ items: T[] }>): Promise<T[]> {
  const items: T[] = [];
  for await (const page of pages) for (const item of page.items) items.push(item);
  return items;
}

// API Gateway decodes a path twice and cuts it at a `?`, and every URL parser resolves `.` and `..`. The query arrives
// as it was sent, so an id that is not plain travels there: `/v1/licenses/-/usage?id=a%2Fb`.

/** A path segment of `-` means that the parameter's value is in the query, if the query has it. */
export const IN_QUERY = "-";

const PLAIN = /^\w[\w.-]*$/;

/** The path and query that give a route these parameters. */
export function targetOf(routePath: string, params: object): string {
  const query = new URLSearchParams();
  let path = routePath;
  for (const [name, value] of Object.entries(params)) {
    if (value === undefined) continue;
    const text = isFields(value) ? JSON.stringify(value) : String(value);
    const staysInPath = routePath.includes(`{${name}}`) && PLAIN.test(text);
    path = path.replace(`{${name}}`, staysInPath ? text : IN_QUERY);
    if (!staysInPath) query.set(name, text);
  }
  // AWS signs a space as %20, and not every server reads + as a space.
  return query.size > 0 ? `${path}?${String(query).replaceAll("+", "%20")}` : path;
}
