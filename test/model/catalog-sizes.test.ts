import { expect, test } from "vitest";
import { describeFault } from "../../lib/base/refusal.ts";
import { parseCatalog } from "../../lib/cli/catalog/read.ts";
import { licenseFaults } from "../../lib/model/catalog/faults.ts";
import { range } from "../support/random.ts";

const many = (entry, count = 200_000) => Array(count).fill(entry);
const manyKeys = (count) => Object.fromEntries(range(count).map((n) => [`k${n}`, 1]));
const faultsOf = (parts) => licenseFaults({ id: "l", ...parts }).map(describeFault);
const parse = (text) => parseCatalog([{ name: "c.yaml", bytes: Buffer.from(text) }]);

test.each([
  ["rules", { rules: many({}) }, "20000 rules"],
  ["quotas", { quotas: many({}) }, "1000 quotas"],
  ["consumers", { consumers: many({}) }, "5000 consumers"],
  ["warnAt", { warnAt: many("") }, "8 percentages"],
  ["meters", { meters: manyKeys(1000) }, "32 meters"],
  ["consumers[0].clients", { consumers: [{ id: "c", clients: many("") }] }, "20000 clients"],
  ["consumers[0].masterTokens", { consumers: [{ id: "c", masterTokens: many("") }] }, "50000 entries"],
  ["meters.m.count.in", { meters: { m: { count: { field: "f", in: many(null) } } } }, "50000 entries"],
  ["rules[0].limits", { rules: [{ limits: many({}) }] }, "16 limits in a rule"],
  ["rules[0].limits[0].max", { rules: [{ limits: [{ max: manyKeys(1000) }] }] }, "100 keys"],
])("too large a %s is one fault, which names the limit", (path, parts, limit) => {
  expect(faultsOf(parts)).toEqual([`${path}: has more than the limit of ${limit}`]);
});

test.each([
  ["shape", ""],
  ["meaning", "taken"],
])("of very many faults of %s, the first 200 are listed, and then the limit", (_, client) => {
  const faults = faultsOf({ consumers: range(10).map((id) => ({ id, clients: many(client, 20_000) })) });
  expect(faults).toHaveLength(201);
  expect(faults.at(-1)).toContain("past the limit of 200");
});

test("a fault does not quote the whole of a long key", () => {
  expect(faultsOf({ ["k".repeat(1_000_000)]: 1 })).toEqual([`${"k".repeat(100)}…: is not a known key`]);
});

test("an alias stands for the latest anchor of its name, and one with no anchor is named", () => {
  const [license] = parse(
    "licenses: [{ id: &x a, consumers: [{ id: &x b }, { id: c, masterTokens: [*x] }] }]",
  ).licenses;
  expect([...license.consumers.get("c").masterTokens]).toEqual(["b"]);
  expect(() => parse("licenses: [{ id: a, rules: [{ token: *-test }] }]")).toThrow("the alias *-test");
});
