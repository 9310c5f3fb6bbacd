import assert from "node:assert";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { createHistogram } from "node:perf_hooks";
import { setTimeout } from "node:timers/promises";
import { listen } from "../../lib/base/network.ts";
import { startDev } from "../../lib/local/dev.ts";
import { compileLicense } from "../../lib/model/catalog/license.ts";
import { withChannel } from "../../lib/receivers/broker.ts";
import { bindQueues } from "../../lib/receivers/topology.ts";
import { LOCAL_BROKER, ownTopology } from "../support/broker.ts";
import { quotaGate } from "../support/cli.ts";
import { clientsOf } from "../support/gate-samples.ts";
import { CHAT_USAGE } from "../support/model-server.ts";
import { range } from "../support/random.ts";
import { acme, CENTURY, perToken } from "../support/samples.ts";
import { scratchFolder } from "../support/scratch.ts";
import { Recorder } from "./calls.ts";
import { atLeast, atMost, median, timed } from "./figures.ts";
import { startLiteLlm } from "./litellm.ts";
import { snapshotServer } from "./sidecar.ts";
import { nodeServer, pauseFor, wrkWith } from "./wrk.ts";

const PATH = "/v1/chat/completions";
const ROUNDS = 3;
const STREAMS = Number(process.env.STREAMS ?? 2000);
const prompt = (parts = {}) =>
  JSON.stringify({
    model: "gpt-4o",
    messages: [{ role: "user", content: "A line of a prompt.\n".repeat(238) }],
    ...parts,
  });

const COMPLETION = { id: "chatcmpl-B9MHDbslfkBeAs8l4bebGdFOJ6PeG", created: 1799143200, model: "gpt-4o-2024-08-06" };
const REPLY = JSON.stringify({
  ...COMPLETION,
  object: "chat.completion",
  choices: [
    { index: 0, message: { role: "assistant", content: "A line of a reply.\n".repeat(40) }, finish_reason: "stop" },
  ],
  usage: { ...CHAT_USAGE, total_tokens: 1200 },
});
const MODEL = `const server = require("node:http").createServer((request, response) => request.resume().on("end", () =>
  response.setHeader("content-type", "application/json").end(${JSON.stringify(REPLY)})));`;

const barePipe = (upstream: string) => `const http = require("node:http");
const agent = new http.Agent({ keepAlive: true });
const server = http.createServer((request, response) => {
  const options = { agent, host: "127.0.0.1", port: ${new URL(upstream).port}, method: request.method, path: request.url, headers: request.headers };
  request.pipe(http.request(options, (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers))).on("error", () => response.destroy()));
});`;

/** Gives `work` a broker's names, a folder, and `own`, which has a server stopped at the end. */
async function withSetting(work) {
  const [broker, folder, running] = [await ownTopology(LOCAL_BROKER), scratchFolder(), []];
  const own = (server) => running.unshift(server) && server;
  async function startGate(QUOTA_URL: string, upstream: string, ...args) {
    const gate = own(
      await quotaGate(
        { ...broker.env, QUOTA_URL },
        "--upstream",
        upstream,
        "--spool",
        join(folder.path, "spool"),
        ...args,
      ),
    );
    while (!(await fetch(`${gate.url}/health`)).ok) await setTimeout(100);
    return gate;
  }
  /** A gate that reserves nothing needs only snapshots. Its events stay in the queue. */
  async function startGateAlone(upstream: string) {
    await bindQueues(LOCAL_BROKER, [broker.topology.gates]);
    const api = snapshotServer({ licenses: clientsOf(1), blocks: [], stage: broker.env.STAGE });
    own({ stop: () => api.close().closeAllConnections() });
    return startGate(await listen(api, 0), upstream, "--no-reserve");
  }
  try {
    return await work({ broker, folder, own, startGate, startGateAlone });
  } finally {
    for (const server of running) await server?.stop();
    await broker.remove();
    folder.remove();
  }
}

