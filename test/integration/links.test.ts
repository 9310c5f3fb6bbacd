import { Logger } from "@aws-lambda-powertools/logger";
import { describe, expect, test, vi } from "vitest";
import { encodeCursor } from "../../lib/base/cursor.ts";
import { DAY_MS, iso } from "../../lib/base/time.ts";
import { ROUTES } from "../../lib/contract/routes.ts";
import { linkSchema } from "../../lib/model/links/link.ts";
import { range } from "../support/random.ts";
import { acme, event, NOW, perToken, YEAR } from "../support/samples.ts";
import { foldingOften, stackWith } from "../support/stack.ts";
import { storedItems } from "../support/tables.ts";
import { linkTo, visitor, WITH_LINKS } from "../support/visitors.ts";
import { intercept } from "../support/wire.ts";

const environment = WITH_LINKS;
const DAYS = "from=2026-11-01&until=2027-02-01";
const INVALID = { status: 401, code: "invalid-link" };

describe("a link", () => {
  test("has its secret in the fragment, is listed without it, and stops when it is revoked", async () => {
    const stack = await stackWith([acme(), acme({ id: "other", consumers: [] })], { environment });
    const [link, kept] = [await linkTo(stack), await linkTo(stack, "acme", { consumer: "bot", days: 7 })];
    expect(link).toMatchObject({
      url: `https://usage.example.com/console/usage#secret=${link.secret}`,
      expiresAt: iso(NOW + 30 * DAY_MS),
    });
    expect(await link.get("/v1/customer")).toMatchObject({ status: 200, name: "acme" });
    await expect(stack.call("unlink", { params: { id: "other", link: link.id } })).rejects.toThrow("has no link");

    await stack.call("unlink", { params: { id: "acme", link: link.id } });
    expect(await link.get("/v1/customer")).toMatchObject(INVALID);
    expect(await stack.list("listLinks", { id: "acme" })).toEqual([
      { id: kept.id, consumer: "bot", createdAt: iso(NOW), expiresAt: iso(NOW + 7 * DAY_MS), by: "local" },
    ]);
    expect((await stack.list("history", { id: "acme" })).slice(0, 3)).toMatchObject([
      { type: "link-revoked", id: link.id },
      { type: "link", id: kept.id, consumer: "bot" },
      { type: "link", id: link.id },
    ]);
  });

  test("stops at the moment it expires", async () => {
    const stack = await stackWith([acme()], { environment });
    const link = await linkTo(stack, "acme", { days: 1 });
    await stack.runTo(NOW + DAY_MS - 1);
    expect(await link.get("/v1/customer")).toMatchObject({ status: 200 });
    await stack.runTo(NOW + DAY_MS);
    expect([await link.get("/v1/customer"), await stack.list("listLinks", { id: "acme" })]).toMatchObject([
      INVALID,
      [],
    ]);
  });

  test("stops when its license is deleted, and stays dead under a new license of that id even if its item is left", async () => {
    const stack = await stackWith([acme({ quotas: [] })], { environment });
    const link = await linkTo(stack);
    expect(await link.get("/v1/customer")).toMatchObject({ status: 200 });
    const { pk, sk } = (await storedItems(stack)).find(({ kind }) => kind === "links");
    const at = { table: "ledger", pk, sk };
    const item = await stack.db.read(at, linkSchema);

    await stack.call("deleteLicense", { params: { id: "acme" } });
    expect(await link.get("/v1/customer")).toMatchObject(INVALID);
    expect((await storedItems(stack)).filter(({ kind }) => kind === "links")).toEqual([]);

    await stack.runTo(NOW + DAY_MS);
    await stack.put(acme());
    await stack.db.write([{ at, put: item }]);
    expect(await link.get("/v1/customer")).toMatchObject(INVALID);
    const newer = await linkTo(stack);
    expect([await link.get("/v1/customer"), await newer.get("/v1/customer")]).toMatchObject([INVALID, { status: 200 }]);
    expect(await stack.list("listLinks", { id: "acme" })).toMatchObject([{ id: newer.id }]);
  });

  test("of a consumer stops when the consumer leaves, and stays dead if another takes its id", async () => {
    const both = acme({ consumers: [{ id: "bot" }, { id: "desk" }] });
    const stack = await stackWith([both], { environment });
    const [leaving, staying] = [
      await linkTo(stack, "acme", { consumer: "desk" }),
      await linkTo(stack, "acme", { consumer: "bot" }),
    ];
    for (const license of [acme(), both]) {
      await stack.put(license);
      expect([await leaving.get("/v1/customer"), await staying.get("/v1/customer")]).toMatchObject([
        INVALID,
        { status: 200 },
      ]);
      expect(await stack.list("listLinks", { id: "acme" })).toMatchObject([{ id: staying.id }]);
    }
    expect(await (await linkTo(stack, "acme", { consumer: "desk" })).get("/v1/customer")).toMatchObject({
      status: 200,
    });
  });

  test("is refused for what does not exist, for a consumer that was left empty, and while links are off", async () => {
    const stack = await stackWith([acme()], { environment });
    const problemOf = (on, id, body) =>
      on.request("POST", `/v1/licenses/${id}/links`, body).then((answer) => answer.json());
    expect(await problemOf(stack, "nobody")).toMatchObject({ status: 404 });
    expect(await problemOf(stack, "acme", { consumer: "desk" })).toMatchObject({
      status: 404,
      detail: "License acme has no consumer desk.",
    });
    for (const body of [
      { consumer: "" },
      { consumer: null },
      { consumers: "bot" },
      { days: 0 },
      { days: 367 },
      { days: 1.5 },
    ])
      expect(await problemOf(stack, "acme", body), JSON.stringify(body)).toMatchObject({ status: 400 });
    expect(await problemOf(await stackWith([acme()]), "acme")).toMatchObject({ status: 409, code: "links-off" });
    expect(await stack.list("listLinks", { id: "acme" })).toEqual([]);
  });

  test("has its secret in no item, no request to the tables and no log, even when they fail", async () => {
    const seen = [];
    for (const stream of [process.stdout, process.stderr])
      vi.spyOn(stream, "write").mockImplementation((line) => seen.push(String(line)));
    let isDown = false;
    const adapt = (_, platform) => ({
      ...platform,
      telemetry: { ...platform.telemetry, log: new Logger({ logLevel: "DEBUG" }) },
      dynamo: intercept(platform.dynamo, ({ body }, send) => {
        seen.push(body);
        return isDown ? Promise.reject(new Error(`Refused: ${body}`)) : send();
      }),
    });
    const stack = await stackWith([acme()], { environment, adapt });
    const link = await linkTo(stack);
    await link.get("/v1/customer");
    isDown = true;
    expect(await link.get("/v1/customer")).toMatchObject({ status: 503 });
    vi.restoreAllMocks();
    const everything = JSON.stringify([seen, await storedItems(stack)]);
    expect(everything).toContain("ERROR");
    expect(everything).not.toContain(link.secret.slice(-43));
  });
});

