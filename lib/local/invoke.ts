import { randomUUID } from "node:crypto";
import type { APIGatewayProxyStructuredResultV2, Context } from "aws-lambda";
import { FUNCTIONS, type FunctionName } from "../../infra/functions.ts";

// The contexts and events that Lambda would make.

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

export async function httpEvent(request: Request): Promise<object> {
  const { pathname, search } = new URL(request.url);
  return {
    version: "2.0",
    rawPath: pathname,
    rawQueryString: search.slice(1),
    headers: Object.fromEntries(request.headers),
    body: Buffer.from(await request.arrayBuffer()).toString("base64"),
    isBase64Encoded: true,
    requestContext: { http: { method: request.method, path: pathname } },
  };
}

export function httpResponse({ statusCode, headers = {}, body }: APIGatewayProxyStructuredResultV2): Response {
  return new Response(body, {
    status: statusCode,
    headers: Object.entries(headers).map(([name, value]) => [name, String(value)]),
  });
}
