import { once } from "node:events";
import { isIPv6, type Server } from "node:net";
import * as z from "zod";

/** Listens, on a free port if `port` is 0, and returns the URL. `option` is how the user names the port. */
export async function listen(server: Server, port: number, host = "127.0.0.1", option = "--port"): Promise<string> {
  await once(server.listen(port, host), "listening").catch((cause) => {
    const isHostsFault = ["EADDRNOTAVAIL", "ENOTFOUND", "EAI_AGAIN"].includes(cause.code);
    if (isHostsFault) throw new Error(`Cannot listen on ${host} (${cause.code}). Name another with --host.`, { cause });
    throw new Error(`Cannot listen on port ${port} (${cause.code}). Name another with ${option}.`, { cause });
  });
  return `http://${isIPv6(host) ? `[${host}]` : host}:${z.object({ port: z.number() }).parse(server.address()).port}`;
}

export function isLoopback(url: string): boolean {
  const host = URL.parse(url)?.hostname;
  if (host === undefined) return false;
  return host === "localhost" || host === "[::1]" || /^127(\.\d+){3}$/.test(host);
}

/**
 * Whether a browser sent this request on behalf of a page of another origin. A foreign name that has been pointed at
 * this machine counts as one. Programs send neither header.
 */
export function isFromAnotherOrigin({ url, headers }: Request): boolean {
  const { origin } = new URL(url);
  const site = headers.get("sec-fetch-site") ?? "none";
  return !isLoopback(url) || (headers.get("origin") ?? origin) !== origin || !["none", "same-origin"].includes(site);
}

const failureSchema = z.object({ name: z.string(), cause: z.object({ code: z.string() }).optional().catch(undefined) });

/**
 * Says why a `fetch` failed, such as ECONNREFUSED. The error's own message can quote a secret in a header or the URL.
 */
export function failureCode(error: unknown): string {
  const { name, cause } = failureSchema.parse(error);
  return cause?.code ?? name;
}
