import { once } from "node:events";
import type { Server } from "node:net";
import * as z from "zod";

/** Listens on loopback, on a free port if `port` is 0, and returns the URL. */
export async function listen(server: Server, port: number): Promise<string> {
  await once(server.listen(port, "127.0.0.1"), "listening").catch((cause) => {
    throw new Error(`Cannot listen on port ${port} (${cause.code}). Name another with --port.`, { cause });
  });
  return `http://127.0.0.1:${z.object({ port: z.number() }).parse(server.address()).port}`;
}
