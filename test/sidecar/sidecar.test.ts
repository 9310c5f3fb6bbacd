import { request } from "node:http";
import { setTimeout } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { iso } from "../../lib/base/time.ts";
import { freePort } from "../../lib/local/dynamodb-local.ts";
import { brokerLink } from "../../lib/sidecar/link.ts";
import { startSidecar } from "../../lib/sidecar/sidecar.ts";
import { ask } from "../support/ask.ts";
import { quota } from "../support/cli.ts";
import { block, clientsOf, throttle } from "../support/gate-samples.ts";
import { range } from "../support/random.ts";
import { signedApi } from "../support/signed-console.ts";

// The sidecar against a scripted API, with no broker. test/process/gateways.test.ts has the real ones.

const inAnHour = () => iso(Date.now() + 3_600_000);
const reserved = (parts = {}) =>
  Response.json({ allowed: true, id: "r-1", expiresAt: inAnHour(), remaining: [], ...parts }, { status: 201 });
const inFlight = () =>
  Response.json({ allowed: false, block: block({}, { reason: "Calls in flight" }) }, { status: 429 });
const problem = (status, code) =>
  Response.json({ type: "about:blank", title: "", status, code, detail: code }, { status });
/** As API Gateway answers when Lambda refuses an invocation. */
const shed = (status) => Response.json({ message: "Internal Server Error" }, { status });
const never = () => new Promise(() => {});
const RESERVING = { "x-quota-reserve": "5" };
const utf8 = (text) => Buffer.from(text).toString("latin1");

function held() {
  const hold = {};
  hold.promise = new Promise((resolve) => {
    hold.release = resolve;
  });
  return hold;
}

async function sidecarWith(blocks = [], { timeouts, isUp = true, ...options } = {}) {
  const api = { isUp, reserve: () => reserved(), bodies: [], released: [], logs: [] };
  const lists = {
    "/v1/blocks/clients": clientsOf(2, ["bot", "бот", "é"]),
    "/v1/blocks": blocks.map((each) => ({ ...each, version: 1 })),
  };
  async function transport(path, { method, body }) {
    if (!api.isUp) throw new Error("Cannot reach it.");
    if (method === "GET") return Response.json({ items: lists[path], next: null });
    if (method === "DELETE") {
      api.released.push(path);
      return Response.json({ id: "r-1", released: true });
    }
    expect(path).toBe("/v1/reservations?anyCase=true");
    api.bodies.push(JSON.parse(body));
    return api.reserve(JSON.parse(body));
  }
  const sidecar = await startSidecar({
    ...{ transport, link: brokerLink(`amqp://127.0.0.1:${await freePort()}`, "x"), host: "127.0.0.1", port: 0 },
    ...{ denyStatus: 429, replicas: 1, log: (line) => api.logs.push(line), ...options },
    timeouts: { silenceMs: 60_000, sheddingMs: 60_000, longestWaitMs: 60_000, probeMs: 20, ...timeouts },
  });
  const [{ url }, stop] = [sidecar, () => sidecar.stop(5000)];
  onTestFinished(stop);
  if (isUp) await expect.poll(async () => (await ask(`${url}/health`)).status, { interval: 10 }).toBe(200);
  const call = (headers = {}) => ask(url, { "x-quota-client": "bot", "x-quota-token": "t", ...headers });
  return {
    url,
    metricsUrl: sidecar.metricsUrl,
    stop,
    api,
    call,
    status: async (headers) => (await call(headers)).status,
  };
}

test("until its first snapshot it answers 503, and then /health gives its knowledge's age", async () => {
  const { url, api, status } = await sidecarWith([], { isUp: false });
  await expect.poll(() => api.logs).toContain("Snapshots: failing (Cannot reach it.)");
  expect([await status(), (await ask(`${url}/health`)).status]).toEqual([503, 503]);
  api.isUp = true;
  await expect.poll(status).toBe(200);
  expect((await ask(`${url}/health`)).body).toEqual({
    ready: true,
    ageSeconds: expect.any(Number),
    snapshotAgeSeconds: expect.any(Number),
    listening: false,
    reserving: null,
    failingClients: [],
  });
});

