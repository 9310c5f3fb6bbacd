import { describe, expect, test } from "vitest";
import { iso } from "../../lib/base/time.ts";
import { Gate, httpRefusal } from "../../lib/gate/gate.ts";
import { block, clientsOf, throttle, update } from "../support/gate-samples.ts";
import { range } from "../support/random.ts";
import { NOW } from "../support/samples.ts";

function gateWith(blocks, options = {}) {
  const gate = new Gate(options);
  gate.load({ licenses: clientsOf(2), blocks: blocks.map((each) => ({ ...each, version: 1 })) });
  return gate;
}
const call = (tokenId = "t") => ({ client: "bot", tokenId });
/** How many pass of the calls that are made every 10 ms. */
const passedIn = (gate, seconds) => range(seconds * 100).filter((n) => gate.admit(call(), NOW + n * 10).allowed).length;

test.each([
  [60, 1, 60],
  [10, 1, 10],
  [0.5, 1, 1],
  [60, 3, 20],
  [600, 1, 609],
])("at %d a minute over %d gateways, one admits %d in a minute", (rate, replicas, admitted) => {
  expect(passedIn(gateWith([throttle({ token: "t" }, rate)], { replicas }), 60)).toBe(admitted);
});

test("a refusal gives the time to wait, after which the call passes, and check uses up nothing", () => {
  const slow = throttle({ token: "t" }, 10);
  const gate = gateWith([slow]);
  expect(gate.check(call(), NOW)).toEqual({ allowed: true, throttle: slow });
  expect(gate.admit(call(), NOW)).toEqual({ allowed: true, throttle: slow });
  expect(gate.admit(call(), NOW + 1000)).toEqual({ allowed: false, block: slow, retryAfterSeconds: 5 });
  expect([5999, 6000].map((ms) => gate.admit(call(), NOW + ms).allowed)).toEqual([false, true]);
  expect(gate.admit(call("other"), NOW + 6000)).toEqual({ allowed: true });
});

test("every throttle binds, and a call that one refuses takes nothing from another", () => {
  const gate = gateWith([throttle({}, 60, { clients: ["bot"] }), throttle({ token: "t" }, 6)]);
  const answers = [
    ["t", 0],
    ["other", 0],
    ["t", 0],
    ["t", 1000],
    ["other", 1000],
  ].map(([token, ms]) => gate.admit(call(token), NOW + ms).retryAfterSeconds);
  expect(answers).toEqual([undefined, 1, 10, 9, undefined]);
});

test("a blocked call is refused until its block ends, and takes nothing from a throttle", () => {
  const blocks = [block({ token: "t" }, { until: iso(NOW + 90_000) }), block({ token: "endless" })];
  const gate = gateWith([throttle({}, 1, { clients: ["bot"] }), ...blocks]);
  expect(gate.admit(call(), NOW)).toEqual({ allowed: false, block: blocks[0], retryAfterSeconds: 90 });
  expect(gate.admit(call("endless"), NOW)).toEqual({ allowed: false, block: blocks[1] });
  expect(gate.admit(call("other"), NOW).allowed).toBe(true);
});

test("no wait outlasts its throttle", () => {
  const gate = gateWith([throttle({ token: "t" }, 1, { until: iso(NOW + 3000) })]);
  expect([0, 0, 3000, 3000].map((ms) => gate.admit(call(), NOW + ms).retryAfterSeconds ?? 0)).toEqual([0, 3, 0, 0]);
});

test("a throttle that is sent again is no refill, and a new rate applies at once", () => {
  const gate = gateWith([throttle({ token: "t" }, 1)]);
  gate.admit(call(), NOW);
  gate.apply(update(3, throttle({ token: "t" }, 1)));
  expect(gate.admit(call(), NOW).retryAfterSeconds).toBe(60);
  gate.apply(update(4, throttle({ token: "t" }, 30)));
  expect(gate.admit(call(), NOW).retryAfterSeconds).toBe(2);
});

test("a clock that is set back costs one wait, not the difference", () => {
  const gate = gateWith([throttle({ token: "t" }, 60)]);
  expect([3_600_000, 0, 1000].map((ms) => gate.admit(call(), NOW + ms).allowed)).toEqual([true, false, true]);
});

