import { setTimeout } from "node:timers/promises";
import { describe, expect, inject, test } from "vitest";
import { runCanary } from "../../lib/cli/canary/canary.ts";
import { ApiClient, allItems } from "../../lib/contract/client.ts";
import { startDev } from "../../lib/local/dev.ts";
import { withChannel } from "../../lib/receivers/broker.ts";
import { unbindQueues } from "../../lib/receivers/topology.ts";
import { ownTopology } from "../support/broker.ts";
import { quota } from "../support/cli.ts";
import { endpoint } from "../support/dynamo.ts";
import { acme, CENTURY } from "../support/samples.ts";
import { serve } from "../support/serve.ts";
import { intercept } from "../support/wire.ts";

const TIMEOUT_MS = 60_000;

/** `dev` on RabbitMQ. A function in `denied` may not use its tables. */
async function live({ onTestFinished }, { denied = [], settings = {}, hasMiddleware = true } = {}) {
  const broker = await ownTopology(inject("amqpUrl"));
  onTestFinished(broker.remove);
  const heard = hasMiddleware ? await broker.listen() : [];
  const refusal = Object.assign(new Error("Not authorized"), { name: "AccessDeniedException" });
  const deliveries = [];
  const dev = await startDev({
    environment: { ...broker.env, AWS_ENDPOINT_URL_DYNAMODB: endpoint, LOG_LEVEL: "SILENT", ...settings },
    port: 0,
    licenses: [],
    onDelivery: (delivery) => deliveries.push(delivery),
    adapt: (name, platform) => ({
      ...platform,
      dynamo: intercept(platform.dynamo, (_, send) => (denied.includes(name) ? Promise.reject(refusal) : send())),
    }),
  });
  onTestFinished(dev.stop);
  const { api } = dev.stack;
  const options = { api, amqpUrl: broker.env.AMQP_URL, configExchange: broker.topology.configExchange };
  return {
    ...broker,
    api,
    url: dev.url,
    heard,
    denied,
    deliveries,
    command: (...args) => quota(["canary", ...args], { env: { ...broker.env, QUOTA_URL: dev.url } }),
    /** Once the step `after` has passed, each look at a part that stays silent takes a fifth of the timeout. */
    async canary({ after, onceThere = () => undefined, ...changes }) {
      let [hurry, skippedMs] = [false, 0];
      const sleep = async (ms) => {
        await setTimeout(ms);
        if (hurry) skippedMs += TIMEOUT_MS / 5;
      };
      const clock = { now: () => Date.now() + skippedMs, sleep };
      const steps = [];
      for await (const step of runCanary({ ...options, timeoutMs: TIMEOUT_MS, clock, ...changes })) {
        steps.push(step);
        if (step.name !== after) continue;
        await onceThere();
        hurry = true;
      }
      return steps.find(({ outcome }) => outcome === "failed");
    },
  };
}

const failure = (name, seen, likelyCause) => ({
  name,
  outcome: "failed",
  seen: expect.stringMatching(seen),
  likelyCause: expect.stringMatching(likelyCause),
});

const standingBlocks = (api) => allItems(api.pages("listBlocks"));

