import { createServer, type Server } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { BOUNDS } from "../base/bounds.ts";
import { isFromAnotherOrigin } from "../base/loopback.ts";
import { problem } from "../contract/problem.ts";
import type { Stack } from "./stack.ts";

/** The API over HTTP, and `POST /dev/events`, which publishes its body as Proxy would. */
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
