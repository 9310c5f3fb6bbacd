import assert from "node:assert";
import { randomUUID } from "node:crypto";
import pMap from "p-map";
import { iso } from "../../lib/base/time.ts";
import { createSteppedStack } from "../../lib/local/stepped.ts";
import { range } from "../support/random.ts";
import { acme, event, messages, NOW, perToken, YEAR } from "../support/samples.ts";
import { intercept } from "../support/wire.ts";
import { keysAskedFor } from "./calls.ts";
import { timed } from "./figures.ts";

/** A stack, and a count of the requests that one of its functions makes and the items that it reads. */
async function watched(endpoint: string, watchedName: string) {
  const seen = { requests: 0, items: 0 };
  const count = async ({ operation, body }, send) => {
    const response = await send();
    if (operation === "TransactWriteItems") return response;
    seen.requests++;
    seen.items += response.output.Count ?? keysAskedFor(body).length;
    return response;
  };
  const adapt = (name, platform) =>
    name === watchedName ? { ...platform, dynamo: intercept(platform.dynamo, count) } : platform;
  const stack = await createSteppedStack({ endpoint, environment: { STAGE: randomUUID() }, adapt }, NOW);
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