test("every request but GET /health is a question, and no client or an unknown one gets 403", async () => {
  const { url, call } = await sidecarWith();
  for (const [method, path] of [
    ["POST", "/health"],
    ["DELETE", "/v1/x?y"],
    ["GET", "/health/x"],
  ]) {
    expect((await ask(url + path, { "X-Quota-Client": "bot" }, method)).status).toBe(200);
    expect(await ask(url + path, {}, method)).toMatchObject({ status: 403, body: { error: { code: "no_client" } } });
  }
  expect(await call({ "x-quota-client": "who" })).toMatchObject({
    status: 403,
    body: { error: { code: "unknown_client" } },
  });
});

test("the metrics count the answers, and have no gauge of the in-line gate's", async () => {
  const { call, metricsUrl } = await sidecarWith([block({ token: "blocked" })], { metricsPort: 0 });
  for (const token of ["t", "t", "blocked"]) await call({ "x-quota-token": token });
  const metrics = await (await fetch(metricsUrl)).text();
  expect(metrics).toContain('quota_gate_requests_total{outcome="allowed"} 2\n');
  expect(metrics).toMatch(/^quota_gate_requests_total\{outcome="(?!allowed)\w+"\} 1$/m);
  expect(metrics).toMatch(/^quota_gate_listening 0$/m);
  expect(metrics).not.toMatch(/^quota_gate_spool/m);
});

test("a refusal has the deny status, the wait and OpenAI's body, which a header repeats as JSON", async () => {
  const message = 'Заметка "x"\r\nset-cookie: \\ $host \u007f 🙂';
  const blocks = [
    block({ token: "t" }, { message, until: inAnHour() }),
    block({ token: "long" }, { message: "🙂".repeat(900) }),
  ];
  const { call } = await sidecarWith(blocks, { denyStatus: 403 });
  const { status, headers, body } = await call();
  expect([status, body]).toEqual([403, { error: { message, type: "rate_limit_error", code: "manual" } }]);
  expect(headers).toMatchObject({
    "x-quota-status": "429",
    "x-should-retry": "false",
    "retry-after": expect.stringMatching(/^3\d{3}$/),
  });
  expect(JSON.parse(headers["x-quota-error"])).toEqual(body);
  const long = await call({ "x-quota-token": "long" });
  expect([long.body.error.message, long.headers["retry-after"]]).toEqual([blocks[1].message, undefined]);
  expect(long.headers["x-quota-error"].length).toBeLessThan(3200);
});

test("a field matches a per in any letter case, in UTF-8", async () => {
  const keyed = (field, value) => block({ key: { field, as: "text", value } });
  const { status } = await sidecarWith([keyed("endUser", "Zoë"), keyed("meta.Team", "a"), keyed("tokenId", "spent")]);
  const cases = [
    [{ "X-Quota-Field-ENDUSER": utf8("Zoë") }, 429],
    [{ "x-quota-field-enduser": utf8("zoë") }, 200],
    [{ "x-quota-field-meta.team": "a" }, 429],
    [{ "x-quota-token": "spent", "x-quota-field-tokenId": "fresh" }, 429],
    [{ "x-quota-client": utf8("бот") }, 200],
    [{ "x-quota-client": "é" }, 403],
  ];
  for (const [headers, expected] of cases) expect([headers, await status(headers)]).toEqual([headers, expected]);
});

test("a header's bytes that are not UTF-8 read as U+FFFD, as an event's do", async () => {
  const { status } = await sidecarWith([block({ key: { field: "endUser", as: "text", value: "Zo\uFFFD" } })]);
  const statuses = ["Zoë", "Zoé", utf8("Zoë")].map((name) => status({ "x-quota-field-enduser": name }));
  expect(await Promise.all(statuses)).toEqual([429, 429, 200]);
});

test("no number of other headers hides the question's", async () => {
  const { url } = await sidecarWith([block({ token: "t" })]);
  const padding = Object.fromEntries(range(3000).map((n) => [`a${n}`, "1"]));
  expect((await ask(url, { "x-quota-client": "bot", ...padding, "x-quota-token": "t" })).status).toBe(429);
});

test("no field's header stands in for the call's own", async () => {
  const { api, call } = await sidecarWith();
  const own = ["client", "tokenId", "nexus", "aToken", "seconds", "__proto__"].map((name) => [
    `x-quota-field-${name}`,
    "1",
  ]);
  await call({ ...RESERVING, ...Object.fromEntries(own), "x-quota-field-User": "u" });
  expect(api.bodies).toEqual([{ client: "bot", tokenId: "t", aToken: "5", user: "u" }]);
});

