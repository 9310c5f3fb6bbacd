import { describe, expect, test } from "vitest";
import { adjustmentSchema } from "../../lib/contract/adjustments.ts";
import { applyAdjustment, isSameAdjustment } from "../../lib/model/usage/adjust.ts";
import { NO_TOKEN } from "../../lib/model/usage/event.ts";
import { MemoryLicense } from "../support/memory-license.ts";
import { perToken, YEAR } from "../support/samples.ts";

const T = { token: "t" };

test("an adjustment reaches the scopes that it names, and is no request", () => {
  const license = new MemoryLicense();
  license.send({ aToken: 10, tokenId: "t", nexus: "n" });
  license.adjust({ aToken: -1, tokenId: "t", nexus: "n" });
  license.adjust({ aToken: -2, tokenId: "t" });
  license.adjust({ aToken: "-0.5" });
  expect([{ ...T, nexus: "n" }, T, { nexus: "n" }].map((scope) => license.used(scope))).toEqual(["9", "7", "9"]);
  expect(license.totals()).toEqual({ aToken: "6.5", requests: "1" });
});

test("a charge raises a block, and a refund lifts it", () => {
  const license = new MemoryLicense({ rules: [perToken({ aToken: 10 })] });
  license.adjust({ aToken: 10, tokenId: "t" });
  expect(license.blockOn(T)).not.toBeNull();
  license.adjust({ aToken: -1, tokenId: "t" });
  expect(license.blockOn(T)).toBeNull();
});

test("it counts in the quota and on the day of its timestamp, but never in the future", () => {
  const license = new MemoryLicense({ quotas: [{ id: "y26", from: "2026-01-01", until: "2027-01-01" }, YEAR] });
  license.adjust({ aToken: 3, timestamp: "2026-12-31T00:00:00Z" });
  license.adjust({ aToken: 4, timestamp: "2030-01-01T00:00:00Z" });
  expect([license.used({}, "y26"), license.used()]).toEqual(["3", "4"]);
  expect(license.report(["day"]).map(({ day }) => day)).toEqual(["2026-12-31", "2027-01-05"]);
});

test("meters corrects other meters, requests among them", () => {
  const license = new MemoryLicense({ meters: { bytes: { sum: "bytes" } }, rules: [perToken({ bytes: 100 })] });
  license.send({ bytes: 100, tokenId: "t" });
  license.adjust({ tokenId: "t", meters: { bytes: -40, requests: -1 } });
  expect([license.totals(T), license.blocks]).toEqual([{ aToken: "1", requests: "0", bytes: "60" }, []]);
});

test("a window that holds less than a refund stops at 0, and is named", () => {
  const license = new MemoryLicense({ rules: [{ limits: [{ interval: "day", max: { aToken: 10 } }] }] });
  license.send({ aToken: 20, timestamp: "2027-01-04T00:00:00Z" }, { aToken: 3 });
  expect(license.adjust({ aToken: -8 })).toEqual([
    { scope: { license: "acme" }, meter: "aToken", interval: "day" },
    { scope: { license: "acme", consumer: "bot" }, meter: "aToken", interval: "day" },
  ]);
  license.send({ aToken: 10 });
  expect([license.used(), license.blockOn()?.used]).toEqual(["25", "10"]);
});

test("a refund reaches usage that a quota has taken over", () => {
  const license = new MemoryLicense({ quotas: [] });
  license.send({ aToken: 5 });
  license.edit({ quotas: [YEAR] });
  license.adjust({ aToken: -5 });
  expect(license.used()).toBe("0");
});

describe("with keys", () => {
  const withKeys = () => {
    const pers = [{ field: "user" }, { field: "ip", as: "address", ipv4PrefixBits: 24 }];
    const license = new MemoryLicense({ rules: [{ limits: pers.map((per) => ({ per, max: { aToken: 10 } })) }] });
    license.send({ aToken: 12, user: "ann", ip: "10.1.2.3" }, { aToken: 1, user: "bob", tokenId: "t" });
    return license;
  };
  const blockedKeys = (license) => license.blocks.map(({ scope }) => scope.key.value);

  test("fields reaches the keys that it names, and no others", () => {
    const license = withKeys();
    license.adjust({ aToken: -1 });
    expect(blockedKeys(license)).toEqual(["ann", "10.1.2.0"]);
    license.adjust({ aToken: -12, fields: { user: "ann" } });
    expect(blockedKeys(license)).toEqual(["10.1.2.0"]);
  });

  test("the history keeps an address only as its key", () => {
    const license = withKeys();
    license.adjust({ aToken: -1, fields: { ip: "10.1.2.3" } });
    const entry = license.history.find(({ type }) => type === "adjustment");
    expect(entry).toMatchObject({ aToken: "-1", keys: [{ key: { value: "10.1.2.0" } }] });
    expect(JSON.stringify(entry)).not.toContain("10.1.2.3");
  });

  test("an empty value reaches the key of events that had none", () => {
    const license = withKeys();
    license.adjust({ aToken: 9, fields: { ip: "" } });
    expect(blockedKeys(license)).toContain("");
  });

  test.each([
    [{ aToken: -14 }, "negative-total", "The total of license acme is 13"],
    [{ aToken: -2, tokenId: "t" }, "negative-total", "The total of token t is 1"],
    [{ aToken: -2, fields: { user: "bob" } }, "negative-total", 'for user "bob" is 1'],
    [{ meters: { requests: -3 } }, "negative-total", "The requests total of license acme is 2"],
    [{ meters: { bytes: 1 } }, "invalid-request", "no meter bytes. It has aToken, requests"],
    [{ aToken: -1, fields: { email: "x" } }, "invalid-request", "is per email"],
    [{ aToken: -1, fields: { ip: "10.1.2" } }, "invalid-request", "fields.ip: must be an IP address"],
  ])("%j is refused as %s", (adjustment, code, message) => {
    expect(() => withKeys().adjust(adjustment)).toThrow(
      expect.objectContaining({ code, message: expect.stringContaining(message) }),
    );
  });
});

