import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";

/** One request on a connection of its own. Unlike fetch, it sends any header. */
export async function ask(url: string, headers = {}, method = "GET") {
  const [response] = await once(request(url, { method, headers, agent: false }).end(), "response");
  const body = await text(response);
  return { status: response.statusCode, headers: response.headers, body: body ? JSON.parse(body) : undefined };
}
