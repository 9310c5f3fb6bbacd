import { hash } from "node:crypto";
import { type Random, range, seeded } from "../support/random.ts";
import { sum } from "./figures.ts";

/** `sample` is how many licenses are run through a whole cycle of their journal. */
const MIXED = { licenses: 20, consumers: 10, tokens: 5, nexuses: 8, batch: 1000, sample: 4 };

export const WORKLOADS = {
  hot: { ...MIXED, licenses: 1, consumers: 5, tokens: 4, nexuses: 4 },
  mixed: MIXED,
  rich: { ...MIXED, rich: true },
  wide: { ...MIXED, licenses: 1000, even: true, sample: 2 },
  single: { ...MIXED, batch: 1 },
  steady: { ...MIXED, rich: true, licenses: 200, batch: 50, sample: 8 },
  near: { ...MIXED, rich: true, licenses: 200, batch: 50, sample: 8, near: true },
  repeats: { ...MIXED, repeats: 0.1 },
};

/** The least speed over each peer, and the most write units an event. */
export const GOALS = {
  hot: { floor: 0.9, units: 2.3 },
  mixed: { A: 8, B: 7, units: 2.5 },
  rich: { A: 6, units: 2.8 },
  wide: { A: 2.5, units: 5.5 },
  single: { A: 1.2, units: 7 },
  steady: { A: 2.5, units: 4.6 },
  "delayed-steady": { A: 3, B: 3 },
  near: {},
  repeats: { A: 3, units: 4.5 },
};

export type Shape = typeof MIXED & {
  even?: boolean;
  repeats?: number;
  rich?: boolean;
  near?: boolean;
  grouped?: boolean;
  max?: object;
};

const NEXUSES = [
  "gpt-4o",
  "gpt-4o-mini",
  "claude-sonnet",
  "claude-haiku",
  "llama-3-70b",
  "mistral-large",
  "gemini-pro",
  "embedding-3",
];
/** Families, vendors and sizes: each nexus is in two or three. */
const GROUPS = {
  gpt: ["gpt-*"],
  claude: ["claude-*"],
  open: ["llama-*", "mistral-*"],
  google: ["gemini-*"],
  small: ["*-mini", "*-haiku", "embedding-*"],
  large: ["gpt-4o", "*-sonnet", "*-70b", "*-large", "*-pro"],
  american: ["gpt-*", "claude-*", "gemini-*", "llama-*"],
  search: ["embedding-*"],
};
const FAR = { aToken: 1e14, requests: 1e12 };

function zipfShares(count: number) {
  const weights = range(count).map((rank) => 1 / (rank + 1));
  const total = sum(weights);
  return weights.map((weight) => weight / total);
}

/** Each license's share of the events. */
export const sharesOf = ({ licenses, even }: Shape) =>
  even ? range(licenses).map(() => 1 / licenses) : zipfShares(licenses);

function picker(random: Random, shares: number[]) {
  return () => {
    let left = random.next();
    const found = shares.findIndex((share) => {
      left -= share;
      return left < 0;
    });
    return found < 0 ? shares.length - 1 : found;
  };
}

export const licensesOf = (shape: Shape) => range(shape.licenses).map((license) => licenseOf(shape, license));

/** Limits at all six scopes, by default too high to be reached. */
export function licenseOf(shape: Shape, license: number) {
  const { max = FAR } = shape;
  const limits = [
    { max },
    ...(shape.rich ? ["hour", "day"].map((interval) => ({ interval, max: { ...max, errors: 1e9 } })) : []),
  ];
  const keyed = shape.rich ? [{ interval: "hour", per: { field: "user" }, max }] : [];
  const selectors = [{}, { consumer: "*" }, { token: "*" }];
  return {
    id: `license-${license}`,
    quotas: [{ id: "current", from: "2020-01-01", until: "2120-01-01", aToken: 1e15 }],
    consumers: range(shape.consumers).map((consumer) => ({
      id: `consumer-${consumer}`,
      clients: [`client-${license}-${consumer}`],
    })),
    ...(shape.rich && {
      meters: {
        input: { sum: "promptTokens" },
        output: { sum: "completionTokens" },
        errors: { count: { field: "status", atLeast: 400 } },
      },
    }),
    ...(shape.near && { labels: { near: true } }),
    ...(shape.grouped && { groups: GROUPS }),
    rules: selectors.flatMap((selector, level) => [
      ...(shape.grouped ? Object.keys(GROUPS).map((group) => ({ ...selector, group, limits })) : []),
      { ...selector, limits: level === 0 ? [...limits, ...keyed] : limits },
      ...NEXUSES.slice(0, shape.nexuses).map((nexus) => ({ ...selector, nexus, limits })),
    ]),
  };
}

function eventOf(random: Random, { license, consumer, token, nexus, user, at, fails }) {
  const client = `client-${license}-${consumer}`;
  const [promptTokens, completionTokens] = [random.int(10, 4000), random.int(1, 1000)];
  return JSON.stringify({
    uuid: random.uuid(),
    client,
    tokenId: hash("md5", `${client}-${token}`).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-"),
    nexus: NEXUSES[nexus],
    aToken: promptTokens + completionTokens,
    timestamp: new Date(at).toISOString(),
    promptTokens,
    completionTokens,
    status: fails ? 500 : 200,
    user: `user-${user}`,
  });
}

/** An endless stream of events as JSON text, of one `license` or of all. A repeat is of any of the last 5,000. */
export function eventSource(shape: Shape, seed: number | string, { now = Date.now, license = undefined } = {}) {
  const random = seeded(seed);
  const pickLicense = picker(random, sharesOf(shape));
  const [pickConsumer, pickToken, pickNexus, pickUser] = [shape.consumers, shape.tokens, shape.nexuses, 50].map(
    (count) => picker(random, zipfShares(count)),
  );
  const recent: string[] = [];
  return () => {
    if (recent.length > 0 && random.chance(shape.repeats ?? 0)) return random.pick(recent);
    const event = eventOf(random, {
      license: license ?? pickLicense(),
      consumer: pickConsumer(),
      token: pickToken(),
      nexus: pickNexus(),
      user: pickUser(),
      at: now(),
      fails: random.chance(0.02),
    });
    if (shape.repeats && recent.push(event) > 5000) recent.shift();
    return event;
  };
}

/** An event that adds to every meter, for each token of a license on each nexus. */
export function everyCall(shape: Shape, license: number, at: number) {
  const random = seeded(`every call ${license} ${at}`);
  return range(shape.consumers).flatMap((consumer) =>
    range(shape.tokens).flatMap((token) =>
      range(shape.nexuses).map((nexus) =>
        eventOf(random, { license, consumer, token, nexus, user: 0, at, fails: true }),
      ),
    ),
  );
}

/** One event for each license. */
export function oneEach(shape: Shape, at: number) {
  const random = seeded(`one each ${at}`);
  const first = { consumer: 0, token: 0, nexus: 0, user: 0, at, fails: false };
  return range(shape.licenses).map((license) => eventOf(random, { ...first, license }));
}
