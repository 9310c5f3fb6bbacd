import { gzipSync } from "node:zlib";
import { type Action, actionsOf, cancellation, type Layer, placeOf, THROTTLED } from "../support/dynamo-protocol.ts";
import { kindOf, unzipped } from "./commits.ts";

/** Takes the condition off some writes. */
export function unconditional(isChosen: (action: Action) => boolean): Layer {
  return (call, send) => {
    for (const { input } of actionsOf(call).filter(isChosen)) {
      input.ConditionExpression = undefined;
      // DynamoDB refuses a placeholder that no expression uses.
      const used = input.UpdateExpression?.match(/[#:]\w+/g) ?? [];
      for (const part of ["ExpressionAttributeNames", "ExpressionAttributeValues"]) {
        const kept = Object.entries(input[part] ?? {}).filter(([placeholder]) => used.includes(placeholder));
        input[part] = kept.length > 0 ? Object.fromEntries(kept) : undefined;
      }
    }
    return send(call);
  };
}

const isPutOf = (prefix: string) => (action: Action) => action.kind === "Put" && action.item.pk.S.startsWith(prefix);

const isCounter = ({ item }: Action) => /^(usage|keys|days)\d?#/.test(item.pk.S);

/** Makes plain reads of the transactional reads of some items. */
function unisolated(prefix: string): Layer {
  return async (call, send) => {
    const gets = actionsOf(call);
    if (call.operation !== "TransactGetItems" || !gets.some(({ item }) => item.pk.S.startsWith(prefix)))
      return send(call);
    const RequestItems = {};
    for (const { table, item } of gets) RequestItems[table] = { Keys: [...(RequestItems[table]?.Keys ?? []), item] };
    const { status, body } = await send({ operation: "BatchGetItem", request: { RequestItems } });
    if (status !== 200) return { status, body };
    if (Object.keys(body.UnprocessedKeys ?? {}).length > 0) return cancellation(gets.map(() => THROTTLED.code));
    const found = ({ table, item }) =>
      body.Responses[table].find((each) => placeOf(table, each) === placeOf(table, item));
    return { status, body: { Responses: gets.map((get) => ({ Item: found(get) })) } };
  };
}

/** Keeps each checkpoint of the balances as it was first stored, whatever late events have done to it since. */
function staleCheckpoints(): Layer {
  const stored = new Map<string, object>();
  return (call, send) => {
    for (const { table, item } of actionsOf(call).filter(isPutOf("wallet#"))) {
      const wallet = unzipped(item.gzip);
      const checkpoints = wallet.checkpoints.map((checkpoint) => {
        const name = `${placeOf(table, item)} ${wallet.grantsMade} ${checkpoint.at}`;
        if (!stored.has(name)) stored.set(name, checkpoint);
        return stored.get(name);
      });
      item.gzip.B = gzipSync(JSON.stringify({ ...wallet, checkpoints })).toString("base64");
    }
    return send(call);
  };
}

/** Lets every write through that a stop should refuse. */
const ignoredStops: Layer = (call, send) => {
  for (const { kind, item, input } of actionsOf(call))
    if (kind === "ConditionCheck" && kindOf(item) === "stops")
      input.ConditionExpression = `(${input.ConditionExpression}) OR attribute_exists(pk)`;
  return send(call);
};

const unfencedCloses: Layer = (call, send) =>
  actionsOf(call).some(isPutOf("statements#")) ? unconditional(isPutOf("license#"))(call, send) : send(call);

/** Stores each statement without its record of which periods it corrected. */
const forgottenCorrections: Layer = (call, send) => {
  for (const { item } of actionsOf(call).filter(isPutOf("statements#"))) {
    const issued = unzipped(item.gzip).map(({ statement, parts }) => ({
      statement,
      parts: parts.slice(0, parts.length - statement.corrections.length),
    }));
    item.gzip.B = gzipSync(JSON.stringify(issued)).toString("base64");
  }
  return send(call);
};

/** Hides from a correction that another has come since it read its calls. */
const unnotedCorrections: Layer = (call, send) => {
  for (const { item } of actionsOf(call).filter(isPutOf("license#"))) item.corrected = undefined;
  return send(call);
};

/** Lets a fold end without the calls that it was to keep. */
const lostCalls: Layer = (call, send) => {
  for (const { item } of actionsOf(call).filter(isPutOf("calls#"))) item.pk.S += " elsewhere";
  return send(call);
};

const isOfWebhooks = ({ item }: Action) => kindOf(item) === "messages";

/** Writes a commit's messages in a transaction of their own, just before the commit or just after it. */
function messagesApart(when: "before" | "after"): Layer {
  return async (call, send) => {
    const actions = actionsOf(call);
    const apart = actions.filter((action) => isPutOf("messages#")(action) && action.item.gzip);
    if (apart.length === 0) return send(call);
    const write = (some) =>
      send({ ...call, request: { TransactItems: some.map(({ kind, input }) => ({ [kind]: input })) } });
    if (when === "before") await write(apart);
    // A check takes each one's place, so that the reasons of a cancellation still match the actions.
    const check = ({ table, item }) => ({
      kind: "ConditionCheck",
      input: {
        TableName: table,
        Key: { pk: item.pk, sk: { S: `no ${item.sk.S}` } },
        ConditionExpression: "attribute_not_exists(pk)",
      },
    });
    const reply = await write(actions.map((action) => (apart.includes(action) ? check(action) : action)));
    if (when === "after" && reply.status === 200) await write(apart);
    return reply;
  };
}

/** Deletes a delivery as it is claimed, so that it gets one try. */
const triedOnce: Layer = (call, send) => {
  for (const [index, action] of actionsOf(call).entries()) {
    if (action.kind === "Update" && isOfWebhooks(action) && action.item.sk.S.includes("#"))
      call.request.TransactItems[index] = { Delete: { TableName: action.table, Key: action.item } };
  }
  return send(call);
};

/** Gives each read of a message another version, from which its id is made. */
function idPerTry(): Layer {
  let reads = 0;
  return async (call, send) => {
    const reply = await send(call);
    const items = call.operation === "BatchGetItem" ? Object.values(reply.body.Responses ?? {}).flat() : [];
    for (const { gzip } of items.filter((item) => item.gzip && isOfWebhooks({ item }))) {
      const messages = unzipped(gzip).map((message) => ({ ...message, version: ++reads }));
      gzip.B = gzipSync(JSON.stringify(messages)).toString("base64");
    }
    return reply;
  };
}

const WEBHOOKS = { hasWebhooks: true, phases: 1, faultRate: 0.03, partitionUnits: undefined };
const NO_FAULTS = { faultRate: 0, tearRate: 0, partitionUnits: undefined };
const CLOSING = { ...NO_FAULTS, hasContracts: true, closes: true, eventsPerPhase: [0, 4] };
const ONLY_TORN = { ...NO_FAULTS, tearRate: 1 };

/** Each takes away one thing that the promise rests on, in seeds that lean on it, to show that the simulation notices. */
export const SABOTAGES = {
  "the uuid condition": { sabotage: unconditional(isPutOf("event#")) },
  "the version fence": { sabotage: unconditional(isPutOf("license#")) },
  "a fold's condition on the mark": {
    sabotage: unconditional(isCounter),
    journalBounds: { lines: 5, pages: 1, tailBytes: 0 },
  },
  "isolated reads of blocks": { ...ONLY_TORN, sabotage: unisolated("blocks#"), seesaws: 1, eventsPerPhase: [0, 2] },
  "a second, isolated look for a journal page": {
    ...ONLY_TORN,
    sabotage: unisolated("journal#"),
    journalBounds: { lines: 1000, pages: 250, tailBytes: 0 },
  },
  "a new checkpoint of the balances after a late event": {
    ...NO_FAULTS,
    sabotage: staleCheckpoints(),
    hasContracts: true,
  },
  "the stop that an erasure puts to a stalled fold": { ...NO_FAULTS, sabotage: ignoredStops, erases: true, phases: 1 },
  "the stop that a deletion puts to a stalled worker": {
    ...NO_FAULTS,
    sabotage: ignoredStops,
    deletes: true,
    phases: 1,
  },
  "the version fence on a close": { ...CLOSING, sabotage: unfencedCloses, phases: 1 },
  "the record of what has been corrected": { ...CLOSING, sabotage: forgottenCorrections },
  "a webhook's being written no sooner than its commit": { ...WEBHOOKS, sabotage: messagesApart("before") },
  "a webhook's being written no later than its commit": { ...WEBHOOKS, sabotage: messagesApart("after") },
  "a webhook's second try": { ...WEBHOOKS, sabotage: triedOnce },
  "a webhook's stable id": { ...WEBHOOKS, sabotage: idPerTry() },
  "the head's note of a correction": { ...NO_FAULTS, sabotage: unnotedCorrections, corrects: 1, phases: 2 },
  "a fold's items of calls": {
    ...NO_FAULTS,
    sabotage: lostCalls,
    journalBounds: { lines: 5, pages: 1, tailBytes: 0 },
    phases: 1,
  },
  "the redelivery of what is due": { sweepTasks: ["due"], faultRate: 0.03 },
};