async function eventsIn({ topology }) {
  const take = (channel) => Promise.all(range(100).map(() => channel.get(topology.usage.queue, { noAck: true })));
  let events = 0;
  for (let messages = [true]; messages.length > 0; ) {
    messages = (await withChannel(LOCAL_BROKER, take)).filter(Boolean);
    for (const { content } of messages) events += String(content).split('"aToken":"0.004"').length - 1;
  }
  return events;
}

export const inLineCalls = () =>
  withSetting(async ({ broker, folder, own, startGateAlone }) => {
    const model = own(await nodeServer(MODEL));
    const [gate, pipe] = [await startGateAlone(model.url), own(await nodeServer(barePipe(model.url)))];
    const liteLlm = own(await startLiteLlm(folder, model.url));
    const run = wrkWith(
      folder,
      `wrk.method, wrk.body = "POST", [==[${prompt()}]==]
      wrk.headers["content-type"], wrk.headers["x-quota-client"], wrk.headers["x-quota-token"] = "application/json", "bot", "t"`,
    );
    let answered = 0;
    async function wrk(url: string, pauseMs?: number) {
      const result = await run(url + PATH, pauseMs);
      assert.equal(result.refused, 0);
      if (url === gate.url) answered += result.requests;
      return result;
    }
    const servers = [gate, pipe, liteLlm].filter(Boolean);
    const rates = servers.map(() => []);
    for (const _ of range(1 + ROUNDS))
      for (const [index, { url }] of servers.entries()) rates[index].push((await wrk(url)).perSecond);
    const [ours, bare, theirs] = rates.map((rounds) => median(rounds.slice(1)));
    const pauseMs = await pauseFor(wrk, gate.url, ours / 2);
    const halves = [];
    for (const _ of range(ROUNDS))
      halves.push({ through: await wrk(gate.url, pauseMs), direct: await wrk(model.url, pauseMs) });
    const added = (name: string) => median(halves.map(({ through, direct }) => through[name] - direct[name]));
    await gate.stop();
    assert((await eventsIn(broker)) >= answered);
    return [
      `${ours.toFixed(0)} calls a second`,
      `${atLeast(ours / bare, 0.35)} of a bare pipe's ${bare.toFixed(0)}`,
      theirs ? `${atLeast(ours / theirs, 20, 1)} times LiteLLM's ${theirs.toFixed(0)}` : "LiteLLM is not installed",
      `at ${median(halves.map(({ through }) => through.perSecond)).toFixed(0)} a second it adds ${atMost(added("p50"), 1)} ms at p50, and ${atMost(added("p99"), 5)} ms at p99`,
    ].join("; ");
  });

const [CHUNK_START, CHUNK_END] = `data: ${JSON.stringify({
  ...COMPLETION,
  object: "chat.completion.chunk",
  choices: [{ index: 0, delta: { content: "@NOW" }, logprobs: null, finish_reason: null }],
  usage: null,
})}\n\n`.split("NOW");

/** Each stream gets 30 chunks a second, spread evenly, whose text is the time. Plain sockets leave the most CPU to the pipe. */
const STREAMING_MODEL = `const streams = [];
const server = require("node:net").createServer({ noDelay: true }, (socket) => socket.on("error", () => {}).once("data", () => {
  socket.write("HTTP/1.1 200 OK\\r\\ncontent-type: text/event-stream\\r\\ntransfer-encoding: chunked\\r\\n\\r\\n");
  streams.push(socket);
}));
let [sent, last] = [0, performance.now()];
setInterval(() => {
  const now = performance.now();
  const due = Math.min(streams.length, Math.floor((now - last) * streams.length * 0.03));
  if (due > 0 || streams.length === 0) last = now;
  for (let n = 0; n < due; n++) {
    const event = ${JSON.stringify(CHUNK_START)} + process.hrtime.bigint() / 1000n + ${JSON.stringify(CHUNK_END)};
    streams[sent++ % streams.length].write(event.length.toString(16) + "\\r\\n" + event + "\\r\\n");
  }
}, 1);`;

