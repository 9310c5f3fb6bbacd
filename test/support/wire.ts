import type { DynamoDBClient } from "@aws-sdk/client-dynamodb";

export interface WireCall {
  /** As in `TransactWriteItems`. */
  operation: string;
  /** The request's JSON. */
  body: string;
}

/** Stands between a client and DynamoDB, below the SDK's own retries. `send` makes the real call. */
export function intercept(
  client: DynamoDBClient,
  around: (call: WireCall, send: () => Promise<unknown>) => Promise<unknown>,
) {
  client.middlewareStack.add(
    (next, context) => (args) => {
      const { body } = args.request;
      const call = {
        operation: context.commandName.replace(/Command$/, ""),
        body: typeof body === "string" ? body : new TextDecoder().decode(body),
      };
      return around(call, () => next(args));
    },
    { step: "finalizeRequest", priority: "low" },
  );
  return client;
}
