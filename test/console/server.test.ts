import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { listen } from "../../lib/base/network.ts";
import { startConsole } from "../../lib/console/server/console.ts";
import { PAGE_FOLDER } from "../../lib/console/server/folder.ts";
import { pageHtml } from "../../lib/console/server/pages.ts";
import { devServer } from "../../lib/local/servers.ts";
import { quota } from "../support/cli.ts";
import { signedConsole } from "../support/signed-console.ts";

/** Unlike `fetch`, it sends any header, and the path as it is. */
async function send(address: string, line: string, headers = {}, body = "") {
  const [method, path] = line.split(" ");
  const { hostname, port } = new URL(address);
  const sent = request({ hostname, port, method, path, headers: { "content-length": body.length, ...headers } });
  const [response] = await once(sent.end(body), "response");
  const answer = await text(response);
  const problem = response.headers["content-type"] === "application/problem+json" ? JSON.parse(answer) : {};
  return { status: response.statusCode, headers: response.headers, body: answer, ...problem };
}

const secretOf = (address: string) => new URL(address).hash.replace("#secret=", "");
const bearerOf = (address: string) => ({ authorization: `Bearer ${secretOf(address)}` });

async function recordingConsole(answer = () => Response.json({})) {
  const passedOn = [];
  const { address, stop } = await startConsole(0, async (path, init) => {
    passedOn.push({ path, ...init });
    return answer();
  });
  onTestFinished(stop);
  const call = (line, headers = {}, body = "") => send(address, line, { ...bearerOf(address), ...headers }, body);
  return { address, passedOn, call };
}

const FOREIGN = [
  { origin: "https://example.invalid" },
  { origin: "http://127.0.0.1:1" },
  { origin: "null" },
  { "sec-fetch-site": "cross-site" },
  { "sec-fetch-site": "same-site" },
  { host: "rebound.invalid" },
  { host: "127.0.0.1.rebound.invalid", origin: "http://127.0.0.1.rebound.invalid" },
];

describe("the console's server", () => {
  test("has a secret of its own each run, in the part of its address that is sent nowhere", async () => {
    const [first, second] = [await recordingConsole(), await recordingConsole()];
    expect(first.address).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/#secret=[\w-]{32}$/);
    expect(await first.call("GET /api/v1/status", bearerOf(second.address))).toMatchObject({ status: 401 });
  });

  test("passes on a call's path, query and body, and none of the browser's headers", async () => {
    const { address, call, passedOn } = await recordingConsole();
    const own = { origin: new URL(address).origin, "sec-fetch-site": "same-origin", cookie: "a=b" };
    expect(await call("POST /api/v1/licenses/-/grants?id=a%2F..%25", own, '{"id":"g"}')).toMatchObject({ status: 200 });
    expect(passedOn).toEqual([
      {
        path: "/v1/licenses/-/grants?id=a%2F..%25",
        method: "POST",
        headers: { "content-type": "application/json" },
        body: '{"id":"g"}',
      },
    ]);
  });

  test.each(["", "Bearer", "Bearer wrong"])("refuses a call whose authorization is '%s'", async (authorization) => {
    const { call, passedOn } = await recordingConsole();
    expect(await call("GET /api/v1/status", { authorization })).toMatchObject({ status: 401, code: "wrong-secret" });
    expect(passedOn).toEqual([]);
  });

  test.each(FOREIGN)("refuses a call with the secret and %o", async (headers) => {
    const { call, passedOn } = await recordingConsole();
    const refusal = await call("POST /api/v1/parked/replay", headers);
    expect(refusal).toMatchObject({ status: 403, code: "foreign-origin" });
    expect(refusal.headers).not.toHaveProperty("access-control-allow-origin");
    expect(passedOn).toEqual([]);
  });

  test.each([
    "POST /api/dev/events",
    "PUT /api/v1/licenses/acme",
    "DELETE /api/v1/licenses/acme",
    "DELETE /api/v1/licenses/acme/grants/..",
    "DELETE /api/v1/licenses/acme%3F/grants/g",
    "GET /api/v1/licenses/..%2Fparked%2F1",
    "GET /api//example.invalid/v1/status",
    "GET /api/v1/parked/1?reveal=true",
    "GET /api/v1/parked/1?%72eveal=true",
  ])("does not pass on %s", async (line) => {
    const { call, passedOn } = await recordingConsole();
    expect(await call(line)).toMatchObject({ status: 404, code: "not-passed-on" });
    expect(passedOn).toEqual([]);
  });

  test("names its limit on a body", async () => {
    const { call } = await recordingConsole();
    expect(await call("POST /api/v1/explain", {}, "x".repeat(100_001))).toMatchObject({
      status: 413,
      detail: expect.stringContaining("100000 bytes"),
    });
  });

  test("lets nothing that the API answers pass for a page or a redirect", async () => {
    const headers = { "content-type": "text/html", location: "https://example.invalid", "set-cookie": "a=b" };
    const { call } = await recordingConsole(() => new Response("<b>", { headers }));
    const answer = await call("GET /api/v1/status");
    expect(answer.headers).toMatchObject({ "content-type": "application/json", "cache-control": "no-store" });
    expect(answer.headers.location ?? answer.headers["set-cookie"]).toBeUndefined();
  });

  test("serves the page at any view's address, with no secret in it and under a strict policy", async () => {
    const { address } = await recordingConsole();
    for (const path of ["/", "/license?id=.."]) {
      const { body, headers } = await send(address, `GET ${path}`, { "sec-fetch-site": "cross-site" });
      expect(body).toBe(pageHtml("local"));
      expect(headers).toMatchObject({ "referrer-policy": "no-referrer", "x-content-type-options": "nosniff" });
      expect(headers["content-security-policy"]).toMatch(
        /default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
      );
      expect(headers["content-security-policy"]).not.toMatch(/unsafe|http|\*/);
    }
    expect(await send(address, "GET /../../package.json")).toMatchObject({ status: 404 });
    expect(await send(address, "GET /", { host: "rebound.invalid" })).toMatchObject({ status: 403 });
  });
});