test("what is given back can be used again, and no more than a scope may save up", () => {
  const gate = gateWith([throttle({ token: "t" }, 1)]);
  gate.admit(call(), NOW);
  for (const _ of range(3)) gate.giveBack(call(), NOW);
  expect(range(2).map(() => gate.admit(call(), NOW).allowed)).toEqual([true, false]);
});

test.each([0, -1, 1.5, Number.NaN, "2"])("%j replicas are refused", (replicas) => {
  expect(() => new Gate({ replicas })).toThrow("replicas: must be a whole number");
});

test("knows follows the licenses' clients, in any spelling of an id", () => {
  const gate = gateWith([]);
  const uuid = "0a0a0a0a-0000-0000-0000-00000000000b";
  expect([gate.knows("bot"), gate.knows(7)]).toEqual([true, false]);
  gate.apply({ type: "quota.clients", ...clientsOf(3, ["7", uuid])[0] });
  expect(["bot", 7, uuid.toUpperCase()].map((client) => gate.knows(client))).toEqual([false, true, true]);
});

test.each([
  [60, { "retry-after": "60" }],
  [61, { "retry-after": "61", "x-should-retry": "false" }],
  [undefined, { "x-should-retry": "false" }],
])("a wait of %s seconds is sent as %j", (retryAfterSeconds, headers) => {
  expect(httpRefusal({ block: block({}, { reason: "Limit reached", message: "m" }), retryAfterSeconds })).toEqual({
    headers: { "content-type": "application/json", ...headers },
    body: { error: { message: "m", type: "rate_limit_error", code: "limit_reached" } },
  });
});

describe("memory", () => {
  /** The objects and entries that can be reached from a value. */
  function retained(root) {
    const seen = new Set([root]);
    let entries = 0;
    for (const value of seen) {
      const children = value instanceof Map || value instanceof Set ? [...value.values()] : Object.values(value);
      entries += children.length;
      for (const child of children) if (child && typeof child === "object") seen.add(child);
    }
    return entries;
  }
  function throttleAndLift(gate, from, count) {
    for (const n of range(count).map((each) => from + each)) {
      const sent = throttle({ token: `t${n}` }, 1);
      gate.apply(update(10 + 2 * n, sent));
      gate.admit(call(`t${n}`), NOW);
      gate.apply(update(11 + 2 * n, null, sent.scope));
    }
  }

  test("after a snapshot, nothing is left of lifted scopes, even those whose lifts were missed", () => {
    const gate = gateWith([]);
    const empty = retained(gate);
    throttleAndLift(gate, 0, 100);
    gate.apply(update(500, throttle({ token: "t" }, 1)));
    gate.admit(call(), NOW);
    gate.load({ licenses: clientsOf(1000), blocks: [] });
    expect(retained(gate)).toBe(empty);
  });

  test("with no snapshot it stops growing, and neither a late block nor an old snapshot undoes a lift", () => {
    const gate = gateWith([]);
    throttleAndLift(gate, 0, 20_000);
    const full = retained(gate);
    throttleAndLift(gate, 20_000, 10_000);
    expect(retained(gate)).toBe(full);
    gate.apply(update(40_010, block({ token: "t20000" })));
    gate.load({ licenses: clientsOf(10), blocks: [block({ token: "t0" }, { version: 10 })] });
    expect(["t0", "t20000"].map((token) => gate.check(call(token), NOW).allowed)).toEqual([true, true]);
    gate.load({ licenses: clientsOf(100_000), blocks: [block({ token: "missed" }, { version: 9 })] });
    expect(gate.check(call("missed"), NOW).allowed).toBe(false);
  });

  test("admit keeps nothing for long of throttles that have ended but are not yet lifted", () => {
    const gate = gateWith(range(5000).map((n) => throttle({ token: `t${n}` }, 0.001, { until: iso(NOW + n + 1) })));
    const before = retained(gate);
    gate.admit(call("t0"), NOW);
    const perScope = retained(gate) - before;
    for (const n of range(5000)) gate.admit(call(`t${n}`), NOW + n);
    expect((retained(gate) - before) / perScope).toBeLessThanOrEqual(1000);
  });
});
