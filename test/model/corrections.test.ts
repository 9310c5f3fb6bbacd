import { expect, test } from "vitest";
import { applyCorrections, isChange } from "../../lib/model/calls/correct.ts";
import { readCorrection } from "../../lib/model/calls/correction-row.ts";
import { callViewer, withCorrections } from "../../lib/model/calls/kept.ts";
import { readRange } from "../../lib/model/calls/range.ts";
import { Erasure } from "../../lib/model/removal/erasure.ts";
import { isKept } from "../../lib/model/usage/journal.ts";
import { MemoryLicense } from "../support/memory-license.ts";
import { event, NOW, perToken } from "../support/samples.ts";

const MONTHLY = { id: "m", from: "2027-01-01", every: "month" };

/** A license in memory that also keeps its calls. */
class WithCalls extends MemoryLicense {
  declare lines;

  commit(change, license) {
    const noting = (draft) => {
      const result = change(draft);
      this.lines = [...(this.lines ?? []), ...draft.tally.lines.filter(isKept)];
      return result;
    };
    return super.commit(noting, license);
  }

  kept = (uuid) => withCorrections(this.lines).find(({ call }) => call?.uuid === uuid);
  shown = (uuid) => callViewer(this.draft())(this.kept(uuid));
  total = (scope = {}, period = undefined) =>
    this.draft().totals({ license: "acme", ...scope }, period && { names: [`q:${period}`] });

  /** Returns the period that changed, or why nothing did. */
  correct(parts) {
    const row = readCorrection(Buffer.from(JSON.stringify({ client: "bot", timestamp: NOW, ...parts })), "timestamp");
    const corrections = [{ row, kept: this.kept(row.uuid), segment: 0 }];
    const [outcome] = this.commit((draft) => applyCorrections(draft, corrections, "why"));
    return isChange(outcome) ? outcome.period : (outcome.detail ?? outcome);
  }

  blockedScopes = () => [...this.records.values()].filter(({ block }) => block).map(({ scope }) => scope);
}

test("a call keeps its token counts and the listed fields, a long value as its hash, and nothing else", () => {
  const license = new WithCalls({ keep: ["user", "app.name", "absent"], meters: { out: { sum: "outputTokens" } } });
  const fields = { user: "é".repeat(129), app: { name: 7 }, prompt: "secret", inputTokens: "secret", outputTokens: 12 };
  license.send(event({ uuid: "a", aToken: 0.5, nexus: "n", ...fields }));
  expect(license.shown("a")).toEqual({
    ...{ uuid: "a", timestamp: "2027-01-05T10:00:00.000Z", client: "bot", consumer: "bot", tokenId: null, nexus: "n" },
    aToken: "0.5",
    meters: { out: "12" },
    fields: { user: expect.stringMatching(/^sha256:[\da-f]{64}$/), "app.name": "7", outputTokens: "12" },
  });
  expect(JSON.stringify(license.kept("a").call)).not.toContain("secret");
});

test("the difference goes to the consumer, groups and period that the call went to, whatever they are now", () => {
  const license = new WithCalls({ quotas: [MONTHLY], groups: { old: ["gpt-*"] } });
  license.send(event({ uuid: "a", tokenId: "t", nexus: "gpt-4", aToken: 100 }));
  license.goTo("2027-02-10");
  const consumers = [
    { id: "bot", clients: ["other"] },
    { id: "new", clients: ["bot"] },
  ];
  license.edit({ quotas: [{ ...MONTHLY, id: "renamed" }], consumers, groups: { old: ["x"], fresh: ["gpt-*"] } });
  expect(license.correct({ uuid: "a", aToken: 10 })).toBe("renamed/2027-01-01");
  const inJanuary = (scope) => license.total(scope, "m/2027-01-01").aToken;
  const scopes = [{}, { consumer: "bot" }, { token: "t", nexus: "gpt-4" }, { group: "old" }];
  expect(scopes.map(inJanuary)).toEqual(["10", "10", "10", "10"]);
  expect([{ consumer: "new" }, { group: "fresh" }].map(inJanuary)).toEqual(["0", "0"]);
  expect(license.total()).toEqual({ aToken: "0", requests: "0" });
});

test("a call from a gap is corrected in the quota that has taken the gap over", () => {
  const license = new WithCalls({ quotas: [] });
  license.send(event({ uuid: "a", aToken: 100 }));
  expect(license.correct({ uuid: "a", aToken: 50 })).toBe("none");
  license.edit({ quotas: [MONTHLY] });
  expect([license.correct({ uuid: "a", aToken: 0 }), license.total()]).toEqual([
    "m/2027-01-01",
    { aToken: "0", requests: "1" },
  ]);
  expect(license.shown("a").corrected).toEqual({ was: "50", note: "why", by: "test", at: "2027-01-05T10:00:00.000Z" });
});

