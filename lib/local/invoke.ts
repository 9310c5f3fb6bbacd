import { isUtf8 } from "node:buffer";
import { randomUUID } from "node:crypto";
import { unescape as decodeLeniently } from "node:querystring";
import { gunzipSync } from "node:zlib";
import type { APIGatewayProxyStructuredResultV2, Context } from "aws-lambda";
import { FUNCTIONS, type FunctionName } from "../../infra/functions.ts";
import { fitsLambda } from "../base/payload.ts";
import { problem } from "../contract/problem.ts";

// Builds the contexts and events with which Lambda and API Gateway invoke a function.

export function lambdaContext(name: FunctionName): Context {
  const { timeoutSeconds, memoryMb } = FUNCTIONS[name];
  const endsAt = performance.now() + timeoutSeconds * 1000;
  const unsupported = (): never => {
    throw new Error("Callbacks are not supported.");
  };
  return {
    functionName: name,
    functionVersion: "$LATEST",
    invokedFunctionArn: `arn:aws:lambda:us-east-1:000000000000:function:${name}`,
    memoryLimitInMB: String(memoryMb),
    awsRequestId: randomUUID(),
    logGroupName: name,
    logStreamName: name,
    callbackWaitsForEmptyEventLoop: false,
    getRemainingTimeInMillis: () => Math.floor(endsAt - performance.now()),
    done: unsupported,
    fail: unsupported,
    succeed: unsupported,
  };
}

export interface Message {
  content: Buffer;
  redelivered?: boolean;
}

export function rabbitMqEvent(queue: string, messages: Message[]): object {
  const basicProperties = { contentType: null, headers: null, deliveryMode: 2, messageId: null, timestamp: null };
  return {
    eventSource: "aws:rmq",
    eventSourceArn: "arn:aws:mq:us-east-1:000000000000:broker:local:b-0",
    rmqMessagesByQueue: {
      [`${queue}::/`]: messages.map(({ content, redelivered = false }) => ({
        basicProperties,
        redelivered,
        data: content.toString("base64"),
      })),
    },
  };
}

/** API Gateway hands over a body of any other type in base64. */
const TEXT_TYPES = /^(text\/|application\/json)/i;

/** The event that API Gateway makes of a request, in payload format 2.0. Despite its name, `rawPath` is decoded. */
export async function httpEvent(request: Request): Promise<object> {
  const { pathname, search } = new URL(request.url);
  const rawPath = decodeLeniently(pathname);
  const body = Buffer.from(await request.arrayBuffer());
  const isText = TEXT_TYPES.test(request.headers.get("content-type") ?? "") && isUtf8(body);
  const isBase64Encoded = body.length > 0 && !isText;
  return {
    version: "2.0",
    rawPath,
    rawQueryString: search.slice(1),
    headers: Object.fromEntries(request.headers),
    body: body.toString(isBase64Encoded ? "base64" : "utf8") || undefined,
    isBase64Encoded,
    requestContext: { http: { method: request.method, path: rawPath } },
  };
}

/** Turns a function's result into the response that `fetch` would give, with the body decompressed. */
export function httpResponse(result: APIGatewayProxyStructuredResultV2): Response {
  const { "content-encoding": encoding, ...headers } = result.headers ?? {};
  const body = Buffer.from(result.body ?? "", result.isBase64Encoded ? "base64" : "utf8");
  return new Response(encoding === "gzip" ? gunzipSync(body) : body, {
    status: result.statusCode,
    headers: Object.entries(headers).map(([name, value]) => [name, String(value)]),
  });
}

/** Sends a request to a function as API Gateway would, with the same limits on paths and sizes. */
export async function throughApiGateway(
  request: Request,
  invoke: (event: object) => Promise<APIGatewayProxyStructuredResultV2>,
): Promise<Response> {
  if (MANGLED_ESCAPE.test(new URL(request.url).pathname)) return problem(400, "invalid-request", MANGLED_PATH);
  const event = await httpEvent(request);
  if (!fitsLambda(event)) return Response.json({ message: "Request Entity Too Large" }, { status: 413 });
  const result = await invoke(event);
  if (!fitsLambda(result)) return Response.json({ message: "Internal Server Error" }, { status: 500 });
  return httpResponse(result);
}

/**
 * API Gateway decodes a path, cuts it at a `?` and decodes it again, so an escaped `/`, `?` or `%` leads to another
 * route or id, and the function cannot tell. Here such a request is refused, so that it is found before a deploy.
 */
const MANGLED_ESCAPE = /%(2F|3F|25)/i;
const MANGLED_PATH =
  "API Gateway cannot carry /, ? or % inside a path's id. Put - in its place and the id in the query, " +
  "as in /v1/licenses/-/usage?id=a%2Fb.";
