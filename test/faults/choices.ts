import { type Random, range } from "../support/random.ts";

// What a seed may choose: catalogs and events drawn from few enough ids that they keep meeting.

export const START = Date.parse("2027-01-05T22:50:00Z");
export const LICENSES = ["one", "two"];
/** The same ids turn up in both licenses. TMS does not know `ghost`, and has revoked `revoked`. */
export const TOKENS = ["t1", "t2", "t3", "ghost", "revoked"];
/** Only the events that an erasure is about have this user. */
export const ERASED_USER = "erased-user";
const NEXUSES = ["big", "small", "n".repeat(250)];
const MINUTE = 60_000;

export const iso = (ms: number) => new Date(ms).toISOString();
const clientsOf = (id: string) => [`${id}-a`, `${id}-b`, `${id}-c`, "roaming"];

const ERRORS = [
  { count: { field: "status", atLeast: 400 } },
  { count: { field: "status", in: [500] } },
  { sum: "retries" },
];
const STREAK = { run: { streak: { field: "status", in: [401] } } };

export function someLimits(random: Random) {
  const perUser = random.pick([{ requests: random.int(1, 4) }, { aToken: 30, run: 2 }]);
  const options = [
    { max: { aToken: random.pick([0, 15, 40, 150]), ...(random.chance(0.3) && { errors: 3, run: 3 }) } },
    { interval: 60, max: { requests: random.int(1, 4) } },
    { interval: "hour", max: { aToken: random.pick([40, 120]), errors: random.int(0, 4), run: 2 } },
    { interval: "day", max: { requests: random.int(3, 15) } },
    { interval: random.pick(["hour", "quota"]), per: { field: "user" }, max: perUser },
  ];
  return options.filter(() => random.chance(0.4));
}

/** `streaks` is the chance of a streak meter. */
export function someLicense(random: Random, id: string, streaks: number) {
  const [a, b, c, roaming] = clientsOf(id);
  const someMasters = () => (random.chance(0.2) ? [random.pick(["t2", "t3"])] : []);
  // Around the hundred clients that a keyed block lists at most.
  const crowd = random.chance(0.03) ? range(random.int(97, 100)).map((index) => `${id}-${index}`) : [];
  const consumers = [
    { id: "a", clients: [a, ...(random.chance(0.3) ? [c] : []), ...crowd], masterTokens: someMasters() },
    { id: "b", clients: random.chance(0.4) ? [b, roaming] : [b], masterTokens: someMasters() },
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
  return withoutStrayRules({
    id,
    enforcement: random.pick(["block", "block", "block", "throttle", "monitor"]),
    keep: id === "one" ? ["user"] : [],
    throttle: { requestsPerMinute: 6 },
    timezone: random.pick(["UTC", "UTC", "Asia/Kolkata"]),
    warnAt: random.chance(0.4) ? [50, 90] : [],
    quotas: quotas
      .filter(({ id }) => id === "first" || random.chance(0.7))
      .map((quota) => ({
        ...quota,
        id: random.chance(0.3) ? `${quota.id}-renamed` : quota.id,
        aToken: random.pick([60, 150, 400, 9000]),
      })),
    consumers,
    meters: { errors: random.pick(ERRORS), ...(random.chance(streaks) && STREAK) },
    rules: selectors
      .flatMap((selector) => [selector, { ...selector, nexus: "big" }])
      .filter((selector) => random.chance(selector.nexus ? 0.15 : selector.token ? 0.6 : 0.3))
      .map((selector) => ({ ...selector, limits: someLimits(random) })),
  });
}

function withMaxima(license, change) {
  const changed = (limit) => ({ ...limit, max: Object.fromEntries(change(Object.entries(limit.max))) });
  return { ...license, rules: license.rules.map((rule) => ({ ...rule, limits: rule.limits?.map(changed) })) };
}

export function withoutStrayRules(license) {
  const known = [undefined, "*", ...license.consumers.map(({ id }) => id)];
  // A limit that spells out the license's enforcement could repeat one that does not.
  const isDistinct = ({ enforcement }) => enforcement !== license.enforcement;
  const rules = license.rules
    .filter(({ consumer, group }) => known.includes(consumer) && (!group || license.groups[group]))
    .map((rule) => ({ ...rule, limits: rule.limits?.filter(isDistinct) }));
  return withMaxima({ ...license, rules }, (maxima) =>
    maxima.filter(([meter]) => meter !== "run" || license.meters.run),
  );
}

/** The same license with its limits doubled, its quotas made one, or one or two of its parts drawn again. */
export function someEdit(random: Random, license, streaks: number) {
  if (random.chance(0.15)) return withMaxima(license, (maxima) => maxima.map(([meter, max]) => [meter, 2 * max]));
  const [first, second] = license.quotas;
  if (second && random.chance(0.08)) return { ...license, quotas: [{ ...second, from: first.from }] };
  const other = someLicense(random, license.id, streaks);
  const parts = range(random.int(1, 2)).map(() =>
    random.pick([
      "enforcement",
      "timezone",
      "warnAt",
      "meters",
      "quotas",
      "quotas",
      "consumers",
      "consumers",
      "rules",
      "rules",
    ]),
  );
  return withoutStrayRules({ ...license, ...Object.fromEntries(parts.map((part) => [part, other[part]])) });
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

/** No clock is this far behind. */
const BEHIND_ALL_CLOCKS_MS = 4000;

/** Never in the future of any clock, so that its time of arrival does not matter. Many are the same. */
function somePastTime(random: Random, now: number) {
  const age = random.chance(0.15) ? random.int(0, 90 * MINUTE) : random.pick([0, random.int(0, 5000)]);
  return iso(now - BEHIND_ALL_CLOCKS_MS - age);
}

/** Most correct one of the events that have been counted, as few others could be refunded. */
export function someAdjustment(random: Random, now: number, counted: object[]) {
  const past = counted.filter(({ timestamp }) => Date.parse(timestamp) <= now - BEHIND_ALL_CLOCKS_MS);
  const isCorrection = past.length > 0 && random.chance(0.7);
  const { client, tokenId, nexus, user, aToken, timestamp } = isCorrection ? random.pick(past) : someEvent(random, now);
  return {
    id: random.uuid(),
    client,
    tokenId,
    nexus,
    aToken: random.pick([-aToken, -aToken, -5, 40]) || 1,
    ...(random.chance(0.4) && { meters: { [random.pick(["errors", "requests"])]: random.pick([-1, 2]) } }),
    ...(user && random.chance(0.4) && { fields: { user } }),
    note: "n",
    timestamp,
  };
}

/** Most are so low that a few events start a fold. Under the real ones, only the sweep folds. */
export function someJournalBounds(random: Random) {
  const low = {
    lines: random.pick([5, 20, 60]),
    pages: random.pick([1, 3, 250]),
    tailBytes: random.pick([0, 250, 640]),
  };
  return random.chance(0.8) ? low : undefined;
}

export function someEvent(random: Random, now: number) {
  return {
    uuid: random.uuid(),
    ...someCall(random),
    aToken: random.int(0, 30),
    status: random.pick([200, 200, 401, 401, 500]),
    retries: random.int(0, 2),
    timestamp: somePastTime(random, now),
  };
}

export const PLAIN_CHOICES = { someLicense, someEdit, someEvent, movesDates: true };
export type Choices = typeof PLAIN_CHOICES;