/** Every name that starts with "private" or "rival" is one that no link to `acme`, or to `bot`, may show. */
async function busyLicense() {
  const december = { id: "dec", from: "2026-12-01", until: "2027-01-01", aToken: 100 };
  const license = acme({
    name: "Acme Ltd",
    labels: { "private-label": "private-value" },
    keep: ["user"],
    meters: { pages: { sum: "pages" }, privateCost: { sum: "cost" }, rivalPages: { sum: "pages" } },
    quotas: [december, { ...YEAR, aToken: 1000 }],
    consumers: [{ id: "bot", clients: ["bot", "private-client"] }, { id: "rival" }],
    rules: [
      perToken({ aToken: 50 }, { interval: "day" }),
      { consumer: "bot", limits: [{ max: { pages: 20 }, interval: "day" }] },
      { consumer: "rival", limits: [{ max: { rivalPages: 9000 } }] },
      { nexus: "o1", limits: [{ max: { requests: 1 }, interval: "day" }] },
      {
        limits: [
          { max: { requests: 2 }, interval: "day", per: { field: "user" } },
          { max: { privateCost: 0 } },
          { max: { privateCost: 1 }, interval: "day", enforcement: "monitor" },
        ],
      },
    ],
  });
  const stack = await stackWith([license, acme({ id: "private-license", consumers: [{ id: "private-other" }] })], {
    environment,
  });
  const call = (parts) => event({ pages: 2, cost: 7, nexus: "gpt", timestamp: iso(NOW), ...parts });
  await stack.send(
    call({ uuid: "own-0", tokenId: "key-1", aToken: 30, timestamp: "2026-12-20" }),
    call({ uuid: "own-1", tokenId: "key-1", aToken: 60, client: "private-client" }),
    call({ uuid: "own-2", tokenId: "key-2", aToken: 5 }),
    ...range(2).map((n) =>
      call({ uuid: `rival-${n}`, client: "rival", tokenId: "rival-key", aToken: 111, user: "rival-user", nexus: "o1" }),
    ),
    call({ uuid: "private-call", client: "private-other", tokenId: "private-key" }),
  );
  const note = "private note";
  await stack.call("grant", { params: { id: "acme" }, body: { id: "private-order", aToken: 500, note } });
  await stack.call("correct", {
    body: { note, rows: [JSON.stringify(call({ uuid: "own-2", tokenId: "key-2", aToken: 4 }))] },
  });
  await stack.call("block", {
    body: { scope: { license: "acme", token: "key-2" }, note, message: "Rotate this key." },
  });
  await stack.call("block", { body: { scope: { license: "acme", consumer: "rival" }, note } });
  await stack.call("close", { params: { id: "acme" }, body: { from: "2026-12-01", until: "2027-01-01" } });
  return stack;
}

