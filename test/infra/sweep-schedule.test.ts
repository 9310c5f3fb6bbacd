import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { FUNCTIONS } from "../../infra/functions.ts";
import { SWEEP_PERIOD_MS } from "../../lib/handlers/sweep.ts";
import { startDev } from "../../lib/local/dev.ts";
import { createStack } from "../../lib/local/stack.ts";
import { recordsFor, runSchedule } from "../../lib/local/triggers.ts";
import { endpoint } from "../support/dynamo.ts";
import { acme, CENTURY, event, messages, NOW, perToken } from "../support/samples.ts";
import { SimulatedClock } from "../support/simulated-clock.ts";
import { intercept } from "../support/wire.ts";

const environment = () => ({ STAGE: randomUUID(), LOG_LEVEL: "SILENT", AWS_ENDPOINT_URL_DYNAMODB: endpoint });
const rules = [perToken({ requests: 1 }, { interval: 10 })];

test("the deployed sweep has the schedule that it expects, and two runs may overlap", () => {
  const { sweep } = parse(readFileSync("serverless.yml", "utf8"), { logLevel: "silent" }).functions;
  expect(sweep.events).toEqual([{ schedule: `rate(${SWEEP_PERIOD_MS / 60_000} minute)` }]);
  expect(sweep.reservedConcurrency).toBeUndefined();
});

test("a 10 s block is lifted at TMS within 5 s of its end, wherever it falls between two sweeps", async () => {
  const clock = new SimulatedClock(NOW);
  const seconds = () => (clock.now() - NOW) / 1000;
  const [lifts, runs, levelsAt] = [{}, [], []];
  const send = async (token, status) => {
    if (status === "ACTIVE") lifts[token] = seconds();
    return { outcome: "applied" };
  };
  const stack = await createStack({
    endpoint,
    environment: environment(),
    clock,
    tms: { timeoutMs: 5000, open: async () => send },
    broker: { publish: async (all) => all.map(() => undefined), inspect: async () => ({ messages: 0, consumers: 1 }) },
    adapt(name, platform) {
      // One moment's fault must not end a run's watch.
      const isDown = () => name === "sweep" && seconds() > 42 && seconds() < 45;
      intercept(platform.dynamo, (_, call) => (isDown() ? Promise.reject(new Error("Unavailable")) : call()));
      const unflushed = new Set();
      const flush = () => {
        if (unflushed.delete("UsageQueueDepth")) levelsAt.push(seconds());
      };
      return clock.drive({
        ...platform,
        telemetry: { ...platform.telemetry, metric: (metric) => unflushed.add(metric), flush },
      });
    },
  });
  onTestFinished(stack.close);
  await stack.api.call("putLicense", { params: { id: "acme" }, body: acme({ rules }) });
  const stopping = new AbortController();

  // The first run begins at 7 s. The second is 4 s late, so a block ends at 70 s with only the first one awake.
  const lateBy = [0, 4000];
  async function sweep(context) {
    await clock.sleep(lateBy.shift() ?? 0);
    const from = seconds();
    await stack.scheduledSweep(context);
    runs.push({ from, until: seconds() });
  }
  async function traffic() {
    const stream = stack.openStream();
    const blockedAt = [8, 19, 41, 69, 72];
    while (seconds() < 90) {
      await clock.sleep(1000);
      if (blockedAt.includes(seconds())) await stack.ingest(messages([event({ tokenId: `at ${seconds()}` })]));
      const records = recordsFor("tms", await clock.hold(stream.read(500)));
      if (records.length > 0) await stack.deliver("tms", records);
    }
    stopping.abort();
  }
  const schedule = clock.sleep(7000).then(() => runSchedule("sweep", sweep, clock, stopping.signal));
  await clock.run(Promise.all([schedule, traffic()]));

  const ends = { "at 8": 10, "at 19": 20, "at 41": 50, "at 69": 70, "at 72": 80 };
  for (const [token, end] of Object.entries(ends)) {
    expect(lifts[token], token).toBeGreaterThanOrEqual(end);
    expect(lifts[token], token).toBeLessThanOrEqual(end + 5);
  }
  const [first, second] = runs;
  expect(runs.map(({ from }) => from)).toEqual([7, 71]);
  expect(first.until).toBeGreaterThanOrEqual(second.from);
  expect(first.until - first.from).toBeLessThan(FUNCTIONS.sweep.timeoutSeconds * 0.75);
  // CloudWatch files a level under the minute in which it is flushed.
  expect(levelsAt).toEqual([7, 71]);
});

test("dev keeps one sweep running, and stopping cuts it short without an error", { timeout: 50_000 }, async () => {
  const [finished, errors, deliveries] = [[], [], []];
  const dev = await startDev({
    environment: environment(),
    port: 0,
    licenses: [],
    onDelivery: (delivery) => deliveries.push(delivery),
    adapt(_, platform) {
      platform.telemetry.log.error = (message) => errors.push(message);
      const metric = (name) => name === "SweepRuns" && finished.push(name);
      return { ...platform, telemetry: { ...platform.telemetry, metric } };
    },
  });
  onTestFinished(dev.stop);
  await dev.stack.api.call("putLicense", { params: { id: "acme" }, body: acme({ quotas: [CENTURY] }) });
  const until = new Date(Date.now() + 3000).toISOString();
  await dev.stack.api.call("block", { body: { scope: { license: "acme", token: "t" }, note: "brief", until } });
  await expect.poll(() => deliveries).toContainEqual({ receiver: "tms", token: "t", status: "ACTIVE" });
  expect(finished).toHaveLength(0);
  await dev.stop();
  expect([finished.length, errors]).toEqual([1, []]);
});