describe.skipIf(!inject("amqpUrl")).concurrent("quota canary", () => {
  test("passes on a whole stack, touches only what is its own, and can be run again", async (context) => {
    const stack = await live(context);
    const { usage, tms } = stack.topology;
    const theirs = `q.${stack.env.STAGE}.theirs`;
    await withChannel(stack.env.AMQP_URL, async (channel) => {
      await channel.assertQueue(theirs, { expires: 180_000 });
      await channel.bindQueue(theirs, usage.exchange, usage.routingKey);
    });
    const first = await stack.command();
    expect(first).toMatchObject({ code: 0, stderr: "", stdout: expect.stringContaining("The canary passed.") });
    expect(first.stdout).toMatch(/^ +\d+\.\d\d s {2}TMS is sent ACTIVE$/m);
    expect(await stack.depth(theirs)).toBe(0);

    const second = JSON.parse((await stack.command("--through-exchange", "--json")).stdout);
    expect(second.passed).toBe(true);
    expect(await stack.depth(theirs)).toBe(3);

    const toTms = stack.deliveries.filter(({ receiver }) => receiver === "tms");
    expect(new Set(toTms.map(({ token }) => token.slice(0, -36)))).toEqual(new Set(["quota-canary-"]));
    // The middleware's queue got the messages that the canary listened to.
    const last = stack.heard.filter(({ scope }) => scope.token === toTms[0].token && !scope.nexus).at(-1);
    expect(last.block).toBeNull();
    expect(await standingBlocks(stack.api)).toEqual([]);
    expect(await stack.api.call("status")).toMatchObject({ parked: { count: 0 }, endingSoon: [] });
    expect(await stack.depth(tms.queue)).toBe(0);
  });

  test("says that delivery is paused, sends nothing, and does not pass", async (context) => {
    const stack = await live(context);
    for (const receiver of ["tms", "middleware"])
      await stack.api.call("setDelivery", { params: { receiver }, body: { paused: true } });
    const { code, stdout } = await stack.command();
    expect(stdout).toMatch(/skipped {2}TMS is sent BLOCKED\n +Delivery to tms is paused/);
    expect(stdout).toMatch(/s {2}The sweep lifts the block[\s\S]*Nothing failed, but delivery is paused/);
    expect([code, stack.deliveries]).toEqual([1, []]);
  });

  test("names the API when it cannot use its tables", async (context) => {
    const stack = await live(context);
    stack.denied.push("api");
    const { code, stdout } = await stack.command();
    expect([code, stdout]).toEqual([1, expect.stringMatching(/log of api[\s\S]*failed at: The API answers/)]);
  });

  test("names the sweep when it has never run", async (context) => {
    const stack = await live(context, { denied: ["sweep"] });
    expect(await stack.canary({ after: "The API answers" })).toEqual(
      failure("The sweep sees the queues", /has not seen the queues/, /schedule/),
    );
  });

  test("names AMQP_URL when the broker refuses it, and does not show the password", async (context) => {
    const stack = await live(context);
    const amqpUrl = Object.assign(new URL(stack.env.AMQP_URL), { username: "nobody", password: "s3cret" }).href;
    const failed = await stack.canary({ amqpUrl });
    expect(failed).toEqual(failure("This machine sees the queues", /REFUSED/, /AMQP_URL/));
    expect(failed.seen).not.toContain("s3cret");
  });

  test.for([
    ["id", acme({ id: "quota-canary", quotas: [CENTURY] })],
    ["client", acme({ quotas: [CENTURY], consumers: [{ id: "quota-canary" }] })],
  ])("leaves alone a customer that has its %s", async ([, body], context) => {
    const stack = await live(context);
    await stack.api.call("putLicense", { params: { id: body.id }, body });
    const before = await allItems(stack.api.pages("listLicenses"));
    expect(await stack.canary({})).toEqual(failure("The canary's license is put", /quota-canary/, /another license/));
    expect(await allItems(stack.api.pages("listLicenses"))).toEqual(before);
  });

  test("names the middleware when it has no queue, and does not take its place", async (context) => {
    const stack = await live(context, { hasMiddleware: false });
    expect(await stack.canary({ after: "A block by hand is put" })).toEqual(
      failure("A queue of the middleware takes it", /undelivered/, /No queue is bound/),
    );
    expect(stack.deliveries.filter(({ message }) => message?.type === "config.update")).toEqual([]);
  });

  test("names a proxy that drops the body of a DELETE", async (context) => {
    const stack = await live(context);
    const api = new ApiClient((path, init) =>
      fetch(stack.url + path, init.method === "DELETE" ? { ...init, body: undefined } : init),
    );
    expect(await stack.canary({ api })).toEqual(failure("A DELETE with a body removes it", /./, /drops the body/));
  });

  test("names CONFIG_EXCHANGE when it is missing or another one", async (context) => {
    const stack = await live(context);
    expect(await stack.canary({ configExchange: `x.${stack.env.STAGE}.typo` })).toEqual(
      failure("This machine listens to the config exchange", /no exchange/, /CONFIG_EXCHANGE/),
    );
    expect(await stack.canary({ configExchange: stack.env.TMS_EXCHANGE, after: "A check is refused" })).toEqual(
      failure("config.update carries the block", /no config.update/, /CONFIG_EXCHANGE/),
    );
  });

  test("names tmsCallback when it fails", async (context) => {
    const stack = await live(context, { denied: ["tmsCallback"] });
    expect(await stack.canary({ after: "This machine listens to the config exchange" })).toEqual(
      failure("A TMS report is recorded", /not recorded.* 1 consumer/, /tmsCallback is failing/),
    );
  });

  test("names ingest when it fails, and its events do no harm when they are counted later", async (context) => {
    const stack = await live(context, { denied: ["ingest"] });
    expect(await stack.canary({ after: "A TMS report is recorded" })).toEqual(
      failure("Events are counted, each once", /0 of 10 is counted/, /quorum queue.*ingest is failing/),
    );
    stack.denied.pop();
    const used = async () => (await stack.api.call("usage", { params: { id: "quota-canary" } })).quota.used;
    await context.expect.poll(used).toBe("10");
    expect(await standingBlocks(stack.api)).toEqual([]);
    expect((await stack.api.call("status")).parked.count).toBe(0);
  });

  test("names the binding when our queue has none", async (context) => {
    const stack = await live(context);
    await unbindQueues(stack.env.AMQP_URL, [stack.topology.usage]);
    expect(await stack.canary({ usageExchange: stack.topology.usage, after: "A TMS report is recorded" })).toEqual(
      failure("Events are counted, each once", /0 messages waiting and 1 consumer/, /not bound/),
    );
  });

  test.for([
    [401, failure("TMS is sent BLOCKED", /TMS answered 401/, /TMS_SECRET_ARN/)],
    [404, undefined],
  ])("with a TMS that answers %s, leaves no block", async ([status, expected], context) => {
    const TMS_URL = await serve((_, response) => response.writeHead(status).end(), context);
    const stack = await live(context, { settings: { TMS_URL } });
    const onceThere = () => context.expect.poll(() => lastError(stack)).toBeTruthy();
    const hurry = expected && { after: "config.update carries the block", onceThere };
    expect(await stack.canary({ ...hurry })).toEqual(expected);
    expect(await standingBlocks(stack.api)).toEqual([]);
  });

  test("names the sweep when it stops lifting", async (context) => {
    const stack = await live(context);
    const onceThere = () => stack.denied.push("sweep");
    expect(await stack.canary({ after: "TMS is sent BLOCKED", onceThere })).toEqual(
      failure("The sweep lifts the block", /is not lifted/, /sweep is failing/),
    );
  });
});

async function lastError({ api }) {
  const [{ scope }] = await standingBlocks(api);
  return (await api.call("token", { params: { id: scope.token } })).lastError;
}

test.each([
  [["--timeout", "soon"], 2, "--timeout: must be seconds, from 1 to 600"],
  [[], 1, "AMQP_URL: must be the broker's"],
])("quota canary %j is refused before it calls anything", async (args, code, message) => {
  expect(await quota(["canary", ...args])).toEqual({ code, stdout: "", stderr: expect.stringContaining(message) });
});
