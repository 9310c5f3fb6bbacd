import { createServer } from "node:http";
import { createServer as createSocketServer } from "node:net";
import { Logger } from "@aws-lambda-powertools/logger";
import { ListTablesCommand } from "@aws-sdk/client-dynamodb";
import { DynamoDBStreamsClient, ListStreamsCommand } from "@aws-sdk/client-dynamodb-streams";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { TMS_PLACEHOLDERS } from "../../infra/parameters.ts";
import { systemClock } from "../../lib/base/clock.ts";
import { listen } from "../../lib/base/network.ts";
import { connect } from "../../lib/cli/connect.ts";
import { fetchSnapshot } from "../../lib/gate/gate.ts";
import { apiHandler } from "../../lib/handlers/api.ts";
import { tmsCallbackHandler } from "../../lib/handlers/tms-callback.ts";
import { localClient, localClientConfig } from "../../lib/local/dynamodb-local.ts";
import { httpEvent, lambdaContext, rabbitMqEvent } from "../../lib/local/invoke.ts";
import { awsPlatform } from "../../lib/platform/aws.ts";
import { awsTms } from "../../lib/platform/aws-receivers.ts";
import { withChannel } from "../../lib/receivers/broker.ts";
import { httpTms } from "../../lib/receivers/tms.ts";
import { endpoint } from "../support/dynamo.ts";
import { acme, event, messages } from "../support/samples.ts";
import { serve } from "../support/serve.ts";
import { stackWith } from "../support/stack.ts";
import { manualDeadlines, stallingProxy } from "../support/stalling-proxy.ts";

afterEach(() => vi.unstubAllEnvs());

async function stallingServer() {
  const server = createServer((_, outgoing) => outgoing.end("{}"));
  onTestFinished(() => server.close().closeAllConnections());
  return stallingProxy(await listen(server, 0), () => true);
}

async function stackWhoseCommitsStall() {
  const stalls = { left: 0 };
  const url = await stallingProxy(endpoint, (operation) => operation === "TransactWriteItems" && stalls.left-- > 0);
  const stack = await stackWith([acme()], { endpoint: url });
  await stack.send(event());
  return { stack, stalls };
}

