import { generateKeyPair, UnsecuredJWT } from "jose";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { ROUTES } from "../../lib/contract/routes.ts";
import { startProvider } from "../support/openid-provider.ts";
import { acme, NOW } from "../support/samples.ts";
import { stackWith } from "../support/stack.ts";
import { holderOf, linkTo, visitor, WITH_LINKS } from "../support/visitors.ts";
import { intercept } from "../support/wire.ts";

const provider = await startProvider();
afterAll(provider.stop);

const BOTH_ON = { ...WITH_LINKS, ...provider.settings };
const claimsOf = (user, changes = {}) => ({ ...provider.claims(user, NOW), ...changes });
const signedIn = async (stack, user, changes) =>
  visitor(stack, `Bearer ${await provider.sign(claimsOf(user, changes))}`);

// These lists are written out, so that a route is never opened to anyone by a change that nobody has looked at.
const words = (text) => text.trim().split(/\s+/);
const READS = words(`health caller status check explain search token usage report overview outlook history periods
  listLicenses getLicense listGrants listBlocks listBlocksWithNotes listClients listStatements listCalls listParked listLinks`);
const ACTIONS = words("block unblock grant revoke close replay showParked link unlink");
const OF_ANY_LINK = words("customer customerDays customerLimits customerBlocks customerCalls");
const OF_LICENSE_LINK = [...OF_ANY_LINK, "customerStatements"];

/** The routes that let a caller in. One that then refuses the empty request has still let them in. */
async function routesOpenTo({ send, pause }) {
  const open = [];
  for (const [name, { method, path }] of Object.entries(ROUTES)) {
    await pause?.();
    const { status } = await send(path.replace(/\{\w+\}/g, "unknown"), { method });
    expect(status, name).toBeLessThan(429);
    if (status !== 401 && status !== 403) open.push(name);
  }
  return open.sort();
}

test("every route, with every kind of caller", async () => {
  const stack = await stackWith([acme()], { environment: BOTH_ON });
  const [ofLicense, revoked] = [await linkTo(stack), await linkTo(stack)];
  await stack.call("unlink", { params: { id: "acme", link: revoked.id } });
  const token = await provider.sign(claimsOf("operator"));
  const signed = { send: (path, init) => stack.fetch(new Request(`http://127.0.0.1${path}`, init)) };
  const callers = {
    nobody: [visitor(stack), []],
    "an AWS signature, which nothing has checked": [visitor(stack, "AWS4-HMAC-SHA256 Credential=admin/"), []],
    "an operator whose token has expired": [await signedIn(stack, "operator", { exp: NOW / 1000 }), []],
    "a user in no group": [await signedIn(stack, "outsider"), []],
    "a reader": [await signedIn(stack, "reader"), READS],
    "an operator": [await signedIn(stack, "operator"), [...READS, ...ACTIONS]],
    "a license's link": [ofLicense, OF_LICENSE_LINK],
    "a consumer's link": [await linkTo(stack, "acme", { consumer: "bot" }), OF_ANY_LINK],
    "a revoked link": [revoked, []],
    "a link's secret as a token": [visitor(stack, `Bearer ${ofLicense.secret}`), []],
    "a token as a link's secret": [visitor(stack, `Link ${token}`), []],
    "an administrator, at the signed API": [
      signed,
      Object.keys(ROUTES).filter((name) => !OF_LICENSE_LINK.includes(name)),
    ],
  };
  for (const [who, [caller, open]] of Object.entries(callers))
    expect(await routesOpenTo(caller), who).toEqual(open.toSorted());
});

test.each([
  ["only links are on", WITH_LINKS, [], OF_LICENSE_LINK],
  ["only sign-in is on", provider.settings, READS, []],
  ["both are off", {}, [], []],
])("while %s, a part that is off lets nobody in", async (_, environment, ofReader, ofLink) => {
  const before = await stackWith([acme()], { environment: BOTH_ON });
  const { secret } = await linkTo(before);
  const stack = await stackWith([], { environment: { ...environment, STAGE: before.STAGE } });
  expect(await routesOpenTo(await signedIn(stack, "reader"))).toEqual(ofReader.toSorted());
  expect(await routesOpenTo(holderOf(stack, secret))).toEqual(ofLink.toSorted());
  expect((await stack.visit(new Request("http://127.0.0.1/console/"))).status).toBe(ofReader.length > 0 ? 200 : 404);
});

test("no path or parameter takes an operator past the console's actions", async () => {
  const stack = await stackWith([acme()], { environment: BOTH_ON });
  await stack.send("a prompt that is no JSON");
  const [{ id }] = await stack.list("listParked");
  const operator = await signedIn(stack, "operator");
  expect(await operator.get(`/v1/parked/${id}`)).toMatchObject({ status: 200 });
  for (const query of ["reveal=true", "%72eveal=true", "reveal=false&reveal=true", "reveal"])
    expect(await operator.get(`/v1/parked/${id}?${query}`), query).toMatchObject({ status: 403 });
  for (const path of ["/v1/licenses/acme/grants/..", "/v1/licenses/acme/links/%2E%2E/..", "/v1/licenses/acme/"])
    expect([403, 404], path).toContain((await operator.send(path, { method: "DELETE" })).status);
});

