import { type Random, range } from "../support/random.ts";

// What a seed may choose: catalogs and events drawn from few enough ids that they keep meeting.

export const START = Date.parse("2027-01-05T22:50:00Z");
export const LICENSES = ["one", "two"];
export const QUOTAS = ["first", "second"];
/** The same ids turn up in both licenses. TMS does not know `ghost`, and has revoked `revoked`. */
export const TOKENS = ["t1", "t2", "t3", "ghost", "revoked"];
export const NEXUSES = ["big", "small", "n".repeat(250)];
const MINUTE = 60_000;

export const iso = (ms: number) => new Date(ms).toISOString();
export const clientsOf = (id: string) => [`${id}-a`, `${id}-b`, `${id}-c`, "roaming"];

function someLimits(random: Random) {
  const options = [
    { max: { aToken: random.pick([0, 15, 40, 150]) } },
    { interval: 60, max: { requests: random.int(1, 4) } },
    { interval: "hour", max: { aToken: random.pick([40, 120]), errors: random.int(0, 4), run: 2 } },
    { interval: "day", max: { requests: random.int(3, 15) } },
    { interval: random.pick(["hour", "quota"]), per: { field: "user" }, max: { requests: random.int(1, 4) } },
  ];
  return options.filter(() => random.chance(0.4));
}

export function someLicense(random: Random, id: string) {
  const [a, b, c, roaming] = clientsOf(id);
  const masterTokens = random.chance(0.2) ? [random.pick(["t2", "t3"])] : [];
  const consumers = [
    { id: "a", clients: random.chance(0.3) ? [a, c] : [a], masterTokens },
    { id: "b", clients: random.chance(0.4) ? [b, roaming] : [b] },
  ].filter((consumer) => consumer.id === "a" || random.chance(0.85));
  const selectors = [
    {},
    { consumer: "*" },
    { token: "*" },
    { token: "t1" },
    ...consumers.flatMap(({ id }) => [{ consumer: id }, { consumer: id, token: "*" }]),
  ];
  const end = START + random.pick([2, 30, 600]) * MINUTE;
  const quotas = [
    { id: "first", from: iso(START - 600 * MINUTE), until: iso(end) },
    {
      id: "second",
      from: iso(end + random.pick([0, 0, 40]) * MINUTE),
      until: iso(end + random.pick([60, 6000]) * MINUTE),
    },
  ];
  return {
    id,
    enforcement: random.pick(["block", "block", "block", "throttle", "monitor"]),
    throttle: { requestsPerMinute: 6 },
    timezone: random.pick(["UTC", "UTC", "Asia/Kolkata"]),
    warnAt: random.chance(0.3) ? [50, 90] : [],
    quotas: quotas
      .filter(({ id }) => id === "first" || random.chance(0.7))
      .map((quota) => ({ ...quota, aToken: random.pick([150, 400, 9000]) })),
    consumers,
    meters: { errors: { count: { field: "status", atLeast: 400 } }, run: { streak: { field: "status", in: [401] } } },
    rules: selectors
      .flatMap((selector) => [selector, { ...selector, nexus: "big" }])
      .filter((selector) => random.chance(selector.nexus ? 0.15 : selector.token ? 0.6 : 0.3))
      .map((selector) => ({ ...selector, limits: someLimits(random) })),
  };
}

/** The same license with one or two of its parts drawn again. */
export function someEdit(random: Random, license) {
  const other = someLicense(random, license.id);
  const parts = range(random.int(1, 2)).map(() =>
    random.pick(["enforcement", "timezone", "quotas", "quotas", "consumers", "rules", "rules"]),
  );
  const edited = { ...license, ...Object.fromEntries(parts.map((part) => [part, other[part]])) };
  const known = [undefined, "*", ...edited.consumers.map(({ id }) => id)];
  return { ...edited, rules: edited.rules.filter((rule) => known.includes(rule.consumer)) };
}

export function someCall(random: Random) {
  const maybe = (value) => (random.chance(0.85) ? value : undefined);
  return {
    client: random.pick([...clientsOf(random.pick(LICENSES)), "one-a", "one-b"]),
    tokenId: maybe(random.pick(TOKENS)),
    nexus: maybe(random.pick(NEXUSES)),
    user: maybe(random.pick(["u1", "u2"])),
  };
}

/** Never in the future of any clock, so that its time of arrival does not matter. */
export function somePastTime(random: Random, now: number) {
  return iso(now - 4000 - (random.chance(0.15) ? random.int(0, 90 * MINUTE) : random.int(0, 5000)));
}

export function someEvent(random: Random, now: number) {
  return {
    uuid: random.uuid(),
    ...someCall(random),
    aToken: random.int(0, 30),
    status: random.pick([200, 200, 401, 401, 500]),
    timestamp: somePastTime(random, now),
  };
}
