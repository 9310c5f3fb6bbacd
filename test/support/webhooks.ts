import { text } from "node:stream/consumers";
import { serve } from "./serve.ts";

/** An endpoint that records its requests. A test changes how it answers by setting `respond`. */
export async function receiver(respond = (response) => response.end()) {
  const endpoint = { respond, requests: [], bodies: () => endpoint.requests.map(({ body }) => JSON.parse(body)) };
  endpoint.url = await serve(async (request, response) => {
    const received = { path: request.url, headers: request.headers, body: await text(request) };
    endpoint.requests.push(received);
    endpoint.respond(response, received);
  });
  return endpoint;
}

export const answering = (status, headers) => (response) => response.writeHead(status, headers).end();

/** Adds an endpoint to a stack, and returns it with its secret. */
export async function addWebhook({ api }, id, { respond, path = "", ...settings } = {}) {
  const endpoint = await receiver(respond);
  const { secret } = await api.call("putWebhook", { params: { id }, body: { url: endpoint.url + path, ...settings } });
  return Object.assign(endpoint, { secret });
}
