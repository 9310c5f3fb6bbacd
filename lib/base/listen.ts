import { once } from "node:events";
import { isIPv6, type Server } from "node:net";
import * as z from "zod";

/** Listens, on a free port if `port` is 0, and returns the URL. */
export async function listen(server: Server, port: number, host = "127.0.0.1"): Promise<string> {
  await once(server.listen(port, host), "listening").catch((cause) => {
    const isHostsFault = ["EADDRNOTAVAIL", "ENOTFOUND", "EAI_AGAIN"].includes(cause.code);
    if (isHostsFault) throw new Error(`Cannot listen on ${host} (${cause.code}). Name another with --host.`, { cause });
    throw new Error(`Cannot listen on port ${port} (${cause.code}). Name another with --port.`, { cause });
  });
  return `http://${isIPv6(host) ? `[${host}]` : host}:${z.object({ port: z.number() }).parse(server.address()).port}`;
}