test.each([
  [{ "x-quota-reserve": "lots" }, "x-quota-reserve: must be a number from 0"],
  [{ "x-quota-reserve": "-1" }, "x-quota-reserve: must be a number from 0"],
  [{ ...RESERVING, "x-quota-seconds": "soon" }, "x-quota-seconds: must be"],
  [{ ...RESERVING, "x-quota-seconds": "0" }, "x-quota-seconds: must be"],
  [{ ...RESERVING, "x-quota-seconds": "3601" }, "x-quota-seconds: must be"],
  [{ "x-quota-token": ["t", "u"] }, "x-quota-token: must be sent once"],
  [{ "x-quota-nexus": utf8("я".repeat(129)) }, "x-quota-nexus: must be at most 256 bytes"],
])("a bad header gets 400 (%#)", async (headers, cause) => {
  const { call } = await sidecarWith();
  expect(await call(headers)).toMatchObject({
    status: 400,
    body: { error: { message: expect.stringContaining(cause) } },
  });
});

test("a reservation is answered with exactly 200, its id and OpenAI's headers", async () => {
  const { api, call } = await sidecarWith();
  const remaining = [
    { meter: "aToken", limit: "1000", remaining: "12.5", resetsAt: iso(Date.now() + 30.5 * 3_600_000) },
    { meter: "requests", limit: "10", remaining: "0", resetsAt: iso(0) },
  ];
  api.reserve = () => reserved({ remaining });
  expect(await call(RESERVING)).toMatchObject({
    status: 200,
    headers: {
      "x-quota-reservation": "r-1",
      "x-quota-remaining": "12.5",
      "x-ratelimit-limit-tokens": "1000",
      "x-ratelimit-remaining-tokens": "12",
      "x-ratelimit-reset-tokens": expect.stringMatching(/^30h\d\dm\d+s$/),
      "x-ratelimit-limit-requests": "10",
      "x-ratelimit-remaining-requests": "0",
      "x-ratelimit-reset-requests": "0s",
    },
  });
});

test("x-quota-seconds says how long to hold a reservation, and alone reserves nothing", async () => {
  const { api, status } = await sidecarWith();
  for (const headers of [RESERVING, {}]) expect(await status({ ...headers, "x-quota-seconds": "900" })).toBe(200);
  expect(api.bodies).toEqual([{ client: "bot", tokenId: "t", aToken: "5", seconds: 900 }]);
});

test("with 0.90 left in dollars, the headers on tokens are those of the meter `tokens`, or there are none", async () => {
  const { api, call } = await sidecarWith();
  const limitsGiven = async (...remaining) => {
    api.reserve = () => reserved({ remaining: remaining.map((each) => ({ ...each, resetsAt: iso(0) })) });
    const { headers } = await call(RESERVING);
    return Object.fromEntries(Object.entries(headers).filter(([name]) => /^x-(ratelimit|quota-remaining)/.test(name)));
  };
  const dollars = { meter: "aToken", limit: "0.9", remaining: "0.85" };
  expect(await limitsGiven({ meter: "tokens", limit: "5000", remaining: "4000" }, dollars)).toEqual({
    "x-quota-remaining": "0.85",
    "x-ratelimit-limit-tokens": "5000",
    "x-ratelimit-remaining-tokens": "4000",
    "x-ratelimit-reset-tokens": "0s",
  });
  expect(await limitsGiven(dollars, { meter: "concurrent", limit: "5", remaining: "4" })).toEqual({
    "x-quota-remaining": "0.85",
  });
});

test("calls in flight use up no throttle, and a throttled call reserves nothing", async () => {
  const { api, call, status } = await sidecarWith([throttle({ token: "t" }, 1)], { replicas: 2 });
  api.reserve = inFlight;
  expect(await call(RESERVING)).toMatchObject({
    status: 429,
    headers: { "retry-after": "1" },
    body: { error: { code: "calls_in_flight" } },
  });
  api.reserve = () => reserved();
  expect(await status(RESERVING)).toBe(200);
  const throttled = await call(RESERVING);
  expect([throttled.body.error.code, api.bodies.length]).toEqual(["throttled", 2]);
  expect(Number(throttled.headers["retry-after"])).toBeGreaterThan(60);
});