describe("a reply that stalls after its headers", { timeout: 30_000 }, () => {
  test("to a commit is given up: its events count once, and the license's later commits go on", async () => {
    const { stack, stalls } = await stackWhoseCommitsStall();
    stalls.left = 1;
    const stalled = stack.ingest(messages([event({ aToken: 10 })]));
    await expect.poll(() => stalls.left).toBeLessThan(1);
    await Promise.all([stalled, stack.ingest(messages([event({ aToken: 100 })]))]);
    expect((await stack.totals())["license acme"]).toBe("111 in 3");
  });

  test("to every try of a commit fails the batch and parks nothing, and the redelivery counts once", async () => {
    const { stack, stalls } = await stackWhoseCommitsStall();
    const batch = messages([event({ aToken: 10 })]);
    stalls.left = Number.POSITIVE_INFINITY;
    await expect(stack.ingest(batch)).rejects.toThrow(/DynamoDB.*TransactWriteItems.*no whole answer within 8 s/);
    stalls.left = 0;
    expect(await stack.ingest(batch)).toMatchObject({ parked: 0 });
    expect(await stack.list("listParked")).toEqual([]);
    expect((await stack.totals())["license acme"]).toBe("11 in 2");
  });

  test("to a deployed function's client ends after three tries, with an error that names the call", async () => {
    vi.stubEnv("AWS_ENDPOINT_URL_DYNAMODB", await stallingServer());
    await expect(awsPlatform().dynamo.send(new ListTablesCommand())).rejects.toMatchObject({
      message: expect.stringMatching(/^DynamoDB.*ListTables at 127.0.0.1: no whole answer within 8 s/),
      $metadata: { attempts: 3 },
    });
  });

  test("from the stream ends with an error that names the call", async () => {
    const streams = new DynamoDBStreamsClient(localClientConfig(await stallingServer()));
    await expect(streams.send(new ListStreamsCommand())).rejects.toThrow(
      /^DynamoDBStreams.*ListStreams at 127.0.0.1: no whole answer within 8 s/,
    );
  });

  test("from Secrets Manager ends with an error that names the secret", async () => {
    const url = await stallingServer();
    vi.stubEnv("AWS_ENDPOINT_URL_SECRETS_MANAGER", url);
    vi.stubEnv("TMS_URL", url);
    vi.stubEnv("TMS_SECRET_ARN", TMS_PLACEHOLDERS.TMS_SECRET_ARN);
    await expect(awsTms().open()).rejects.toThrow(/secret:tms-AAAAAA.*GetSecretValue.*no whole answer within 8 s/);
  });

  test("from TMS counts as unanswered, since TMS may have applied it", async () => {
    const send = await httpTms(await stallingServer(), 5000, async () => "key").open();
    expect(await send("t", "BLOCKED")).toEqual({ outcome: "unanswered", message: "No answer from TMS: TimeoutError" });
  });

  test("from the API ends the command with an error that names the request", async () => {
    const url = await stallingServer();
    await expect(connect({ url }).call("health")).rejects.toThrow(`GET ${url}/health: no whole answer within 60 s.`);
  });

  test("to a gateway's snapshot ends with an error that names the request, even if `get` takes no signal", async () => {
    const url = await stallingServer();
    await expect(fetchSnapshot(async (path) => (await fetch(url + path)).json())).rejects.toThrow(
      "GET /v1/blocks/clients: no whole answer within 60 s.",
    );
  });

  test("from the broker ends with an error that names the broker, and not its password", async () => {
    const { passSoon } = manualDeadlines();
    const startOfFrame = Buffer.from([1, 0, 0]);
    const server = createSocketServer((socket) => socket.on("error", () => undefined).write(startOfFrame, passSoon));
    const { host } = new URL(await listen(server, 0));
    onTestFinished(() => void server.close());
    await expect(withChannel(`amqp://user:password@${host}`, async () => true)).rejects.toMatchObject({
      message: `RabbitMQ at ${host}: no whole answer within 10 s.`,
    });
  });
});

const STORES = {
  stalls: (_, outgoing) => outgoing.writeHead(200).write("{"),
  throttles: (_, outgoing) =>
    outgoing.writeHead(400).end('{"__type":"com.amazonaws.dynamodb.v20120810#ThrottlingException"}'),
};

describe.each(Object.keys(STORES))("before Lambda's timeout, when the store %s,", (kind) => {
  const open = new Set();
  async function platform() {
    const url = await serve((incoming, outgoing) => {
      open.add(outgoing.on("close", () => open.delete(outgoing)));
      STORES[kind](incoming, outgoing);
    });
    return {
      environment: { LEDGER_TABLE: "ledger", BLOCKS_TABLE: "blocks", USAGE_QUEUE: "usage", TMS_QUEUE: "tms" },
      dynamo: localClient(url),
      clock: systemClock,
      telemetry: { log: new Logger({ logLevel: "SILENT" }), metric() {}, flush() {} },
    };
  }
  /** Middy ends an invocation at its timeout, as Lambda would. */
  function nearItsEnd(name) {
    const endsAt = performance.now() + 2500;
    return { ...lambdaContext(name), getRemainingTimeInMillis: () => endsAt - performance.now() };
  }

  test("the API answers 503, and leaves no request open", async () => {
    const api = apiHandler(await platform());
    const request = new Request("http://127.0.0.1/v1/reservations", {
      method: "POST",
      body: JSON.stringify({ client: "bot", aToken: 1 }),
    });
    expect(await api(await httpEvent(request), nearItsEnd("api"))).toMatchObject({ statusCode: 503 });
    await expect.poll(() => open.size, { timeout: 5000 }).toBe(0);
  });

  test("a queue's function fails its batch with the cause", async () => {
    const report = { uuid: "t", status: "BLOCKED", reason: "Leaked" };
    const handler = tmsCallbackHandler(await platform());
    await expect(handler(rabbitMqEvent("tms", messages([report])), nearItsEnd("tmsCallback"))).rejects.toThrow(
      "DynamoDB: no answer before the invocation's time ran out.",
    );
  });
});