describe("with AWS's credentials", () => {
  async function signed() {
    const served = await signedConsole(() => Response.json({}));
    return { ...served, call: (line) => send(served.address, line, bearerOf(served.address)) };
  }

  test("missing, expired and unknown ones are named, and renewed ones need no restart", async () => {
    const { call, signInAs } = await signed();
    for (const [key, words] of [
      [undefined, "are missing"],
      ["expired", "have expired."],
      ["stranger", "AWS refused"],
    ]) {
      if (key) signInAs(key);
      expect(await call("GET /api/v1/status")).toMatchObject({
        code: "credentials",
        detail: expect.stringContaining(words),
      });
    }
    signInAs("admin");
    expect(await call("POST /api/v1/parked/replay")).toMatchObject({ status: 200 });
  });

  test("a reader may read, and is told that an action is beyond the policy", async () => {
    const { call, signInAs } = await signed();
    signInAs("reader");
    expect(await call("GET /api/v1/licenses/acme/outlook")).toMatchObject({ status: 200 });
    expect(await call("POST /api/v1/parked/replay")).toMatchObject({ status: 403, code: "read-only" });
  });

  test("an API that does not answer is not taken for a fault of theirs", async () => {
    const { call, signInAs, stopApi } = await signed();
    signInAs("admin");
    stopApi();
    expect(await call("GET /api/v1/status")).toMatchObject({ status: 502, code: "unreachable" });
  });
});

test.each(FOREIGN)("dev's own API, which needs no secret, refuses %o", async (headers) => {
  const reached = [];
  const server = devServer(
    { fetch: async () => Response.json(reached.push("api")) },
    async () => void reached.push("queue"),
  );
  onTestFinished(() => server.close().closeAllConnections());
  const url = await listen(server, 0);
  for (const line of ["POST /dev/events", "GET /v1/status"])
    expect(await send(url, line, headers)).toMatchObject({ status: 403 });
  expect(reached).toEqual([]);
  expect(await send(url, "GET /v1/status")).toMatchObject({ status: 200 });
});

test.each([
  [["--port", "http"], "--port: must be"],
  [["--url", "http://example.invalid"], "must start with https://"],
])("quota console %s is wrong usage", async (args, words) => {
  expect(await quota(["console", ...args])).toMatchObject({ code: 2, stderr: expect.stringContaining(words) });
});

test.each(["local", "staff", "customer"])(
  "the script of the %s page's first screen is under 150 KB gzipped",
  (page) => {
    const parts = [`${page}.js`, ...readdirSync(PAGE_FOLDER).filter((name) => name.startsWith("chunk-"))];
    const bytes = parts.reduce((sum, name) => sum + gzipSync(readFileSync(join(PAGE_FOLDER, name))).length, 0);
    expect(bytes).toBeLessThan(150_000);
  },
);
