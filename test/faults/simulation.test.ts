import { describe, expect, test } from "vitest";
import { PAGE_ROWS } from "../../lib/service/parked.ts";
import { endpoint } from "../support/dynamo.ts";
import { range } from "../support/random.ts";
import { SABOTAGES } from "./sabotages.ts";
import { simulateSeed } from "./simulation.ts";

test.each(range(5))(
  "seed %i: under faults, every event is counted once or parked, and the receivers end up right",
  async (seed) => {
    expect((await simulateSeed(endpoint, seed)).events).toBeGreaterThan(0);
  },
);

test.each([100, 101])("seed %i: after any edits, the stored blocks are those worked out afresh", async (seed) => {
  const { blocks, struck } = await simulateSeed(endpoint, seed, {
    faultRate: 0,
    tearRate: 0,
    partitionUnits: undefined,
  });
  expect(blocks).toBeGreaterThan(0);
  expect(struck).toEqual({});
});

test.each([4, 5])("seed %i: under faults, grants and periods pay as if all came in timestamp order", async (seed) => {
  expect((await simulateSeed(endpoint, seed, { hasContracts: true, phases: 2 })).grants).toBeGreaterThan(0);
});

test("an edit is not refused because another has just renamed the quota", async () => {
  expect((await simulateSeed(endpoint, 988, { hasContracts: true, phases: 1 })).events).toBeGreaterThan(0);
});

test.each([1, 2])("seed %i: under faults, an erasure and a deletion leave only what they should", async (seed) => {
  const counts = await simulateSeed(endpoint, seed, { erases: true, deletes: true, phases: 1 });
  expect(counts).toMatchObject({ erasures: 1, deletions: 1 });
});

test("under faults, a period is stated once, and its statement and corrections add up to its balance", async () => {
  const plan = { hasContracts: true, closes: true, erases: true, deletes: true, phases: 2 };
  // Only some seeds change a period after its statement, and any change to the service shifts which.
  let corrections = 0;
  for (let seed = 6; seed < 20 && corrections === 0; seed++)
    corrections = (await simulateSeed(endpoint, seed, plan)).statedCorrections;
  expect(corrections).toBeGreaterThan(0);
});

test.each([1, 2])("seed %i: under faults, each webhook is delivered under one id, and no other", async (seed) => {
  const plan = { hasWebhooks: true, hasContracts: true, closes: true, deletes: seed === 2, phases: 1, faultRate: 0.03 };
  expect((await simulateSeed(endpoint, seed, plan)).messages).toBeGreaterThan(0);
});

test("a replay of more than a page keeps the order of arrival", async () => {
  const plan = { phases: 1, eventsPerPhase: [1000, 1000], hasLateLicense: true, streaks: 1 };
  const calm = { faultRate: 0, partitionUnits: undefined, journalBounds: undefined };
  expect((await simulateSeed(endpoint, 0, { ...plan, ...calm })).replayedInOrder).toBeGreaterThan(PAGE_ROWS);
});

describe("the simulation goes red", () => {
  test.each(Object.entries(SABOTAGES))("without %s", async (_, sabotage) => {
    const someSeeds = async () => {
      for (const seed of range(20)) await simulateSeed(endpoint, seed, sabotage);
    };
    await expect(someSeeds()).rejects.toMatchObject({ code: "ERR_ASSERTION" });
  });
});
