import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { BOUNDS } from "../../lib/base/bounds.ts";
import { iso } from "../../lib/base/time.ts";
import { priceListSchema } from "../../lib/model/prices/prices.ts";
import { startSidecar } from "../../lib/sidecar/sidecar.ts";
import { ask } from "../support/ask.ts";
import { block, clientsOf } from "../support/gate-samples.ts";
import {
  answerAsUsual,
  CHAT_USAGE,
  CLAUDE,
  chatDelta,
  data,
  EMBEDDING,
  GPT,
  REPLIES,
  STREAM,
  startModelServer,
} from "../support/model-server.ts";
import { range } from "../support/random.ts";
import { scratchFolder } from "../support/scratch.ts";

// The in-line gate between real sockets, with a scripted API and broker. test/process/in-line.test.ts has the real ones.

const CHAT = "/v1/chat/completions";
const SECRET = "a secret prompt";
const chat = (parts = {}) => ({ model: GPT.model, messages: [{ role: "user", content: SECRET }], ...parts });
const soon = (read) => expect.poll(read, { interval: 10 });
const limitOn = (meter, limit, remaining) => ({ meter, limit, remaining, resetsAt: iso(Date.now() + 30_000) });

async function gateWith({ blocks = [], remaining = [], folder = scratchFolder(), base = "", ...inLine } = {}) {
  const model = await startModelServer();
  const api = { reserved: [], amended: [], onAmend: async () => undefined };
  const lists = {
    "/v1/blocks/clients": clientsOf(2, ["bot"]),
    "/v1/blocks": blocks.map((each) => ({ ...each, version: 1 })),
  };
  async function transport(path, { method, body }) {
    if (method === "GET") return Response.json({ items: lists[path], next: null, stage: "test" });
    const reservation = { id: "r-1", expiresAt: iso(Date.now() + 120_000) };
    (method === "POST" ? api.reserved : api.amended).push(JSON.parse(body));
    if (method === "POST") return Response.json({ ...reservation, allowed: true, remaining });
    await api.onAmend();
    return Response.json({ ...reservation, finished: true });
  }
  const [events, logs, broker] = [[], [], { isUp: true }];
  async function send(messages) {
    if (!broker.isUp) throw new Error("It is down.");
    for (const message of messages)
      events.push(
        ...String(message)
          .trim()
          .split("\n")
          .map((line) => JSON.parse(line)),
      );
  }
  const close = async () => undefined;
  const spool = join(folder.path, "spool");
  const sidecar = await startSidecar({
    ...{
      transport,
      host: "127.0.0.1",
      port: 0,
      metricsPort: 0,
      denyStatus: 429,
      replicas: 1,
      log: (line) => logs.push(line),
    },
    link: { subscribe: async (updater) => updater.onConnected() ?? { close }, sender: () => ({ send, close }) },
    inLine: {
      upstream: new URL(model.url + base),
      prices: priceListSchema.parse({}),
      pass: [],
      reserves: true,
      spool,
      ...inLine,
    },
  });
  await sidecar.ready;
  onTestFinished(async () => {
    await sidecar.stop(0);
    model.stop();
    folder.remove();
    expect(JSON.stringify([logs, events, api])).not.toContain(SECRET);
  });
  /** Sends a request, and returns it while it is under way. */
  function start(body, { path = CHAT, headers = {}, method = "POST" } = {}) {
    const identity = { "x-quota-client": "bot", "x-quota-token": "t" };
    const outgoing = request(sidecar.url, { path, method, headers: { ...identity, ...headers } }).on(
      "error",
      () => undefined,
    );
    return outgoing.end(typeof body === "object" && !Buffer.isBuffer(body) ? JSON.stringify(body) : body);
  }
  const open = async (...args) => (await once(start(...args), "response"))[0];
  async function call(...args) {
    const reply = await open(...args);
    return { status: reply.statusCode, headers: reply.headers, text: await text(reply) };
  }
  /** Stops the gate, so that a second event of one call could not come later. */
  async function onlyEvent() {
    await soon(() => events.length).toBeGreaterThan(0);
    await sidecar.stop(1000);
    expect(events).toHaveLength(1);
    return events[0];
  }
  return { ...sidecar, model, api, events, logs, broker, spool, start, open, call, onlyEvent };
}