describe("a token", () => {
  test("is refused if it is expired, unsigned, of another issuer or audience, or signed by another key", async () => {
    const stack = await stackWith([], { environment: BOTH_ON });
    const good = claimsOf("operator");
    const { privateKey: otherKey } = await generateKeyPair("RS256");
    const [header, , signature] = (await provider.sign(claimsOf("reader"))).split(".");
    const tokens = {
      expired: await provider.sign({ ...good, exp: NOW / 1000 - 1 }),
      "with no expiry": await provider.sign({ ...good, exp: undefined }),
      "not valid yet": await provider.sign({ ...good, nbf: NOW / 1000 + 60 }),
      unsigned: new UnsecuredJWT(good).encode(),
      "of another issuer": await provider.sign({ ...good, iss: `${provider.issuer}/other` }),
      "for another audience": await provider.sign({ ...good, aud: "another-app" }),
      "signed by another key": await provider.sign(good, otherKey),
      "signed by an unknown key": await provider.sign(good, otherKey, { kid: "second" }),
      "signed with the public key as a secret": await provider.sign(good, Buffer.from(provider.publicModulus), {
        alg: "HS256",
      }),
      "changed after it was signed": [header, Buffer.from(JSON.stringify(good)).toString("base64url"), signature].join(
        ".",
      ),
      "no token at all": "x",
    };
    for (const [what, token] of Object.entries(tokens))
      expect(await visitor(stack, `Bearer ${token}`).get("/v1/caller"), what).toMatchObject({
        status: 401,
        code: "signed-out",
      });
    expect(await (await signedIn(stack, "operator")).get("/v1/caller")).toEqual({
      status: 200,
      name: "operator@example.com",
      role: "operator",
    });
  });

  test("gives a role only for a group's whole name, in the claim that the settings name", async () => {
    const stack = await stackWith([], { environment: { ...BOTH_ON, OIDC_GROUPS_CLAIM: "cognito:groups" } });
    const roleOf = async (groups) => {
      const { role, code } = await (await signedIn(stack, "operator", { "cognito:groups": groups })).get("/v1/caller");
      return role ?? code;
    };
    expect(await roleOf(["quota-readers", "quota-operators"])).toBe("operator");
    expect(await roleOf("quota-readers")).toBe("reader");
    for (const groups of [undefined, [], "not-quota-operators", ["Quota-Operators"], { "quota-operators": true }])
      expect(await roleOf(groups)).toBe("no-group");
  });

  test("names its user in the history, and says if the provider has not verified the address", async () => {
    const stack = await stackWith([acme()], { environment: BOTH_ON });
    const grant = async (id, changes) =>
      (await signedIn(stack, "operator", changes)).call("grant", {
        params: { id: "acme" },
        body: { id, aToken: 1, note: "n" },
      });
    await grant("first");
    await grant("second", { email: "another@example.com", email_verified: false });
    await expect(grant("third", { email: undefined })).rejects.toThrow("no e-mail address");
    const grants = (await stack.list("history", { id: "acme" })).filter(({ type }) => type === "grant");
    expect(grants.map(({ by }) => by)).toEqual(["another@example.com (unverified)", "operator@example.com"]);
  });

  test("cannot be checked while the provider is down, unless its keys were read before", async () => {
    const [warm, cold] = [
      await stackWith([], { environment: BOTH_ON }),
      await stackWith([acme()], { environment: BOTH_ON }),
    ];
    const askAt = async (stack) => (await signedIn(stack, "reader")).get("/v1/caller");
    await askAt(warm);
    provider.state.isDown = true;
    onTestFinished(() => Object.assign(provider.state, { isDown: false }));
    expect(await askAt(cold)).toMatchObject({ status: 503, code: "sign-in-down" });
    expect(await askAt(warm)).toMatchObject({ status: 200 });
    expect(await (await linkTo(cold)).get("/v1/customer")).toMatchObject({ status: 200 });
    provider.state.isDown = false;
    expect(await askAt(cold)).toMatchObject({ status: 200 });
  });
});

test("a request that is too large, or has no valid credential, is refused without a read of the tables", async () => {
  const reads = [];
  const adapt = (name, platform) =>
    name === "console"
      ? { ...platform, dynamo: intercept(platform.dynamo, (call, send) => reads.push(call) && send()) }
      : platform;
  const stack = await stackWith([acme()], { environment: BOTH_ON, adapt });
  for (const caller of [visitor(stack), await signedIn(stack, "operator"), await linkTo(stack)]) {
    const response = await caller.send("/v1/check", { method: "POST", body: "x".repeat(100_001) });
    expect(await response.json()).toMatchObject({ status: 413, detail: expect.stringContaining("100000 bytes") });
  }
  for (const authorization of [undefined, "Bearer x", "Link x", `Link ${"a".repeat(9000)}`])
    expect(await visitor(stack, authorization).get("/v1/customer")).toMatchObject({ status: 401 });
  expect(reads).toEqual([]);
});

test("the pages hold no data, send no referrer, and may call only their own server and the provider", async () => {
  const stack = await stackWith([], { environment: BOTH_ON });
  const get = (path) => stack.visit(new Request(`http://127.0.0.1${path}`));
  for (const [path, script, origins] of [
    ["/console/", "staff.js", ["'self'", provider.issuer]],
    ["/console/license?id=acme", "staff.js", ["'self'", provider.issuer]],
    ["/console/usage", "customer.js", ["'self'"]],
  ]) {
    const response = await get(path);
    expect(await response.text()).toContain(`src="${script}"`);
    expect(Object.fromEntries(response.headers)).toMatchObject({
      "referrer-policy": "no-referrer",
      "cache-control": "no-store",
    });
    const [, allowed] = /connect-src (.*?);/.exec(response.headers.get("content-security-policy"));
    expect(new Set(allowed.split(" "))).toEqual(new Set(origins));
  }
  expect((await get("/console")).headers.get("location")).toBe("/console/");
  for (const path of [
    "/",
    "/v1/status",
    "/console/..%5C..%5Cpackage.js",
    "/console/page/missing.js",
    "/console/missing.js",
  ])
    expect((await get(path)).status, path).toBe(404);
});
