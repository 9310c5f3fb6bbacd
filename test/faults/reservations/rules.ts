import type { Random } from "../../support/random.ts";

// A license's limits as the judge knows them: each with its own test of whether it binds two calls alike.

const TOKENS = { a: ["a1", "a2"], b: ["b1"] };
export const LONGEST_SECONDS = 700;

/** `of` names the scope that a call falls in, if any. A consumer's rule is empty, so nothing passes down to a token. */
const KINDS = {
  token: { rule: { token: "*" }, of: (call) => call.tokenId },
  "token on big": { rule: { token: "*", nexus: "big" }, of: (call) => call.nexus === "big" && call.tokenId },
  consumer: { rule: { consumer: "*" }, of: (call) => call.client },
  big: { rule: { nexus: "big" }, of: (call) => call.nexus === "big" && "big" },
  user: { rule: {}, per: { field: "user" }, of: (call) => call.user },
};
const EMPTY_RULES = [{ consumer: "*" }, { token: "*" }].flatMap((rule) => [rule, { ...rule, nexus: "big" }]);

export function someLicense(random: Random) {
  const limits = [];
  const rules = new Map(EMPTY_RULES.map((rule) => [JSON.stringify(rule), { ...rule, limits: [] }]));
  for (const [kind, { rule, per, of }] of Object.entries(KINDS).filter(() => random.chance(0.5))) {
    const meters = random.pick([["aToken"], ["aToken"], ["requests"], ["aToken", "requests"]]);
    const max = Object.fromEntries(meters.map((meter) => [meter, random.int(3, 9) * (meter === "aToken" ? 30 : 1)]));
    rules.set(JSON.stringify(rule), { ...rule, limits: [{ max, per }] });
    limits.push(...meters.map((meter) => ({ kind, meter, max: max[meter], of })));
  }
  const cap = random.pick([200, 500, 5000]);
  limits.push({ kind: "cap", meter: "aToken", max: cap, of: () => "all" });
  const quotas = [{ id: "q", from: "2027-01-01", until: "2028-01-01", aToken: cap - 50, overage: 50 }];
  return { license: { id: "one", quotas, consumers: [{ id: "a" }, { id: "b" }], rules: [...rules.values()] }, limits };
}

export function someCall(random: Random) {
  const client = random.pick(["a", "a", "b"]);
  return {
    client,
    tokenId: random.pick(TOKENS[client]),
    nexus: random.pick(["big", "big", "small"]),
    user: random.pick(["u", "v"]),
    aToken: random.pick([0, 10, 40, 40, 100, 100, 100_000]),
    seconds: random.pick([1, 12, 30, 120, 120, LONGEST_SECONDS]),
  };
}

export const limitsOn = (limits, call) => limits.filter((limit) => limit.of(call));
export const shares = (limit, one, other) => limit.of(one) === limit.of(other);
export const isSameCaller = (a, b) => ["client", "tokenId", "nexus"].every((field) => a[field] === b[field]);

/** What a call's reservation holds of a limit. */
export function heldOf(limits, limit, call): number {
  const maxima = limitsOn(limits, call).flatMap(({ meter, max }) => (meter === "aToken" ? max : []));
  return limit.meter === "requests" ? 1 : Math.min(call.aToken, ...maxima);
}

export const usedOf = (limit, event): number => (limit.meter === "requests" ? 1 : event.aToken);
