import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { timingSafeEqual } from "hono/utils/buffer";
import { BOUNDS } from "../../base/bounds.ts";
import { isFromAnotherOrigin, isLoopback, listen } from "../../base/network.ts";
import { MissingCredentials, messageOf } from "../../base/refusal.ts";
import { mayCall } from "../../contract/access.ts";
import type { Transport } from "../../contract/client.ts";
import { API_NAME, type ConsoleProblem, SECRET_NAME } from "../../contract/console.ts";
import { problem } from "../../contract/problem.ts";
import type { Route } from "../../contract/routes/route.ts";
import { ROUTES } from "../../contract/routes.ts";
import { PAGE_FOLDER } from "./folder.ts";
import { bodyTooLarge, pageFiles, pageHtml, strictHeaders, VIEW } from "./pages.ts";

/** Only an operator's routes are passed on, so that even a caller with the secret cannot edit a catalog or delete. */
const PASSED_ON = Object.values<Route>(ROUTES).filter((route) => mayCall("operator", route));
const API_PREFIX = `/${API_NAME}`;

/**
 * The ids that a path may hold; any other goes in the query. API Gateway decodes a path, so an escaped character in an
 * id could lead to a route that is not listed above.
 */
const PLAIN_ID = String.raw`{[\w.-]+}`;

/** Serves the API to the page. It refuses a call that comes from another origin or lacks the secret. */
function guardedApi(secret: string, relay: Transport): Hono {
  const api = new Hono()
    .use(async ({ req }, next) => {
      if (isFromAnotherOrigin(req.raw))
        return refuse("foreign-origin", "The console takes calls only from its own page.");
      if (await timingSafeEqual(req.header("authorization") ?? "", `Bearer ${secret}`)) return next();
      return refuse("wrong-secret", "This browser does not have the secret of the console that is running.");
    })
    .use(bodyLimit({ maxSize: BOUNDS.consoleRequestBytes, onError: bodyTooLarge }));
  for (const route of PASSED_ON) {
    const { method, path } = route;
    api.on(method, path.replace(/\{(\w+)\}/g, `:$1${PLAIN_ID}`), async ({ req }) => {
      const { pathname, search, searchParams } = new URL(req.url);
      if (!mayCall("operator", route, Object.fromEntries(searchParams)))
        return refuse("not-passed-on", "The console passes on no such parameter.");
      const init = { method, headers: { "content-type": "application/json" }, body: (await req.text()) || undefined };
      return relay(pathname.slice(API_PREFIX.length) + search, init);
    });
  }
  return api.all("*", () => refuse("not-passed-on", "The console passes on no such route."));
}

const FORBIDDEN = 403;

/** Passes calls on to the API, and says why when AWS refuses one. */
function relayThrough(transport: Transport): Transport {
  return async (path, init) => {
    try {
      const response = await transport(path, init);
      if (response.status === FORBIDDEN) return await explainRefusal(response, transport);
      // The API's headers are dropped. Otherwise whatever answers at its address could serve HTML from our origin.
      return new Response(response.body, { status: response.status, headers: { "content-type": "application/json" } });
    } catch (error) {
      return refuse(error instanceof MissingCredentials ? "credentials" : "unreachable", messageOf(error));
    }
  };
}

/**
 * API Gateway may say no more than "Forbidden", so this tries a read. If that succeeds, the policy is read-only. If it
 * is refused too, the credentials are at fault.
 */
async function explainRefusal(refusal: Response, transport: Transport): Promise<Response> {
  if (/expired/i.test(await refusal.text())) return refuse("credentials", "Your AWS credentials have expired.");
  const read = await transport(ROUTES.health.path, { method: "GET", headers: {} });
  if (read.status !== FORBIDDEN) return refuse("read-only", "Your AWS policy lets you read, and does not allow this.");
  return refuse(
    "credentials",
    "AWS refused your credentials. They have expired, or have neither the reader's nor the administrator's policy.",
  );
}

const STATUS: Record<ConsoleProblem, number> = {
  "wrong-secret": 401,
  "foreign-origin": 403,
  "not-passed-on": 404,
  credentials: 403,
  "read-only": 403,
  unreachable: 502,
};

function refuse(code: ConsoleProblem, detail: string): Response {
  return problem(STATUS[code], code, detail);
}

const SECRET_BYTES = 24;

interface RunningConsole {
  /** The address to open in a browser. It includes the secret of this run. */
  address: string;
  stop(): void;
}

/** Serves the page on 127.0.0.1, and passes its API calls on to `transport`. */
export async function startConsole(port: number, transport: Transport): Promise<RunningConsole> {
  const secret = randomBytes(SECRET_BYTES).toString("base64url");
  const app = new Hono()
    .use(strictHeaders())
    .use(async ({ req }, next) =>
      isLoopback(req.url) ? next() : refuse("foreign-origin", "The console answers only at a loopback address."),
    )
    .route(API_PREFIX, guardedApi(secret, relayThrough(transport)))
    .route("/", pageFiles(PAGE_FOLDER))
    .on("GET", ["/", `/${VIEW}`], (c) => c.html(pageHtml("local")));
  const server = createServer(getRequestListener(app.fetch));
  const url = await listen(server, port);
  return { address: `${url}/#${SECRET_NAME}=${secret}`, stop: () => server.close().closeAllConnections() };
}
