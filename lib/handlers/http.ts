import { gzipSync } from "node:zlib";
import type { APIGatewayProxyStructuredResultV2 } from "aws-lambda";
import * as z from "zod";
import type { Incoming } from "../api/app.ts";
import { fitsLambda } from "../base/payload.ts";
import { SECOND_MS } from "../base/time.ts";
import type { Core } from "../service/core.ts";
import { budgetOf, type Handler, lambda } from "./lambda.ts";

/** API Gateway's HTTP API, payload 2.0. */
const httpEventSchema = z.object({
  rawPath: z.string(),
  rawQueryString: z.string().default(""),
  headers: z.record(z.string(), z.string()).default({}),
  body: z.string().nullish(),
  isBase64Encoded: z.boolean().default(false),
  requestContext: z.object({
    http: z.object({ method: z.string() }),
    authorizer: z.object({ iam: z.object({ userArn: z.string() }).optional() }).optional(),
  }),
});

const TIME_MARGIN_MS = 9 * SECOND_MS;

/** With `compresses`, a response is gzipped for a caller that takes gzip, which API Gateway would not do. */
export function httpHandler(
  core: Core,
  answer: (request: Request, incoming: Incoming) => Response | Promise<Response>,
  { compresses = false } = {},
): Handler<APIGatewayProxyStructuredResultV2> {
  return lambda(core, httpEventSchema, async (event, context) => {
    const { http, authorizer } = event.requestContext;
    const response = await answer(new Request(`http://api/?${event.rawQueryString}`, { method: http.method }), {
      // Despite its name, `rawPath` arrives decoded.
      path: event.rawPath.toWellFormed().split("/").map(encodeURIComponent).join("/"),
      signer: authorizer?.iam?.userArn,
      budget: budgetOf(context, TIME_MARGIN_MS),
      body: Buffer.from(event.body ?? "", event.isBase64Encoded ? "base64" : "utf8"),
      headers: event.headers,
    });
    return resultOf(response, compresses && /\bgzip\b/.test(event.headers["accept-encoding"] ?? ""));
  });
}

/**
 * A response that is too large for Lambda is always gzipped. Failing instead would hide the result of a change that was
 * already made.
 */
async function resultOf(response: Response, wantsGzip: boolean): Promise<APIGatewayProxyStructuredResultV2> {
  const plain = {
    statusCode: response.status,
    headers: Object.fromEntries(response.headers),
    body: await response.text(),
  };
  if (!wantsGzip && fitsLambda(plain)) return plain;
  return {
    statusCode: plain.statusCode,
    headers: { ...plain.headers, "content-encoding": "gzip" },
    body: gzipSync(plain.body).toString("base64"),
    isBase64Encoded: true,
  };
}
