import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { DAY_MS, HOUR_MS, iso } from "../../lib/base/time.ts";
import { ranges } from "../../lib/store/dynamo/keys.ts";
import { range } from "../support/random.ts";
import { acme, event, NOW, perToken, YEAR } from "../support/samples.ts";
import { foldingOften, stackWith } from "../support/stack.ts";
import { intercept } from "../support/wire.ts";

const TODAY = { id: "acme", from: "2027-01-05", until: "2027-01-06" };
const stamped = (parts) => event({ timestamp: NOW, ...parts });
const correct = (stack, rows, params = {}) =>
  stack.call("correct", { params, body: { note: "tenfold", rows: rows.map((row) => JSON.stringify(row)) } });
const amounts = async (stack, params = TODAY) => (await stack.list("listCalls", params)).map(({ aToken }) => aToken);
async function storedCalls(stack) {
  const items = [];
  for await (const item of stack.db.itemsOf(ranges.calls("acme"))) items.push(item);
  return items;
}

describe.each([
  ["in the journal", undefined],
  ["folded", foldingOften()],
])("calls that are %s", (_, adapt) => {
  test("are listed by day, time and any filter, and add up to a report by hour and by field", async () => {
    const license = acme({ timezone: "Asia/Kolkata", keep: ["user"], consumers: [{ id: "bot" }, { id: "web" }] });
    const stack = await stackWith([license], { adapt });
    await stack.send(
      stamped({ uuid: "a", aToken: 1, tokenId: "t", user: "ann" }),
      stamped({ uuid: "b", aToken: 2, nexus: "n", client: "web", timestamp: NOW - HOUR_MS }),
    );
    await stack.send(stamped({ uuid: "late", aToken: 4, user: "ann", timestamp: "2027-01-04T18:29:59Z" }));
    await stack.call("adjust", { body: { id: "x", client: "bot", aToken: 8, note: "n" } });

    const uuids = async (params) =>
      (await stack.list("listCalls", { ...TODAY, ...params })).map(({ uuid }) => uuid).join();
    const filters = [
      ...[{}, { from: "2027-01-04" }, { until: iso(NOW) }, { from: "2027-01-05T15:30" }],
      ...[{ consumer: "web" }, { token: "t" }, { nexus: "n" }, { fields: { user: "ann" } }, { fields: { user: "" } }],
      ...[{ uuid: "late" }, { uuid: "late", from: undefined }, { uuid: "nobody" }],
    ];
    expect((await Promise.all(filters.map(uuids))).join(" ")).toBe("a,b late,a,b b a b a b a b  late ");

    const rows = await stack.list("report", {
      license: "acme",
      from: "2027-01-01",
      until: "2027-02-01",
      by: "hour,field:user",
    });
    expect(rows.map((row) => [row.hour, row["field:user"], row.used.aToken])).toEqual([
      ["2027-01-04T23:00+05:30", "ann", "4"],
      ["2027-01-05T15:00+05:30", "ann", "1"],
      ["2027-01-05T14:00+05:30", null, "2"],
      [null, null, "8"],
    ]);
  });

  test("are corrected once, in the license that counted them, and both events are then repeats", async () => {
    const stack = await stackWith([acme({ rules: [perToken({ aToken: 50 })] })], { adapt });
    const wrong = [stamped({ tokenId: "t", aToken: 100 }), stamped({ aToken: 3 })];
    await stack.send(...wrong);
    await stack.put({ id: "other", quotas: [YEAR], consumers: [{ id: "bot" }] }, { takeClients: true });
    const right = [
      { ...wrong[0], aToken: 10 },
      wrong[1],
      stamped(),
      { ...wrong[0], aToken: 11 },
      { uuid: "x", client: "bot" },
    ];

    const tried = await correct(stack, right, { dryRun: true });
    expect([await amounts(stack), await stack.blocked()]).toEqual([["100", "3"], ["token t"]]);
    expect(await correct(stack, right)).toEqual(tried);
    expect(tried).toMatchObject({
      corrected: 1,
      unchanged: 1,
      rejected: [{ reason: "not-kept" }, { reason: "uuid-conflict" }, { detail: "timestamp: is required" }],
      changes: [{ license: "acme", period: "y27", calls: 1, before: "100", after: "10" }],
    });
    expect([await amounts(stack), await stack.blocked()]).toEqual([["10", "3"], []]);
    expect(await correct(stack, right)).toMatchObject({ corrected: 0, unchanged: 2 });
    expect(await stack.send(wrong[0], right[0])).toEqual({ counted: 0, duplicates: 2, parked: 0 });
    expect([(await stack.totals())["license acme"], await stack.totals({ id: "other" })]).toMatchObject([
      "13 in 2",
      {},
    ]);
    expect((await stack.list("history", { id: "acme" })).filter(({ type }) => type === "correction")).toMatchObject([
      { note: "tenfold", calls: 1, aToken: "-90" },
    ]);
  });

  test("lose an erased value, and go with their license", async () => {
    const stack = await stackWith([acme({ keep: ["user"] })], { adapt });
    await stack.send(stamped({ user: "ann" }), stamped({ user: "bob" }));
    const erased = await stack.call("erase", { params: { id: "acme" }, body: { field: "user", value: "ann" } });
    expect([erased.calls, erased.notice]).toEqual([1, undefined]);
    expect((await stack.list("listCalls", TODAY)).map(({ fields }) => fields)).toEqual([{}, { user: "bob" }]);
    const last = stamped();
    await stack.send(last);
    await stack.runTo(NOW + 1000);
    await stack.put(acme({ quotas: [{ ...YEAR, until: iso(NOW + 1000) }] }));
    await stack.call("deleteLicense", { params: { id: "acme" } });
    expect([await storedCalls(stack), (await correct(stack, [last])).rejected]).toMatchObject([
      [],
      [{ reason: "not-kept" }],
    ]);
  });
});

