import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { ALARMS } from "../../infra/alarms.ts";
import { variable } from "../../infra/cloudformation.ts";
import { GRAPHS } from "../../infra/dashboard.ts";
import { FUNCTION_NAMES } from "../../infra/functions.ts";
import { metricsIn } from "../../infra/metrics.ts";
import { featuresOf, PLACEHOLDERS, readParameters, TMS_PLACEHOLDERS } from "../../infra/parameters.ts";
import { stackResources, stackSettings } from "../../infra/stack.ts";
import { DAY_MS } from "../../lib/base/time.ts";
import { ROUTES } from "../../lib/contract/routes.ts";
import { METRIC_NAMESPACE } from "../../lib/platform/telemetry.ts";
import { keys } from "../../lib/store/dynamo/keys.ts";
import { acme, event, messages, NOW, perToken } from "../support/samples.ts";
import { stackWith } from "../support/stack.ts";
import { linkTo, WITH_LINKS } from "../support/visitors.ts";
import { addWebhook, answering } from "../support/webhooks.ts";
import { intercept } from "../support/wire.ts";

const [service, tmsParts, consoleParts] = ["serverless.yml", "infra/tms.yml", "infra/console.yml"].map((file) =>
  readFileSync(file, "utf8"),
);
const functions = Object.assign(
  {},
  ...[service, tmsParts, consoleParts].map((text) => parse(text, { logLevel: "silent" }).functions),
);
const ALL = { hasTms: true, hasSignIn: true, hasLinks: true };
const ONLY_LINKS = { ...ALL, hasSignIn: false };
const [RESOURCES, SETTINGS] = [stackResources(ALL), stackSettings(ALL)];
const WITH_TMS = { ...PLACEHOLDERS, ...TMS_PLACEHOLDERS, TMS_URL: "https://tms.invalid" };
const { provider } = parse(service, { logLevel: "silent" });

/** From AWS's documentation: each metric with the sets of dimensions that it is published under. */
const AWS_METRICS = {
  "AWS/Lambda": { names: ["Errors", "Throttles", "Duration", "IteratorAge"], dimensions: ["FunctionName"] },
  "AWS/DynamoDB": {
    names: ["ReadThrottleEvents", "WriteThrottleEvents"],
    dimensions: ["TableName", "TableName,GlobalSecondaryIndexName"],
  },
  "AWS/ApiGateway": { names: ["5xx"], dimensions: ["ApiId"] },
};

