import { once } from "node:events";
import { Agent, request as httpRequest } from "node:http";
import { localClientConfig } from "../../lib/local/dynamodb-local.ts";
import type { Layer } from "../support/dynamo-protocol.ts";

// A seed makes about 2,000 requests, and much of its time would go on the SDK's signing and its own connections.

const agent = new Agent({ keepAlive: true, timeout: 5000 });

/** The settings of a client whose last layer is `sendDirectly`. */
export const unsignedConfig = (endpoint: string) => ({
  ...localClientConfig(endpoint),
  maxAttempts: 1,
  signer: { sign: async (request) => request },
});

/** Sends each call to DynamoDB Local, which takes the key's id from the signature and checks nothing else. */
export function sendDirectly(endpoint: string): Layer {
  const { credentials, region } = localClientConfig(endpoint);
  const authorization = `AWS4-HMAC-SHA256 Credential=${credentials.accessKeyId}/20270101/${region}/dynamodb/aws4_request, SignedHeaders=host, Signature=0`;
  return async ({ operation, request }) => {
    const headers = {
      authorization,
      "content-type": "application/x-amz-json-1.0",
      "x-amz-target": `DynamoDB_20120810.${operation}`,
    };
    const outgoing = httpRequest(endpoint, { method: "POST", headers, agent }).end(JSON.stringify(request));
    const [response] = await once(outgoing, "response");
    const chunks = [];
    await once(
      response.on("data", (chunk) => chunks.push(chunk)),
      "end",
    );
    return { status: response.statusCode, body: JSON.parse(Buffer.concat(chunks).toString()) };
  };
}
