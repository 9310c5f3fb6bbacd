import { expect, test } from "vitest";
import { closePeriods } from "../../lib/model/statements/close.ts";
import { checkOverageStated } from "../../lib/model/statements/stated.ts";
import { MemoryLicense } from "../support/memory-license.ts";

const MONTHLY = { id: "m", from: "2026-11-01", every: "month", aToken: 100, overage: 60 };
const ONCE = { id: "nov", from: "2026-11-01", until: "2026-12-01", aToken: 100, overage: "unlimited" };
const NOVEMBER = { from: "2026-11-01", until: "2026-12-01" };
const DECEMBER = { from: "2026-12-01", until: "2027-01-01" };
const JANUARY = { from: "2027-01-01", until: "2027-02-01" };

/** A license on 5 January 2027 that used 150 in November. */
function usedInNovember(quota = MONTHLY, parts = {}) {
  const license = new MemoryLicense({ quotas: [quota], ...parts });
  license.send({ aToken: 150, timestamp: "2026-11-20" });
  return license;
}

const closing = (license, range) => license.commit((draft) => closePeriods(draft, range));
const close = (license, range) => closing(license, range).statements;
const statementsOf = (license) => license.issued.map(({ statement }) => statement);
const late = (license, aToken) => license.send({ aToken, timestamp: "2026-11-30" });
const correction = (period, used, overage, billable, fromGrants = "0") => ({
  period,
  used,
  fromGrants,
  overage,
  billable,
});

test("a period gets one statement, with its balance, and the history has it", () => {
  const license = usedInNovember();
  const statement = {
    license: "acme",
    number: 1,
    date: "2026-11-30",
    period: "m/2026-11-01",
    from: "2026-11-01T00:00:00.000Z",
    until: "2026-12-01T00:00:00.000Z",
    timezone: "UTC",
    issuedAt: "2027-01-05T10:00:00.000Z",
    by: "test",
    allowance: "100",
    carriedIn: "0",
    used: "150",
    fromGrants: "0",
    overage: "50",
    billable: "50",
    unused: "0",
    corrections: [],
  };
  expect(close(license, NOVEMBER)).toEqual([statement]);
  expect(closing(license, NOVEMBER)).toMatchObject({ statements: [], alreadyStated: [{ id: "m/2026-11-01" }] });
  expect(license.history.filter(({ type }) => type === "statement")).toEqual([{ type: "statement", statement }]);
});

test.each([
  [0, "0"],
  [20, "20"],
  ["unlimited", "50"],
])("of an overage of 50, with %s allowed, %s is billable", (overage, billable) => {
  expect(close(usedInNovember({ ...MONTHLY, overage }), NOVEMBER)).toMatchObject([{ overage: "50", billable }]);
});

test("the last day is on the quota's calendar, and picks the month of a period that spans two", () => {
  const quota = { ...MONTHLY, from: "2026-10-17", timezone: "America/Los_Angeles" };
  const license = usedInNovember(quota, { timezone: "Asia/Tokyo" });
  expect(close(license, DECEMBER)).toMatchObject([{ period: "m/2026-11-17", date: "2026-12-16", used: "150" }]);
});

test("a close names the periods that are earlier or still running, and states neither", () => {
  expect(closing(usedInNovember(), { ...DECEMBER, until: JANUARY.until })).toMatchObject({
    statements: [{ period: "m/2026-12-01" }],
    earlier: [{ id: "m/2026-11-01" }],
    notEnded: [{ id: "m/2027-01-01" }],
  });
});

test("the next statement lists what has changed since, once", () => {
  const license = usedInNovember();
  close(license, NOVEMBER);
  late(license, 40);
  expect(close(license, DECEMBER)).toMatchObject([
    { number: 2, used: "0", corrections: [correction("m/2026-11-01", "40", "40", "10")] },
  ]);
  license.adjust({ aToken: -100, timestamp: "2026-11-02" });
  license.goTo("2027-03-01");
  expect(close(license, { from: "2027-01-01", until: "2027-03-01" }).map((each) => each.corrections)).toEqual([
    [correction("m/2026-11-01", "-100", "-90", "-60")],
    [],
  ]);
});

test("a late event that uses up what was carried over corrects the next period too", () => {
  const license = usedInNovember({ ...MONTHLY, aToken: 200, carryOver: 200 });
  license.send({ aToken: 240, timestamp: "2026-12-20" });
  close(license, { ...NOVEMBER, until: DECEMBER.until });
  late(license, 30);
  expect(close(license, DECEMBER)[0].corrections).toEqual([
    correction("m/2026-11-01", "30", "0", "0"),
    correction("m/2026-12-01", "0", "20", "20"),
  ]);
});