/** Takes every function down each of its paths to the tables, and notes its calls and metrics. */
async function exercise() {
  const calls = [];
  const emitted = new Set();
  const adapt = (name, platform) => ({
    ...platform,
    telemetry: { ...platform.telemetry, metric: (metric) => emitted.add(metric) },
    dynamo: intercept(platform.dynamo, ({ operation, body }, send) => {
      const request = JSON.parse(body);
      const note = (action, table, partitions, index) =>
        calls.push(...partitions.map((pk) => ({ name, action, table: table.split("-").at(-1), pk, index })));
      if (operation === "Query")
        note(operation, request.TableName, [request.ExpressionAttributeValues[":pk"]?.S], request.IndexName);
      for (const [table, asked] of Object.entries(request.RequestItems ?? {})) {
        const keys = asked.Keys ?? asked.map(({ DeleteRequest }) => DeleteRequest.Key);
        note(
          operation,
          table,
          keys.map(({ pk }) => pk.S),
        );
      }
      for (const [kind, { TableName, Item, Key }] of (request.TransactItems ?? []).flatMap(Object.entries))
        note(`${kind}Item`, TableName, [(Item ?? Key).pk.S]);
      if (!["Query", "BatchGetItem", "BatchWriteItem", "TransactGetItems", "TransactWriteItems"].includes(operation))
        note(operation, request.TableName, [request.Key?.pk.S]);
      return send();
    }),
  });
  const license = acme({
    warnAt: [50],
    consumers: [{ id: "bot" }, { id: "desk" }],
    rules: [{ consumer: "bot", ...perToken({ aToken: 1 }, { interval: 10 }) }],
  });
  const stack = await stackWith([license], { adapt, environment: WITH_LINKS });
  await addWebhook(stack, "up");
  await addWebhook(stack, "down", { respond: answering(500) });
  await stack.call("block", { body: { scope: { license: "acme", token: "leaked" }, note: "n" } });
  await stack.sendWebhooks();
  const large = "x".repeat(5000);
  const reserve = () => stack.call("reserve", { body: { client: "bot", tokenId: "t", aToken: 1 } });
  await stack.call("release", { params: { id: (await reserve()).id } });
  await Promise.all([reserve(), reserve()]);
  await stack.send(event({ tokenId: "t" }), event({ tokenId: "u" }), large);
  await stack.send(event({ client: "desk", tokenId: "t" }));
  await stack.report(
    { uuid: "r", status: "BLOCKED", reason: "Leaked" },
    { uuid: "r", status: "ACTIVE", reason: "Quota" },
    large,
  );
  await stack.runTo(NOW + 10_000);
  await stack.ingest(messages([event({ tokenId: "v" }), event({ tokenId: ".." })]));
  await stack.runTo(NOW + 15_000);
  await stack.sweep(["tms", "middleware", "watch"]);
  // By now the record of `DEDUPE_DAYS` is due to be written again, which a link must leave to others.
  await stack.runTo(NOW + 2 * DAY_MS);
  const link = await linkTo(stack);
  for (const { path, params } of Object.values(ROUTES).filter((route) => route.link))
    expect(await link.get(params.shape.from ? `${path}?from=2027-01-01&until=2027-02-01` : path)).toMatchObject({
      status: 200,
    });
  for (const receiver of ["tms", "middleware"]) {
    await stack.call("setDelivery", { params: { receiver }, body: { paused: false } });
    await stack.call("resync", { params: { receiver } });
  }
  await stack.put({ ...license, quotas: [] });
  for (const name of ["status", "replay", "listBlocks"]) await stack.call(name);
  await stack.call("discard", { params: { id: (await stack.list("listParked"))[0].id } });
  await stack.put(acme({ id: "gone", quotas: [], consumers: [{ id: "old" }] }));
  await stack.send(event({ client: "old" }));
  await stack.call("block", { body: { scope: { license: "gone", consumer: "old" }, note: "n" } });
  await stack.call("erase", { params: { id: "gone" }, body: { field: "user", value: "u" } });
  await stack.call("deleteLicense", { params: { id: "gone" } });
  await stack.db.write([{ at: keys.head("acme"), put: { version: "unreadable" } }]);
  await stack.send(event());
  return { calls, emitted };
}

function covers({ Action, Resource, Condition = {} }, { action, table, pk, index }) {
  const arn = { "Fn::GetAtt": [`${table === "ledger" ? "Ledger" : "Blocks"}Table`, "Arn"] };
  const resource = index ? { "Fn::Join": ["", [arn, `/index/${index}`]] } : arn;
  const partitions = Object.values(Condition)[0]?.["dynamodb:LeadingKeys"] ?? ["*"];
  const matches = (pattern) => (pattern.endsWith("*") ? (pk ?? "").startsWith(pattern.slice(0, -1)) : pk === pattern);
  return (
    Action.includes(`dynamodb:${action}`) &&
    JSON.stringify(Resource) === JSON.stringify(resource) &&
    partitions.some(matches)
  );
}

function allows(statements, call) {
  const effects = statements.filter((statement) => covers(statement, call)).map(({ Effect }) => Effect);
  return effects.includes("Allow") && !effects.includes("Deny");
}

// The console's function is played only under a link, so it is given its narrower role.
const statementsOf = (name, features = ONLY_LINKS) =>
  stackResources(features).Resources[functions[name].role].Properties.Policies[0].PolicyDocument.Statement;