/** What a link gets from each of its routes, with and without each token that could be asked for. */
async function everyAnswer(link, tokens) {
  const paths = Object.values(ROUTES).flatMap(({ link: isForLinks, path, params: { shape } }) => {
    const queries = ["", ...(shape.token ? tokens.map((token) => `token=${token}`) : [])];
    return isForLinks ? queries.map((query) => `${path}?${query}&${shape.from ? DAYS : ""}`) : [];
  });
  const answers = [];
  for (const path of paths) answers.push(await link.pause().then(() => link.get(path)));
  expect(answers.map(({ status }) => status)).not.toContain(429);
  return answers;
}

describe("what a link shows", () => {
  test("of a license: its balance, days, limits, blocks, calls and statements, and nothing private", async () => {
    const link = await linkTo(await busyLicense());
    expect(await link.call("customer")).toMatchObject({
      name: "Acme Ltd",
      meters: ["pages", "rivalPages"],
      balance: { used: "286", limit: "1500", left: "1214", periodEndsAt: "2028-01-01T00:00:00.000Z", renews: false },
    });
    expect((await link.get(`/v1/customer/days?${DAYS}`)).items).toEqual([
      { day: "2026-12-20", used: { aToken: "30", requests: "1", pages: "2", rivalPages: "2" } },
      { day: "2027-01-05", used: { aToken: "286", requests: "4", pages: "8", rivalPages: "8" } },
    ]);
    expect(await link.list("customerLimits", { token: "key-1" })).toMatchObject([
      { limit: "50", used: "60", reached: true },
    ]);
    expect(await link.list("customerBlocks")).toContainEqual(
      expect.objectContaining({ scope: { token: "key-2" }, reason: "Manual", message: "Rotate this key." }),
    );
    expect((await link.get(`/v1/customer/calls?${DAYS}&token=key-2`)).items).toEqual([
      {
        uuid: "own-2",
        timestamp: iso(NOW),
        consumer: "bot",
        tokenId: "key-2",
        nexus: "gpt",
        aToken: "4",
        meters: { pages: "2", rivalPages: "2" },
      },
    ]);
    expect((await link.call("customerStatements")).items).toMatchObject([{ number: 1, used: "30", unused: "70" }]);

    const answers = await everyAnswer(link, ["key-1", "private-key"]);
    expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200]));
    expect(JSON.stringify(answers)).not.toMatch(/private|"(note|by|labels|local)"/);
  });

  test("of a consumer: only its own, and of the license's block only its reason and end", async () => {
    const stack = await busyLicense();
    const until = iso(NOW + DAY_MS);
    await stack.call("block", { body: { scope: { license: "acme" }, note: "n", message: "private message", until } });
    const link = await linkTo(stack, "acme", { consumer: "bot" });
    expect(await link.get("/v1/customer")).toMatchObject({
      name: "bot",
      meters: ["pages"],
      balance: null,
      limits: [{ scope: { consumer: "bot" }, meter: "pages", limit: "20", used: "4" }],
    });
    expect((await link.get(`/v1/customer/days?${DAYS}`)).items.at(-1)).toEqual({
      day: "2027-01-05",
      used: { aToken: "64", requests: "2", pages: "4" },
    });
    const { items: blocks } = await link.get("/v1/customer/blocks");
    expect(blocks.filter(({ of }) => of !== "own")).toEqual([
      { of: "license", reason: "Manual", until },
      { of: "some models", reason: "Limit reached", until: "2027-01-06T00:00:00.000Z" },
    ]);
    expect(blocks.flatMap(({ scope }) => scope ?? [])).toEqual([{ token: "key-1" }, { token: "key-2" }]);
    expect((await link.get(`/v1/customer/calls?${DAYS}`)).items.map(({ uuid }) => uuid)).toEqual([
      "own-0",
      "own-1",
      "own-2",
    ]);

    const answers = await everyAnswer(link, ["key-1", "rival-key", "private-key"]);
    expect(JSON.stringify(answers)).not.toMatch(/private|rival|Acme|"(111|222|286|1214|note|by)"/);
    expect(await everyAnswer(link, ["rival-key"])).toEqual(await everyAnswer(link, ["no-such-key"]));
  });

  test("of a token that has moved between consumers: nothing that the other consumer did with it", async () => {
    const stack = await busyLicense();
    await stack.send(
      event({ tokenId: "rival-key", aToken: 1 }),
      event({ client: "rival", tokenId: "key-2", aToken: 777 }),
    );
    const link = await linkTo(stack, "acme", { consumer: "bot" });
    expect(JSON.stringify(await everyAnswer(link, ["rival-key", "key-2"]))).not.toMatch(
      /"(111|22\d|777|781)"|rival-\d|Rotate/,
    );
  });

  test("of a token that has moved: no end user and no model of the other consumer, though their blocks still hold", async () => {
    const rules = [
      perToken({ requests: 1 }, { per: { field: "user" } }),
      { ...perToken({ requests: 1 }), nexus: "rival-model" },
    ];
    const stack = await stackWith([acme({ consumers: [{ id: "bot" }, { id: "rival" }], rules })], { environment });
    await stack.send(event({ client: "rival", tokenId: "k", user: "rival-user", nexus: "rival-model" }));
    await stack.runTo(NOW + 1000);
    await stack.send(event({ tokenId: "k", user: "own" }));
    const link = await linkTo(stack, "acme", { consumer: "bot" });
    expect(JSON.stringify(await everyAnswer(link, ["k"]))).not.toContain("rival");
    const partial = { scope: { token: "k" }, isPartial: true, reason: "Limit reached" };
    expect(await link.list("customerBlocks", { token: "k" })).toMatchObject([partial, partial, partial]);
  });

  test("of a monitored license: no meter and no limit, even if a limit has an enforcement of its own", async () => {
    const limits = [{ max: { cost: 9 } }, { max: { requests: 9 }, interval: "day", enforcement: "block" }];
    const license = acme({ enforcement: "monitor", meters: { cost: { sum: "cost" } }, rules: [{ limits }] });
    const stack = await stackWith([license], { environment });
    await stack.send(event({ cost: 7 }));
    const link = await linkTo(stack);
    expect(await link.call("customer")).toMatchObject({ meters: [], limits: [] });
    expect(JSON.stringify(await everyAnswer(link, []))).not.toContain("cost");
  });

  test("a limit that is inherited only where it is set, since a consumer's use does not say what is left of it", async () => {
    const rules = [{ limits: [{ max: { aToken: 1000 }, interval: "day" }] }];
    const stack = await stackWith([acme({ consumers: [{ id: "bot" }, { id: "rival" }], rules })], { environment });
    await stack.send(event({ tokenId: "k", aToken: 100 }), event({ client: "rival", aToken: 890 }));
    const [whole, own] = [await linkTo(stack), await linkTo(stack, "acme", { consumer: "bot" })];
    expect(await whole.list("customerLimits")).toMatchObject([{ scope: {}, limit: "1000", used: "990" }]);
    expect((await own.call("customer")).limits).toEqual([]);
    expect(await own.list("customerLimits", { token: "k" })).toEqual([]);
  });

  test("a key's blocks, and then its consumer's, come before those of the license's many end users", async () => {
    const rules = [{ limits: [{ max: { requests: 1 }, interval: "day", per: { field: "user" } }] }];
    const stack = await stackWith([acme({ consumers: [{ id: "bot" }, { id: "rival" }], rules })], { environment });
    await stack.send(event({ tokenId: "k" }), ...range(250).map((n) => event({ client: "rival", user: `user-${n}` })));
    const [ofKey, ofBot] = [{ token: "k" }, { consumer: "bot", nexus: "o1" }];
    for (const scope of [ofKey, ofBot, { consumer: "rival" }])
      await stack.call("block", { body: { scope: { license: "acme", ...scope }, note: "n" } });
    const [whole, own] = [await linkTo(stack), await linkTo(stack, "acme", { consumer: "bot" })];
    const firstPage = async (link, params) =>
      (await link.call("customerBlocks", { params })).items.map(({ scope }) => scope).filter(({ key }) => !key);
    expect(await firstPage(own, {})).toEqual([ofBot]);
    for (const link of [whole, own]) expect(await firstPage(link, { token: "k" })).toEqual([ofKey, ofBot]);
    // Nothing says whose this key is, so any consumer's block may stop it.
    expect(await firstPage(whole, { token: "new" })).toEqual([ofBot, { consumer: "rival" }]);
    expect(await firstPage(own, { token: "new" })).toEqual([ofBot]);
  });

  test("no parameter names another license or consumer", async () => {
    const link = await linkTo(await busyLicense(), "acme", { consumer: "bot" });
    for (const { path, params } of Object.values(ROUTES).filter((route) => route.link === "any")) {
      for (const name of ["id", "license", "consumer", "client", "uuid", "by", "fields"]) {
        await link.pause();
        const answer = await link.get(`${path}?${name}=rival&${params.shape.from ? DAYS : ""}`);
        expect(answer, `${path} ${name}`).toMatchObject({ status: 400 });
      }
    }
  });

  test("a cursor tells nothing, and works only for the link and the query that were given it", async () => {
    const stack = await stackWith([acme({ consumers: [{ id: "bot" }, { id: "rival" }] })], { environment });
    await stack.send(...range(900).flatMap((n) => [event({ uuid: `own-${n}` }), event({ client: "rival" })]));
    const [link, other] = [
      await linkTo(stack, "acme", { consumer: "bot" }),
      await linkTo(stack, "acme", { consumer: "rival" }),
    ];
    const path = `/v1/customer/calls?${DAYS}`;
    const { next } = await link.get(path);
    expect(
      next
        .split(".")
        .map((part) => Buffer.from(part, "base64url"))
        .join(),
    ).not.toContain("2027");
    const calls = await link.list("customerCalls", Object.fromEntries(new URLSearchParams(DAYS)));
    expect(calls.map(({ uuid }) => uuid)).toEqual(range(900).map((n) => `own-${n}`));

    const refused = { status: 400, detail: "cursor: is not one that this list gave out" };
    expect(await other.get(`${path}&cursor=${next}`)).toMatchObject(refused);
    expect(await link.get(`${path}&token=t&cursor=${next}`)).toMatchObject(refused);
    for (const list of [`${path}&`, "/v1/customer/limits?", "/v1/customer/blocks?"])
      expect(await link.get(`${list}cursor=${encodeCursor(["2027-01-05#0000000000000001", 1])}`)).toMatchObject(
        refused,
      );
    expect(await link.get(`/v1/customer/blocks?cursor=${next}`)).toMatchObject(refused);
  });
});

