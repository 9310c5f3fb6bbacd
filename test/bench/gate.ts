import assert from "node:assert";
import { iso } from "../../lib/base/time.ts";
import { Gate } from "../../lib/gate/gate.ts";
import { range, seeded } from "../support/random.ts";
import { NOW } from "../support/samples.ts";
import { timed } from "./figures.ts";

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
