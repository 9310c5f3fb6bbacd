import { expect, test } from "vitest";
import { describeScope } from "../../lib/model/usage/scope.ts";
import { slackBody, webhookBody } from "../../lib/present/webhooks.ts";
import { MemoryLicense } from "../support/memory-license.ts";
import { range } from "../support/random.ts";
import { perToken, YEAR } from "../support/samples.ts";

/** The messages since the last call, each as its type and its items' scopes. */
const told = (license) =>
  license.webhooks
    .splice(0)
    .map(({ type, items }) => `${type}: ${items.map(({ scope }) => describeScope(scope)).join(", ")}`);
const sentences = (license) => license.webhooks.splice(0).map((message) => webhookBody(message).data.message);
const throttle = { requestsPerMinute: 10 };
const daily = (max, limit = {}) => ({ interval: "day", max: { aToken: max }, ...limit });

test("a threshold that three scopes cross in one commit gives one message, widest scope first", () => {
  const rules = [{ token: "*" }, { consumer: "*" }, {}].map((selector) => ({ ...selector, limits: [daily(100)] }));
  const license = new MemoryLicense({ warnAt: [80], rules });
  license.send({ tokenId: "t", aToken: 80 });
  expect(license.webhooks[0].items[0]).toMatchObject({
    percent: 80,
    period: "y27",
    resetsAt: "2027-01-06T00:00:00.000Z",
  });
  expect(told(license)).toEqual(["quota.warning: license acme, consumer bot, token t"]);
});

test.each([
  ["a key", daily(1, { per: { field: "user" } }), []],
  ["a window of 3,599 seconds", daily(1, { interval: 3599 }), []],
  ["a window of 3,600 seconds", daily(1, { interval: 3600 }), ["quota.warning", "quota.blocked", "quota.lifted"]],
  ["a throttle", daily(1, { enforcement: "throttle" }), ["quota.warning", "quota.blocked", "quota.lifted"]],
  ["a limit that is only monitored", daily(1, { enforcement: "monitor" }), ["quota.warning"]],
])("what is told of %s", (_, limit, types) => {
  const license = new MemoryLicense({ throttle, warnAt: [80], rules: [{ token: "*", limits: [limit] }] });
  license.send({ tokenId: "t", user: "u" });
  expect(license.blocks).toHaveLength(1);
  license.goTo("2027-01-06T00:00:00Z");
  expect(license.webhooks.map(({ type }) => type)).toEqual(types);
});

test("a block is told of when enforcement begins, changes and ends, and not when only its amount does", () => {
  const license = new MemoryLicense({ throttle, enforcement: "monitor", rules: [{ token: "*", limits: [daily(10)] }] });
  license.send({ tokenId: "t", aToken: 50 });
  const after = (edit) => {
    license.edit(edit);
    return told(license);
  };
  expect(after({ enforcement: "throttle" })).toEqual(["quota.blocked: token t"]);
  expect(after({ enforcement: "block" })).toEqual(["quota.blocked: token t"]);
  expect(after({ rules: [{ token: "*", limits: [daily(20)] }] })).toEqual([]);
  expect(after({ enforcement: "monitor" })).toEqual(["quota.lifted: token t"]);
});

test("the next day's block is told of, even if it comes before the last one has been lifted", () => {
  const license = new MemoryLicense({ rules: [perToken({ aToken: 1 }, { interval: "day" })] });
  license.send({ tokenId: "t" });
  license.now = Date.parse("2027-01-06T00:00:01Z");
  license.send({ tokenId: "t" });
  expect(told(license)).toEqual(["quota.blocked: token t", "quota.blocked: token t"]);
});

test("a day's throttle is told of once, however often a minute's block outranks it", () => {
  const limits = [daily(2, { enforcement: "throttle" }), { interval: 60, max: { requests: 1 } }];
  const license = new MemoryLicense({ throttle, rules: [{ token: "*", limits }] });
  for (const minute of range(5)) {
    license.goTo(`2027-01-05T10:0${minute}:00Z`);
    license.send({ tokenId: "t" });
    expect(license.blockOn({ token: "t" })).toMatchObject({ action: "block", interval: 60 });
  }
  expect(license.send({ tokenId: "t" }).blockChanges.size).toBe(0);
  expect(license.webhooks[0].items).toMatchObject([{ action: "throttle", interval: "day" }]);
  expect(told(license)).toEqual(["quota.blocked: token t"]);
  license.goTo("2027-01-06T00:00:00Z");
  expect(told(license)).toEqual(["quota.lifted: token t"]);
});

test("no message holds a note", () => {
  const license = new MemoryLicense();
  license.block({ token: "t" });
  license.unblock({ token: "t" }, "abuse is over");
  expect(JSON.stringify(license.webhooks)).not.toContain("abuse");
  expect(sentences(license)).toEqual([
    "acme, 5 Jan 2027, 10:00 UTC: token t is blocked by an administrator.",
    "acme, 5 Jan 2027, 10:00 UTC: the block on token t (Manual) is lifted.",
  ]);
});

test("past 500 items, a message keeps the widest and counts the rest", () => {
  const license = new MemoryLicense({
    warnAt: [1],
    quotas: [{ ...YEAR, aToken: 999 }],
    rules: [perToken({ aToken: 9 })],
  });
  license.send(...range(600).map((n) => ({ tokenId: `t${n}` })));
  const { items, omitted, message } = webhookBody(license.webhooks[0]).data;
  expect([items.length, items[0].scope, omitted]).toEqual([500, { license: "acme" }, 101]);
  expect(message).toMatch(/And 600 more warnings\.$/);
});

test("a sentence names the license, the highest percentage, and times in the license's zone", () => {
  const license = new MemoryLicense({
    name: "Acme KK",
    timezone: "Asia/Tokyo",
    warnAt: [50, 80],
    quotas: [{ ...YEAR, aToken: 2000, every: "month" }],
  });
  license.send({ aToken: 1700 });
  license.send({ aToken: 300 });
  expect(sentences(license)).toEqual([
    "Acme KK (acme), 5 Jan 2027, 19:00 GMT+9: the license has reached 80% of its aToken per quota (1,700 of 2,000). The period ends on 1 Feb 2027, 00:00 GMT+9. And 1 more warning.",
    "Acme KK (acme), 5 Jan 2027, 19:00 GMT+9: the license is blocked because its quota is spent (2,000 of 2,000 aToken per quota), until 1 Feb 2027, 00:00 GMT+9.",
  ]);
});

test("in Slack, a name or an id can make no mention, link, style or new line", () => {
  const license = new MemoryLicense({ name: "<!channel> *R&D*\nFake" });
  license.block({ token: "<https://example.com|click>" });
  expect(slackBody(license.webhooks[0])).toEqual({
    text: "&lt;!channel&gt; *R&amp;D*\\u000aFake (acme), 5 Jan 2027, 10:00 UTC: token &lt;https://example.com|click&gt; is blocked by an administrator.",
    mrkdwn: false,
  });
});
