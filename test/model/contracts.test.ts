import { describe, expect, test } from "vitest";
import { periodsBetween } from "../../lib/model/balance/periods.ts";
import { compileLicense } from "../../lib/model/catalog/license.ts";
import { MemoryLicense } from "../support/memory-license.ts";
import { range, seeded } from "../support/random.ts";
import { acme, YEAR } from "../support/samples.ts";

const DAY = 86_400_000;
const iso = (ms) => new Date(ms).toISOString();
const MONTHLY = { id: "m", from: "2027-01-01", every: "month", aToken: 100 };
const PREPAID = { ...YEAR, prepaid: true };
const withQuota = (quota, parts = {}) => new MemoryLicense({ quotas: [quota], ...parts });
const column = (license, name) => license.periods.map((period) => period[name]);
const plan = (quota) => ({ plan: { id: "p", quota } });

/** How many different totals `act` reads. */
function readsOf(license, act) {
  const read = new Set();
  const { cells } = license;
  license.cells = (book, key) => read.add(book + key) && cells.call(license, book, key);
  act();
  license.cells = cells;
  return read.size;
}

test("a quota that starts on a day with no midnight renews at midnight", () => {
  const quotas = [{ ...MONTHLY, from: "2027-09-05" }];
  const license = compileLicense(acme({ timezone: "America/Santiago", quotas }));
  expect(periodsBetween(license, 0, Date.parse("2027-10-06")).map(({ from }) => iso(from))).toEqual([
    "2027-09-05T04:00:00.000Z",
    "2027-10-05T03:00:00.000Z",
  ]);
});

describe("ending a quota earlier than now", () => {
  test("leaves its last period the amount that it had been raised to", () => {
    const license = withQuota(MONTHLY);
    license.goTo("2027-02-15T10:00Z");
    license.edit({ quotas: [{ ...MONTHLY, aToken: 500 }] });
    license.edit({ quotas: [{ ...MONTHLY, aToken: 500, until: "2027-02-15" }] });
    expect(column(license, "allowance")).toEqual([100, 500]);
    license.edit({ quotas: [{ ...MONTHLY, aToken: 900, until: "2027-02-15" }] });
    expect(column(license, "allowance")).toEqual([100, 500]);
  });

  test.each([
    ["a renewing quota", MONTHLY, "m"],
    ["a quota of one period", { ...YEAR, aToken: 100 }, YEAR.id],
    ["a quota under a new id", { ...YEAR, aToken: 100 }, "new"],
  ])("leaves paid what a grant has paid since then: %s", (_, quota, id) => {
    const license = withQuota(quota);
    license.send({ aToken: 100 });
    license.grant({ id: "g", aToken: 50 });
    license.send({ aToken: 40 });
    license.edit({
      quotas: [
        { ...quota, id, until: "2027-01-05" },
        { ...MONTHLY, id: "pro", from: "2027-01-05", every: "day" },
      ],
    });
    license.goTo("2027-01-20");
    license.send({ aToken: 115 });
    const [ended] = license.periods;
    expect([ended, license.spent, license.blockOn()?.limit]).toMatchObject([
      { fromGrants: 40, overage: 0 },
      { g: 50 },
      "110",
    ]);
  });

  test("says so if it leaves used periods out of the balances", () => {
    const license = withQuota(MONTHLY);
    license.goTo("2027-03-10");
    license.send({}, { timestamp: "2027-02-10" });
    expect(license.edit({ quotas: [{ ...MONTHLY, until: "2027-01-20" }] })).toEqual([
      "period m/2027-02-01 gets its statement before it is removed",
      "the usage of quota m/2027-02-01 leaves the balances, and so for 1 more of its periods",
      "left changed: 99 → 0",
    ]);
  });
});

test("a quota that grants have paid for cannot be removed, and one that they have not can", () => {
  const removedAfter = (aToken) => {
    const license = withQuota(PREPAID);
    license.grant({ id: "g", aToken: 50 });
    license.send({ aToken });
    return license.edit({ quotas: [] });
  };
  const faults = [{ path: ["quotas"], message: expect.stringContaining("grants have paid 50 aToken for y27") }];
  expect(() => removedAfter(50)).toThrow(expect.objectContaining({ faults }));
  expect(removedAfter(0)).toContain("the usage of quota y27 leaves the balances");
});

describe("a quota of one period that comes to renew", () => {
  const usedUntilMarch = (quota) => {
    const license = withQuota(quota, plan({ aToken: 100 }));
    license.send({ aToken: 100 });
    license.goTo("2027-03-10");
    return license;
  };

  test.each([
    ["has ended", { ...YEAR, until: "2027-03-01" }],
    ["is active", YEAR],
  ])("is refused if it %s and its usage would have to be shared out", (_, quota) => {
    expect(() => usedUntilMarch(quota).edit(plan({ aToken: 100, every: "month" }))).toThrow(
      expect.objectContaining({ faults: [{ path: ["quotas", 0], message: expect.stringContaining("every: none") }] }),
    );
  });

  test("is refused with another `from`, which would lose its usage", () => {
    const quotas = [{ ...YEAR, from: "2027-01-02", every: "year" }];
    expect(() => usedUntilMarch(YEAR).edit({ quotas })).toThrow("has faults");
  });

  test("keeps its usage and its ended amount if it is the first period", () => {
    const license = usedUntilMarch({ ...YEAR, until: "2027-02-01" });
    license.edit(plan({ aToken: 900, every: "month" }));
    expect(license.periods).toMatchObject([{ id: "y27/2027-01-01", used: 100, allowance: 100 }]);
  });

  test("keeps the usage of months that were listed under the ids that they now get", () => {
    const listed = (month) => ({
      id: `m/2027-0${month}-01`,
      from: `2027-0${month}-01`,
      until: `2027-0${month + 1}-01`,
    });
    const license = new MemoryLicense({ quotas: [listed(1), listed(2)] }, "2027-02-10");
    license.send({ aToken: 100 }, { aToken: 7, timestamp: "2027-01-10" });
    expect(license.edit({ quotas: [MONTHLY] })).toEqual(["left changed: no cap → 0"]);
    expect([column(license, "used"), license.blockOn().reason]).toEqual([[7, 100], "Quota exceeded"]);
  });
});