test("each role allows the calls that its function makes", async () => {
  const { calls } = await exercise();
  expect(new Set(calls.map(({ name }) => name))).toEqual(new Set(FUNCTION_NAMES));
  expect(calls.filter((call) => !allows(statementsOf(call.name), call))).toEqual([]);
});

test("only the functions that need a secret can read it, and delivery cannot read a parked row", () => {
  const readers = (secret) => FUNCTION_NAMES.filter((name) => JSON.stringify(statementsOf(name)).includes(secret));
  expect(readers("tms.secretArn")).toEqual(["deliverTms", "sweep"]);
  expect(readers("brokerSecretArn")).toEqual(["ingest", "tmsCallback", "deliverMiddleware", "sweep"]);
  const ofDelivery = ["deliverTms", "deliverMiddleware"].flatMap((name) => statementsOf(name));
  for (const { table, pk } of [keys.parked("id"), { table: "ledger", pk: "parked" }]) {
    for (const action of ["BatchGetItem", "GetItem", "Query"])
      expect(allows(ofDelivery, { action, table, pk })).toBe(false);
  }
});

test("what sends webhooks is outside the VPC, and the sender reads no license and no parked row", () => {
  expect([functions.webhooks.vpc, functions.api.vpc, provider.vpc]).toEqual([undefined, undefined, undefined]);
  for (const { table, pk } of [keys.parked("id"), keys.head("acme"), keys.history("acme", 1, 0)]) {
    for (const action of ["BatchGetItem", "GetItem", "Query"])
      expect(allows(statementsOf("webhooks"), { action, table, pk })).toBe(false);
  }
});

test("every alarm and graph watches a metric that the code or AWS emits", async () => {
  const { emitted } = await exercise();
  // A receiver's failures are emitted in the handlers' tests.
  const known = { ...AWS_METRICS, [METRIC_NAMESPACE]: { names: [...emitted, "TmsFailures"], dimensions: ["service"] } };
  for (const { namespace, name, dimensions } of [
    ...ALARMS.flatMap(({ watches }) => metricsIn(watches)),
    ...Object.values(GRAPHS).flat(),
  ]) {
    expect(known[namespace].names).toContain(name);
    expect(known[namespace].dimensions).toContain(Object.keys(dimensions).join());
    if (dimensions.service) expect(service).toContain(`POWERTOOLS_SERVICE_NAME: ${dimensions.service}\n`);
  }
});

