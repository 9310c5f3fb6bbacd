import { expect, test } from "vitest";
import { FUNCTION_NAMES } from "../../infra/functions.ts";
import { stackResources } from "../../infra/stack.ts";
import { DAY_MS, iso } from "../../lib/base/time.ts";
import { keys } from "../../lib/store/dynamo/keys.ts";
import { range } from "../support/random.ts";
import { acme, event, perToken, YEAR } from "../support/samples.ts";
import { addWebhook, answering } from "../support/webhooks.ts";
import { MINUTE, TEMPLATE_ALARMS } from "./cloudwatch.ts";
import { deployment } from "./deployment.ts";

const license = acme({
  meters: { bytes: { sum: "size" } },
  rules: [perToken({ requests: 5, bytes: 1e9 }, { interval: 60 })],
});

/** A minute's events. Five take one token to its limit, so there is a block to deliver, and then its lift. */
function traffic(aws, parts = {}, count = 5) {
  const usual = { tokenId: `t${aws.now()}`, size: 1, timestamp: iso(aws.now() - 1000) };
  aws.queues.ingest.push(...range(count).map(() => event({ ...usual, ...parts })));
}

const blockByHand = ({ stack }, token) =>
  stack.api.call("block", { body: { scope: { license: "acme", token }, note: "n" } });

const report = (status, reason) => ({ uuid: "reported", status, reason });

/** Every function has work. */
async function everything(aws) {
  traffic(aws);
  aws.queues.tmsCallback.push(report("ACTIVE", "Admin"));
  await aws.request("/health");
}

const functionsAre = (fault, names) => (aws) => {
  for (const name of names) aws.faults.functions[name] = fault;
};
const each = (prefix, names) => names.map((name) => `${prefix}-${name}`);
const CONSUMERS = ["ingest", "tmsCallback"];
const DOWNSTREAM = FUNCTION_NAMES.filter((name) => name !== "ingest");
const QUEUES = ["usage", "tms"];

/** DynamoDB Local never throttles, so this is what AWS would say of each table and index in the template. */
function throttleTables(aws) {
  const tables = Object.entries(stackResources({ hasTms: true }).Resources).filter(
    ([, { Type }]) => Type === "AWS::DynamoDB::Table",
  );
  for (const [Ref, { Properties }] of tables) {
    const indexes = (Properties.GlobalSecondaryIndexes ?? []).map(({ IndexName }) => ({
      GlobalSecondaryIndexName: IndexName,
    }));
    for (const part of [{}, ...indexes]) {
      for (const metric of ["ReadThrottleEvents", "WriteThrottleEvents"])
        aws.cloudWatch.put("AWS/DynamoDB", metric, { TableName: { Ref }, ...part }, 3, aws.now());
    }
  }
}