describe("a call", () => {
  test.each([
    [CHAT, false, GPT],
    [CHAT, true, GPT],
    ["/v1/responses", false, GPT],
    ["/v1/responses", true, GPT],
    ["/v1/messages?beta=true", false, CLAUDE],
    ["/v1/messages", true, CLAUDE],
    ["/v1/embeddings", false, EMBEDDING],
  ])(
    "to %s (stream: %s) gets its reply unchanged, and gives one event at its price",
    async (path, stream, { model, aToken }) => {
      const gate = await gateWith();
      const { whole, events } = REPLIES[path.split("?")[0]];
      const before = Date.now();
      const reply = await gate.call({ model, stream, input: SECRET }, { path });
      expect(reply).toMatchObject({ status: 200, text: stream ? events({}).join("") : JSON.stringify(whole) });
      const event = await gate.onlyEvent();
      expect(event).toEqual({
        ...{ uuid: expect.stringMatching(/^[\da-f-]{36}$/), timestamp: expect.any(String), fromGate: true },
        ...{ client: "bot", tokenId: "t", nexus: model, reservationId: "r-1", status: 200, aToken, inputTokens: 1000 },
        cachedTokens: model === EMBEDDING.model ? 0 : 400,
        cacheWriteTokens: model === CLAUDE.model ? 100 : 0,
        outputTokens: model === EMBEDDING.model ? 0 : 200,
      });
      expect(Date.parse(event.timestamp)).toBeGreaterThanOrEqual(before);
      expect(gate.model.requests[0].url).toBe(path);
    },
  );

  test("is sent as it came, but that a stream is asked for its usage, which only a caller that asked gets", async () => {
    const gate = await gateWith();
    const plain = '{ "model": "gpt-4o", "seed": 12345678901234567890, "top_p": 1.0 }';
    await gate.call(plain);
    const hidden = await gate.call(
      '{"stream_options":{"include_usage":false,"x":1},"stream":true,"model":"gpt-4o","seed":12345678901234567890}',
    );
    const shown = await gate.call(chat({ stream: true, stream_options: { include_usage: true } }));
    expect(gate.model.requests.slice(0, 2).map(({ bytes }) => String(bytes))).toEqual([
      plain,
      '{"stream":true,"model":"gpt-4o","seed":12345678901234567890,"stream_options":{"include_usage":true,"x":1}}',
    ]);
    expect([hidden, shown].map((reply) => reply.text.includes("prompt_tokens"))).toEqual([false, true]);
    await soon(() => gate.events.map(({ aToken }) => aToken)).toEqual([GPT.aToken, GPT.aToken, GPT.aToken]);
  });

  test("takes its model from the body, its user from there or a header, and no count or status from a header", async () => {
    const gate = await gateWith();
    const forged = Object.fromEntries(
      "nexus reserve seconds field-status field-outputTokens field-aToken field-uuid field-nexus field-timestamp field-estimated"
        .split(" ")
        .map((name) => [`x-quota-${name}`, "forged"]),
    );
    await gate.call(chat({ user: "ann" }), {
      headers: { ...forged, "x-quota-field-Project": "p", authorization: "Bearer key" },
    });
    await gate.call(chat({ user: "ann" }), { headers: { "x-quota-field-user": "bob" } });
    await gate.call({ model: CLAUDE.model, metadata: { user_id: "cy" } }, { path: "/v1/messages" });
    await soon(() => gate.events.map(({ user }) => user)).toEqual(["ann", "bob", "cy"]);
    expect(gate.events[0]).toMatchObject({ project: "p", nexus: GPT.model, status: 200 });
    expect(JSON.stringify([gate.events, gate.api])).not.toContain("forged");
    expect(gate.model.requests[0].headers.authorization).toBe("Bearer key");
    expect(gate.model.requests.flatMap(({ headers }) => Object.keys(headers)).join()).not.toContain("x-quota");
  });

  test("reserves for its text and its output limit, and is told its own limits instead of the provider's", async () => {
    const gate = await gateWith({ remaining: [limitOn("aToken", "500", "12.5"), limitOn("requests", "60", "59")] });
    const padded = (parts) => JSON.stringify(chat(parts)).padEnd(4000);
    const { headers } = await gate.call(padded({ max_tokens: 100, n: 2 }));
    await gate.call(padded({}));
    const image = "A".repeat(16_000_000);
    await gate.call(chat({ a: { url: `data:image/png;base64,${image}` }, b: { type: "base64", data: image } }));
    // 1,000 × $2.50 + 200 × $10, and then 4,096 × $10, a million.
    expect(gate.api.reserved).toMatchObject([
      { nexus: GPT.model, inputTokens: 1000, outputTokens: 200, aToken: "0.0045", seconds: 120 },
      { outputTokens: 4096, aToken: "0.04346" },
      { inputTokens: expect.toSatisfy((tokens) => tokens < 50) },
    ]);
    expect(headers).toMatchObject({
      "x-request-id": "req-1",
      "x-quota-remaining": "12.5",
      "x-ratelimit-remaining-requests": "59",
    });
    expect(headers["x-ratelimit-limit-tokens"]).toBeUndefined();
  });

  test("with --no-reserve asks the API nothing, and an upstream that ends in /v1 gets no second one", async () => {
    const gate = await gateWith({ reserves: false, base: "/v1/" });
    await gate.call(chat());
    expect([(await gate.onlyEvent()).aToken, gate.api.reserved]).toEqual([GPT.aToken, []]);
  });

  test.each([false, true])(
    "under a concurrent limit (stream: %s) is kept alive, and finished before its end is sent",
    async (stream) => {
      const gate = await gateWith({ remaining: [limitOn("concurrent", "1", "0")], extendEveryMs: 20 });
      let received = "";
      const answering = new Promise((resolve) => Object.assign(gate.model, { answer: (...args) => resolve(args) }));
      gate.start(chat({ stream })).on("response", (reply) => reply.on("data", (chunk) => (received += chunk)));
      await soon(() => gate.api.amended).toContainEqual({ seconds: 120 });
      const finishing = new Promise((resolve) => {
        gate.api.onAmend = () => gate.api.amended.at(-1).finished && new Promise((release) => resolve(release));
      });
      answerAsUsual(...(await answering));
      const release = await finishing;
      await setTimeout(100);
      const ending = stream ? "[DONE]" : "usage";
      expect([received.includes(ending), gate.events]).toEqual([false, []]);
      release();
      await soon(() => received).toContain(ending);
      expect((await gate.onlyEvent()).aToken).toBe(GPT.aToken);
      expect(gate.api.amended.at(-1)).toEqual({ finished: true });
    },
  );
});

