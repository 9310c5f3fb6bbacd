import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { afterAll, afterEach, beforeAll, describe, expect, inject, onTestFinished, test, vi } from "vitest";
import { parse } from "yaml";
import { buildGate } from "../../infra/build.ts";
import { connect } from "../../lib/cli/connect.ts";
import { allItems } from "../../lib/contract/client.ts";
import { freePort } from "../../lib/local/dynamodb-local.ts";
import { ask } from "../support/ask.ts";
import { ownTopology } from "../support/broker.ts";
import { bundledGate, quota, quotaDev } from "../support/cli.ts";
import { endpoint } from "../support/dynamo.ts";
import {
  answerAsUsual,
  CLAUDE,
  chatDelta,
  EMBEDDING,
  GPT,
  STREAM,
  startModelServer,
  TEXT,
} from "../support/model-server.ts";
import { findProgram, PROXIES, startProxy } from "../support/proxies.ts";
import { range } from "../support/random.ts";
import { CENTURY, perToken } from "../support/samples.ts";
import { scratchFolder } from "../support/scratch.ts";
import { startRabbitMq } from "./rabbitmq-server.ts";

// Real proxies on docs/examples/in-line, the gate as one file away from node_modules, RabbitMQ and one `dev`.

const [script] = inject("rabbitServers");
const portOf = (url) => new URL(url).port;
const RANGE = {
  from: new Date(Date.now() - 3_600_000).toISOString(),
  until: new Date(Date.now() + 3_600_000).toISOString(),
};
const callsOf = (api, id) => allItems(api.pages("listCalls", { params: { id, ...RANGE } }));
/** The manual's limits, by the comment on their first line. */
const RECIPES = Object.fromEntries(
  [...readFileSync("docs/in-line.md", "utf8").matchAll(/^```yaml\n# (.*)\n([^`]*)/gm)].map(([, name, text]) => [
    name,
    parse(text),
  ]),
);
/** A prompt and a limit that make the estimate a little more than the stand-in's reply costs. */
const CHAT = { model: GPT.model, max_tokens: 200, messages: [{ role: "user", content: "word ".repeat(800) }] };

