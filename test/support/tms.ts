import { json } from "node:stream/consumers";
import { serve } from "./serve.ts";

/** A TMS that writes down each request, and answers unless it is told to hang. */
export async function recordingTms() {
  const tms = { calls: [], hangs: false, env: {} };
  const TMS_URL = await serve(async (request, response) => {
    const body = await json(request);
    if (tms.hangs) return;
    tms.calls.push(`${request.method} ${request.url} ${request.headers.authorization} ${body.status} ${body.reason}`);
    response.end("{}");
  });
  tms.env = { TMS_URL, TMS_API_KEY: "key" };
  return tms;
}

export const patch = (token: string, status: string) => `PATCH /token/${token}/update Bearer key ${status} Quota`;