describe("what is not forwarded", () => {
  test("is refused with its cause, and gives no event", async () => {
    const gate = await gateWith({ blocks: [block({ nexus: "o1" }, { reason: "Denied", until: null })] });
    for (const [body, options, status, cause] of [
      [chat({ model: "o1" }), {}, 403, '"denied"'],
      [chat({ model: "my-llama" }), {}, 400, "has no price"],
      [chat({ model: "whisper-1" }), {}, 400, "has no price"],
      [chat({ model: undefined }), {}, 400, "model: is required"],
      [chat({ stream: "true" }), {}, 400, "stream: must be true or false"],
      [chat({ user: "u".repeat(1001) }), {}, 400, "user: must be text"],
      [chat({ fallbacks: ["o1"] }), {}, 400, "fallbacks: names other models"],
      [chat({ background: true }), { path: "/v1/responses" }, 400, "background: a background response"],
      ['{"model":"o1","x":["\\\\",{"y":"\\""}],"mod\\u0065l":"gpt-4o"}', {}, 400, "twice"],
      ['{"model":"gpt-4o","Model":"o1"}', {}, 400, "twice"],
      [`{"model":"gpt-4o","input":"${SECRET}`, {}, 400, "must be a JSON object"],
      [gzipSync(JSON.stringify(chat())), { headers: { "content-encoding": "gzip" } }, 400, "not compressed"],
      [chat({ input: Array(BOUNDS.callValues).fill(0) }), {}, 413, "JSON values"],
      [chat(), { path: `${CHAT}?model=o1` }, 400, "not in the query"],
      [chat(), { path: "/v1/batches" }, 400, "POST /v1/batches cannot be metered"],
      [chat(), { headers: { upgrade: "websocket", connection: "upgrade" } }, 400, "upgraded"],
      ...["/v1/files", "/v1/responses/r-1", CHAT, "/v1/models/../files", "/v1/models/%2E%2e/files"].map((path) => [
        undefined,
        { path, method: "GET" },
        400,
        "cannot be metered",
      ]),
      [chat(), { headers: { "x-quota-client": "who" } }, 403, "unknown_client"],
      [undefined, { path: "/v1/models", method: "GET", headers: { "x-quota-client": "" } }, 403, "no_client"],
    ]) {
      const reply = await gate.call(body, options);
      expect.soft(reply).toMatchObject({ status, text: expect.stringContaining(cause) });
      expect(reply.text).not.toContain(SECRET);
    }
    await gate.stop(1000);
    expect([gate.model.requests, gate.events, gate.api.reserved]).toEqual([[], [], []]);
  });

  test("a blocked client may list models, count tokens and use a path of --pass, and none is counted", async () => {
    const gate = await gateWith({ blocks: [block({ token: "t" })], pass: ["/tokenize", "/v1/moderations/*"] });
    expect((await gate.call(chat())).status).toBe(429);
    const lines = [
      "GET /v1/models?limit=5",
      "GET /v1/models/org%2Fm",
      "POST /v1/messages/count_tokens",
      "POST /tokenize",
      "POST /v1/moderations/x",
    ];
    for (const [method, path] of lines.map((line) => line.split(" ")))
      expect((await gate.call("{}", { method, path, headers: { "transfer-encoding": "chunked" } })).text).toBe(
        '{"data":[]}',
      );
    await gate.stop(1000);
    expect(gate.model.requests.map(({ method, url, bytes }) => `${method} ${url} ${bytes}`)).toEqual(
      lines.map((line) => `${line} {}`),
    );
    expect(gate.events).toEqual([]);
  });

  test("a body of 32 MB passes, and one past the limit gets 413 before it is sent", async () => {
    const gate = await gateWith();
    const body = JSON.stringify(chat({ stream: true, input: "\n".repeat(16_000_000) }));
    expect((await gate.call(body)).status).toBe(200);
    expect(gate.model.requests[0].body.input).toHaveLength(16_000_000);
    const tooLarge = { status: 413, text: expect.stringContaining(`${BOUNDS.callBytes} bytes`) };
    expect(
      await gate.call(Buffer.alloc(BOUNDS.callBytes + 1), { headers: { "transfer-encoding": "chunked" } }),
    ).toMatchObject(tooLarge);
    expect(await gate.call("{", { headers: { "content-length": BOUNDS.callBytes + 1 } })).toMatchObject(tooLarge);
  });
});

