import { spawn } from "node:child_process";
import { chmodSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { format } from "node:util";
import { ScanCommand } from "@aws-sdk/client-dynamodb";
import { Webhook } from "standardwebhooks";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { listen } from "../../lib/base/network.ts";
import { DAY_MS, iso, MINUTE_MS } from "../../lib/base/time.ts";
import { localClient } from "../../lib/local/dynamodb-local.ts";
import { lambdaContext } from "../../lib/local/invoke.ts";
import { keys } from "../../lib/store/dynamo/keys.ts";
import { kindOf, textOf } from "../faults/commits.ts";
import { endpoint as dynamoEndpoint } from "../support/dynamo.ts";
import { range } from "../support/random.ts";
import { acme, CENTURY, event, NOW, perToken, YEAR } from "../support/samples.ts";
import { scratchFolder } from "../support/scratch.ts";
import { stackWith } from "../support/stack.ts";
import { addWebhook, answering, receiver } from "../support/webhooks.ts";
import { intercept } from "../support/wire.ts";

afterEach(() => vi.useRealTimers());

const block = (stack, token, parts = {}) =>
  stack.call("block", { body: { scope: { license: "acme", token }, note: "n", ...parts } });
const tokensOf = (endpoint) => endpoint.bodies().map(({ data }) => data.items[0].scope.token);
const stateOf = async (stack, id) => (await stack.call("status")).webhooks.find((each) => each.id === id);

async function sendAfter(stack, ms) {
  await stack.runTo(stack.now() + ms);
  await stack.sendWebhooks();
}

async function storedMessages({ STAGE }) {
  const { Items } = await localClient(dynamoEndpoint).send(new ScanCommand({ TableName: `quota-${STAGE}-blocks` }));
  return Items.filter((item) => kindOf(item) === "messages").map(textOf);
}

/** A free port on which nothing listens. */
async function closedPort() {
  const server = createServer();
  const url = await listen(server, 0);
  server.close();
  return url;
}

test("a license goes through a warning, a block, a top-up and a close, and the library verifies each message", async () => {
  const license = acme({
    name: "Acme GmbH",
    labels: { email: "ops@acme.example" },
    timezone: "Europe/Berlin",
    warnAt: [80],
    quotas: [{ id: "monthly", from: "2027-01-01", every: "month", aToken: 1000 }],
  });
  const stack = await stackWith([license]);
  const endpoint = await addWebhook(stack, "all");
  const next = async () => {
    await stack.sendWebhooks();
    expect(endpoint.requests).toHaveLength(1);
    const [{ body, headers }] = endpoint.requests.splice(0);
    vi.setSystemTime(stack.now());
    expect(() => new Webhook(endpoint.secret).verify(body.replace("acme", "acne"), headers)).toThrow("No matching");
    return new Webhook(endpoint.secret).verify(body, headers);
  };

  await stack.send(event({ aToken: 850 }));
  const documented = JSON.parse(/```json\n(.*?)```/s.exec(readFileSync("docs/webhooks.md", "utf8"))[1]);
  documented.data.items[0].id = expect.stringMatching(/-80$/);
  expect(await next()).toEqual(documented);

  await stack.send(event({ aToken: 150 }));
  const blocked = await next();
  const [{ clients, ...standing }] = await stack.list("listBlocks");
  expect(blocked).toMatchObject({ type: "quota.blocked", data: { items: [standing] } });

  await stack.call("grant", { params: { id: "acme" }, body: { id: "g", aToken: 500, note: "n" } });
  const lifted = await next();
  expect(lifted).toMatchObject({ type: "quota.lifted", data: { items: [{ reason: "Quota exceeded" }] } });
  expect(lifted.data.items[0].version).toBeGreaterThan(standing.version);

  // A statement is sent even while delivery to the middleware is paused.
  await stack.call("setDelivery", { params: { receiver: "middleware" }, body: { paused: true } });
  await stack.runTo(Date.parse("2027-02-02"));
  await stack.call("close", { params: { id: "acme" }, body: { from: "2027-01-01", until: "2027-02-01" } });
  expect(await next()).toMatchObject({
    type: "statement.issued",
    data: {
      items: await stack.list("listStatements"),
      message:
        "Acme GmbH (acme), 2 Feb 2027, 01:00 CET: statement 1 is issued for monthly/2027-01-01: 1,000 aToken used, 0 billable.",
    },
  });
});

test("an endpoint gets only its types and its labels, and nothing from before it was added", async () => {
  const stack = await stackWith([acme({ labels: { region: "emea", tier: 1 } })]);
  await block(stack, "early");
  expect(await storedMessages(stack)).toEqual([]);
  const lifts = await addWebhook(stack, "lifts", { types: ["quota.lifted"] });
  const apac = await addWebhook(stack, "apac", { labels: { region: "apac", tier: 1 } });
  const slack = await addWebhook(stack, "emea", { labels: { region: "emea", tier: 1 }, format: "slack" });
  await block(stack, "t");
  await stack.call("unblock", { body: { scope: { license: "acme", token: "t" } } });
  await stack.sendWebhooks();
  expect(lifts.bodies().map(({ type }) => type)).toEqual(["quota.lifted"]);
  expect(apac.requests).toEqual([]);
  expect(
    slack
      .bodies()
      .map(({ text }) => text)
      .sort(),
  ).toEqual([expect.stringContaining("the block on token t"), expect.stringContaining("token t is blocked")]);
});

test("what comes while delivery to the middleware is paused is never sent", async () => {
  const stack = await stackWith([acme()]);
  const endpoint = await addWebhook(stack, "all");
  const setPaused = (paused) => stack.call("setDelivery", { params: { receiver: "middleware" }, body: { paused } });
  await block(stack, "before");
  await setPaused(true);
  await block(stack, "during");
  await stack.sendWebhooks();
  await setPaused(false);
  await stack.call("resync", { params: { receiver: "middleware" } });
  await stack.sendWebhooks();
  expect(tokensOf(endpoint)).toEqual(["before"]);
});

test("a throttle that comes under a minute's block is told to the endpoint, and is no news to the middleware", async () => {
  const limits = [
    { interval: "day", max: { aToken: 2 }, enforcement: "throttle" },
    { interval: 60, max: { requests: 1 } },
  ];
  const stack = await stackWith([acme({ throttle: { requestsPerMinute: 5 }, rules: [{ token: "*", limits }] })]);
  const endpoint = await addWebhook(stack, "all");
  for (const _ of range(3)) await stack.send(event({ tokenId: "t" }));
  await stack.sendWebhooks();
  expect(endpoint.bodies()).toMatchObject([{ data: { items: [{ action: "throttle" }] } }]);
  expect(stack.updates()).toMatchObject([{ block: { action: "block" } }]);
});

test("a commit that has nothing to tell reads no endpoints", async () => {
  let reads = 0;
  const counting = ({ body }, send) => {
    reads += body.includes('"webhooks"');
    return send();
  };
  const stack = await stackWith([acme({ rules: [perToken({ aToken: 9 })] })], {
    adapt: (_, platform) => ({ ...platform, dynamo: intercept(platform.dynamo, counting) }),
  });
  await stack.send(event({ tokenId: "t" }));
  expect(reads).toBe(0);
  await stack.send(event({ tokenId: "t", aToken: 8 }));
  expect(reads).toBe(1);
});

describe("an endpoint that fails", () => {
  test("gets what it missed in a day under the same ids, and is tried one message at a time meanwhile", async () => {
    const stack = await stackWith([acme()]);
    const [down, up] = [await addWebhook(stack, "down", { respond: answering(503) }), await addWebhook(stack, "up")];
    for (const n of range(20)) await block(stack, `t${n}`);
    await stack.sendWebhooks();
    expect(up.requests).toHaveLength(20);
    down.requests.length = 0;
    for (const _ of range(4)) await sendAfter(stack, DAY_MS / 4);
    expect(down.requests.splice(0)).toHaveLength(4);
    expect(await stateOf(stack, "down")).toMatchObject({
      undelivered: { count: 20 },
      oldest: iso(NOW),
      failingSince: iso(NOW),
      lastError: { message: "Answered 503" },
    });
    down.respond = answering(204);
    await sendAfter(stack, 10 * MINUTE_MS);
    const idsOf = ({ requests }) => requests.map(({ headers }) => headers["webhook-id"]).sort();
    expect(idsOf(down)).toEqual(idsOf(up));
    expect(new Set(idsOf(up)).size).toBe(20);
    expect(await stateOf(stack, "down")).toMatchObject({ undelivered: { count: 0 }, failingSince: null });
  });

  test("by hanging, or by answering without end, delays no other", async () => {
    const stack = await stackWith([acme()]);
    const hanging = [];
    await addWebhook(stack, "hangs", { respond: (response) => hanging.push(response) });
    const endless = await addWebhook(stack, "endless", { respond: (response) => response.write("…") });
    const up = await addWebhook(stack, "up");
    let timeLeft = 100_000;
    const run = stack.scheduledWebhooks({ ...lambdaContext("webhooks"), getRemainingTimeInMillis: () => timeLeft });
    await block(stack, "first");
    await expect.poll(() => hanging).toHaveLength(1);
    await block(stack, "second");
    await expect.poll(() => [tokensOf(up), tokensOf(endless)]).toEqual(Array(2).fill(["first", "second"]));
    expect(await stateOf(stack, "hangs")).toMatchObject({ undelivered: { count: 2 }, lastError: null });
    timeLeft = 15_000;
    hanging[0].destroy();
    await run;
    expect(await stateOf(stack, "hangs")).toMatchObject({ lastError: { message: "No answer: UND_ERR_SOCKET" } });
    expect(await stateOf(stack, "endless")).toMatchObject({ undelivered: { count: 0 } });
  });

  test.each(["120", new Date(NOW + 120_000).toUTCString()])(
    "with Retry-After: %s gets nothing until then",
    async (wait) => {
      const stack = await stackWith([acme()]);
      const endpoint = await addWebhook(stack, "busy", { respond: answering(429, { "retry-after": wait }) });
      await block(stack, "first");
      await stack.sendWebhooks();
      endpoint.respond = answering(200);
      await block(stack, "second");
      await sendAfter(stack, 119_000);
      expect(endpoint.requests.splice(0)).toHaveLength(1);
      await sendAfter(stack, 1000);
      expect(tokensOf(endpoint).sort()).toEqual(["first", "second"]);
    },
  );

  test("by redirecting is not followed, and is given up on after three days", async () => {
    const stack = await stackWith([acme()]);
    const elsewhere = await receiver();
    const endpoint = await addWebhook(stack, "moved", { respond: answering(307, { location: elsewhere.url }) });
    await block(stack, "t");
    await sendAfter(stack, 0);
    await sendAfter(stack, 3 * DAY_MS);
    expect([endpoint.requests.length, elsewhere.requests.length]).toEqual([2, 0]);
    expect(await stateOf(stack, "moved")).toMatchObject({ undelivered: { count: 1 } });
    await sendAfter(stack, 1);
    expect(await stateOf(stack, "moved")).toMatchObject({ undelivered: { count: 0 } });
  });

  test("on some messages only still gets a new one at its next try", async () => {
    const stack = await stackWith([acme()]);
    const respond = (response, { body }) => answering(body.includes("poison") ? 400 : 200)(response);
    const endpoint = await addWebhook(stack, "picky", { respond });
    for (const n of range(20)) await block(stack, `poison ${n}`);
    await sendAfter(stack, 0);
    await stack.runTo(NOW + MINUTE_MS);
    await block(stack, "new");
    endpoint.requests.length = 0;
    await stack.sendWebhooks();
    expect(tokensOf(endpoint)[0]).toBe("new");
  });

  test("keeps its secret and backlog when its URL is mended, and loses its backlog when it is removed", async () => {
    const stack = await stackWith([acme()]);
    const put = (id, url) => stack.call("putWebhook", { params: { id }, body: { url } });
    const { secret } = await put("mended", await closedPort());
    await put("removed", await closedPort());
    await block(stack, "t");
    await sendAfter(stack, 0);
    expect(await stateOf(stack, "mended")).toMatchObject({ lastError: { message: "No answer: ECONNREFUSED" } });
    const [mended, added] = [await receiver(), await receiver()];
    expect(await put("mended", mended.url)).not.toHaveProperty("secret");
    await stack.call("deleteWebhook", { params: { id: "removed" } });
    await put("removed", added.url);
    await sendAfter(stack, MINUTE_MS);
    vi.setSystemTime(stack.now());
    expect(new Webhook(secret).verify(mended.requests[0].body, mended.requests[0].headers).type).toBe("quota.blocked");
    expect(added.requests).toEqual([]);
    expect((await storedMessages(stack)).filter((item) => item.includes('"due"'))).toEqual([]);
  });
});

test("two runs of the sender at once send each message once", async () => {
  const stack = await stackWith([acme()]);
  const endpoint = await addWebhook(stack, "all");
  for (const n of range(5)) await block(stack, `t${n}`);
  await Promise.all([stack.sendWebhooks(), stack.sendWebhooks()]);
  expect(tokensOf(endpoint).sort()).toEqual(["t0", "t1", "t2", "t3", "t4"]);
});

test("a damaged endpoint stops neither counting nor the others, and can be removed", async () => {
  const stack = await stackWith([acme({ rules: [perToken({ aToken: 1 })] })]);
  const endpoint = await addWebhook(stack, "whole");
  await stack.db.write([{ at: keys.endpoint("damaged"), put: { url: 5 } }]);
  expect(await stack.send(event({ tokenId: "t" }))).toMatchObject({ counted: 1 });
  await stack.sendWebhooks();
  expect(tokensOf(endpoint)).toEqual(["t"]);
  expect(await stack.call("deleteWebhook", { params: { id: "damaged" } })).toEqual({ id: "damaged" });
});

test("an erasure takes the value out of unsent messages, and a deletion drops them", async () => {
  const stack = await stackWith([acme()]);
  const endpoint = await addWebhook(stack, "all", { respond: answering(500) });
  await block(stack, "queued", { message: "Ask alice why." });
  await sendAfter(stack, 0);
  await block(stack, "new", { message: "Ask alice why." });
  await stack.call("erase", { params: { id: "acme" }, body: { field: "user", value: "alice" } });
  expect((await storedMessages(stack)).join()).not.toContain("alice");
  Object.assign(endpoint, { respond: answering(200), requests: [] });
  await sendAfter(stack, MINUTE_MS);
  expect(endpoint.bodies().map(({ data }) => data.items[0].message)).toEqual(["Ask […] why.", "Ask […] why."]);

  endpoint.respond = answering(500);
  await stack.put(acme({ quotas: [{ ...YEAR, until: iso(NOW) }] }));
  await sendAfter(stack, 0);
  await block(stack, "last");
  expect(await stateOf(stack, "all")).toMatchObject({ undelivered: { count: 1 } });
  await stack.call("deleteLicense", { params: { id: "acme" } });
  expect(await storedMessages(stack)).toEqual([]);
});

test("the secret and the URL's path are in no log, list, error or history", async () => {
  const seen = [];
  const log = Object.fromEntries(
    ["info", "warn", "error", "addContext"].map((level) => [level, (...line) => void seen.push(format(...line))]),
  );
  const stack = await stackWith([acme()], {
    adapt: (_, platform) => ({ ...platform, telemetry: { ...platform.telemetry, log } }),
  });
  const path = "/services/T000/hidden%20path?key=hiddenquery";
  const respond = (response, { path }) => response.writeHead(404).end(`Cannot POST ${path} (${decodeURI(path)})`);
  const { secret } = await addWebhook(stack, "echoes", { respond, path, format: "slack" });
  await stack.call("putWebhook", { params: { id: "closed" }, body: { url: (await closedPort()) + path } });
  await block(stack, "t");
  await stack.sendWebhooks();
  for (const [method, route, body] of [
    ["GET", "webhooks"],
    ["GET", "webhooks/echoes"],
    ["GET", "status"],
    ["GET", "licenses/acme/history"],
    ["POST", "webhooks/echoes/test"],
    ["POST", "webhooks/closed/test"],
    ["PUT", "webhooks/echoes", { url: `https://user:hidden@localhost${path}` }],
    ["PUT", "webhooks/echoes", `{"url":"https://localhost${path}`],
    ["DELETE", "webhooks/echoes"],
  ])
    seen.push(await (await stack.request(method, `/v1/${route}`, body)).text());
  expect(seen.join()).toContain("Cannot POST […]?key=[…]");
  expect(seen.join()).toContain("A webhook was not delivered");
  expect(seen.filter((text) => text.includes("hidden") || text.includes(secret.slice(6)))).toEqual([]);
});

test("a bad URL, type or label is refused with its cause, and so is one endpoint too many", async () => {
  let isLocal = true;
  const adapt = (_, platform) => ({
    ...platform,
    environment: isLocal ? platform.environment : { ...platform.environment, WEBHOOKS_ON_LOOPBACK: undefined },
  });
  const local = await stackWith([], { adapt });
  isLocal = false;
  const deployed = await stackWith([], { adapt, environment: { STAGE: local.STAGE } });
  const url = "https://localhost/hook";
  const refusal = async (stack, body, id = "a") =>
    (await (await stack.request("PUT", `/v1/webhooks/${id}`, body)).json()).detail;
  for (const [body, cause] of [
    [{}, "url: is required"],
    [{ url: "localhost/hook" }, "url: must be a whole URL"],
    [{ url: "http://hooks.invalid/" }, "url: must be https, or http on loopback"],
    [{ url: "file:///hook" }, "url: must be https"],
    [{ url: "https://me:pw@localhost/" }, "url: must hold no login"],
    [{ url: url + "x".repeat(2000) }, "url: must be text of up to 2000 bytes"],
    [
      { url, types: ["quota.block"] },
      "types[0]: must be one of quota.warning, quota.blocked, quota.lifted, statement.issued",
    ],
    [{ url, types: [] }, "types: must name at least one type"],
    [{ url, format: "teams" }, "format: must be one of standard, slack"],
    [{ url, labels: { "9": "x" } }, "labels.9: must be a letter, then"],
    [{ url, labels: { region: "" } }, "labels.region: must not be empty"],
    [{ url, secret: "mine" }, "secret: is not a known key"],
  ])
    expect(await refusal(local, body)).toContain(cause);
  expect(await refusal(deployed, { url: "http://127.0.0.1/" })).toBe("url: must be https");
  expect(await local.list("listWebhooks")).toEqual([]);
  for (const n of range(20)) await refusal(local, { url }, `n${n}`);
  expect(await refusal(local, { url })).toContain("The limit of 20 webhooks");
  expect(await refusal(local, { url }, "n0")).toBeUndefined();
});

test("the manual's receiver e-mails the address in the label, and refuses a message that is not signed", async () => {
  const stack = await stackWith([acme({ name: "Acme", quotas: [CENTURY], labels: { email: "ops@acme.example" } })], {
    at: Date.now(),
  });
  const url = await closedPort();
  const { secret } = await stack.call("putWebhook", { params: { id: "mail" }, body: { url } });
  const folder = scratchFolder();
  chmodSync(folder.save("sendmail", '#!/bin/sh\n{ echo "$@"; /bin/cat; } >> "$0.out"\n'), 0o755);
  const [, code] = /```js\n(.*?)```/s.exec(readFileSync("docs/webhooks.md", "utf8"));
  const env = { PATH: folder.path, WEBHOOK_SECRET: secret, PORT: new URL(url).port };
  const child = spawn(process.execPath, ["--input-type=module", "--eval", code], { env, stdio: "inherit" });
  onTestFinished(() => {
    child.kill();
    folder.remove();
  });
  const forged = JSON.stringify({ type: "quota.blocked", data: { labels: { email: "x@acme.example" }, message: "m" } });
  await expect.poll(async () => (await fetch(url, { method: "POST", body: forged })).status).toBe(400);
  await block(stack, "t");
  await stack.sendWebhooks();
  expect(await stateOf(stack, "mail")).toMatchObject({ undelivered: { count: 0 } });
  expect(readFileSync(`${folder.path}/sendmail.out`, "utf8")).toMatch(
    /^-- ops@acme.example\nSubject: quota.blocked\n.*\n\nAcme \(acme\), .*: token t is blocked by an administrator.\n$/,
  );
});
