import { expect, test } from "vitest";
import { keysAskedFor } from "../bench/calls.ts";
import { countersOfNexusDays, putAll } from "../bench/large-data.ts";
import { endpoint } from "../support/dynamo.ts";
import { range } from "../support/random.ts";
import { acme, event, perToken } from "../support/samples.ts";
import { foldingOften, stackWith } from "../support/stack.ts";
import { intercept } from "../support/wire.ts";

const JANUARY = { from: "2027-01-01", until: "2027-02-01" };
const DAYS = ["2027-01-02", "2027-01-03"];

/** A stack that folds after each commit of `ingest`. `readsOf` counts the items that the API reads for some work. */
async function countingStack(licenses) {
  let items = 0;
  const count = async ({ operation, body }, send) => {
    const response = await send();
    if (/Get|Query/.test(operation)) items += response.output.Count ?? keysAskedFor(body).length;
    return response;
  };
  const adapt = (name, platform) =>
    name === "api" ? { ...platform, dynamo: intercept(platform.dynamo, count) } : foldingOften()(name, platform);
  const stack = await stackWith(licenses, { adapt });
  async function readsOf(work) {
    items = 0;
    const result = await work();
    return { result, items };
  }
  return { ...stack, readsOf };
}

/** Each license has one call on 1 January, and then a call to each of so many nexuses on each of `DAYS`. */
async function withNexuses(nexusesByLicense, levels) {
  const ids = Object.keys(nexusesByLicense);
  const stack = await countingStack(ids.map((id) => acme({ id, consumers: [{ id: "seeded", clients: [id] }] })));
  await stack.send(...ids.map((client) => event({ client, tokenId: "seeded", timestamp: "2027-01-01" })));
  for (const [id, nexuses] of Object.entries(nexusesByLicense)) {
    for (const level of levels) {
      const counters = await countersOfNexusDays(stack.db, id, { nexuses, days: DAYS, level });
      await putAll(endpoint, `quota-${stack.STAGE}-ledger`, counters);
    }
  }
  return stack;
}

test("a report without nexuses reads no more for a license that has more of them", async () => {
  const stack = await withNexuses({ few: 450, many: 1000 }, ["license", "consumer"]);
  for (const by of ["", "day", "consumer"]) {
    const report = (license) => stack.readsOf(() => stack.list("report", { ...JANUARY, license, by }));
    const [few, many] = [await report("few"), await report("many")];
    expect(many.result.reduce((sum, { used }) => sum + Number(used.aToken), 0)).toBe(2001);
    expect(many.items, by).toBeLessThanOrEqual(few.items + 8);
  }
});

test.each([
  ["license", ["nexus", "nexus,day"]],
  ["token", ["token,nexus"]],
])("by nexus, a %s too large for one request gives each row once", { tags: ["slow"] }, async (level, groupings) => {
  const NEXUSES = 12_500;
  const stack = await withNexuses({ a: 20, large: NEXUSES, z: 20 }, [level]);
  // Adjustments stay in the journal. The first is of a nexus that has no counter.
  for (const [id, nexus] of [["new", "other"], ["spilled", "model-9999"], ["shared", "model-0"], ["none"]]) {
    const body = { id, client: "large", tokenId: "seeded", nexus, aToken: 10, note: "n", timestamp: DAYS[1] };
    await stack.call("adjust", { body });
  }
  for (const by of groupings) {
    const { result, items } = await stack.readsOf(() => stack.list("report", { ...JANUARY, by }));
    const sums = {};
    for (const { license, nexus, used } of result)
      sums[`${license} ${nexus}`] = (sums[`${license} ${nexus}`] ?? 0) + Number(used.aToken);
    const usual = (license, count) => range(count).map((index) => [`${license} model-${index}`, 2]);
    expect(sums).toEqual({
      ...Object.fromEntries([...usual("a", 20), ...usual("large", NEXUSES), ...usual("z", 20)]),
      ...{ "a null": 1, "z null": 1, "large null": 11 },
      ...{ "large other": 10, "large model-9999": 12, "large model-0": 12 },
    });
    expect(new Set(result.map(({ used, ...labels }) => JSON.stringify(labels))).size).toBe(result.length);
    expect(items).toBeLessThan(3 * NEXUSES * DAYS.length);
  }
});

test("an edit of only the name or a label reads no more with 200 tokens than with one, and keeps its blocks", async () => {
  const license = acme({ rules: [perToken({ aToken: 5 })] });
  const stack = await countingStack([license]);
  const edit = (parts, params = {}) =>
    stack.readsOf(() =>
      stack.api.call("putLicense", { params: { id: "acme", ...params }, body: { ...license, ...parts } }),
    );
  await stack.send(event({ tokenId: "spent", aToken: 5 }));
  const withOne = await edit({ name: "Acme" });
  await stack.send(...range(200).map((index) => event({ tokenId: `t${index}` })));
  for (const params of [{ dryRun: true }, {}]) {
    const { result, items } = await edit({ name: "Acme Ltd", labels: { region: "emea" } }, params);
    expect(result).toMatchObject({
      complete: true,
      changes: ["label region added: emea", "name changed: Acme → Acme Ltd"],
    });
    expect(items).toBeLessThanOrEqual(withOne.items);
  }
  expect(await stack.blocked()).toEqual(["token spent"]);
  const { result, items } = await edit({ name: "Other", rules: [perToken({ aToken: 6 })] });
  expect([result.lifted.count, items > 200]).toEqual([1, true]);
});