describe("a flood", () => {
  /** A stack whose journal gains a page with each commit, and the kinds of partition that its console asks for. */
  async function watchedStack(licenses) {
    const partitions = [];
    const note = ({ body }, send) => {
      partitions.push(...[...body.matchAll(/"(?::)?pk":\{"S":"([a-z]+)/g)].map(([, kind]) => kind));
      return send();
    };
    const paging = foldingOften({ tailBytes: 0, lines: 999, pages: 999 });
    const adapt = (name, platform) =>
      name === "console" ? { ...platform, dynamo: intercept(platform.dynamo, note) } : paging(name, platform);
    return { stack: await stackWith(licenses, { environment, adapt }), partitions };
  }
  async function flood(caller, count) {
    const answers = await Promise.all(range(count).map(() => caller.get("/v1/customer")));
    return answers.map(({ status }) => status).sort();
  }

  test("under a link or a guessed secret stops short of the items that counting needs", async () => {
    const { stack, partitions } = await watchedStack([acme()]);
    const [flooded, calm] = [await linkTo(stack), await linkTo(stack)];
    for (const second of [1, 2, 3]) {
      expect(await flood(flooded, 20)).toEqual(Array(20).fill(200));
      await stack.runTo(NOW + second * 1000);
    }
    expect(partitions.splice(0)).toContain("license");

    expect(new Set(await flood(flooded, 20))).toEqual(new Set([429]));
    const guesser = visitor(stack, `Link ${flooded.secret.slice(0, -4)}0000`);
    expect(new Set(await flood(guesser, 20))).toEqual(new Set([401]));
    expect(new Set(partitions)).toEqual(new Set(["links", "visits"]));

    expect(await flood(calm, 1)).toEqual([200]);
    await stack.runTo(NOW + 10_000);
    expect(await flood(flooded, 1)).toEqual([200]);
  });

  test("under many links of one license reads its journal only so often, and leaves other licenses' links alone", async () => {
    const { stack, partitions } = await watchedStack([acme(), acme({ id: "other", consumers: [] })]);
    for (const _ of range(50)) await stack.send(event());
    const links = [await linkTo(stack), await linkTo(stack), await linkTo(stack, "acme", { consumer: "bot" })];
    const statuses = [];
    for (const link of links) for (const _ of range(10)) statuses.push(...(await flood(link, 1)));
    // Each request counts 50 units and the 50 pages, of the 1,200 that a second has.
    expect(statuses).toEqual([...Array(12).fill(200), ...Array(18).fill(429)]);
    expect(partitions.filter((kind) => kind === "journal")).toHaveLength(12 * 50);

    expect(await flood(await linkTo(stack, "other"), 1)).toEqual([200]);
    await stack.runTo(NOW + 1000);
    expect(await flood(links[2], 1)).toEqual([200]);
  });

  test("counts a journal of few but large pages by its lines", async () => {
    const { stack } = await watchedStack([acme()]);
    await stack.send(...range(750).map(() => event()));
    expect(await flood(await linkTo(stack), 16)).toEqual([...Array(15).fill(200), 429]);
  });
});