test("an ended quota keeps its old plan's amount under a new id", () => {
  const ended = { ...YEAR, until: "2027-01-03" };
  const license = withQuota(ended, plan({ aToken: 100 }));
  license.edit(plan({ aToken: 900 }));
  license.edit({ quotas: [{ ...ended, id: "new" }] });
  expect(column(license, "allowance")).toEqual([100]);
});

test("a quota that takes a former id keeps its own usage", () => {
  const license = withQuota(MONTHLY);
  const upgradeAt = (from, old, next) =>
    license.edit({
      quotas: [
        { ...old, until: from },
        { ...next, from },
      ],
    });
  license.goTo("2027-02-10");
  license.send({ aToken: 60 });
  upgradeAt("2027-02-01", MONTHLY, { ...MONTHLY, id: "pro" });
  license.edit({ quotas: [{ ...MONTHLY, id: "pro", from: "2027-02-01" }] });
  license.edit({ quotas: [{ ...MONTHLY, from: "2027-02-01" }] });
  expect(column(license, "used")).toEqual([60]);
});

test("a quota that is stretched over a used renewing one is no refill", () => {
  const later = { id: "next", from: "2027-06-01", until: "2028-01-01", aToken: 100 };
  const license = new MemoryLicense({ quotas: [{ ...MONTHLY, until: later.from }, later] });
  license.send({ aToken: 100 });
  expect(() => license.edit({ quotas: [{ ...later, from: "2027-01-05" }] })).toThrow("has faults");
  license.edit({ quotas: [{ ...later, from: MONTHLY.from }] });
  expect(license.blockOn().reason).toBe("Quota exceeded");
});

test("a late renewal's grants pay for the gap's usage by its timestamps", () => {
  const ended = { ...PREPAID, until: "2027-01-06" };
  const license = withQuota(ended);
  license.grant({ id: "g", aToken: 50, from: "2027-01-07", until: "2027-01-08" });
  license.goTo("2027-01-10");
  license.send({ aToken: 5, timestamp: "2027-01-07T10:00Z" }, { aToken: 3 });
  license.edit({ quotas: [ended, { ...PREPAID, id: "late", from: ended.until }] });
  expect(license.periods[1]).toMatchObject({ used: 8, fromGrants: 5, overage: 3 });
});

describe("the past is not read again", () => {
  const toppedUpDaily = (quota) => {
    const license = withQuota(quota);
    for (const n of range(60)) license.grant({ id: `g${n}`, aToken: 10, from: iso(license.now + n * DAY) });
    license.goTo("2027-04-01");
    license.send(...range(60).map((n) => ({ aToken: 5, timestamp: iso(Date.parse("2027-01-06") + n * DAY) })));
    return license;
  };

  test.each([
    ["a refund of today's usage", (license) => license.adjust({ aToken: -1 })],
    ["an edit that leaves the quotas alone", (license) => license.edit({ warnAt: [99] })],
  ])("for %s", (_, act) => {
    for (const quota of [PREPAID, { ...MONTHLY, every: "day" }]) {
      const license = toppedUpDaily(quota);
      license.send({});
      expect(readsOf(license, () => act(license))).toBeLessThan(20);
    }
  });

  test("for ever after a refund that was larger than its piece", () => {
    const license = toppedUpDaily(PREPAID);
    license.adjust({ aToken: -7, timestamp: "2027-01-10" });
    expect(readsOf(license, () => license.send({}))).toBeLessThan(20);
  });
});

test.each(range(40))("seed %i: a checkpoint changes no balance, whatever is refunded, revoked or edited", (seed) => {
  const random = seeded(seed);
  let quota = { ...MONTHLY, every: random.pick(["day", "week", "year"]), aToken: 9, carryOver: 5, overage: 3 };
  const license = withQuota(quota);
  const start = license.now;
  const someTime = () => iso(Math.max(start, license.now - random.pick([0, 0, 1, 4, 20]) * DAY));
  const steps = [
    () => license.send({ aToken: random.int(1, 12), timestamp: someTime() }),
    () => license.send({ aToken: random.int(1, 12), timestamp: someTime() }),
    () => license.goTo(iso(license.now + DAY)),
    (id) => license.grant({ id, aToken: 8, priority: random.int(-1, 1), until: iso(license.now + 3 * DAY) }),
    () => license.wallet.grants.length > 0 && license.revoke(random.pick(license.wallet.grants).id),
    () => {
      const timestamp = someTime();
      const [period] = periodsBetween(license.license, Date.parse(timestamp), license.now);
      license.adjust({ aToken: -Math.min(random.int(1, 30), Number(license.used({}, period.id))), timestamp });
    },
    () => {
      if (random.chance(0.3)) quota = { ...quota, aToken: random.int(1, 20) };
      license.edit({ quotas: [quota] });
    },
  ];
  const spent = () => Object.entries(license.spent).sort();
  for (const n of range(90)) {
    random.pick(steps)(`g${n}`);
    const [{ wallet }, withCheckpoint] = [license, spent()];
    license.wallet = { ...wallet, checkpoints: [] };
    expect(withCheckpoint).toEqual(spent());
    license.wallet = wallet;
  }
});
