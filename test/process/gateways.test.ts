import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from "vitest";
import { listen } from "../../lib/base/network.ts";
import { connect } from "../../lib/cli/connect.ts";
import { freePort } from "../../lib/local/dynamodb-local.ts";
import { ask } from "../support/ask.ts";
import { ownTopology } from "../support/broker.ts";
import { quotaDev, quotaGate } from "../support/cli.ts";
import { endpoint } from "../support/dynamo.ts";
import { exampleGateway } from "../support/example-gateway.ts";
import { findProgram, PROXIES, startProxy } from "../support/proxies.ts";
import { range } from "../support/random.ts";
import { CENTURY, event, perToken } from "../support/samples.ts";
import { serve } from "../support/serve.ts";
import { startRabbitMq } from "./rabbitmq-server.ts";

// Real proxies on the configurations of docs/examples, `quota gate`, RabbitMQ and one `dev`. Each test has a license.

const [script] = inject("rabbitServers");
const LIMITED = { rules: [perToken({ aToken: 100_000 }, { interval: "month" })] };
const key = (n) => ({ authorization: `Bearer example-key-${n}` });
const CHAT = "/v1/chat/completions";
const portOf = (url) => new URL(url).port;

describe.skipIf(!script)("gateways", () => {
  let atModel = {};
  const model = createServer(({ headers, url }, response) => {
    atModel = headers;
    response
      .writeHead(url.includes("fail") ? 502 : 200, { "content-type": "application/json" })
      .end('{"id":"example"}');
  });
  let [rabbit, broker, dev, api, gate, gateForNginx, modelUrl] = [];
  let licenses = 0;
  const startDev = (...args) => quotaDev({ ...broker.env, AWS_ENDPOINT_URL_DYNAMODB: endpoint }, ...args);
  const startGate = (...args) => quotaGate({ ...broker.env, QUOTA_URL: dev.url }, ...args);
  const health = async ({ url }) => (await ask(`${url}/health`)).body;

  beforeAll(async () => {
    rabbit = await startRabbitMq(script);
    broker = await ownTopology(rabbit.url);
    dev = await startDev();
    api = connect({ url: dev.url });
    [gate, gateForNginx, modelUrl] = await Promise.all([
      startGate(),
      startGate("--deny-status", "403"),
      listen(model, 0),
    ]);
  });
  afterAll(async () => {
    model.close().closeAllConnections();
    await Promise.all([gate?.stop(), gateForNginx?.stop(), dev?.stop()]);
    await rabbit?.stop();
  });

  const question = (client, token, headers = {}, at = gate) =>
    ask(at.url, { "x-quota-client": client, "x-quota-token": token, ...headers });
  async function bothGatesAnswer(status, client, token) {
    for (const [each, expected] of [
      [gate, status],
      [gateForNginx, status === 429 ? 403 : status],
    ])
      await expect.poll(async () => (await question(client, token, {}, each)).status).toBe(expected);
  }

  /** Its one client has its id. */
  async function newLicense(parts = LIMITED) {
    const id = `license-${++licenses}`;
    await api.call("putLicense", { params: { id }, body: { id, quotas: [CENTURY], consumers: [{ id }], ...parts } });
    await bothGatesAnswer(200, id, "idle");
    return id;
  }
  const blockToken = (license, token, message?) =>
    api.call("block", { body: { scope: { license, token }, note: "leaked", message, until: "2100-01-01" } });

  async function proxyFor(name, client, changes = {}) {
    const gatePort = portOf((name === "nginx" ? gateForNginx : gate).url);
    const proxy = await startProxy(name, {
      "acme-bot": client,
      ":7411": `:${gatePort}`,
      ":8000": `:${portOf(modelUrl)}`,
      ...changes,
    });
    onTestFinished(proxy.stop);
    return proxy.url;
  }
  const reservingProxy = (name, client, changes = {}) =>
    proxyFor(name, client, { ...PROXIES[name].reserving(50_000), ...changes });

  /** What calls in flight hold of a token's 100,000. */
  async function held(client, tokenId) {
    const probe = await api.call("reserve", { body: { client, tokenId, nexus: "gpt-4o", aToken: 0 } });
    if (!probe.allowed) return 100_000;
    await api.call("release", { params: { id: probe.id } });
    return 100_000 - Number(probe.remaining.find(({ meter }) => meter === "aToken").remaining);
  }

  /** The API, behind a server that notes each reservation's request and answer. */
  async function watchedApi() {
    const seen = [];
    const url = await serve(async (incoming, outgoing) => {
      const { method } = incoming;
      const sent = (await text(incoming)) || undefined;
      const response = await fetch(dev.url + incoming.url, { method, body: sent });
      const answer = await response.text();
      if (method !== "GET") seen.push({ method, sent: sent && JSON.parse(sent), answer: JSON.parse(answer) });
      outgoing.writeHead(response.status).end(answer);
    });
    return { url, seen };
  }
  const secondsLeft = ({ expiresAt }) => (Date.parse(expiresAt) - Date.now()) / 1000;

  test.skipIf(!findProgram("nginx"))(
    "of 200 calls of 50,000 at once on a limit of 100,000, 2 pass, and another token is refused nothing",
    async () => {
      const rules = [...LIMITED.rules, { token: "t-2", limits: [] }];
      const client = await newLicense({ rules, quotas: [{ ...CENTURY, aToken: 5_000_000 }] });
      const url = (await reservingProxy("nginx", client)) + CHAT;
      const flood = Promise.all(range(200).map(() => ask(url, key(1), "POST")));
      const others = [];
      for (const _ of range(20)) others.push(await ask(url, key(2), "POST"));
      const answers = await flood;
      expect(answers.filter(({ status }) => status === 200)).toHaveLength(2);
      expect(answers.filter(({ status }) => status === 429)).toHaveLength(198);
      // Only a call that was reserved for is told its limit.
      expect(others.map(({ status, headers }) => [status, headers["x-ratelimit-limit-tokens"]])).toEqual(
        range(20).map(() => [200, "5000000"]),
      );
    },
  );

  for (const name of Object.keys(PROXIES)) {
    const through = test.skipIf(!findProgram(name));

    through(`${name} holds nothing after 20 model listings and five calls that get 502`, async () => {
      const client = await newLicense();
      const url = await proxyFor(name, client);
      for (const _ of range(20)) expect((await ask(`${url}/v1/models`, key(1))).status).toBe(200);
      for (const _ of range(5)) expect((await ask(`${url}${CHAT}?fail`, key(1), "POST")).status).toBe(502);
      expect(await held(client, "t-1")).toBe(0);
    });

    through(`${name}, with reservations on, reserves only for calls to a model`, async () => {
      const client = await newLicense();
      const url = await reservingProxy(name, client);
      for (const line of ["GET /v1/models", `GET ${CHAT}`, "POST /v1/messages/count_tokens", "POST /favicon.ico"]) {
        const [method, path] = line.split(" ");
        expect([line, (await ask(url + path, key(1), method)).status, await held(client, "t-1")]).toEqual([
          line,
          200,
          0,
        ]);
      }
      await ask(`${url}/v1/messages?beta=true`, key(1), "POST");
      expect(await held(client, "t-1")).toBe(50_000);
    });

    through(`${name} lets a blocked key list the models and do no more, and a stranger not even that`, async () => {
      const client = await newLicense();
      const url = await proxyFor(name, client);
      await blockToken(client, "t-1");
      await bothGatesAnswer(429, client, "t-1");
      for (const [line, headers, status] of [
        ["GET /v1/models", key(1), 200],
        ["GET /v1/models?limit=5", key(1), 200],
        ["GET /v1/models/gpt-4o", key(1), 200],
        ["POST /v1/models", key(1), 429],
        ["GET /v1/models/..%2Frealtime", key(1), 429],
        [`POST ${CHAT}?/v1/models`, key(1), 429],
        ["GET /v1/models", { "x-quota-client": client }, 403],
      ]) {
        const [method, path] = line.split(" ");
        expect([line, (await ask(url + path, headers, method)).status]).toEqual([line, status]);
      }
    });

    through(`${name} holds a call for longer than the official clients wait, whatever its caller asks`, async () => {
      const [client, watched] = [await newLicense(), await watchedApi()];
      const own = await quotaGate({ ...broker.env, QUOTA_URL: watched.url });
      onTestFinished(() => own.stop());
      await expect.poll(() => health(own)).toMatchObject({ ready: true });
      const url = await reservingProxy(name, client, { ":7411": `:${portOf(own.url)}` });
      for (const chosen of [{ "x-quota-seconds": "1" }, { connection: "close, x-quota-seconds" }])
        await ask(url + CHAT, { ...key(1), ...chosen }, "POST");
      expect(watched.seen.map(({ answer }) => secondsLeft(answer) > 600)).toEqual([true, true]);
    });

    through(`${name} gives the model the call's own reservation, and none of the caller's headers`, async () => {
      const client = await newLicense();
      const url = await reservingProxy(name, client);
      const names = ["client", "token", "nexus", "reserve", "seconds", "reservation", "remaining", "field-plan"];
      const chosen = Object.fromEntries(names.map((each) => [`x-quota-${each}`, "chosen"]));
      for (const [method, path] of [
        ["GET", "/v1/models"],
        ["POST", "/v1/files"],
        ["POST", CHAT],
      ]) {
        expect((await ask(url + path, { ...key(1), ...chosen }, method)).status).toBe(200);
        expect(Object.values(atModel).join()).not.toContain("chosen");
        expect([path, Boolean(atModel["x-quota-reservation"])]).toEqual([path, path === CHAT]);
      }
      const id = atModel["x-quota-reservation"];
      expect(await api.call("release", { params: { id } })).toMatchObject({ released: true });
    });

    through(`${name} passes calls, refuses with the message, and lets no caller choose its headers`, async () => {
      const perUser = { limits: [{ per: { field: "endUser" }, max: { requests: 1000 } }] };
      const [client, other] = [await newLicense({ rules: [...LIMITED.rules, perUser] }), await newLicense()];
      const url = await reservingProxy(name, client);
      const message = 'Утечка "key" \\ $host {http.request.host}';
      await api.call("block", { body: { scope: { license: client, nexus: "o1" }, note: "n", message } });
      await api.call("block", {
        body: { scope: { license: client, key: { field: "endUser", value: "u" } }, note: "n", message },
      });
      await blockToken(client, "t-2", message);
      await bothGatesAnswer(429, client, "t-2");
      await expect.poll(async () => (await question(client, "t-1", { "x-quota-field-enduser": "u" })).status).toBe(429);
      const chosen = {
        "x-quota-client": other,
        "x-quota-token": "free",
        "x-quota-nexus": "o1",
        "x-quota-field-enduser": "u",
        "x-quota-reserve": "0",
      };
      const dropped = { connection: "close, x-quota-token, x-quota-reserve" };

      // Node drops headers past the 1,000th unless told not to, and Caddy sends the caller's before its own.
      for (const count of [988, 990, 992, 994]) {
        const padding = Object.fromEntries(range(count).map((n) => [`a${n}`, "1"]));
        expect([count, (await ask(url, { ...key(2), ...padding })).status]).toEqual([count, 429]);
      }
      for (const headers of [{}, chosen, dropped]) {
        expect(await ask(`${url}/v1/page.html`, { ...key(2), ...headers }, "POST")).toMatchObject({
          status: 429,
          headers: {
            "content-type": "application/json",
            "retry-after": expect.stringMatching(/^\d+$/),
            "x-should-retry": "false",
          },
          body: { error: { message, code: "manual" } },
        });
        for (const stranger of [{}, { authorization: "Bearer EXAMPLE-KEY-1" }])
          expect(await ask(`${url}/health`, { ...stranger, ...headers })).toMatchObject({
            status: 403,
            body: { error: { code: "no_client" } },
          });
      }
      // Either chosen block would refuse these, and with the chosen estimate, or none, the third would pass.
      for (const headers of [chosen, dropped])
        expect(await ask(url + CHAT, { ...key(1), ...headers }, "POST")).toMatchObject({
          status: 200,
          body: { id: "example" },
        });
      const third = await ask(url + CHAT, { "x-api-key": "example-key-1", ...chosen }, "POST");
      expect([
        third.status,
        third.headers["retry-after"],
        third.headers["x-should-retry"],
        third.body.error.code,
      ]).toEqual([429, "1", undefined, "calls_in_flight"]);
    });
  }

  test.skipIf(!findProgram("nginx"))(
    "nginx passes on the limits, a bad estimate's 400, and a 429 under any deny status, and fails closed",
    async () => {
      const client = await newLicense();
      const url = await proxyFor("nginx", client, {
        "reserve $quota_reserve;": "reserve $http_x_estimate;",
        ":7411": `:${portOf(gate.url)}`,
      });
      expect((await ask(url, { ...key(1), "x-estimate": "100000" })).headers).toMatchObject({
        "x-quota-remaining": "0",
        "x-ratelimit-limit-tokens": "100000",
        "x-ratelimit-remaining-tokens": "0",
        "x-ratelimit-reset-tokens": expect.stringMatching(/^[\dhm]+s$/),
      });
      expect((await ask(url, { ...key(1), "x-estimate": "1" })).status).toBe(429);
      expect(await ask(url, { ...key(1), "x-estimate": "lots" })).toMatchObject({
        status: 400,
        body: { error: { message: expect.stringContaining("x-quota-reserve") } },
      });
      const alone = await proxyFor("nginx", client, { ":7411": `:${await freePort()}` });
      expect((await ask(alone, key(1))).status).toBe(503);
    },
  );

  test("the example gateway lets no call by whose reservation is invalid", async () => {
    const [client, url] = [await newLicense(), await exampleGateway({ ...broker.env, QUOTA_URL: dev.url })];
    for (const query of ["aToken=lots", "aToken=5&seconds=0"])
      expect((await ask(`${url}/?client=${client}&${query}`)).status).toBe(400);
  });

  test("the example gateway holds nothing after listings and failures, and holds a call until its event", async () => {
    const [client, watched] = [await newLicense(), await watchedApi()];
    await blockToken(client, "blocked");
    const url = await exampleGateway({ ...broker.env, QUOTA_URL: watched.url, MODEL_URL: modelUrl });
    const status = async (method, path, token = "t-1") =>
      (await ask(`${url}${path}?client=${client}&tokenId=${token}&aToken=50000`, {}, method)).status;
    for (const token of ["blocked", ...range(20).map(() => "t-1")])
      expect(await status("GET", "/v1/models", token)).toBe(200);
    for (const _ of range(5)) expect(await status("POST", "/fail")).toBe(502);
    expect(await held(client, "t-1")).toBe(0);
    expect([await status("POST", CHAT), await held(client, "t-1")]).toEqual([200, 50_000]);
    const [made, finished] = watched.seen.slice(-2);
    expect([secondsLeft(made.answer) > 600, atModel["x-quota-reservation"]]).toEqual([true, made.answer.id]);
    expect(finished).toMatchObject({ method: "PATCH", sent: { finished: true }, answer: { id: made.answer.id } });
  });

  test("a reply that takes 65 s arrives through each proxy, from one call to the model", {
    tags: ["slow"],
  }, async () => {
    let calls = 0;
    const slowModel = await serve((_, response) => {
      calls++;
      setTimeout(() => response.writeHead(200, { "content-type": "application/json" }).end('{"id":"late"}'), 65_000);
    });
    const [client, names] = [await newLicense(), Object.keys(PROXIES).filter(findProgram)];
    const replies = names.map(async (name) => {
      const url = await proxyFor(name, client, { ":8000": `:${portOf(slowModel)}` });
      const { outcome } = await callWith("openai", { baseURL: `${url}/v1`, apiKey: "example-key-1" }, undefined, 0);
      return [name, outcome.id];
    });
    expect([await Promise.all(replies), calls]).toEqual([names.map((name) => [name, "late"]), names.length]);
  });

  const messages = [{ role: "user", content: "Hello" }];
  const CLIENTS = {
    openai: [OpenAI, (sdk) => sdk.chat.completions.create({ model: "gpt-4o", messages })],
    anthropic: [Anthropic, (sdk) => sdk.messages.create({ model: "gpt-4o", max_tokens: 1, messages })],
  };
  const ENTRANCES = {
    "the example gateway": async (client) => {
      const baseURL = await exampleGateway({ ...broker.env, QUOTA_URL: dev.url });
      return (n) => ({
        baseURL,
        apiKey: "unused",
        defaultQuery: { client, tokenId: `t-${n}`, nexus: "gpt-4o", aToken: "50000" },
      });
    },
    nginx: async (client) => {
      const url = await reservingProxy("nginx", client);
      // The first token is OpenAI's client's, which wants the version in its address.
      return (n) => ({ baseURL: n === 1 ? `${url}/v1` : url, apiKey: `example-key-${n}` });
    },
  };

  /** Makes a call with an official client, and gives its outcome and each answer that the client saw. */
  async function callWith(name, options, onRefused = async () => {}, maxRetries = 10) {
    const [Sdk, call] = CLIENTS[name];
    const seen = [];
    async function watching(...args) {
      const response = await fetch(...args);
      seen.push(response.ok ? "ok" : (await response.clone().json()).error.code);
      if (!response.ok && seen.length === 1) await onRefused();
      return response;
    }
    const outcome = await call(new Sdk({ ...options, fetch: watching, maxRetries })).catch((error) => error);
    return { outcome, seen };
  }

  for (const [entrance, open] of Object.entries(ENTRANCES)) {
    describe.skipIf(entrance === "nginx" && !findProgram("nginx"))(`through ${entrance}, the official clients`, () => {
      // Each client has a token of its own.
      const forEachClient = (work) => Promise.all(Object.keys(CLIENTS).map((name, index) => work(name, index + 1)));
      const spend = (client, n, aToken) => event({ client, tokenId: `t-${n}`, nexus: "gpt-4o", aToken });

      test("get a rate-limit error at once on a monthly block", async () => {
        // In a month's last minute the wait would be short, so this month is one that has just begun.
        const quotas = [
          { id: "monthly", from: new Date(Date.now() - 86_400_000).toISOString(), every: "month", aToken: 10 },
        ];
        const client = await newLicense({ quotas });
        await broker.publish(spend(client, 1, 10));
        await bothGatesAnswer(429, client, "t-1");
        const optionsOf = await open(client);
        await forEachClient(async (name, n) => {
          const { outcome, seen } = await callWith(name, optionsOf(n));
          expect(outcome).toBeInstanceOf(CLIENTS[name][0].RateLimitError);
          expect([outcome.message, seen]).toEqual([
            expect.stringContaining("Quota exceeded: license"),
            ["quota_exceeded"],
          ]);
        });
      });

      test("wait out a throttle", async () => {
        const client = await newLicense({ ...LIMITED, enforcement: "throttle", throttle: { requestsPerMinute: 30 } });
        const optionsOf = await open(client);
        await broker.publish(spend(client, 1, 100_000), spend(client, 2, 100_000));
        await forEachClient(async (name, n) => {
          const call = () => callWith(name, optionsOf(n));
          await expect.poll(call).toMatchObject({ seen: ["throttled", "ok"], outcome: { id: "example" } });
        });
      });

      test("wait out calls in flight", async () => {
        const client = await newLicense();
        const optionsOf = await open(client);
        await forEachClient(async (name, n) => {
          for (const _ of range(2)) expect((await callWith(name, optionsOf(n))).seen).toEqual(["ok"]);
          const { outcome, seen } = await callWith(name, optionsOf(n), () => broker.publish(spend(client, n, 10)));
          expect([seen[0], seen.at(-1), outcome.id]).toEqual(["calls_in_flight", "ok", "example"]);
        });
      });
    });
  }

  test("while the API is down it answers from what it knew, and reserves again once the API is back", async () => {
    const client = await newLicense();
    await blockToken(client, "blocked");
    await bothGatesAnswer(429, client, "blocked");
    const reserving = async (token) => {
      const { status, headers } = await question(client, token, { "x-quota-reserve": "1" });
      return [status, "x-quota-reservation" in headers];
    };
    await dev.stop("SIGKILL");
    expect([await reserving("t"), await reserving("blocked")]).toEqual([
      [200, false],
      [429, false],
    ]);
    const late = await startGate();
    onTestFinished(() => late.stop());
    expect((await ask(`${late.url}/health`)).status).toBe(503);
    dev = await startDev("--port", portOf(dev.url));
    expect(await reserving("t")).toEqual([200, true]);
    await expect.poll(async () => (await question(client, "blocked", {}, late)).status).toBe(429);
  });

  test("after a restart of the broker it takes a snapshot and listens again, with the documented permissions", async () => {
    const client = await newLicense();
    const [, configure, write, read] = /who runs `quota gate`.*?configure +(\S+)\nwrite +(\S+)\nread +(\S+)/s.exec(
      readFileSync("docs/broker.md", "utf8"),
    );
    const ownRead = read.replace(String.raw`x\.api-gateway\.config\.v1`, broker.env.CONFIG_EXCHANGE);
    await rabbit.define({
      users: [{ name: "gate", password: "gate", tags: "" }],
      permissions: [{ user: "gate", vhost: "/", configure, write, read: ownRead }],
    });
    const own = await quotaGate({
      ...broker.env,
      QUOTA_URL: dev.url,
      AMQP_URL: rabbit.url.replace("guest:guest", "gate:gate"),
    });
    onTestFinished(() => own.stop());
    const statusOf = async (token) => (await question(client, token, {}, own)).status;
    await expect.poll(() => health(own)).toMatchObject({ ready: true, listening: true });

    await api.call("setDelivery", { params: { receiver: "middleware" }, body: { paused: true } });
    const restarted = rabbit.restart();
    await expect.poll(() => health(own)).toMatchObject({ ready: true, listening: false });
    expect(await statusOf("t")).toBe(200);
    await blockToken(client, "by-snapshot");
    await restarted;
    await expect.poll(() => health(own)).toMatchObject({ listening: true });
    await expect.poll(() => statusOf("by-snapshot")).toBe(429);
    await api.call("setDelivery", { params: { receiver: "middleware" }, body: { paused: false } });
    await blockToken(client, "by-message");
    await expect.poll(() => statusOf("by-message")).toBe(429);
    expect(own.logs.join()).not.toContain("gate:gate");
  });

  test("SIGTERM and SIGINT end it with 0", async () => {
    expect([await gate.stop("SIGTERM"), await gateForNginx.stop("SIGINT")]).toEqual([0, 0]);
  });
});
