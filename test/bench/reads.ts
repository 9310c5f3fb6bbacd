import assert from "node:assert";
import { randomUUID } from "node:crypto";
import pMap from "p-map";
import { iso } from "../../lib/base/time.ts";
import { Gate } from "../../lib/gate/gate.ts";
import { createSteppedStack } from "../../lib/local/stepped.ts";
import { range, seeded } from "../support/random.ts";
import { acme, event, messages, NOW, perToken, YEAR } from "../support/samples.ts";
import { intercept } from "../support/wire.ts";
import { keysAskedFor } from "./calls.ts";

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

export async function timed(work: () => unknown) {
  const start = performance.now();
  await work();
  return performance.now() - start;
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

/** 100,000 blocks, and 200,000 calls of which they refuse half. */
export function manyBlocks(seed: number) {
  const random = seeded(seed);
  const tokens = range(200_000).map(random.uuid);
  const client = (n) => `client-${n % 10_000}`;
  const common = {
    action: "block",
    status: 429,
    reason: "Limit reached",
    since: iso(NOW),
    until: "2120-01-01T00:00:00.000Z",
    message:
      "Limit reached: token t used 1040 of 1000 aToken per day. Calls are accepted again at 2120-01-01T00:00:00.000Z.",
    version: 1,
  };
  const blocks = tokens
    .slice(0, 100_000)
    .map((token, n) => ({ ...common, scope: { license: `l${n % 1000}`, token, ...(n % 2 && { nexus: "gpt-4o" }) } }));
  const licenses = range(1000).map((n) => ({
    license: `l${n}`,
    version: 1,
    consumers: range(10).map((c) => ({ id: `c${c}`, clients: [client(n + c * 1000)], masterTokens: [] })),
  }));
  const calls = JSON.parse(
    JSON.stringify(random.shuffled(tokens.map((tokenId, n) => ({ client: client(n), tokenId, nexus: "gpt-4o" })))),
  );
  return { licenses, blocks, calls };
}

export async function gate(_endpoint: string, seed: number) {
  const { licenses, blocks, calls } = manyBlocks(seed);
  const memory = new Gate();
  const loadMs = await timed(() => memory.load({ licenses, blocks }));
  let refused = 0;
  const ms = await timed(() => {
    for (const _ of range(15)) for (const call of calls) if (!memory.check(call).allowed) refused++;
  });
  assert.equal(refused, 1_500_000);
  return `Gate.check with 100000 blocks, half of the calls refused: ${(3000 / ms).toFixed(2)} million a second (goal 1); loaded in ${loadMs.toFixed(0)} ms`;
}