/** Each alarm in `fires` must be on within `minutes`. */
const OUTAGES = {
  "ingest may not use its tables": {
    start: functionsAre("denied", ["ingest"]),
    fires: ["function-errors-ingest"],
    minutes: 3,
  },
  "the other functions crash": {
    start: functionsAre("crashing", DOWNSTREAM),
    fires: [...each("function-errors", DOWNSTREAM), "sweep-missed", "api-errors", "api-errors-console"],
    minutes: 15,
  },
  "every sweep times out": { start: functionsAre("hanging", ["sweep"]), fires: ["function-errors-sweep"], minutes: 5 },
  "the broker is down": {
    start: (aws) => Object.assign(aws.faults, { brokerDown: true }),
    fires: ["function-errors-sweep"],
    minutes: 4,
  },
  "the API may not use its tables": { start: functionsAre("denied", ["api"]), fires: ["api-errors"], minutes: 3 },
  "the consumers time out again and again, and hold every message": {
    start: functionsAre("hanging", CONSUMERS),
    fires: each("timeouts", CONSUMERS),
    minutes: 7,
  },
  "the mappings are connected, and invoke nothing": {
    start: functionsAre("ignored", CONSUMERS),
    fires: each("stalled", QUEUES),
    minutes: 6,
  },
  "the mappings are disabled under heavy traffic": {
    start(aws) {
      functionsAre("disabled", CONSUMERS)(aws);
      aws.queues.ingest.push(...Array(10_001).fill(event()));
      aws.queues.tmsCallback.push(...Array(1001).fill(report("ACTIVE", "Admin")));
    },
    fires: [...each("no-consumer", QUEUES), ...each("backlog", QUEUES)],
    minutes: 6,
  },
  "Lambda throttles ingest": {
    start: functionsAre("throttled", ["ingest"]),
    fires: ["function-throttles-ingest"],
    minutes: 4,
  },
  "Lambda throttles the other functions": {
    start: functionsAre("throttled", DOWNSTREAM),
    fires: each("function-throttles", DOWNSTREAM),
    minutes: 4,
  },
  "DynamoDB throttles": {
    eachMinute: throttleTables,
    fires: TEMPLATE_ALARMS.map(({ name }) => name).filter((name) => name.startsWith("throttling-")),
    minutes: 4,
  },
  "TMS refuses our key, and nobody listens to the config exchange": {
    start: (aws) => Object.assign(aws.faults, { tmsRefuses: true, nothingBound: true }),
    fires: ["undelivered-tms", "undelivered-middleware"],
    minutes: 7,
  },
  "a webhook's endpoint is down": {
    async start(aws) {
      await addWebhook(aws.stack, "down", { respond: answering(503) });
      await blockByHand(aws, "leaked");
    },
    eachMinute() {},
    fires: ["webhook-failing"],
    minutes: 19,
  },
  "nothing starts the function that sends webhooks": {
    async start(aws) {
      functionsAre("disabled", ["webhooks"])(aws);
      await addWebhook(aws.stack, "up");
      await blockByHand(aws, "leaked");
    },
    eachMinute() {},
    fires: ["webhook-failing"],
    minutes: 19,
  },
  "the stream is read two minutes late": {
    start: (aws) => Object.assign(aws.faults, { streamLagMs: 2 * MINUTE }),
    fires: each("stream-age", ["deliverTms", "deliverMiddleware"]),
    minutes: 6,
  },
  "a license with a block that is due becomes unreadable": {
    async start(aws) {
      await aws.run(1, () => traffic(aws));
      await aws.stack.db.write([{ at: keys.head("acme"), put: { version: "unreadable" } }]);
    },
    fires: ["license-failures", "sweep-overdue"],
    minutes: 5,
  },
  "one event names an unknown client": {
    start: (aws) => traffic(aws, { client: "stranger" }, 1),
    fires: ["parked-rows-new", "parked-rows-waiting"],
    minutes: 3,
  },
  "a license's last quota ends tomorrow": {
    start: (aws) => aws.put({ ...license, quotas: [{ ...YEAR, until: "2027-01-06" }] }),
    fires: ["quota-ending"],
    minutes: 2,
  },
  "our lift lands on a revoked token": {
    start: (aws) => aws.queues.tmsCallback.push(report("BLOCKED", "Leaked"), report("ACTIVE", "Quota")),
    fires: ["revocation-crossed"],
    minutes: 2,
  },
  "the producer gives every event the same uuid": {
    eachMinute: (aws) => traffic(aws, { uuid: "constant", tokenId: "t" }),
    fires: ["mostly-repeats"],
    minutes: 10,
  },
  "the producer renames the field that a meter sums": {
    eachMinute: (aws) => traffic(aws, { size: undefined, bytes: 1 }),
    fires: ["unlimited-events-missing-field"],
    minutes: 10,
  },
  "the producer sends no amounts": {
    eachMinute: (aws) => traffic(aws, { aToken: null }),
    fires: ["unlimited-events-no-amount"],
    minutes: 10,
  },
  "one small license's events lack the field that it sums": {
    start: (aws) => aws.put({ ...license, id: "small", consumers: [{ id: "few" }] }),
    eachMinute(aws) {
      traffic(aws, {}, 20);
      traffic(aws, { client: "few", size: undefined }, 4);
    },
    fires: ["unlimited-license"],
    minutes: 15,
  },
  "our usage queue loses its binding": { eachMinute() {}, fires: ["unbound-usage"], minutes: 62 },
  "our TMS queue loses its binding": {
    start: (aws) => Object.assign(aws.faults, { reportsLost: true }),
    eachMinute: traffic,
    fires: ["unbound-tms"],
    minutes: 35,
  },
  "a second license comes within a week of its end": {
    async start(aws) {
      const endingIn = (id, ms) => ({ id, quotas: [{ ...YEAR, until: iso(aws.now() + ms) }] });
      await aws.put(endingIn("first", DAY_MS));
      await aws.put(endingIn("second", 7 * DAY_MS + MINUTE));
    },
    fires: ["quota-ending-new"],
    minutes: 4,
  },
  "the producer's clock is five minutes slow": {
    eachMinute: (aws) => traffic(aws, { timestamp: iso(aws.now() - 5 * MINUTE) }),
    fires: ["unlimited-events-too-late", "event-lag"],
    minutes: 10,
  },
};

test.each(Object.entries(OUTAGES))("an alarm fires when %s", async (_, outage) => {
  const { start, eachMinute = everything, fires, minutes } = outage;
  const aws = await deployment(license);
  await start?.(aws);
  const { surely } = await aws.run(minutes, () => eachMinute(aws));
  expect(fires.filter((name) => !surely.includes(name))).toEqual([]);
});

test("every alarm has an outage that it is for", () => {
  const tested = Object.values(OUTAGES).flatMap(({ fires }) => fires);
  expect(new Set(tested)).toEqual(new Set(TEMPLATE_ALARMS.map(({ name }) => name)));
});

test("no alarm fires in a busy hour with the usual mishaps", async () => {
  const aws = await deployment(license);
  const endpoint = await addWebhook(aws.stack, "flaky");
  const { possibly } = await aws.run(60, async (minute) => {
    endpoint.respond = answering(minute % 20 < 3 ? 503 : 200);
    if (minute % 20 === 0) await blockByHand(aws, `leaked ${minute}`);
    await everything(aws);
    traffic(aws, { aToken: null, size: undefined }, 1);
    aws.faults.functions = minute % 20 === 5 ? { ingest: "crashing", sweep: "throttled", deliverTms: "denied" } : {};
    aws.faults.tmsRefuses = minute % 20 === 10;
    if (minute % 20 === 12) traffic(aws, { timestamp: iso(aws.now() - 10 * MINUTE) }, 1);
    if (minute % 20 === 15) throttleTables(aws);
    // A large batch comes again after a lost acknowledgement.
    if (minute === 30) traffic(aws, { uuid: "redelivered" }, 100);
  });
  expect(possibly).toEqual([]);
  const types = (await aws.stack.api.call("history", { params: { id: "acme" } })).items.map(({ type }) => type);
  expect(types).toEqual(expect.arrayContaining(["block-raised", "block-lifted"]));
});

test("no alarm fires in an idle hour, though its few events are odd ones", async () => {
  const aws = await deployment(license);
  const odd = { uuid: "again", tokenId: "t", aToken: null, size: undefined };
  const { possibly } = await aws.run(60, (minute) => minute > 40 && minute % 4 === 0 && traffic(aws, odd, 1));
  expect(possibly).toEqual([]);
});