describe("fingerprints", () => {
  const parsed = (body) => adjustmentSchema.parse({ id: "a", client: "bot", note: "n", ...body });
  const markerOf = (body) => {
    const license = new MemoryLicense({
      meters: { a: { sum: "a" }, b: { sum: "b" } },
      rules: [{ limits: ["a", "b"].map((field) => ({ per: { field }, max: { aToken: 0 } })) }],
    });
    license.send({ aToken: 10 });
    const draft = license.draft();
    applyAdjustment(draft, parsed(body));
    return draft.markers[0];
  };

  // The expected values were computed by release 0.1.0.
  test.each([
    [{ aToken: -1.5 }, "45baebcc5da98947af1acd2887eb81fc"],
    [{ aToken: 5, tokenId: "t", nexus: "gpt", timestamp: "2027-01-04T00:00:00Z" }, "7568760a8e147f4ff4e353588f939960"],
  ])("%j has the one that release 0.1.0 stored, and its marker never expires", (body, fingerprint) => {
    expect(markerOf(body)).toEqual({ kind: "adjustment", id: "a", fingerprint });
  });

  test("one that release 0.1.0 stored with the all-zero UUID as a token is still a repeat", () => {
    expect(isSameAdjustment("3845ece64aff84b3135046b9f1e9ce5c", parsed({ aToken: -1.5, tokenId: NO_TOKEN }))).toBe(
      true,
    );
  });

  const BODY = { aToken: 1, meters: { a: 1, b: 2 }, fields: { a: "x", b: "y" } };

  test("the order and spelling of a body do not matter", () => {
    const respelled = { fields: { b: "y", a: "x" }, meters: { b: "2.0", a: 1 }, aToken: "1" };
    expect(isSameAdjustment(markerOf(BODY).fingerprint, parsed(respelled))).toBe(true);
  });

  test.each([
    { aToken: 2 },
    { note: "other" },
    { tokenId: "t" },
    { meters: { a: 2, b: 1 } },
    { meters: undefined },
    { fields: { a: "x" } },
    { fields: { a: "y", b: "x" } },
  ])("a body with %o is another adjustment", (change) => {
    expect(isSameAdjustment(markerOf(BODY).fingerprint, parsed({ ...BODY, ...change }))).toBe(false);
  });
});

describe("a refund of more than has been counted since an edit", () => {
  const edited = (parts) => {
    const license = new MemoryLicense();
    license.send({ aToken: 1000, nexus: "claude-1", bytes: 50 });
    license.edit(parts);
    license.send({ aToken: 7, nexus: "claude-1", bytes: 3 });
    return license;
  };

  test("stops at 0 in a group that the edit added", () => {
    const license = edited({ groups: { claude: ["claude-*"] } });
    const stopped = license.adjust({ aToken: -500, nexus: "claude-1" });
    expect(stopped.map(({ scope }) => scope.group)).toEqual(["claude", "claude"]);
    expect([license.used(), license.used({ group: "claude" })]).toEqual(["507", "0"]);
    expect(() => license.adjust({ aToken: -508, nexus: "claude-1" })).toThrow("would fall below 0");
  });

  test("stops at 0 in a meter that the edit added, and is refused in a later period", () => {
    const quotas = [YEAR, { id: "next", from: YEAR.until, until: "2029-01-01" }];
    const license = edited({ meters: { bytes: { sum: "bytes" } }, quotas });
    expect(license.adjust({ meters: { bytes: -50 } })).toHaveLength(2);
    expect(license.totals().bytes).toBe("0");
    license.goTo("2028-02-01");
    expect(() => license.adjust({ meters: { bytes: -1 } })).toThrow("would fall below 0");
  });
});
