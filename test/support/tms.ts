import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { listen } from "../../lib/base/listen.ts";

/** A TMS that writes down each request, and answers unless it is told to hang. */
export async function recordingTms() {
  const tms = { calls: [], hangs: false, env: {} };
  const server = createServer(async (request, response) => {
    const body = await json(request);
    if (tms.hangs) return;
    tms.calls.push(`${request.method} ${request.url} ${request.headers.authorization} ${body.status} ${body.reason}`);
    response.end("{}");
  });
  tms.env = { TMS_URL: await listen(server, 0), TMS_API_KEY: "key" };
  onTestFinished(() => server.close().closeAllConnections());
  return tms;
}

export const patch = (token: string, status: string) => `PATCH /token/${token}/update Bearer key ${status} Quota`;