test("a list that is read across folds, new calls and corrections has each call once", async () => {
  const stack = await stackWith([acme()], { adapt: foldingOften({ tailBytes: 0, lines: 1e9, pages: 20 }) });
  const events = range(1500).map((n) => stamped({ aToken: n }));
  for (const start of range(50)) await stack.send(...events.slice(30 * start, 30 * start + 30));
  const first = await stack.call("listCalls", { params: TODAY });
  expect(first.items.length).toBeLessThan(1000);
  await correct(stack, [
    { ...events[0], aToken: 7 },
    { ...events[1499], aToken: 7 },
  ]);
  await stack.send(stamped({ aToken: 1500 }));
  await stack.runTo(NOW + 2 * HOUR_MS);
  const rest = await stack.call("listCalls", { params: TODAY, cursor: first.next });
  expect([...first.items, ...rest.items].map(({ aToken }) => Number(aToken))).toEqual([...range(1499), 7, 1500]);
});

test("a correction that takes several commits is one entry of the history", async () => {
  const stack = await stackWith([acme()]);
  const wrong = range(200).map(() => stamped({ aToken: 10 }));
  await stack.send(...wrong);
  await correct(
    stack,
    wrong.map((row) => ({ ...row, aToken: 1.5 })),
  );
  expect(await stack.list("history", { id: "acme" })).toMatchObject([
    { calls: 200, aToken: "-1700" },
    { type: "catalog" },
  ]);
});

test("a correction that another overtakes is worked out again", async () => {
  let overtake: (() => Promise<unknown>) | undefined;
  const adapt = (name, platform) => ({
    ...platform,
    dynamo:
      name !== "api"
        ? platform.dynamo
        : intercept(platform.dynamo, async ({ operation, body }, send) => {
            const answer = await send();
            if (operation === "Query" && body.includes("calls#")) await overtake?.();
            return answer;
          }),
  });
  const stack = await stackWith([acme()], { adapt: (name, platform) => foldingOften()(name, adapt(name, platform)) });
  const wrong = stamped({ aToken: 100 });
  await stack.send(wrong);
  overtake = () => {
    overtake = undefined;
    return correct(stack, [{ ...wrong, aToken: 40 }]);
  };
  expect((await correct(stack, [{ ...wrong, aToken: 10 }])).changes).toMatchObject([{ before: "40", after: "10" }]);
  expect((await stack.totals())["license acme"]).toBe("10 in 1");
});

test("calls past DEDUPE_DAYS are gone, though still stored, and their usage is reported with no hour", async () => {
  const stack = await stackWith([acme()], { environment: { DEDUPE_DAYS: "2" }, adapt: foldingOften() });
  const old = stamped({ aToken: 5 });
  await stack.send(old);
  expect((await stack.call("listCalls", { params: { ...TODAY, from: "2020-01-01" } })).completeFrom).toBeUndefined();
  await stack.runTo(NOW + 3 * DAY_MS);
  await stack.send(event({ aToken: 2 }));
  expect(await stack.call("listCalls", { params: TODAY })).toEqual({
    items: [],
    next: null,
    completeFrom: "2027-01-07",
  });
  expect((await storedCalls(stack))[0].ttl).toBe((NOW + 2 * DAY_MS) / 1000);
  expect((await correct(stack, [{ ...old, aToken: 1 }])).rejected).toMatchObject([{ reason: "not-kept" }]);
  const rows = await stack.list("report", { license: "acme", from: "2027-01-01", until: "2027-02-01", by: "hour" });
  expect(rows.map(({ hour, used }) => `${hour} ${used.aToken}`)).toEqual(["null 5", "2027-01-08T10:00+00:00 2"]);
});

test("calls with the longest values fit the items and transactions of their fold", { tags: ["slow"] }, async () => {
  const keep = range(8).map((n) => `f${n}`);
  const noise = () =>
    range(10)
      .map(() => Buffer.from(randomUUID().replaceAll("-", ""), "hex").toString("base64"))
      .join("");
  const stack = await stackWith([acme({ keep })]);
  await stack.send(
    ...range(3000).map(() => stamped({ uuid: noise(), ...Object.fromEntries(keep.map((f) => [f, noise()])) })),
  );
  await stack.runTo(NOW + 2 * HOUR_MS);
  const bytes = (await storedCalls(stack)).reduce((sum, { deflated }) => sum + deflated.length, 0);
  expect([bytes > 4_200_000, (await amounts(stack)).length]).toEqual([true, 3000]);
});

test.each([
  ["/v1/licenses/acme/calls", "from: is required"],
  ["/v1/licenses/acme/calls?from=01/02/2027", "from: must be a date or a time that reads only one way"],
  ["/v1/licenses/acme/calls?from=2027-01-05&until=2027-01-04", "until: is excluded, so it must be after from"],
  ['/v1/licenses/acme/calls?from=2027-01-05&fields={"usr":"a"}', "fields: license acme does not keep the field usr"],
  ["/v1/licenses/acme/calls?from=2027-01-05&cursor=x", "cursor: is not one"],
  ["/v1/usage?from=2027-01-05&until=2027-01-06&by=hour", "by: takes hour or a field only for one license"],
  ["/v1/usage?from=2027-01-05&until=2027-01-06&by=field:usr&license=acme", "by: license acme does not keep"],
])("%s is refused with its cause", async (path, cause) => {
  const response = await (await stackWith([acme()])).request("GET", path);
  expect([response.status, (await response.json()).detail]).toEqual([400, expect.stringContaining(cause)]);
});