test("every alarm links to an entry of the runbook", () => {
  const entries = [...readFileSync("docs/runbook.md", "utf8").matchAll(/^## (.*)$/gm)].map(([, title]) =>
    title.toLowerCase().replaceAll(" ", "-"),
  );
  expect(new Set(entries)).toEqual(new Set(ALARMS.map(({ runbook }) => runbook)));
});

test("every route needs IAM, and the gateway's policy allows only checks, reservations and blocks", () => {
  expect(new Set(SETTINGS.apiEvents.map(({ httpApi }) => httpApi.authorizer.type))).toEqual(new Set(["aws_iam"]));
  const [{ Resource }] = RESOURCES.Resources.GatewayPolicy.Properties.PolicyDocument.Statement;
  expect(Resource.map((arn) => arn["Fn::Join"][1].at(-1))).toEqual(
    [
      "POST/v1/check",
      "POST/v1/reservations",
      "PATCH/v1/reservations/*",
      "DELETE/v1/reservations/*",
      "GET/v1/blocks",
      "GET/v1/blocks/clients",
    ].map((route) => `/$default/${route}`),
  );
});

test("a stack without TMS has no role, alarm, graph or output that names it", () => {
  expect(readParameters(PLACEHOLDERS).STAGE).toBe("placeholder");
  const without = stackResources({ ...ALL, hasTms: false });
  expect(JSON.stringify(without)).not.toMatch(/tms|revocation/i);
  const removed = Object.keys(RESOURCES.Resources).filter((id) => !(id in without.Resources));
  expect(removed.filter((id) => !id.includes("Tms"))).toEqual(["RevocationCrossedAlarm"]);
});

test("without sign-in and links, nothing of the console is deployed", () => {
  const features = featuresOf({ CUSTOMER_LINKS: "false", OIDC_ISSUER: "" });
  expect(JSON.stringify(stackResources(features))).not.toMatch(/console/i);
  expect(stackSettings(features).console).toEqual({});
});

test("the console's function has its own API, throttle and concurrency, and under links alone changes no license", () => {
  const { ConsoleApiStage } = RESOURCES.Resources;
  expect(ConsoleApiStage.Properties).toMatchObject({
    ApiId: { Ref: "ConsoleApi" },
    DefaultRouteSettings: { ThrottlingRateLimit: 100 },
  });
  expect([functions.console.reservedConcurrency, SETTINGS.consoleConcurrency]).toEqual([
    variable("self:custom.built.consoleConcurrency"),
    20,
  ]);
  expect([functions.console.events, functions.console.vpc]).toEqual([undefined, undefined]);

  for (const { table, pk } of [keys.head("acme"), keys.link("prefix", "id"), keys.history("acme", 1, 0)]) {
    for (const action of ["PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem"])
      expect(allows(statementsOf("console"), { action, table, pk })).toBe(false);
  }
});

test("under links alone the console's function reads no parked row, endpoint or history", () => {
  for (const { table, pk } of [keys.parked("id"), keys.endpoint("id"), keys.history("acme", 1, 0)]) {
    for (const action of ["BatchGetItem", "GetItem", "Query"]) {
      const call = { action, table, pk };
      expect(["api", "console"].map((name) => allows(statementsOf(name), call))).toEqual([true, false]);
    }
  }
});

test("with sign-in the console's function may do what the API's does, except change an endpoint", async () => {
  const ofApi = (await exercise()).calls.filter(({ name }) => name === "api");
  const statements = statementsOf("console", ALL);
  const refused = ofApi.filter((call) => !allows(statements, call));
  expect(refused).toContainEqual(expect.objectContaining({ action: "PutItem" }));
  expect(refused).toEqual(ofApi.filter(({ action, pk }) => pk === "webhooks" && /Put|Update|Delete/.test(action)));
});

const SIGN_IN = {
  OIDC_ISSUER: "https://id.invalid",
  OIDC_CLIENT_ID: "c",
  OIDC_READER_GROUP: "r",
  OIDC_OPERATOR_GROUP: "o",
};

test.each([
  ...Object.keys(SIGN_IN).map((name) => [{ ...SIGN_IN, [name]: "" }, `${name}: is required`]),
  [{ ...SIGN_IN, OIDC_ISSUER: "http://id.invalid" }, "OIDC_ISSUER: must start with https://"],
  [{ CUSTOMER_LINKS: "maybe" }, "CUSTOMER_LINKS: must be true or false"],
  [
    { CUSTOMER_LINKS: "true", CONSOLE_ORIGIN: "https://usage.invalid/console/" },
    "CONSOLE_ORIGIN: must end with its host",
  ],
])("a deploy with %o stops, and names the cause", (environment, cause) => {
  expect(() => featuresOf(environment)).toThrow(cause);
});

test.each(Object.keys(WITH_TMS))(
  "a deploy without %s stops with its name, from npm or from the framework alone",
  (name) => {
    expect(() => readParameters({ ...WITH_TMS, [name]: "" })).toThrow(`Bad settings. ${name}: is required`);
    expect(service + tmsParts).toContain(`\${env:${name}}`);
  },
);

test.each(["0", "-1", "1.5", "many"])(
  "a deploy with an API_CONCURRENCY of %s stops with its name",
  (API_CONCURRENCY) => {
    expect(() => readParameters({ ...PLACEHOLDERS, API_CONCURRENCY })).toThrow("API_CONCURRENCY: must be");
  },
);

test("every function is told its stage, which its messages and snapshots name", () => {
  expect(provider.environment.STAGE).toBe(variable("sls:stage"));
});