describe("nothing is free, and nothing is charged twice", () => {
  /** 400 bytes of request are 100 tokens. */
  const streamed = (parts) => JSON.stringify(chat({ stream: true, ...parts })).padEnd(400);
  /** 100 tokens in and 10 out, at $2.50 and $10 a million. */
  const ESTIMATED = { status: 200, estimated: true, inputTokens: 100, outputTokens: 10, aToken: "0.00035" };
  const FORTY_BYTES = chatDelta("x".repeat(40));
  /** Resolves with the model's side of the next call. */
  const held = ({ model }) =>
    new Promise((resolve) => Object.assign(model, { answer: (_, response) => resolve(response) }));

  test("a hang-up in a stream stops the model, and is charged an estimate", async () => {
    const gate = await gateWith();
    const [model, reply] = [held(gate), gate.open(streamed())];
    (await model).writeHead(200, STREAM).write(FORTY_BYTES);
    await once(await reply, "data");
    (await reply).destroy();
    await once(await model, "close");
    expect(await gate.onlyEvent()).toMatchObject(ESTIMATED);
  });

  test("Anthropic's stream that is cut off is charged its real input, and an estimate of its output", async () => {
    const gate = await gateWith();
    const events = REPLIES["/v1/messages"].events();
    gate.model.answer = (_, response) => response.writeHead(200, STREAM).end(events.slice(0, 5).join(""));
    await gate.call({ model: CLAUDE.model, stream: true }, { path: "/v1/messages" });
    // The start counts 1, and the 14 bytes after it 4. The input costs 665 millionths.
    expect(await gate.onlyEvent()).toMatchObject({
      estimated: true,
      cachedTokens: 400,
      outputTokens: 5,
      aToken: "0.00069",
    });
  });

  test("a hang-up just before the usage, or before a reply that is not streamed, is charged exactly", async () => {
    const gate = await gateWith();
    const events = REPLIES[CHAT].events({ stream_options: { include_usage: true } });
    const [model, reply] = [held(gate), gate.open(streamed())];
    (await model).writeHead(200, STREAM).write(events.slice(0, -2).join(""));
    await once(await reply, "data");
    (await reply).destroy();
    const [second, outgoing] = [held(gate), gate.start(chat())];
    await second;
    outgoing.destroy();
    await setTimeout(100);
    (await model).end(events.slice(-2).join(""));
    answerAsUsual({ path: CHAT }, await second);
    await soon(() => gate.events.map(({ aToken, estimated }) => [aToken, estimated])).toEqual(
      range(2).map(() => [GPT.aToken, undefined]),
    );
  });

  test("a hang-up before a stream has begun is charged its input", async () => {
    const gate = await gateWith();
    const [model, outgoing] = [held(gate), gate.start(streamed())];
    await model;
    outgoing.destroy();
    await setTimeout(100);
    (await model).writeHead(200, STREAM).flushHeaders();
    expect(await gate.onlyEvent()).toMatchObject({ ...ESTIMATED, outputTokens: 0, aToken: "0.00025" });
  });

  test.each([
    ["refuses", 429, (response) => response.writeHead(429).end(JSON.stringify({ usage: CHAT_USAGE }))],
    ["drops the connection", 502, (response) => response.destroy()],
  ])("a model that %s costs 0, and the event still ends the reservation", async (_, status, answer) => {
    const gate = await gateWith();
    gate.model.answer = (_, response) => answer(response);
    expect((await gate.call(streamed())).status).toBe(status);
    expect(await gate.onlyEvent()).toMatchObject({ status, aToken: "0", inputTokens: 0, reservationId: "r-1" });
  });

  test("a model that fails after its 200 breaks the caller's stream too, and is charged an estimate", async () => {
    const gate = await gateWith();
    gate.model.answer = (_, response) => response.writeHead(200, STREAM).write(FORTY_BYTES, () => response.destroy());
    const reply = await gate.open(streamed());
    let received = "";
    reply.on("data", (chunk) => (received += chunk));
    await expect(once(reply, "end")).rejects.toThrow("aborted");
    expect(received).toBe(FORTY_BYTES);
    expect(await gate.onlyEvent()).toMatchObject(ESTIMATED);
  });

  test("a reply with no usage is charged an estimate", async () => {
    const gate = await gateWith();
    gate.model.answer = (_, response) => response.end('{"usage":null}'.padEnd(40));
    await gate.call(streamed({ stream: false }));
    expect(await gate.onlyEvent()).toMatchObject(ESTIMATED);
  });

  test("a compressed reply is read, streamed or not", async () => {
    const gate = await gateWith();
    const events = (body) => REPLIES[CHAT].events(body).join("");
    const whole = JSON.stringify(REPLIES[CHAT].whole);
    for (const [encoding, compress] of Object.entries({
      gzip: gzipSync,
      deflate: deflateSync,
      br: brotliCompressSync,
    })) {
      gate.model.answer = ({ body }, response) =>
        response
          .writeHead(200, { ...(body.stream && STREAM), "content-encoding": encoding })
          .end(compress(body.stream ? events(body) : whole));
      expect([(await gate.call(chat())).text, (await gate.call(streamed())).text]).toEqual([whole, events({})]);
    }
    await soon(() => gate.events.map(({ aToken }) => aToken)).toEqual(range(6).map(() => GPT.aToken));
  });

  test("a reply of 20 MB is charged by the usage at its end", async () => {
    const gate = await gateWith();
    gate.model.answer = (_, response) =>
      response.end(
        `{"data":[${"0.5,".repeat(5_000_000)}0],"usage":${JSON.stringify(CHAT_USAGE)},"metadata":{"usage":"x"}}`,
      );
    expect((await gate.call(chat())).text.length).toBeGreaterThan(20_000_000);
    expect((await gate.onlyEvent()).aToken).toBe(GPT.aToken);
  });

  test("a slow reader holds the model back, so that the stream does not pile up, and then gets all of it", async () => {
    const gate = await gateWith();
    const [model, opening] = [held(gate), gate.open(streamed())];
    const response = (await model).writeHead(200, STREAM);
    const event = chatDelta("x".repeat(10_000));
    let sent = 0;
    const isDrained = () =>
      once(response, "drain", { signal: AbortSignal.timeout(500) }).then(
        () => true,
        () => false,
      );
    do sent++;
    while (sent < 10_000 && (response.write(event) || (await isDrained())));
    // The sockets' buffers hold some megabytes of the 100.
    expect(sent).toBeLessThan(4000);
    response.end(data({ choices: [], usage: CHAT_USAGE }));
    expect((await text(await opening)).length).toBe(sent * event.length);
    expect((await gate.onlyEvent()).aToken).toBe(GPT.aToken);
  });

  test("a stop lets a call finish, and cuts off and charges one that takes too long", async () => {
    const gate = await gateWith();
    const [slow, slowReply] = [held(gate), gate.open(streamed())];
    (await slow).writeHead(200, STREAM).write(FORTY_BYTES);
    const [quick, quickReply] = [held(gate), gate.call(chat())];
    await quick;
    const stopped = gate.stop(500);
    answerAsUsual({ path: CHAT }, await quick);
    expect((await quickReply).status).toBe(200);
    await expect(text(await slowReply)).rejects.toThrow("aborted");
    await stopped;
    expect(gate.events).toMatchObject([{ aToken: GPT.aToken }, ESTIMATED]);
  });
});

