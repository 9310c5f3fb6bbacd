import type { Fields } from "../../base/fields.ts";

export const MILLION = 1_000_000;

const groups = { claude: ["claude-*"], frontier: ["*opus*", "o1*"] };
const warnAt = [80, 95];

export const PLANS = {
  trial: {
    id: "trial",
    quota: { aToken: 10 * MILLION },
    warnAt,
    groups,
    rules: [{ group: "frontier", deny: true }],
  },
  team: {
    id: "team",
    quota: { every: "month", aToken: 60 * MILLION, carryOver: 10 * MILLION },
    warnAt,
    throttle: { requestsPerMinute: 2 },
    rules: [
      {
        token: "*",
        limits: [
          { interval: "day", max: { aToken: 3 * MILLION }, enforcement: "throttle" },
          { interval: "day", max: { aToken: 6 * MILLION } },
        ],
      },
    ],
  },
  business: {
    id: "business",
    quota: { every: "month", aToken: 300 * MILLION, overage: 60 * MILLION },
    warnAt,
    groups,
    meters: { outputTokens: { sum: "completionTokens" } },
    rules: [{ group: "frontier", limits: [{ max: { aToken: 120 * MILLION } }] }],
  },
  prepaid: { id: "prepaid", quota: { prepaid: true }, warnAt },
} satisfies Record<string, Fields>;
