import { expect, test } from "vitest";
import { FUNCTIONS } from "../../infra/functions.ts";
import { withLayers } from "../support/dynamo-protocol.ts";
import { Partitions } from "../support/partitions.ts";
import { range, seeded } from "../support/random.ts";
import { acme, event, messages, NOW } from "../support/samples.ts";
import { SimulatedClock } from "../support/simulated-clock.ts";
import { stackWith } from "../support/stack.ts";

const { batchSize } = FUNCTIONS.ingest;

async function throttledStack(licenses, unitsPerSecond?: number) {
  const clock = new SimulatedClock(NOW);
  const partitions = new Partitions(clock.now, unitsPerSecond);
  const adapt = (name, platform) =>
    name === "ingest" ? clock.drive({ ...platform, dynamo: withLayers(platform.dynamo, partitions.layer) }) : platform;
  const stack = await stackWith(licenses, { adapt });
  return { ...stack, clock, partitions, take: (rows) => clock.run(stack.ingest(messages(rows))) };
}

test("a flood from an unknown client is parked at 2,000 rows a simulated second, and fails no batch", async () => {
  const { clock, take } = await throttledStack([]);
  const random = seeded("flood");
  const batches = 4;
  for (const _ of range(batches)) {
    const rows = range(batchSize).map(() => event({ uuid: random.uuid(), client: "stranger" }));
    expect(await take(rows)).toMatchObject({ counted: 0, parked: batchSize });
  }
  expect(clock.now() - NOW).toBeLessThanOrEqual(((batches * batchSize) / 2000) * 1000);
});

test("a partition that stays throttled for many seconds slows a batch down and does not fail it", async () => {
  const { clock, partitions, take, totals } = await throttledStack([acme()], 0.2);
  for (const _ of range(3)) expect(await take([event()])).toMatchObject({ counted: 1 });
  expect(partitions.throttled).toBeGreaterThan(0);
  expect(clock.now() - NOW).toBeGreaterThan(10_000);
  expect(await totals()).toMatchObject({ "license acme": "3 in 3" });
});
