import assert from "node:assert";
import { randomUUID } from "node:crypto";
import pMap from "p-map";
import { addDays } from "../../lib/base/calendar.ts";
import { iso } from "../../lib/base/time.ts";
import { createSteppedStack } from "../../lib/local/stepped.ts";
import { withLayers } from "../support/dynamo-protocol.ts";
import { range } from "../support/random.ts";
import { acme, event, messages, NOW, perToken, YEAR } from "../support/samples.ts";
import { intercept } from "../support/wire.ts";
import { keysAskedFor } from "./calls.ts";
import { sum, timed } from "./figures.ts";
import { countersOfNexusDays, putAll, queriedFromMemory, seedTokens } from "./large-data.ts";
import { startOurs } from "./ours.ts";

/** A stack, and a count of the requests that one of its functions makes and the items that it reads. */
async function watched(
  endpoint: string,
  watchedName: string,
  { STAGE = randomUUID(), at = NOW, layer = undefined } = {},
) {
  const seen = { requests: 0, items: 0 };
  const count = async ({ operation, body }, send) => {
    const response = await send();
    if (operation === "TransactWriteItems") return response;
    seen.requests++;
    seen.items += response.output.Count ?? keysAskedFor(body).length;
    return response;
  };
  const adapt = (name, platform) =>
    name === watchedName
      ? { ...platform, dynamo: intercept(layer ? withLayers(platform.dynamo, layer) : platform.dynamo, count) }
      : platform;
  const stack = await createSteppedStack({ endpoint, environment: { STAGE }, adapt }, at);
  return { ...stack, seen, put: (body) => stack.api.call("putLicense", { params: { id: body.id }, body }) };
}

export async function sweepReads(endpoint: string) {
  const results = [];
  for (const licenses of [100, 10_000]) {
    const stack = await watched(endpoint, "sweep");
    const license = (n) =>
      acme({ id: `l${n}`, consumers: [], quotas: [n < 10 ? { ...YEAR, until: iso(NOW + 1000) } : YEAR] });
    await pMap(range(licenses), (n) => stack.put(license(n)), { concurrency: 100 });
    await stack.settle();
    await stack.runTo(NOW + 1000);
    assert.equal((await stack.api.call("listBlocks")).items.length, 10);
    results.push(`${stack.seen.items} items among ${licenses}`);
    await stack.close();
  }
  return `a sweep with 10 licenses due reads ${results.join(", and ")}`;
}

export async function checkReads(endpoint: string) {
  const results = [];
  for (const [rules, blocks] of [
    [1, 1],
    [20_000, 2000],
  ]) {
    const stack = await watched(endpoint, "api");
    await stack.put(acme({ rules: range(rules).map((n) => ({ ...perToken({ aToken: 1 }), token: `t${n}` })) }));
    await stack.ingest(messages(range(blocks).map((n) => event({ tokenId: `t${n}` }))));
    const check = async () =>
      assert.equal(
        (await stack.api.call("check", { body: { client: "bot", tokenId: "t0", nexus: "n" } })).allowed,
        false,
      );
    await pMap(range(200), check, { concurrency: 1 });
    stack.seen.requests = 0;
    const ms = await timed(() => pMap(range(500), check, { concurrency: 1 }));
    results.push(
      `${stack.seen.requests / 500} request and ${(ms / 500).toFixed(1)} ms with ${rules} rules and ${blocks} blocks`,
    );
    await stack.close();
  }
  return `a warm /v1/check takes ${results.join(", and ")}`;
}

export async function sizes(endpoint: string) {
  const COUNT = 100_000;
  const stack = await watched(endpoint, "api");
  const license = (requests) =>
    acme({ rules: [perToken({ requests }), { limits: [{ per: { field: "user" }, max: { requests } }] }] });
  await stack.put(license(0));
  const batch = (from) =>
    stack.ingest(messages(range(1000).map((n) => event({ tokenId: `t${from + n}`, user: from + n }))));
  const batches = await pMap([...range(COUNT / 1000), 0], (n) => timed(() => batch(n * 1000)), { concurrency: 1 });
  let raised = 0;
  const edit = await timed(async () => {
    for (let done = false; !done; ) {
      const result = await stack.put(license(2));
      [done, raised] = [result.complete, raised + result.raised.count];
    }
  });
  assert.equal(raised, 2000);
  await stack.close();
  return `${COUNT} tokens and ${COUNT} keys: the 5th batch takes ${batches[4].toFixed(0)} ms and the 100th ${batches[99].toFixed(0)} ms; an edit looks at them all in ${(edit / 1000).toFixed(0)} s`;
}

export async function namingEdit(endpoint: string) {
  const TOKENS = 20_000;
  const { STAGE, license: id } = await seedTokens(endpoint, TOKENS);
  const stack = await watched(endpoint, "api", { STAGE, at: Date.now() });
  const license = await stack.api.call("getLicense", { params: { id } });
  async function edit(parts) {
    stack.seen.items = 0;
    const ms = await timed(async () => assert((await stack.put({ ...license, ...parts })).complete));
    return `${stack.seen.items} items in ${ms.toFixed(0)} ms`;
  }
  const [naming, other] = [await edit({ name: "New", labels: { a: "b" } }), await edit({ warnAt: [50] })];
  await stack.close();
  return `with ${TOKENS} tokens, an edit of the name and a label reads ${naming}, and one of warnAt ${other}`;
}

/** Each size is a license of its own, beside one that has a single call. */
export async function nexusDays(endpoint: string) {
  const days = range(25).map((day) => addDays("2026-12-01", day));
  const sizes = [4000, 40_000].map((nexuses) => ({ id: `n${nexuses}`, nexuses, cells: nexuses * days.length }));
  const ids = [...sizes.map(({ id }) => id), "small"];
  const ours = await startOurs(
    endpoint,
    ids.map((id) => acme({ id, consumers: [{ id }] })),
  );
  await ours.takeAndFold(ids.map((client) => JSON.stringify(event({ client, aToken: 0, timestamp: "2026-11-30" }))));
  const countersOf = ({ id, nexuses }) => countersOfNexusDays(ours.db, id, { nexuses, days, level: "license" });
  const counters = (await Promise.all(sizes.map(countersOf))).flat();
  // Only the days' own counters are read by their keys.
  await putAll(
    endpoint,
    ours.tables[0],
    counters.filter(({ spilled }) => spilled),
  );
  await ours.close();
  const stack = await watched(endpoint, "api", { STAGE: ours.STAGE, layer: queriedFromMemory(counters) });
  async function report(params, aToken: number) {
    stack.seen.items = 0;
    const [pages, start] = [[], performance.now()];
    for await (const { items } of stack.api.pages("report", {
      params: { from: "2026-11-30", until: "2027-01-01", ...params },
    }))
      pages.push(sum(items.map(({ used }) => Number(used.aToken))));
    assert.equal(sum(pages), aToken);
    return `${stack.seen.items} items, ${pages.length} pages, ${((performance.now() - start) / 1000).toFixed(2)} s`;
  }
  const lines = [`the totals of all three licenses: ${await report({}, sum(sizes.map(({ cells }) => cells)))}`];
  for (const { id: license, cells } of sizes) {
    const [totals, byNexus] = [await report({ license }, cells), await report({ license, by: "nexus" }, cells)];
    lines.push(`  ${cells} nexus-days: totals ${totals}; by nexus ${byNexus}`);
  }
  await stack.close();
  return lines.join("\n");
}
