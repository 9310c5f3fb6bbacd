import { createServer, type Server } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { BOUNDS } from "../base/bounds.ts";
import { isFromAnotherOrigin } from "../base/network.ts";
import { bodyTooLarge } from "../console/server/pages.ts";
import { problem } from "../contract/problem.ts";
import type { Stack } from "./stack.ts";

// The HTTP servers that stand in for the stack's two APIs.

/** Serves the API, and also `POST /dev/events`, which publishes its body as a usage event. */
export function devServer(stack: Stack, publish: (event: Buffer) => Promise<void>): Server {
  const tooLarge = (): Response =>
    problem(413, "too-large", `The body is larger than the limit of ${BOUNDS.requestBytes} bytes.`);
  const app = new Hono()
    .use(async ({ req }, next) => {
      // Nothing here is signed, so a web page must not be able to call it through the user's browser.
      if (!isFromAnotherOrigin(req.raw)) return next();
      return problem(
        403,
        "forbidden",
        "The local API takes only requests from this machine, and none from a web page.",
      );
    })
    .use(bodyLimit({ maxSize: BOUNDS.requestBytes, onError: tooLarge }))
    .post("/dev/events", async (c) => {
      await publish(Buffer.from(await c.req.arrayBuffer()));
      return c.json({ published: true }, 202);
    })
    .all("*", ({ req }) => stack.fetch(req.raw))
    .onError((error) => problem(503, "unavailable", error.message));
  return createServer(getRequestListener(app.fetch));
}

/** Serves the console's function, to staff who sign in and to customers' links. */
export function consoleServer(visit: Stack["visit"]): Server {
  const app = new Hono()
    .use(bodyLimit({ maxSize: BOUNDS.consoleRequestBytes, onError: bodyTooLarge }))
    .all("*", ({ req }) => visit(req.raw))
    .onError((error) => problem(503, "unavailable", error.message));
  return createServer(getRequestListener(app.fetch));
}
