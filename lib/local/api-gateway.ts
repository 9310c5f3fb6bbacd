import type { APIGatewayProxyStructuredResultV2 } from "aws-lambda";
import { fitsLambda } from "../base/payload.ts";
import { problem } from "../contract/problem.ts";
import { httpEvent, httpResponse } from "./invoke.ts";

/** Plays an HTTP API in front of the `api` function, with its limits and Lambda's. */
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
