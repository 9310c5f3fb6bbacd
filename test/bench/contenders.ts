import { randomUUID } from "node:crypto";
import { IdempotencyConfig, makeIdempotent } from "@aws-lambda-powertools/idempotency";
import { DynamoDBPersistenceLayer } from "@aws-lambda-powertools/idempotency/dynamodb";
import { CreateTableCommand, DynamoDB, paginateScan, TransactWriteItemsCommand } from "@aws-sdk/client-dynamodb";
import pMap from "p-map";
import { RateLimiterDynamo } from "rate-limiter-flexible";
import { chunks, groupBy } from "../../lib/base/collections.ts";
import { localClientConfig } from "../../lib/local/dynamodb-local.ts";
import { lambdaContext } from "../../lib/local/invoke.ts";
import { sum } from "./figures.ts";
import { startOurs, tapping } from "./ours.ts";
import { licensesOf, type Shape } from "./workloads.ts";

/** Each takes batches of JSON events, and can say how much it has counted. `tap` is put on the client that it writes with. */
export const CONTENDERS = { ours, A: transactionPerEvent, B: idempotentLimiter, floor: markersAlone };

function ours(endpoint: string, shape: Shape, tap) {
  return startOurs(endpoint, licensesOf(shape), { adapt: tapping(tap) });
}

// The peers are spared a catalog: they read the license out of the client's name.
const licenseOf = ({ client }) => client.split("-")[1];

function scopeNames(event) {
  const license = `license#${licenseOf(event)}`;
  return [license, `${license}#c#${event.client}`, `${license}#t#${event.tokenId}`].flatMap((owner) => [
    owner,
    `${owner}#n#${event.nexus}`,
  ]);
}

async function table(client, key: string) {
  const TableName = `peer-${randomUUID()}`;
  const schema = {
    KeySchema: [{ AttributeName: key, KeyType: "HASH" }],
    AttributeDefinitions: [{ AttributeName: key, AttributeType: "S" }],
  };
  await client.send(new CreateTableCommand({ TableName, BillingMode: "PAY_PER_REQUEST", ...schema }));
  return TableName;
}

async function licenseTotal(client, TableName: string, key: string, attribute: string) {
  const items = [];
  for await (const { Items } of paginateScan({ client }, { TableName })) items.push(...Items);
  return items
    .filter((item) => /license#\d+$/.test(item[key].S))
    .reduce((sum, item) => sum + Number(item[attribute].N), 0);
}

function markerPut(TableName: string, { uuid }) {
  const Item = { pk: { S: `event#${uuid}` }, ttl: { N: String(Math.floor(Date.now() / 1000) + 400 * 86_400) } };
  return { Put: { TableName, Item, ConditionExpression: "attribute_not_exists(pk)" } };
}

/** The least that counting exactly once can take. It keeps no totals, so it adds up in memory what it has marked. */
async function markersAlone(endpoint: string, _shape: Shape, tap) {
  const client = tap(new DynamoDB(localClientConfig(endpoint)));
  const TableName = await table(client, "pk");
  let total = 0;
  async function mark(events) {
    if (events.length === 0) return;
    const TransactItems = events.map((event) => markerPut(TableName, event));
    try {
      await client.send(new TransactWriteItemsCommand({ TransactItems }));
      total += sum(events.map(({ aToken }) => aToken));
    } catch (error) {
      if (!error.CancellationReasons) throw error;
      await mark(events.filter((_, index) => error.CancellationReasons[index].Code === "None"));
    }
  }
  return {
    tables: [TableName],
    async take(events: string[]) {
      for (const some of chunks([...new Set(events)], 98)) await mark(some.map((event) => JSON.parse(event)));
    },
    total: () => total,
    close: () => client.destroy(),
  };
}

/** Events of one license would conflict on its counter on AWS, so they go one at a time. */
async function transactionPerEvent(endpoint: string, _shape: Shape, tap) {
  const client = tap(new DynamoDB(localClientConfig(endpoint)));
  const TableName = await table(client, "pk");
  async function count(event) {
    const counters = scopeNames(event).map((name) => ({
      Update: {
        TableName,
        Key: { pk: { S: name } },
        UpdateExpression: "ADD aToken :a, requests :one",
        ExpressionAttributeValues: { ":a": { N: String(event.aToken) }, ":one": { N: "1" } },
      },
    }));
    const TransactItems = [markerPut(TableName, event), ...counters];
    await client.send(new TransactWriteItemsCommand({ TransactItems })).catch((error) => {
      if (error.CancellationReasons?.[0].Code !== "ConditionalCheckFailed") throw error;
    });
  }
  return {
    tables: [TableName],
    take: (events: string[]) =>
      pMap(
        groupBy(
          events.map((event) => JSON.parse(event)),
          licenseOf,
        ).values(),
        (own) => pMap(own, count, { concurrency: 1 }),
        { concurrency: 256 },
      ),
    total: () => licenseTotal(client, TableName, "pk", "aToken"),
    close: () => client.destroy(),
  };
}

async function idempotentLimiter(endpoint: string, _shape: Shape, tap) {
  const client = tap(new DynamoDB(localClientConfig(endpoint)));
  const tables = [await table(client, "id"), await table(client, "key")];
  const limiter = new RateLimiterDynamo({
    storeClient: client,
    tableName: tables[1],
    tableCreated: true,
    ttlSet: true,
    points: 1e15,
    duration: 86_400,
  });
  const config = new IdempotencyConfig({ eventKeyJmesPath: "uuid", expiresAfterSeconds: 400 * 86_400 });
  const count = makeIdempotent(
    async (event) => void (await Promise.all(scopeNames(event).map((name) => limiter.consume(name, event.aToken)))),
    { persistenceStore: new DynamoDBPersistenceLayer({ tableName: tables[0], awsSdkV3Client: client }), config },
  );
  return {
    tables,
    take(events: string[]) {
      config.registerLambdaContext(lambdaContext("ingest"));
      const repeatInFlight = (error) => {
        if (error.name !== "IdempotencyAlreadyInProgressError") throw error;
      };
      return pMap(events, (event) => count(JSON.parse(event)).catch(repeatInFlight), { concurrency: 16 });
    },
    total: () => licenseTotal(client, tables[1], "key", "points"),
    close: () => client.destroy(),
  };
}
