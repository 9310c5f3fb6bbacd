import { describe, expect, test } from "vitest";
import { DAY_MS, iso } from "../../lib/base/time.ts";
import { isBlockedAtTms } from "../../lib/model/blocks/block.ts";
import { prepareBooks } from "../../lib/model/usage/count.ts";
import { NO_TOKEN } from "../../lib/model/usage/event.ts";
import { MemoryLicense, REMEMBER_MS } from "../support/memory-license.ts";
import { NOW, perToken } from "../support/samples.ts";

const T = { token: "t" };

test("an event is added to its quota and its open windows, and to no window that has closed", () => {
  const limits = ["hour", "day"].map((interval) => ({ interval, max: { aToken: 100 } }));
  const license = new MemoryLicense({ rules: [{ limits }] }, "2027-01-05T10:00:00Z");
  const intervalsAt = (time) => [...prepareBooks(license.draft(), Date.parse(time), 0n).books.keys()];
  expect(intervalsAt("2027-01-05T10:00:00Z")).toEqual(["quota", "hour", "day"]);
  expect(intervalsAt("2027-01-05T09:59:59.999Z")).toEqual(["quota", "day"]);
  expect(intervalsAt("2027-01-04T23:59:59.999Z")).toEqual(["quota"]);
});

describe("streaks", () => {
  const withStreak = (limit = {}) =>
    new MemoryLicense({
      meters: { failures: { streak: { field: "status", in: [401] } } },
      rules: [perToken({ failures: 3 }, { interval: "hour", ...limit })],
    });
  const calls = (...statuses) => statuses.map((status) => ({ status, tokenId: "t" }));

  test.each([
    [[401, 401, 200, 401, 401], undefined],
    [[401, 200, 401, 401, 401], "3"],
    [[401, 401, 401, 200], "3"],
    [[401, 401, undefined, 401], undefined],
  ])("%j leaves a block that has used %s, in one commit or many", (statuses, used) => {
    const [together, apart] = [withStreak(), withStreak()];
    together.send(...calls(...statuses));
    for (const call of calls(...statuses)) apart.send(call);
    expect([together.blockOn(T)?.used, apart.blockOn(T)?.used]).toEqual([used, used]);
  });

  test("one that has reached its limit is held to the window's end, and the next starts from 0", () => {
    const license = withStreak();
    license.send(...calls(401, 401, 401, 200));
    license.goTo("2027-01-05T10:59:59Z");
    expect(license.blockOn(T)).not.toBeNull();
    license.goTo("2027-01-05T11:00:00Z");
    license.send(...calls(401, 401));
    expect(license.blockOn(T)).toBeNull();
  });

  test("another token's success resets the license's streak, and not this token's", () => {
    const license = withStreak();
    license.send(...calls(401, 401), { status: 200, tokenId: "other" }, ...calls(401));
    expect([license.totals().failures, license.blockOn(T)?.used]).toEqual(["1", "3"]);
  });

  test("each key has its own", () => {
    const license = withStreak({ per: { field: "user" } });
    const by = (user, ...statuses) => calls(...statuses).map((call) => ({ ...call, user }));
    license.send(...by("ann", 401, 401), ...by("bob", 401, 401, 200, 401), ...by("ann", 401, 200));
    expect(license.blocks.map(({ scope }) => scope.key?.value)).toEqual(["ann"]);
  });

  test("they go by arrival, whatever the timestamps say", () => {
    const license = withStreak();
    license.goTo("2027-01-05T10:30:00Z");
    license.send(...calls(401, 401), { status: 200, tokenId: "t", timestamp: "2027-01-05T10:01:00Z" }, ...calls(401));
    expect(license.blocks).toEqual([]);
  });

  test("a replayed event neither lengthens nor resets a streak", () => {
    const license = withStreak();
    license.goTo("2027-01-05T10:30:00Z");
    license.send(...calls(401, 401));
    license.replay("2027-01-05T10:10:00Z", ...calls(401, 200));
    expect([license.totals(T), license.blocks]).toEqual([{ aToken: "4", requests: "4", failures: "2" }, []]);
  });
});

