import { gzipSync } from "node:zlib";
import { TransactionCanceledException } from "@aws-sdk/client-dynamodb";
import { GetSecretValueCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import {
  BatchGetCommand,
  DynamoDBDocumentClient,
  QueryCommand,
  TransactGetCommand,
  TransactWriteCommand,
} from "@aws-sdk/lib-dynamodb";
import { mockClient } from "aws-sdk-client-mock";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { PLACEHOLDERS, TMS_PLACEHOLDERS } from "../../infra/parameters.ts";
import { httpEvent, lambdaContext, rabbitMqEvent } from "../../lib/local/invoke.ts";
import { formatOf } from "../../lib/store/dynamo/formats.ts";
import { keys } from "../../lib/store/dynamo/keys.ts";
import { acme, CENTURY, event, messages, perToken } from "../support/samples.ts";

// The deployed entry points, on mocked AWS clients: their wiring and their errors.

const dynamo = mockClient(DynamoDBDocumentClient);
const secrets = mockClient(SecretsManagerClient);
const SETTINGS = {
  ...PLACEHOLDERS,
  ...TMS_PLACEHOLDERS,
  BROKER_URL: "amqp://127.0.0.1:9",
  TMS_URL: "http://127.0.0.1:9/api/",
  LEDGER_TABLE: "ledger",
  BLOCKS_TABLE: "blocks",
  USAGE_QUEUE: "u",
  TMS_QUEUE: "t",
};
const SECRET = "s3cret-value";
let stored = [];
let output = [];

const store = ({ table, pk, sk }, attributes) =>
  stored.push({ table, item: { pk, sk, f: formatOf(pk), ...attributes } });
const written = () =>
  dynamo.commandCalls(TransactWriteCommand).map(({ args }) => args[0].input.TransactItems.flatMap(Object.values));
const kinds = (actions) => actions.map((action) => (action.Item ?? action.Key).pk.split("#")[0]);
const metrics = () =>
  Object.assign({}, ...output.filter((line) => line.includes('"_aws"')).map((line) => JSON.parse(line)));
const failure = (name) => Object.assign(new Error(name), { name });
const queued = (...rows) => rabbitMqEvent("q", messages(rows));
const streamed = ({ pk, sk }) => ({ Records: [{ dynamodb: { Keys: { pk: { S: pk }, sk: { S: sk } } } }] });

async function load(name, settings = {}) {
  for (const [key, value] of Object.entries({ ...SETTINGS, ...settings })) vi.stubEnv(key, value);
  vi.resetModules();
  const { handler } = await import(`../../functions/${name}.ts`);
  return (payload, context = {}) => handler(payload, { ...lambdaContext("ingest"), ...context });
}

beforeEach(() => {
  [stored, output] = [[], []];
  for (const stream of [process.stdout, process.stderr])
    vi.spyOn(stream, "write").mockImplementation((line) => output.push(String(line)) > 0);
  dynamo.reset();
  secrets.reset();
  dynamo.on(BatchGetCommand).callsFake(async ({ RequestItems }) => {
    const found = ([name, { Keys }]) => [
      name,
      stored
        .filter(({ table, item }) => table === name && Keys.some(({ pk, sk }) => pk === item.pk && sk === item.sk))
        .map(({ item }) => item),
    ];
    return { Responses: Object.fromEntries(Object.entries(RequestItems).map(found)) };
  });
  dynamo.on(TransactGetCommand).callsFake(async ({ TransactItems }) => ({
    Responses: TransactItems.map(({ Get: { Key } }) => ({
      Item: stored.find(({ item }) => item.pk === Key.pk && item.sk === Key.sk)?.item,
    })),
  }));
  dynamo.on(QueryCommand).resolves({ Items: [] }).on(TransactWriteCommand).resolves({});
  secrets.on(GetSecretValueCommand).callsFake(async ({ SecretId }) => ({
    SecretString: SecretId.includes("tms") ? SECRET : JSON.stringify({ username: "u", password: SECRET }),
  }));
  const license = acme({
    quotas: [CENTURY],
    rules: [perToken({ aToken: 5 })],
  });
  store(keys.dedupe(), { 400: Date.now() + 2 * 86_400_000 });
  store(keys.client("bot"), { license: "acme" });
  store(keys.head("acme"), { version: 7, catalog: { blob: "b", parts: 1, etag: "e" } });
  store(keys.blobPart("b", 0), { gzip: gzipSync(JSON.stringify(license)) });
});

afterEach(() => {
  const everything = output.join("");
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  expect(everything).not.toContain(SECRET);
});

test.each([
  ["ingest", "LEDGER_TABLE", ""],
  ["ingest", "EVENT_TIMEZONE", "Nowhere"],
  ["api", "DEDUPE_DAYS", "0"],
  ["tms-callback", "BLOCKS_TABLE", ""],
  ["sweep", "TMS_URL", SECRET],
  ["deliver", "RECEIVER", ""],
])("%s does not start with a bad %s, and names it", async (name, setting, value) => {
  await expect(load(name, { [setting]: value })).rejects.toThrow(
    new RegExp(`^Bad settings. ${setting}: (?!.*${SECRET})`),
  );
});

describe("ingest", () => {
  test("commits the marker, the usage and the block together, behind the fence, and logs the totals", async () => {
    const ingest = await load("ingest");
    expect(await ingest(queued(event({ tokenId: "t", aToken: 5, prompt: SECRET })))).toEqual({
      counted: 1,
      duplicates: 0,
      parked: 0,
    });
    const [actions, ...others] = written();
    expect(others).toEqual([]);
    expect(kinds(actions)).toEqual(["license", "event", "blocks", "tokens", "history"]);
    expect(Object.values(actions[0].ExpressionAttributeValues)).toEqual([7]);
    expect(actions[1].ConditionExpression).toBe("attribute_not_exists(pk)");
    expect(actions[0].Item.journal).toMatchObject({ tailLines: 2 });
    expect(JSON.stringify(actions)).not.toContain(SECRET);
    expect(JSON.parse(output.find((line) => line.includes("Committed")))).toMatchObject({
      license: "acme",
      totals: { aToken: "5", requests: "1" },
    });
    expect(metrics()).toMatchObject({ EventsCounted: 1, BlocksRaised: 1 });
  });

  test("parks what cannot be counted, and the batch goes on", async () => {
    const ingest = await load("ingest");
    const result = await ingest(
      queued(
        `{"cut ${SECRET}`,
        event({ aToken: SECRET }),
        event({ client: SECRET }),
        event({ timestamp: SECRET }),
        event(),
      ),
    );
    expect(result).toEqual({ counted: 1, duplicates: 0, parked: 4 });
    expect(metrics().EventsParked).toBe(4);
  });

  test.each(["AccessDeniedException", "TimeoutError", "ResourceNotFoundException"])(
    "fails the batch on %s, and parks nothing",
    async (name) => {
      dynamo.on(TransactWriteCommand).rejects(failure(name));
      await expect((await load("ingest"))(queued(event({ prompt: SECRET })))).rejects.toThrow(name);
      expect(written().flatMap(kinds)).not.toContain("parked");
    },
  );

  test.each(["TransactionConflict", "ThrottlingError"])("tries again after %s inside a cancellation", async (Code) => {
    const cancelled = new TransactionCanceledException({ message: "", $metadata: {}, CancellationReasons: [{ Code }] });
    dynamo.on(TransactWriteCommand).rejectsOnce(cancelled).resolves({});
    expect(await (await load("ingest"))(queued(event()))).toMatchObject({ counted: 1 });
    expect(written()).toHaveLength(2);
  });

  test("goes on trying a throttled write while there is time, and then fails the batch", async () => {
    vi.spyOn(Math, "random").mockReturnValue(0);
    dynamo.on(TransactWriteCommand).rejects(failure("ProvisionedThroughputExceededException"));
    const context = { getRemainingTimeInMillis: () => (written().length < 20 ? 60_000 : 1000) };
    await expect((await load("ingest"))(queued(event()), context)).rejects.toThrow(
      "ProvisionedThroughputExceededException, 20 times",
    );
    expect(written().flatMap(kinds)).not.toContain("parked");
  });

  test("parks the events of a write that can never succeed", async () => {
    dynamo.on(TransactWriteCommand).rejectsOnce(failure("ValidationException")).resolves({});
    expect(await (await load("ingest"))(queued(event()))).toMatchObject({ counted: 0, parked: 1 });
    expect(written().at(-1)[0].Item.reason).toBe("internal");
  });

  test("refuses an event from another source", async () => {
    await expect((await load("ingest"))({ Records: [SECRET] })).rejects.toThrow(
      "Not the event that this function takes",
    );
  });
});

describe("deliver", () => {
  const unsent = (unsentTo) => ({ unsentTo, unsentSince: 1, attempts: 0 });
  const blockToken = () => store(keys.token("a/b?c"), { revision: 1, blockedBy: new Set(["acme"]), ...unsent("tms") });

  test("patches TMS with the key from Secrets Manager, and fetches the key anew once it is refused", async () => {
    const fetch = vi.spyOn(globalThis, "fetch").mockImplementation(async () => new Response(null, { status: 401 }));
    store(keys.deliverySwitch("tms"), { paused: false });
    blockToken();
    const deliver = await load("deliver", { RECEIVER: "tms" });
    await deliver(streamed(keys.token("a/b?c")));
    expect(fetch).toHaveBeenCalledExactlyOnceWith(
      "http://127.0.0.1:9/api/token/a%2Fb%3Fc/update",
      expect.objectContaining({
        method: "PATCH",
        body: '{"status":"BLOCKED","reason":"Quota"}',
        headers: expect.objectContaining({ authorization: `Bearer ${SECRET}` }),
        signal: expect.any(AbortSignal),
      }),
    );
    expect(written().at(-1)[0].Item).toMatchObject({ unsentTo: "tms", attempts: 1 });
    expect(metrics().TmsFailures).toBe(1);
    const reads = secrets.calls().length;
    await deliver(streamed(keys.token("a/b?c")));
    expect(secrets.calls()).toHaveLength(reads + 1);
  });

  test("sends nothing in a new deployment, which starts paused", async () => {
    const fetch = vi.spyOn(globalThis, "fetch");
    blockToken();
    await (await load("deliver", { RECEIVER: "tms" }))(streamed(keys.token("a/b?c")));
    expect([fetch.mock.calls, written()]).toEqual([[], []]);
  });

  test("leaves a change unsent when the broker is down, without failing the stream's batch", async () => {
    const scope = { license: "acme" };
    store(keys.deliverySwitch("middleware"), { paused: false });
    store(keys.blockRecord(scope), {
      version: 3,
      standing: JSON.stringify({ scope, block: null }),
      ...unsent("middleware"),
    });
    await (await load("deliver", { RECEIVER: "middleware" }))(streamed(keys.blockRecord(scope)));
    expect(Object.values(written()[0][0].ExpressionAttributeNames)).toEqual(["attempts", "retryAt", "f"]);
    expect(metrics().MiddlewareFailures).toBe(1);
  });
});

test("sweep does its other tasks, and emits their metrics, when the broker is down", async () => {
  await expect((await load("sweep"))({ source: "aws.events", lookAheadMs: 0 })).rejects.toThrow("ECONNREFUSED");
  expect(metrics()).toMatchObject({ SweepRuns: 1, ParkedRows: 0, TmsOldestUndeliveredSeconds: 0 });
  expect(metrics()._aws.CloudWatchMetrics[0].Dimensions).toEqual([["service"]]);
});

test("without TMS_URL, the sweep starts and asks nothing about TMS", async () => {
  const sweep = await load("sweep", { TMS_URL: "", TMS_SECRET_ARN: "", TMS_QUEUE: "" });
  await sweep({ tasks: ["tms"], lookAheadMs: 0 });
  expect(dynamo.calls()).toEqual([]);
  await expect(sweep({ tasks: ["watch"] })).rejects.toThrow("ECONNREFUSED");
  expect(Object.keys(metrics()).filter((name) => name.startsWith("Tms"))).toEqual([]);
});

test("tms-callback records a report and parks a row that is none", async () => {
  await (await load("tms-callback"))(queued({ uuid: "t", status: "BLOCKED", reason: "Leaked" }, { uuid: "t" }));
  const [[token], [parked]] = written();
  expect(JSON.parse(token.Item.exchange)).toMatchObject({
    revoked: true,
    report: { status: "BLOCKED", reason: "Leaked", blockedByQuota: false },
  });
  expect(parked.Item).toMatchObject({ source: "tms", reason: "invalid" });
});

describe("api", () => {
  const get = (path) => httpEvent(new Request(`http://127.0.0.1${path}`));

  test("is healthy only when the store answers", async () => {
    const api = await load("api");
    expect(await api(await get("/health"))).toMatchObject({ statusCode: 200 });
    dynamo.on(BatchGetCommand).rejects(failure("TimeoutError"));
    expect(await api(await get("/health"))).toMatchObject({
      statusCode: 503,
      headers: { "content-type": "application/problem+json" },
    });
  });

  test("answers a warm check from one round of reads", async () => {
    const api = await load("api");
    const check = await httpEvent(
      new Request("http://127.0.0.1/v1/check", {
        method: "POST",
        body: JSON.stringify({ client: "bot", tokenId: "t", nexus: "n" }),
      }),
    );
    await api(check);
    dynamo.resetHistory();
    expect((await api(check)).body).toBe('{"allowed":true}');
    expect(dynamo.calls()).toHaveLength(1);
  });

  test("records the IAM identity of whoever made a change", async () => {
    const request = await httpEvent(
      new Request("http://127.0.0.1/v1/blocks/manual", {
        method: "PUT",
        body: JSON.stringify({ scope: { license: "acme" }, note: "n" }),
      }),
    );
    request.requestContext.authorizer = { iam: { userArn: "arn:aws:iam::000000000000:role/admin" } };
    await (await load("api"))(request);
    expect(written()[0].at(-1).Item).toMatchObject({ by: "arn:aws:iam::000000000000:role/admin", why: "manual" });
  });
});
