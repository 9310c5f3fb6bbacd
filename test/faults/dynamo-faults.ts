import { ProvisionedThroughputExceededException, TransactionCanceledException } from "@aws-sdk/client-dynamodb";
import type { Random } from "../support/random.ts";

const INDEX_KEYS = { due: ["due", "dueAt"], unsent: ["unsentTo", "unsentSince"] };

/** What DynamoDB does and DynamoDB Local does not. `happens` says whether a named fault strikes this call. */
export function dynamoFaults(random: Random, happens: (fault: string) => boolean) {
  const indexAnswers = new Map<string, object[]>();
  return async (operation: string, request, send: () => Promise<unknown>) => {
    if (happens("throttled")) throw new ProvisionedThroughputExceededException({ message: "Slow down", $metadata: {} });
    const cancelled =
      operation === "TransactWriteItems" && ["TransactionConflict", "ThrottlingError"].find((code) => happens(code));
    if (cancelled) {
      const struck = random.int(0, request.TransactItems.length - 1);
      const CancellationReasons = request.TransactItems.map((_, index) => ({
        Code: index === struck ? cancelled : "None",
      }));
      throw new TransactionCanceledException({ message: "Cancelled", $metadata: {}, CancellationReasons });
    }
    const response = await send();
    const { output } = response;
    if (happens("reply lost")) throw new Error("The reply was lost");
    if (operation === "BatchGetItem" && happens("unprocessed keys")) {
      output.UnprocessedKeys = {};
      for (const [table, { Keys }] of Object.entries(request.RequestItems)) {
        const left = Keys.filter(() => random.chance(0.5)).map(({ pk, sk }) => ({ pk: pk.S, sk: sk.S }));
        output.Responses[table] = output.Responses[table].filter(
          (item) => !left.some(({ pk, sk }) => pk === item.pk && sk === item.sk),
        );
        if (left.length > 0) output.UnprocessedKeys[table] = { Keys: left };
      }
    }
    if (operation === "Query" && output.Items.length > 0 && happens("short page")) {
      output.Items = output.Items.slice(0, random.int(1, output.Items.length));
      const names = ["pk", "sk", ...(INDEX_KEYS[request.IndexName] ?? [])];
      output.LastEvaluatedKey = Object.fromEntries(names.map((name) => [name, output.Items.at(-1)[name]]));
    }
    if (request.IndexName) {
      const partition = JSON.stringify(Object.values(request.ExpressionAttributeValues)[0]);
      const earlier = indexAnswers.get(partition) ?? [];
      indexAnswers.set(partition, output.Items);
      if (happens("lagging index")) output.Items = [...earlier, ...output.Items].filter(() => random.chance(0.6));
    }
    return response;
  };
}