describe("a token's consumer", () => {
  const withTrial = () =>
    new MemoryLicense({
      consumers: [{ id: "paid" }, { id: "trial" }],
      rules: [{ consumer: "trial", ...perToken({ aToken: 100 }) }],
    });
  const call = (client, day, parts = {}) => ({
    client,
    tokenId: "t",
    timestamp: `2027-01-0${day}T00:00:00Z`,
    ...parts,
  });

  test.each([
    ["an older event does not move it", [call("paid", 4), call("trial", 2)], "paid"],
    ["a newer event moves it", [call("paid", 2), call("trial", 4)], "trial"],
    ["on a tie the later to arrive has it", [call("paid", 3), call("trial", 3)], "trial"],
    ["every event moves its time on", [call("paid", 1), call("paid", 4), call("trial", 3)], "paid"],
    ["a stamp in the future counts as the arrival", [call("trial", 9), call("paid", 6)], "paid"],
  ])("%s", (_, calls, consumer) => {
    const [together, apart] = [withTrial(), withTrial()];
    together.send(...calls);
    for (const each of calls) apart.send(each);
    expect([together.tokenConsumer("t")?.consumer, apart.tokenConsumer("t")?.consumer]).toEqual([consumer, consumer]);
  });

  test("a replayed event loses a tie to one that arrived after it", () => {
    const license = withTrial();
    license.send(call("paid", 3));
    license.replay("2027-01-04T00:00:00Z", call("trial", 3));
    expect(license.tokenConsumer("t")?.consumer).toBe("paid");
  });

  test("an old row under a stricter consumer blocks nothing", () => {
    const license = withTrial();
    license.send(call("paid", 4, { aToken: 500 }));
    license.send(call("trial", 1));
    expect([license.used(T), license.used({ consumer: "trial" }), license.blocks]).toEqual(["501", "1", []]);
  });

  test("a move lifts the old consumer's blocks, on nexuses that the event does not name too", () => {
    const license = withTrial();
    license.edit({ rules: [{ consumer: "trial", nexus: "n", ...perToken({ aToken: 100 }) }] });
    license.send(call("trial", 1, { aToken: 100, nexus: "n" }));
    expect(license.blocks).toHaveLength(1);
    license.send(call("paid", 2));
    expect(license.blocks).toEqual([]);
  });

  test("an adjustment gives a new token one, and never moves it", () => {
    const license = withTrial();
    license.adjust({ client: "trial", tokenId: "t", aToken: 100 });
    expect(license.blockOn(T)).not.toBeNull();
    license.send(call("paid", 1));
    license.adjust({ client: "trial", tokenId: "t", aToken: 1 });
    expect([license.tokenConsumer("t")?.consumer, license.blocks]).toEqual(["paid", []]);
  });
});

describe("master tokens", () => {
  const masterOf = (owner) => ({
    consumers: ["a", "b"].map((id) => ({ id, masterTokens: id === owner ? ["t"] : [] })),
  });
  const blockedUnderA = () => {
    const license = new MemoryLicense({ ...masterOf(), rules: [perToken({ aToken: 1 })] });
    license.send({ client: "a", tokenId: "t" });
    return license;
  };
  const atTms = (license) => isBlockedAtTms(license.blockRecord(T));

  test.each(["t", NO_TOKEN, "", null])("a call with token %j counts under its consumer alone", (tokenId) => {
    const license = new MemoryLicense({ ...masterOf("a"), rules: [perToken({ aToken: 1 })] });
    license.send({ client: "a", tokenId });
    expect([license.used({ consumer: "a" }), license.sums.tokenConsumers.size, license.blocks]).toEqual(["1", 0, []]);
  });

  test("a token that becomes its consumer's master token loses its blocks, a manual one too", () => {
    const license = blockedUnderA();
    license.block({ ...T, nexus: "n" });
    license.edit(masterOf("a"));
    expect([license.blocks, atTms(license)]).toEqual([[], false]);
  });

  test("another consumer's master token stays blocked at the gateway, and is blocked at TMS only when it no longer is one", () => {
    const license = blockedUnderA();
    const block = license.blockOn(T);
    license.edit(masterOf("b"));
    expect([license.blockOn(T), atTms(license)]).toEqual([block, false]);
    license.edit(masterOf());
    expect([license.blockOn(T), atTms(license)]).toEqual([block, true]);
  });

  test("a manual block on another consumer's master token says that TMS is not told", () => {
    const license = blockedUnderA();
    license.edit(masterOf("b"));
    expect(license.block(T).notice).toContain("TMS is not told");
    expect(atTms(license)).toBe(false);
  });

  test.each(["throttle", "monitor"])("a token is not blocked at TMS in mode %s", (enforcement) => {
    const license = blockedUnderA();
    license.edit({ enforcement, throttle: { requestsPerMinute: 1 } });
    expect([license.blockOn(T)?.action, atTms(license)]).toEqual([enforcement, false]);
  });
});

test.each([
  ["no stamp", undefined, NOW + REMEMBER_MS],
  ["an old stamp", NOW - 30 * DAY_MS, NOW + REMEMBER_MS],
  ["a stamp a day ahead", NOW + DAY_MS, NOW + DAY_MS + REMEMBER_MS],
  ["a stamp further ahead", NOW + DAY_MS + 1, undefined],
])("the marker of an event with %s lasts as long as a repeat could be taken", (_, stamp, expiresAt) => {
  const { markers } = new MemoryLicense().send({ uuid: "u", timestamp: stamp && iso(stamp) });
  expect(markers).toMatchObject([{ kind: "event", id: "u", fingerprint: expect.any(String), expiresAt }]);
});
