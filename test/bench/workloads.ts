import { type Random, range, seeded } from "../support/random.ts";

const MIXED = { licenses: 20, consumers: 10, tokens: 5, nexuses: 8, batch: 1000 };

/** `goal` is the speed over each peer, and the most write units an event. */
export const WORKLOADS = {
  hot: { ...MIXED, licenses: 1, consumers: 5, tokens: 4, nexuses: 4, goal: { A: 10, B: 20, units: 2.3 } },
  mixed: { ...MIXED, goal: { A: 4, B: 7, units: 3.6 } },
  wide: { ...MIXED, licenses: 1000, even: true, goal: { A: 2, units: 9 } },
  single: { ...MIXED, batch: 1, goal: { A: 0.8, units: 10 } },
  repeats: { ...MIXED, repeats: 0.1, goal: { A: 3, units: 4.5 } },
  rich: { ...MIXED, rich: true, goal: { A: 2 } },
};

export type Shape = typeof MIXED & { even?: boolean; repeats?: number; rich?: boolean };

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
const FAR = { aToken: 1e14, requests: 1e12 };

function zipf(random: Random, count: number) {
  const weights = range(count).map((rank) => 1 / (rank + 1));
  const total = weights.reduce((sum, weight) => sum + weight);
  return () => {
    let left = random.next() * total;
    const found = weights.findIndex((weight) => {
      left -= weight;
      return left < 0;
    });
    return found < 0 ? count - 1 : found;
  };
}

/** Limits at all six scopes, too high to be reached. */
export function licensesOf(shape: Shape) {
  const limits = [
    { max: FAR },
    ...(shape.rich ? ["hour", "day"].map((interval) => ({ interval, max: { ...FAR, errors: 1e9 } })) : []),
  ];
  const keyed = shape.rich ? [{ interval: "hour", per: { field: "user" }, max: FAR }] : [];
  const selectors = [{}, { consumer: "*" }, { token: "*" }];
  return range(shape.licenses).map((license) => ({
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
    rules: selectors.flatMap((selector, level) => [
      { ...selector, limits: level === 0 ? [...limits, ...keyed] : limits },
      ...NEXUSES.slice(0, shape.nexuses).map((nexus) => ({ ...selector, nexus, limits })),
    ]),
  }));
}

/** An endless stream of events, as JSON text. A repeat is of any of the last 5,000. */
export function eventSource(shape: Shape, seed: number) {
  const random = seeded(seed);
  const pickLicense = shape.even ? () => random.int(0, shape.licenses - 1) : zipf(random, shape.licenses);
  const [pickConsumer, pickToken, pickNexus, pickUser] = [shape.consumers, shape.tokens, shape.nexuses, 50].map(
    (count) => zipf(random, count),
  );
  const tokens = new Map<string, string>();
  const recent: string[] = [];
  return () => {
    if (recent.length > 0 && random.chance(shape.repeats ?? 0)) return random.pick(recent);
    const client = `client-${pickLicense()}-${pickConsumer()}`;
    const name = `${client}-${pickToken()}`;
    if (!tokens.has(name)) tokens.set(name, random.uuid());
    const [promptTokens, completionTokens] = [random.int(10, 4000), random.int(1, 1000)];
    const event = JSON.stringify({
      uuid: random.uuid(),
      client,
      tokenId: tokens.get(name),
      nexus: NEXUSES[pickNexus()],
      aToken: promptTokens + completionTokens,
      timestamp: new Date().toISOString(),
      promptTokens,
      completionTokens,
      status: random.chance(0.02) ? 500 : 200,
      user: `user-${pickUser()}`,
    });
    if (shape.repeats && recent.push(event) > 5000) recent.shift();
    return event;
  };
}