test.each([
  [404, "unknown-client", 403],
  [400, "invalid-request", 400],
  [429, "throttled-by-api-gateway", 429],
  [503, "unavailable", 200],
  [500, "internal", 200],
  [403, "forbidden", 200],
])("a reservation's %d %s is answered with %d", async (apiStatus, code, expected) => {
  const { api, status } = await sidecarWith();
  api.reserve = () => problem(apiStatus, code);
  expect(await status(RESERVING)).toBe(expected);
});

describe("a service that is", () => {
  test("down leaves the Gate to answer, and is logged once", async () => {
    const { api, status } = await sidecarWith([block({ token: "blocked" })]);
    api.isUp = false;
    for (const _ of range(2))
      expect([await status(RESERVING), await status({ ...RESERVING, "x-quota-token": "blocked" })]).toEqual([200, 429]);
    expect(api.logs.filter((line) => line.startsWith("Reservations"))).toHaveLength(1);
  });

  test("silent is waited for once, and is asked again when it answers a probe", async () => {
    const { api, status } = await sidecarWith([], { timeouts: { silenceMs: 100 } });
    api.reserve = never;
    for (const _ of range(5)) expect(await status(RESERVING)).toBe(200);
    expect(api.bodies.filter(({ aToken }) => aToken === "5")).toHaveLength(1);
    api.reserve = ({ aToken }) => (aToken === 0 ? reserved() : inFlight());
    await expect.poll(() => status(RESERVING)).toBe(429);
    expect(api.released).toContain("/v1/reservations/r-1");
  });

  test("working through a flood for longer than its allowed silence lets no call by", async () => {
    const { api, status } = await sidecarWith([], { timeouts: { silenceMs: 300 } });
    let queue = Promise.resolve();
    api.reserve = () => {
      queue = queue.then(() => setTimeout(30));
      return queue.then(inFlight);
    };
    const statuses = await Promise.all(range(40).map((n) => status({ ...RESERVING, "x-quota-token": `t${n % 4}` })));
    expect(new Set(statuses)).toEqual(new Set([429]));
  });

  test("shedding some calls while it answers others lets none by", async () => {
    const { api, call } = await sidecarWith();
    const slow = held();
    api.reserve = () => (api.bodies.length === 1 ? slow.promise : problem(503, "unavailable"));
    const answers = Promise.all(range(2).map(() => call(RESERVING)));
    await expect.poll(() => api.bodies.length).toBe(2);
    slow.release(inFlight());
    expect((await answers).map(({ body }) => body.error.code).sort()).toEqual(["busy", "calls_in_flight"]);
  });

  test.each([500, 503])("shedding 190 of 200 calls with API Gateway's %d lets none by", async (code) => {
    const { api, status } = await sidecarWith();
    api.reserve = () => (api.bodies.length <= 10 ? inFlight() : shed(code));
    expect(new Set(await Promise.all(range(200).map(() => status(RESERVING))))).toEqual(new Set([429]));
  });

  test("shedding every call for long is down, and busy again once it has answered", async () => {
    const { url, api, call, status } = await sidecarWith([], { timeouts: { sheddingMs: 200 } });
    for (const _ of range(2)) {
      api.reserve = () => shed(500);
      expect((await call(RESERVING)).body).toMatchObject({ error: { code: "busy" } });
      await expect.poll(() => status(RESERVING)).toBe(200);
      expect((await ask(`${url}/health`)).body.reserving).toBe(false);
      api.reserve = () => reserved();
      await call(RESERVING);
    }
  });

  test("failing for one license, and silent once, reserves for the others again, and /health says so", async () => {
    const { url, api, call, status } = await sidecarWith([], { timeouts: { silenceMs: 500 } });
    const [health, broken] = [
      async () => (await ask(`${url}/health`)).body,
      { ...RESERVING, "x-quota-client": utf8("é") },
    ];
    api.reserve = never;
    expect(await status(broken)).toBe(200);
    expect(await health()).toMatchObject({ ready: true, reserving: false });
    api.reserve = ({ client }) => (client === "é" ? problem(500, "internal") : reserved());
    const asked = api.bodies.length;
    await expect.poll(() => api.bodies.length).toBeGreaterThan(asked);
    for (const _ of range(2)) {
      expect((await call(RESERVING)).headers["x-quota-reservation"]).toBe("r-1");
      expect(await status(broken)).toBe(200);
    }
    expect(await health()).toMatchObject({ reserving: true, failingClients: ["é"] });
    expect(api.logs.filter((line) => line.startsWith("Reservations of"))).toHaveLength(1);
    api.reserve = () => reserved();
    await call(broken);
    expect(await health()).toMatchObject({ reserving: true, failingClients: [] });
  });

  test("silent for one license only is probed with the others' calls", async () => {
    const { api, call, status } = await sidecarWith([], { timeouts: { silenceMs: 100 } });
    api.reserve = ({ client }) => (client === "é" ? never() : reserved());
    expect(await status({ ...RESERVING, "x-quota-client": utf8("é") })).toBe(200);
    await expect
      .poll(async () => (await call(RESERVING)).headers["x-quota-reservation"], { timeout: 10_000 })
      .toBe("r-1");
  });

  test("stuck on one token's flood is still asked about another token", async () => {
    const { api, call } = await sidecarWith();
    const stuck = held();
    api.reserve = ({ tokenId }) => (tokenId === "t" ? stuck.promise.then(inFlight) : reserved());
    const flood = Promise.all(range(30).map(() => call(RESERVING)));
    await expect.poll(() => api.bodies.length).toBe(8);
    expect((await call({ ...RESERVING, "x-quota-token": "other" })).headers["x-quota-reservation"]).toBe("r-1");
    stuck.release();
    await flood;
  });

  test("too late for a call has its reservation released", async () => {
    const { api, call } = await sidecarWith([], { timeouts: { longestWaitMs: 100 } });
    const late = held();
    api.reserve = () => late.promise;
    expect(await call(RESERVING)).toMatchObject({ status: 429, headers: { "retry-after": "1" } });
    late.release(reserved());
    await expect.poll(() => api.released).toEqual(["/v1/reservations/r-1"]);
  });
});