async function streamThrough({ url, pid }) {
  const body = prompt({ stream: true });
  const request = `POST ${PATH} HTTP/1.1\r\nhost: gate\r\nx-quota-client: bot\r\ncontent-length: ${body.length}\r\n\r\n${body}`;
  const delays = createHistogram();
  const buffer = Buffer.alloc(65_536);
  function callback(length: number) {
    const now = Number(process.hrtime.bigint() / 1000n);
    for (const [, sentAt] of buffer.latin1Slice(0, length).matchAll(/@(\d+)"/g))
      delays.record(Math.max(1, now - sentAt));
  }
  const sockets = [];
  for (const _ of range(STREAMS)) {
    const socket = connect({ host: "127.0.0.1", port: new URL(url).port, onread: { buffer, callback } });
    await once(socket, "connect");
    socket.write(request);
    sockets.push(socket);
  }
  await setTimeout(4000);
  delays.reset();
  await setTimeout(8000);
  const megabytes = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1024;
  const result = { p99: delays.percentile(99) / 1000, megabytes, rate: delays.count / 8 / STREAMS };
  for (const socket of sockets) socket.destroy();
  return result;
}

export async function inLineStreams() {
  const measure = (isOurs: boolean) =>
    withSetting(async ({ own, startGateAlone }) => {
      const model = own(await nodeServer(STREAMING_MODEL));
      return streamThrough(isOurs ? await startGateAlone(model.url) : own(await nodeServer(barePipe(model.url))));
    });
  const rounds = [];
  for (const _ of range(ROUNDS)) rounds.push([await measure(true), await measure(false)]);
  const [p99, megabytes, rate] = ["p99", "megabytes", "rate"].map((name) =>
    [0, 1].map((side) => median(rounds.map((round) => round[side][name]))),
  );
  return [
    `${STREAMS} streams got ${rate[0].toFixed(1)} chunks a second each, and ${rate[1].toFixed(1)} through a bare pipe`,
    `p99 ${p99[0].toFixed(1)} ms against ${p99[1].toFixed(1)}, ${atMost(p99[0] / p99[1], 2)} times`,
    `${megabytes[0].toFixed(0)} MB against ${megabytes[1].toFixed(0)}, ${atMost(megabytes[0] / megabytes[1], 2)} times`,
  ].join("; ");
}

/** One call after another, through `dev` with AWS's delays on each request of the API to DynamoDB. */
export const inLineReservation = (endpoint: string) =>
  withSetting(async ({ broker, own, startGate }) => {
    const recorder = Object.assign(new Recorder(), { isDelayed: true });
    const adapt = (name, platform) =>
      name === "api" ? { ...platform, dynamo: recorder.tap(platform.dynamo) } : platform;
    const rules = [perToken({ aToken: 1e6 }), { ...perToken({ concurrent: 5 }), token: "concurrent" }];
    const licenses = [compileLicense(acme({ quotas: [{ ...CENTURY, aToken: 1e6 }], rules }))];
    const dev = own(
      await startDev({ environment: { ...broker.env, AWS_ENDPOINT_URL_DYNAMODB: endpoint }, port: 0, licenses, adapt }),
    );
    const model = own(await nodeServer(MODEL));
    const [plain, reserving] = [
      await startGate(dev.url, model.url, "--no-reserve"),
      await startGate(dev.url, model.url),
    ];
    async function timeOf({ url }, token: string) {
      const init = { method: "POST", headers: { "x-quota-client": "bot", "x-quota-token": token }, body: prompt() };
      const times = [];
      for (const _ of range(150))
        times.push(await timed(async () => assert.equal(await (await fetch(url + PATH, init)).text(), REPLY)));
      return median(times.slice(50));
    }
    const [without, reserved, finished] = [
      await timeOf(plain, "t"),
      await timeOf(reserving, "t"),
      await timeOf(reserving, "concurrent"),
    ];
    return `a reservation adds ${(reserved - without).toFixed(0)} ms at p50, and ${(finished - without).toFixed(0)} ms under a concurrent limit`;
  });