describe.skipIf(!script)("the in-line gate", () => {
  const folder = scratchFolder();
  let [rabbit, broker, dev, api, model, gate] = [];
  let licenses = 0;

  async function startGate(spool, ...args) {
    const options = ["--upstream", model.url, "--spool", join(folder.path, spool), ...args];
    const started = await bundledGate(join(folder.path, "gate.cjs"), { ...broker.env, QUOTA_URL: dev.url }, ...options);
    await vi.waitUntil(async () => (await ask(`${started.url}/health`)).status === 200, { timeout: 60_000 });
    return started;
  }
  beforeAll(async () => {
    [rabbit, model] = await Promise.all([
      startRabbitMq(script),
      startModelServer(),
      buildGate(join(folder.path, "gate.cjs")),
    ]);
    broker = await ownTopology(rabbit.url);
    dev = await quotaDev({ ...broker.env, AWS_ENDPOINT_URL_DYNAMODB: endpoint });
    api = connect({ url: dev.url });
    gate = await startGate("spool");
  });
  afterEach(() => Object.assign(model, { answer: answerAsUsual, requests: [] }));
  afterAll(async () => {
    model?.stop();
    await gate?.stop();
    await dev?.stop();
    await rabbit?.stop();
    folder.remove();
  });

  /** Its one client has its id. */
  async function newLicense(parts = {}) {
    const id = `license-${++licenses}`;
    await api.call("putLicense", { params: { id }, body: { id, quotas: [CENTURY], consumers: [{ id }], ...parts } });
    await expect.poll(async () => (await ask(`${gate.url}/v1/models`, { "x-quota-client": id })).status).toBe(200);
    return id;
  }
  async function proxyFor(name, client) {
    const proxy = await startProxy(
      name,
      { "acme-bot": client, ":7411": `:${portOf(gate.url)}` },
      "docs/examples/in-line",
    );
    onTestFinished(proxy.stop);
    return proxy.url;
  }
  const post = (url, headers, parts = {}, path = "/v1/chat/completions") =>
    fetch(url + path, { method: "POST", headers, body: JSON.stringify({ ...CHAT, ...parts }) });
  const open = (client, parts, { at = gate, token = "t", path } = {}) =>
    post(at.url, { "x-quota-client": client, "x-quota-token": token }, parts, path);
  /** The refusal's code, or "allowed". */
  async function outcomeOf(replying) {
    const reply = await replying;
    const text = await reply.text();
    return reply.ok ? "allowed" : JSON.parse(text).error.code;
  }
  const call = (...args) => outcomeOf(open(...args));
  const amountsOf = async (license) => (await callsOf(api, license)).map(({ aToken }) => aToken).sort();
  /** Makes the model report this usage, in either format. */
  function reporting(input, output) {
    const usage = { prompt_tokens: input, completion_tokens: output, input_tokens: input, output_tokens: output };
    model.answer = (_, response) => response.end(JSON.stringify({ usage }));
  }

  for (const name of Object.keys(PROXIES))
    test.skipIf(!findProgram(name))(
      `the official clients work through ${name}, and choose no x-quota header`,
      async () => {
        const [client, other] = [
          await newLicense({ keep: ["plan"], rules: [{ nexus: "o1", deny: true }] }),
          await newLicense(),
        ];
        const url = await proxyFor(name, client);
        const defaultHeaders = { "x-quota-client": other, "x-quota-token": "chosen", "x-quota-field-plan": "chosen" };
        const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey: "example-key-1", defaultHeaders });
        const anthropic = new Anthropic({ baseURL: url, apiKey: "example-key-1", defaultHeaders });
        const [claude, input] = [
          { ...CHAT, model: CLAUDE.model },
          { model: GPT.model, input: "Hello" },
        ];
        let deltas = "";
        for await (const { delta = "" } of await openai.responses.create({ ...input, stream: true })) deltas += delta;
        expect([
          deltas,
          (await openai.responses.create(input)).output_text,
          (await openai.chat.completions.create(CHAT)).choices[0].message.content,
          await openai.chat.completions.stream(CHAT).finalContent(),
          (await anthropic.messages.create(claude)).content[0].text,
          await anthropic.messages.stream(claude).finalText(),
        ]).toEqual(range(6).map(() => TEXT));
        await openai.embeddings.create({
          model: EMBEDDING.model,
          input: "x".repeat(32_000_000),
          encoding_format: "float",
        });
        await openai.models.list();
        await expect(openai.chat.completions.create({ ...CHAT, model: "o1" })).rejects.toThrow(
          OpenAI.PermissionDeniedError,
        );
        const dropping = { authorization: "Bearer example-key-1", connection: "close, x-quota-client" };
        expect((await ask(`${url}/v1/models`, dropping)).status).toBe(200);
        expect(await outcomeOf(post(url, defaultHeaders))).toBe("no_client");
        expect((await fetch(`${url}/health`, { headers: { authorization: "Bearer example-key-1" } })).status).toBe(404);

        const expected = [EMBEDDING, CLAUDE, CLAUDE, GPT, GPT, GPT, GPT].map(({ aToken }) => aToken);
        await expect.poll(() => amountsOf(client)).toEqual(expected);
        expect(JSON.stringify([await callsOf(api, client), model.requests.map(({ headers }) => headers)])).not.toMatch(
          /chosen|example-key/,
        );
        expect(model.requests.find(({ path }) => path === "/v1/messages").headers).toMatchObject({
          authorization: "Bearer provider-key",
          "anthropic-version": expect.any(String),
        });
      },
    );

  test.skipIf(!findProgram("nginx")).each([
    // One by one, calls of $0.004 pass until $0.02 is spent.
    [0.02, 5],
    [10, 200],
  ])(
    "of 200 streams at once through nginx on a budget of $%d, %d pass, and each is in `quota calls`",
    async (aToken, passing) => {
      const client = await newLicense({ quotas: [{ ...CENTURY, aToken }] });
      const url = await proxyFor("nginx", client);
      // On a slow machine the last calls wait too long for a reservation. They come again, as a client's would.
      async function stream() {
        const outcome = await outcomeOf(post(url, { authorization: "Bearer example-key-1" }, { stream: true }));
        return outcome === "busy" ? stream() : outcome;
      }
      const outcomes = await Promise.all(range(200).map(stream));
      expect(outcomes.filter((outcome) => !["calls_in_flight", "quota_exceeded"].includes(outcome))).toEqual(
        range(passing).map(() => "allowed"),
      );
      await expect.poll(() => amountsOf(client)).toHaveLength(passing);
      const { stdout } = await quota([
        "calls",
        client,
        "--from",
        RANGE.from,
        "--until",
        RANGE.until,
        "--json",
        "--url",
        dev.url,
      ]);
      const fields = { inputTokens: "1000", cachedTokens: "400", outputTokens: "200" };
      expect(
        stdout
          .trim()
          .split("\n")
          .map((line) => JSON.parse(line)),
      ).toMatchObject(
        range(passing).map(() => ({ client, tokenId: "t-1", nexus: GPT.model, aToken: GPT.aToken, fields })),
      );
    },
  );

  test("dollars a month", async () => {
    const client = await newLicense(RECIPES["Dollars a month"]);
    // 25 million tokens at $10 a million are half of the budget.
    reporting(0, 25_000_000);
    expect([await call(client), await call(client)]).toEqual(["allowed", "allowed"]);
    await expect.poll(() => amountsOf(client)).toEqual(["250", "250"]);
    expect(await call(client)).toBe("quota_exceeded");
  });

  test("a daily cap on one model family", async () => {
    const client = await newLicense(RECIPES["A daily cap on one model family"]);
    reporting(0, 4_000_000);
    expect(await call(client, { model: CLAUDE.model }, { path: "/v1/messages" })).toBe("allowed");
    await expect.poll(() => amountsOf(client)).toEqual(["20"]);
    expect([await call(client, { model: "anthropic/claude-sonnet-4-5" }), await call(client)]).toEqual([
      "limit_reached",
      "allowed",
    ]);
  });

  test("requests and tokens a minute", async () => {
    const client = await newLicense(RECIPES["Requests and tokens a minute, for each key"]);
    // The calls must fall in one minute.
    if (new Date().getSeconds() > 45) await setTimeout(60_000 - (Date.now() % 60_000));
    const outcomes = await Promise.all(range(12).map(() => call(client)));
    expect(outcomes.filter((outcome) => outcome === "allowed")).toHaveLength(10);
    reporting(90_000, 10_000);
    const { headers } = await open(client, {}, { token: "large" });
    expect([headers.get("x-ratelimit-limit-tokens"), headers.get("x-ratelimit-remaining-requests")]).toEqual([
      "100000",
      "9",
    ]);
    await expect.poll(() => amountsOf(client)).toHaveLength(11);
    expect(await call(client, {}, { token: "large" })).toBe("limit_reached");
  });

  test("five calls at once", async () => {
    const client = await newLicense(RECIPES["Five calls at once, for each key"]);
    const waiting = [];
    model.answer = (...args) => waiting.push(args);
    const five = Promise.all(range(5).map(() => call(client)));
    await expect.poll(() => waiting).toHaveLength(5);
    model.answer = answerAsUsual;
    expect([await call(client), await call(client, {}, { token: "other" })]).toEqual(["calls_in_flight", "allowed"]);
    for (const args of waiting) answerAsUsual(...args);
    expect([...(await five), await call(client)]).toEqual(range(6).map(() => "allowed"));
  });

  test("a caller who makes one call after another is never refused by `concurrent: 1`", async () => {
    const client = await newLicense({ rules: [perToken({ concurrent: 1 })] });
    const defaultHeaders = { "x-quota-client": client, "x-quota-token": "t" };
    const { chat } = new OpenAI({ baseURL: `${gate.url}/v1`, apiKey: "none", maxRetries: 0, defaultHeaders });
    for (const _ of range(10)) {
      model.answer = (_, response) => response.writeHead(500).end("{}");
      await expect(chat.completions.create(CHAT)).rejects.toThrow(OpenAI.InternalServerError);
      model.answer = answerAsUsual;
      await chat.completions.create(CHAT);
      await chat.completions.stream(CHAT).done();
    }
    await expect.poll(() => amountsOf(client)).toHaveLength(30);
  });

  test("SIGTERM in mid-stream charges the stream, and exits 0", async () => {
    const client = await newLicense();
    const own = await startGate("stopped", "--stop-seconds", "1");
    model.answer = (_, response) => response.writeHead(200, STREAM).write(chatDelta("x".repeat(40)));
    const reply = await open(client, { stream: true }, { at: own });
    const [code, cut] = await Promise.all([own.stop(), reply.text().catch((error) => error.message)]);
    expect([code, cut]).toEqual([0, "terminated"]);
    await expect.poll(() => callsOf(api, client)).toMatchObject([{ fields: { outputTokens: "10" } }]);
  });

  test("the calls of a broker's outage are counted once, though the gate is killed in it", async () => {
    const client = await newLicense();
    const killed = await startGate("outage");
    expect(await call(client, {}, { at: killed })).toBe("allowed");
    await expect.poll(() => amountsOf(client)).toHaveLength(1);
    // A frozen broker has these events in its socket, and confirms none.
    rabbit.signal("SIGSTOP");
    for (const _ of range(3)) await call(client, {}, { at: killed });
    await killed.stop("SIGKILL");
    expect(readdirSync(join(folder.path, "outage"))).not.toEqual([]);
    const next = await startGate("outage");
    onTestFinished(() => next.stop());
    for (const _ of range(3)) await call(client, {}, { at: next });
    await rabbit.restart();
    await expect.poll(() => readdirSync(join(folder.path, "outage"))).toEqual([]);
    await expect.poll(() => amountsOf(client)).toEqual(range(7).map(() => GPT.aToken));
    expect((await api.call("usage", { params: { id: client } })).quota.used).toBe("0.028");
  });
});

test("the README's two commands spend a budget with no broker, and --data keeps it spent", async () => {
  const [, devLine, script] = /^npx quota dev (.*--upstream.*)\nnode (.*)$/m.exec(readFileSync("README.md", "utf8"));
  const [{ path: data, remove }, MODEL_PORT] = [scratchFolder(), await freePort()];
  onTestFinished(remove);
  const args = [...devLine.replace(":8000", `:${MODEL_PORT}`).split(" "), "--data", data];
  for (const calls of [4, 0]) {
    const dev = await quotaDev({}, ...args);
    onTestFinished(() => dev.stop());
    const { stdout } = await promisify(execFile)(process.execPath, [script], {
      env: { GATE_URL: dev.gate, MODEL_PORT },
    });
    expect(stdout).toMatch(
      new RegExp(`^(Call \\d: Hello!.*\\n){${calls}}429 Quota exceeded: license acme used 0.05 of 0.05`),
    );
    expect((await callsOf(connect({ url: dev.url }), "acme")).map(({ aToken }) => aToken)).toEqual(
      range(4).map(() => "0.0125"),
    );
    expect(await dev.stop()).toBe(0);
  }
});
