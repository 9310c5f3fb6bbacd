import { actionsOf, IN_CONFLICT, type Layer, refusal, THROTTLED, turnAway } from "../support/dynamo-protocol.ts";
import type { Random } from "../support/random.ts";

const INDEX_KEYS = { due: ["due", "dueAt"], unsent: ["unsentTo", "unsentSince"] };

/** What DynamoDB does at random and DynamoDB Local does not. `happens` says whether a named fault strikes this call. */
export function dynamoFaults(random: Random, happens: (fault: string) => boolean): Layer {
  const indexAnswers = new Map<string, object[]>();
  return async (call, send) => {
    const { operation, request } = call;
    if (happens("throttled")) return refusal("ProvisionedThroughputExceededException", "Slow down");
    const actions = actionsOf(call);
    const why = actions.length > 0 && [IN_CONFLICT, THROTTLED].find(({ code }) => happens(code));
    if (why) return turnAway(call, send, [random.pick(actions)], why);
    const reply = await send(call);
    if (happens("reply lost")) throw new Error("The reply was lost");
    if (reply.status !== 200) return reply;
    const { body } = reply;
    if (operation === "BatchGetItem" && happens("unprocessed keys")) {
      body.UnprocessedKeys = {};
      for (const [table, { Keys }] of Object.entries(request.RequestItems)) {
        const left = Keys.filter(() => random.chance(0.5));
        body.Responses[table] = body.Responses[table].filter(
          (item) => !left.some(({ pk, sk }) => pk.S === item.pk.S && sk.S === item.sk.S),
        );
        if (left.length > 0) body.UnprocessedKeys[table] = { Keys: left };
      }
    }
    if (operation === "Query" && body.Items.length > 0 && happens("short page")) {
      const items = body.Items.slice(0, random.int(1, body.Items.length));
      const names = ["pk", "sk", ...(INDEX_KEYS[request.IndexName] ?? [])];
      const lastKey = Object.fromEntries(names.map((name) => [name, items.at(-1)[name]]));
      // A page that reaches the end of its range has no next one.
      const isAtEnd = Object.values(request.ExpressionAttributeValues).some(({ S }) => S === lastKey.sk.S);
      if (!isAtEnd) Object.assign(body, { Items: items, LastEvaluatedKey: lastKey });
    }
    if (request.IndexName) {
      const partition = JSON.stringify([request.IndexName, Object.values(request.ExpressionAttributeValues)[0]]);
      const earlier = indexAnswers.get(partition) ?? [];
      indexAnswers.set(partition, body.Items);
      if (happens("lagging index")) body.Items = [...earlier, ...body.Items].filter(() => random.chance(0.6));
    }
    return reply;
  };
}