test("a rotated credentials file is read again, for snapshots and for reservations", async () => {
  const { transport, signInAs } = await signedApi(({ method, url }) => {
    if (method === "POST") return reserved();
    return Response.json({ items: url.endsWith("/clients") ? clientsOf(2, ["bot"]) : [], next: null });
  });
  signInAs("expired");
  const { api, call, status } = await sidecarWith([], { transport, isUp: false });
  await expect.poll(() => api.logs.join()).toMatch(/Snapshots: failing.*403/);
  signInAs("admin");
  await expect.poll(status, { timeout: 20_000 }).toBe(200);
  expect((await call(RESERVING)).headers["x-quota-reservation"]).toBe("r-1");
});

test("a reservation whose caller has hung up is released", async () => {
  const { url, api } = await sidecarWith();
  const late = held();
  api.reserve = () => late.promise;
  const leaving = request(url, { headers: { "x-quota-client": "bot", ...RESERVING } })
    .on("error", () => undefined)
    .end();
  await expect.poll(() => api.bodies.length).toBe(1);
  leaving.destroy();
  // By the time that a later connection is answered, the hang-up has been seen.
  await ask(`${url}/health`);
  late.release(reserved());
  await expect.poll(() => api.released).toHaveLength(1);
});

test("on stopping it answers the question that it has, and takes no more", async () => {
  const { api, call, stop } = await sidecarWith();
  const late = held();
  api.reserve = () => late.promise;
  const asked = call(RESERVING);
  await expect.poll(() => api.bodies.length).toBe(1);
  const stopped = stop();
  await expect(call()).rejects.toThrow("ECONNREFUSED");
  late.release(reserved());
  expect((await asked).status).toBe(200);
  await stopped;
});

test.each([
  ["--deny-status 200", 2, "--deny-status: must be an HTTP status from 400"],
  ["--replicas 0", 2, "--replicas: must be a whole number"],
  ["--port 0", 1, "AMQP_URL: must be"],
])("quota gate %s is refused", async (args, code, cause) => {
  expect(await quota(["gate", ...args.split(" ")])).toMatchObject({ code, stderr: expect.stringContaining(cause) });
});