test("blocks follow in open windows and on the keys of kept fields, and not on other keys", () => {
  const per = (field) => ({ interval: "day", per: { field }, max: { aToken: 50 } });
  const rules = [{ limits: [per("user"), per("ip")] }, perToken({ aToken: 50 }, { interval: "hour" })];
  const license = new WithCalls({ keep: ["user"], rules });
  const blocked = () => license.blockedScopes().map(({ token, key }) => token ?? key.field);
  license.send(event({ uuid: "a", tokenId: "t", aToken: 100, user: "ann", ip: "::1" }));
  expect(blocked()).toEqual(["t", "user", "ip"]);
  license.correct({ uuid: "a", aToken: 10 });
  expect(blocked()).toEqual(["ip"]);
  license.goTo("2027-01-05T11:00Z");
  license.correct({ uuid: "a", aToken: 60 });
  expect(blocked()).toEqual(["user", "ip"]);
});

test.each([
  ["only aToken", { aToken: 9 }, "21"],
  ["one of its fields", { aToken: 9, inputTokens: 1 }, "21"],
  ["all of its fields", { aToken: 9, inputTokens: 1, outputTokens: 2 }, "7"],
  ["all of its fields, under `fields`", { fields: { inputTokens: 1, outputTokens: 2 } }, "7"],
  ["the meter, beside its fields", { meters: { billed: 4 }, inputTokens: 1, outputTokens: 2 }, "4"],
  ["the meter, as a column", { "meters.billed": "4", "meters.errors": "0" }, "4"],
])("a row that gives %s leaves a sum at today's weights", (_, row, billed) => {
  const meters = (outputTokens) => ({
    billed: { sum: { inputTokens: 1, outputTokens } },
    errors: { count: { field: "status", atLeast: 400 } },
  });
  const license = new WithCalls({ meters: meters(2) });
  license.send(event({ uuid: "a", aToken: 5, inputTokens: 1, outputTokens: 10 }));
  license.edit({ meters: meters(3) });
  license.correct({ uuid: "a", ...row });
  expect([license.total().billed, license.shown("a").meters.billed]).toEqual([billed, billed]);
  expect(license.correct({ uuid: "a", ...row })).toBe("unchanged");
});

test.each([
  [{ tokenId: "other", aToken: 4 }, "this uuid was counted with another tokenId"],
  [{ nexus: "n", aToken: 4 }, "this uuid was counted with another nexus"],
  [{ client: "other", aToken: 4 }, "this uuid was counted with another client"],
  [{ aToken: null }, "aToken: is required; give 0 to void a call"],
  [{ aToken: null, meters: { out: 0 } }, "aToken: is required; give 0 to void a call"],
  [{ meters: { out: "1,200" } }, "meters.out: must be a number from 0 to 10^15, with no comma: write 1500 or 1.5"],
  [{ meters: { typo: 1 } }, "meters: license acme has only errors, out"],
  [{ meters: { errors: 1 } }, "meters.errors: only a sum can be corrected"],
  [{ aToken: 4, outputTokens: "many" }, "outputTokens: must be a number from 0 to 10^15"],
  [{ aToken: 1 }, "the aToken total of license acme is 2, and would fall below 0"],
  [{ tokenId: "master", aToken: 5 }, "unchanged"],
])("the row %j changes nothing", (row, outcome) => {
  const meters = { errors: { count: { field: "status", atLeast: 400 } }, out: { sum: "outputTokens" } };
  const license = new WithCalls({ meters, consumers: [{ id: "bot", masterTokens: ["master"] }] });
  license.send(event({ uuid: "a", tokenId: "master", aToken: 5 }));
  license.adjust({ aToken: -3 });
  expect([license.correct({ uuid: "a", ...row }), license.total().aToken]).toEqual([outcome, "2"]);
});

test("an erasure takes a value out of a call's fields, its keys and a correction's note", () => {
  const license = new WithCalls({
    keep: ["user"],
    rules: [{ limits: [{ per: { field: "user" }, max: { aToken: 9 } }] }],
  });
  license.send(event({ uuid: "a", user: "why" }), event({ uuid: "b", user: "bob" }));
  license.correct({ uuid: "a", aToken: 2 });
  const rests = license.lines.map((line) => new Erasure("user", "why").restOfLine(line, license.license.pers));
  const text = JSON.stringify(rests, (_, value) => (typeof value === "bigint" ? 0 : value));
  expect([text.includes("why"), text.includes("bob"), rests[1] === license.lines[1]]).toEqual([false, true, true]);
});

test("a range's end is a day if it has no time of day, and a time with no offset is in the license's zone", () => {
  const { days, times } = readRange({ from: "5 Jan 2027", until: "2027-01-06T00:00" }, "Asia/Tokyo");
  expect([days.from, times]).toEqual(["2027-01-05", { from: -Infinity, until: Date.parse("2027-01-05T15:00Z") }]);
  expect(() => readRange({ from: "2027-01-05", until: "2027-01-05" }, "UTC")).toThrow("must be after from");
});