describe("the spool", () => {
  test("has a call's event before the caller has its whole reply, and is empty once the broker is back", async () => {
    const gate = await gateWith();
    gate.broker.isUp = false;
    await gate.call(chat());
    const [file] = readdirSync(gate.spool);
    const spooled = JSON.parse(readFileSync(join(gate.spool, file)));
    await soon(async () => (await ask(`${gate.url}/health`)).body).toMatchObject({ publishing: false, spoolFiles: 1 });
    gate.broker.isUp = true;
    expect([await gate.onlyEvent(), readdirSync(gate.spool)]).toEqual([spooled, []]);
  });

  test("sends what a gate of its stage has left, but for half a line, and touches no other file", async () => {
    const folder = scratchFolder();
    const name = (stage, at) => `${stage}.${at}.00000000-0000-4000-8000-000000000000.jsonl`;
    const others = [name("prod", 1), name("test", Date.now() + 60_000), "notes.jsonl"];
    for (const file of [name("test", 1), ...others]) folder.save(`spool/${file}`, `{"uuid":"${file}"}\n{"uuid":"ha`);
    const gate = await gateWith({ folder });
    expect([await gate.onlyEvent(), readdirSync(gate.spool).sort()]).toEqual([
      { uuid: name("test", 1) },
      others.sort(),
    ]);
  });

  test("while it cannot be written, calls are refused, and one that was under way is not lost", async () => {
    const gate = await gateWith();
    gate.broker.isUp = false;
    gate.model.answer = (...args) => {
      rmSync(gate.spool, { recursive: true });
      writeFileSync(gate.spool, "");
      answerAsUsual(...args);
    };
    expect((await gate.call(chat())).status).toBe(200);
    expect(await gate.call(chat())).toMatchObject({ status: 503, text: expect.stringContaining("no_spool") });
    expect((await ask(`${gate.url}/health`)).status).toBe(503);
    rmSync(gate.spool);
    mkdirSync(gate.spool);
    await soon(async () => (await ask(`${gate.url}/health`)).status).toBe(200);
    gate.broker.isUp = true;
    expect((await gate.onlyEvent()).aToken).toBe(GPT.aToken);
  });
});

test("the metrics count requests, tokens and money, on a port of their own", async () => {
  const gate = await gateWith();
  for (const model of [GPT.model, GPT.model, "unknown"]) await gate.call(chat({ model }));
  const lines = (await (await fetch(gate.metricsUrl)).text()).split("\n");
  expect(lines).toEqual(
    expect.arrayContaining(
      [
        'requests_total{outcome="allowed"} 2',
        'requests_total{outcome="no_price"} 1',
        'calls_total{usage="reported"} 2',
        'tokens_total{kind="cached"} 800',
        "atoken_total 0.008",
        'reservation_seconds_count{result="made"} 2',
        "calls_under_way 0",
        "spool_writable 1",
      ].map((line) => `quota_gate_${line}`),
    ),
  );
  expect((await gate.call(undefined, { method: "GET", path: "/metrics" })).status).toBe(400);
});