test.each([
  ["has ended", ONCE, "nov"],
  ["is still running", MONTHLY, "m/2026-11-01"],
])("with no period to close, corrections get a statement of their own, if the quota %s", (_, quota, id) => {
  const license = usedInNovember(quota);
  close(license, NOVEMBER);
  late(license, 5);
  expect(close(license, JANUARY)).toMatchObject([
    { number: 2, period: null, date: "2027-01-31", billable: "0", corrections: [correction(id, "5", "5", "5")] },
  ]);
  expect(close(license, JANUARY)).toEqual([]);
});

test.each([
  ["renamed", MONTHLY, { id: "n" }, "n/2026-11-01"],
  ["stretched back over a gap", ONCE, { from: "2026-10-01" }, "nov"],
  ["stretched back and ended before its old start", ONCE, { from: "2026-10-01", until: "2026-10-15" }, "nov"],
])("a period that is %s is not stated again", (_, quota, change, id) => {
  const license = usedInNovember(quota);
  close(license, NOVEMBER);
  license.edit({ quotas: [{ ...quota, ...change }] });
  expect(close(license, { ...NOVEMBER, from: "2026-10-01" })).toEqual([]);
  license.send({ timestamp: change.from ?? quota.from });
  expect(close(license, NOVEMBER)).toMatchObject([{ period: null, corrections: [correction(id, "1", "1", "1")] }]);
});

test("a period that is renamed once a refund has emptied it still gets the refund's correction", () => {
  const license = new MemoryLicense({ quotas: [ONCE] });
  license.adjust({ aToken: 110, timestamp: "2026-11-02" });
  close(license, NOVEMBER);
  license.adjust({ aToken: -110, timestamp: "2026-11-02" });
  license.edit({ quotas: [{ ...ONCE, id: "other" }] });
  expect(close(license, NOVEMBER)).toMatchObject([{ corrections: [correction("other", "-110", "-10", "-10")] }]);
});

test("an edit states the ended periods with usage that it removes, and they give no corrections", () => {
  const license = usedInNovember();
  license.send({ aToken: 1 });
  expect(license.edit({ quotas: [] })).toContain("period m/2026-11-01 gets its statement before it is removed");
  expect(statementsOf(license)).toMatchObject([{ period: "m/2026-11-01", billable: "50" }]);
  expect(close(license, NOVEMBER)).toEqual([]);
});

test.each(["nov", "other"])("a removed period that comes back as %s is neither billed again nor credited", (id) => {
  const license = usedInNovember(ONCE);
  license.edit({ quotas: [] });
  license.edit({ quotas: [{ ...ONCE, id }] });
  expect(close(license, NOVEMBER)).toEqual([]);
});

test.each(["2026-12-01", "2027-06-01"])("a removed id that comes back from %s is refused, not billed again", (from) => {
  const license = usedInNovember(ONCE);
  license.edit({ quotas: [] });
  const again = { ...ONCE, from, until: "2027-07-01" };
  expect(() => license.edit({ quotas: [again] })).toThrow("would be billed for it again. Give the quota a new id.");
  license.edit({ quotas: [{ ...again, id: "new" }] });
});

test("an edit that removes a stated period first states what has changed in it", () => {
  const license = usedInNovember(ONCE);
  close(license, NOVEMBER);
  late(license, 7);
  license.edit({ quotas: [] });
  expect(statementsOf(license)[1]).toMatchObject({
    date: "2027-01-05",
    corrections: [correction("nov", "7", "7", "7")],
  });
});

test("a license that has statements may be deleted only once they have all of its overage", () => {
  const license = usedInNovember({ ...MONTHLY, until: "2027-01-01" });
  const check = () => checkOverageStated(license.draft());
  expect(check).not.toThrow();
  close(license, DECEMBER);
  expect(check).toThrow("50 aToken in m/2026-11-01");
  close(license, NOVEMBER);
  late(license, 40);
  expect(check).toThrow("10 aToken in m/2026-11-01");
  close(license, JANUARY);
  late(license, 40);
  expect(check).not.toThrow();
});

test("a range in the future, or of too many periods, is refused", () => {
  const license = usedInNovember({ ...MONTHLY, from: "2025-01-01", every: "day" });
  expect(() => close(license, { from: "2072-01-01", until: "2072-02-01" })).toThrow("from: is in the future");
  expect(() => close(license, { from: "2025-01-01", until: "2027-01-01" })).toThrow("730 statements");
  expect(close(license, { from: "2026-01-01", until: "2027-01-01" })).toHaveLength(365);
});
