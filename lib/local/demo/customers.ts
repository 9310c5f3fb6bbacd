import { Temporal } from "temporal-polyfill";
import { addDays, dayAt } from "../../base/calendar.ts";
import type { Fields } from "../../base/fields.ts";

export const DAYS_OF_HISTORY = 60;

/** A customer's calendar, on which day 0 is today and day -1 yesterday. */
class Calendar {
  constructor(
    readonly timezone: string,
    private readonly now: number,
  ) {}

  date(day: number): string {
    return addDays(dayAt(this.timezone, this.now), day);
  }

  startOf(day: number): number {
    return Temporal.PlainDate.from(this.date(day)).toZonedDateTime(this.timezone).epochMilliseconds;
  }

  isWeekend(day: number): boolean {
    return Temporal.PlainDate.from(this.date(day)).dayOfWeek > 5;
  }

  /** The start date, at least two months back, that makes a monthly quota renew on the given day. */
  monthlyFrom(day: number): string {
    const renewal = Temporal.PlainDate.from(this.date(day));
    for (let months = 2; ; months++) {
      const from = renewal.subtract({ months });
      // Subtracting months from a 31st can give a 30th, and the quota would then renew on the wrong day.
      if (from.day === renewal.day) return from.toString();
    }
  }
}

export const MILLION = 1_000_000;

const groups = { claude: ["claude-*"], frontier: ["*opus*", "o1*"] };
const warnAt = [80, 95];

const PLANS = {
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

/** A made-up company: its license, and how it uses it. */
export interface Customer {
  id: string;
  name: string;
  region: string;
  calendar: Calendar;
  consumers: string[];
  /** The models that it calls, with the most used first. */
  models: string[];
  /** The aToken that it uses on an average day of the current week. */
  daily: number;
  /** Before this day it used half as much. */
  doubledOn?: number;
  /** The first day with usage, and the first without. */
  activeDays?: [from: number, until: number];
  /** Its past usage stops at this many aToken, where a gateway would have begun to refuse its calls. */
  stopsAt?: number;
  /** The other fields of its license, such as the plan and the quotas. */
  terms: Fields;
}

const MIXED = ["gpt-4o", "claude-sonnet-4", "gpt-4o-mini", "claude-opus-4"];
const CLAUDE = ["claude-sonnet-4", "claude-haiku-3.5", "claude-opus-4"];
const SMALL = ["gpt-4o-mini", "llama-3.3-70b", "text-embedding-3"];

const monthly = (calendar: Calendar, renewedOn: number, terms: Fields = {}): Fields[] => [
  { id: "monthly", from: calendar.monthlyFrom(renewedOn), ...terms },
];

const fixed = (calendar: Calendar, id: string, from: number, until: number, terms: Fields = {}): Fields[] => [
  { id, from: calendar.date(from), until: calendar.date(until), ...terms },
];

/** Every date is relative to `now`, so that the demo shows the same situations on whichever day it starts. */
export function customersAt(now: number): Customer[] {
  const place = (region: string, zone: string): Pick<Customer, "region" | "calendar"> => ({
    region,
    calendar: new Calendar(zone, now),
  });
  const berlin = place("emea", "Europe/Berlin");
  const london = place("emea", "Europe/London");
  const newYork = place("americas", "America/New_York");
  const pacific = place("americas", "America/Los_Angeles");
  const tokyo = place("apac", "Asia/Tokyo");
  const india = place("apac", "Asia/Kolkata");
  const longAgo = -DAYS_OF_HISTORY - 2;
  return [
    {
      id: "alderwick-bank",
      name: "Alderwick Bank",
      ...london,
      consumers: ["support", "risk", "research"],
      models: MIXED,
      daily: 8 * MILLION,
      terms: { plan: PLANS.business, quotas: monthly(london.calendar, -17) },
    },
    // This customer is past its allowance, and is billed for the overage.
    {
      id: "brightmoor-retail",
      name: "Brightmoor Retail",
      ...newYork,
      consumers: ["storefront", "search", "support"],
      models: MIXED,
      daily: 16 * MILLION,
      terms: { plan: PLANS.business, quotas: monthly(newYork.calendar, -23, { overage: "unlimited" }) },
    },
    // This customer has doubled its usage, and will run out within days.
    {
      id: "cobaltine-games",
      name: "Cobaltine Games",
      ...tokyo,
      consumers: ["dialogue", "moderation"],
      models: CLAUDE,
      daily: 15 * MILLION,
      doubledOn: -19,
      terms: { plan: PLANS.business, quotas: monthly(tokyo.calendar, -17, { overage: 0 }) },
    },
    {
      id: "dunmarsh-legal",
      name: "Dunmarsh Legal",
      ...london,
      consumers: ["drafting", "review"],
      models: CLAUDE,
      daily: 1.4 * MILLION,
      terms: { plan: PLANS.team, quotas: monthly(london.calendar, -11) },
    },
    {
      id: "elmspire-health",
      name: "Elmspire Health",
      ...pacific,
      consumers: ["scribe", "triage"],
      models: MIXED,
      daily: 1.7 * MILLION,
      terms: { plan: PLANS.team, quotas: monthly(pacific.calendar, -6) },
    },
    // This customer has a daily limit for each end user.
    {
      id: "fernhollow-learning",
      name: "Fernhollow Learning",
      ...india,
      consumers: ["tutor", "grading"],
      models: SMALL,
      daily: 0.7 * MILLION,
      terms: {
        plan: PLANS.team,
        quotas: monthly(india.calendar, -14),
        rules: [{ consumer: "tutor", limits: [{ interval: "day", per: { field: "user" }, max: { aToken: MILLION } }] }],
      },
    },
    // This customer has topped up its credit once, and must do so again soon.
    {
      id: "glasswing-studio",
      name: "Glasswing Studio",
      ...berlin,
      consumers: ["copy", "storyboards"],
      models: MIXED,
      daily: 2 * MILLION,
      terms: { plan: PLANS.prepaid, quotas: fixed(berlin.calendar, "credit", longAgo, 300) },
    },
    // This customer has spent its credit, and is blocked.
    {
      id: "harrowgate-freight",
      name: "Harrowgate Freight",
      ...berlin,
      consumers: ["dispatch", "customs"],
      models: SMALL,
      daily: 0.98 * MILLION,
      stopsAt: 50 * MILLION,
      terms: { plan: PLANS.prepaid, quotas: fixed(berlin.calendar, "credit", longAgo, 300) },
    },
    {
      id: "inkfield-press",
      name: "Inkfield Press",
      ...newYork,
      consumers: ["newsroom", "archive"],
      models: SMALL,
      daily: 0.5 * MILLION,
      activeDays: [-11, 3],
      terms: { plan: PLANS.trial, quotas: fixed(newYork.calendar, "trial", -11, 3) },
    },
    {
      id: "junipeak-travel",
      name: "Junipeak Travel",
      ...pacific,
      consumers: ["concierge", "reviews"],
      models: SMALL,
      daily: 0.4 * MILLION,
      activeDays: [-23, -9],
      terms: { plan: PLANS.trial, quotas: fixed(pacific.calendar, "trial", -23, -9) },
    },
    // This customer's quota has no cap.
    {
      id: "kestrelon-motors",
      name: "Kestrelon Motors",
      ...berlin,
      consumers: ["assistant", "engineering", "dealers"],
      models: MIXED,
      daily: 24 * MILLION,
      terms: { quotas: monthly(berlin.calendar, -9, { every: "month" }) },
    },
    // This customer is past its quota, and is throttled.
    {
      id: "larkstone-energy",
      name: "Larkstone Energy",
      ...india,
      consumers: ["field-service", "billing"],
      models: SMALL,
      daily: 2.4 * MILLION,
      terms: {
        enforcement: "throttle",
        throttle: { requestsPerMinute: 2 },
        quotas: monthly(india.calendar, -21, { every: "month", aToken: 40 * MILLION }),
      },
    },
    // This customer is past its quota, but is only monitored.
    {
      id: "mossvale-university",
      name: "Mossvale University",
      ...tokyo,
      consumers: ["library", "labs"],
      models: CLAUDE,
      daily: 3 * MILLION,
      terms: { enforcement: "monitor", quotas: fixed(tokyo.calendar, "term", longAgo, 40, { aToken: 140 * MILLION }) },
    },
    {
      id: "northquill-insurance",
      name: "Northquill Insurance",
      ...newYork,
      consumers: ["claims", "underwriting"],
      models: MIXED,
      daily: 5 * MILLION,
      terms: { warnAt: [80], quotas: fixed(newYork.calendar, "annual", longAgo, 303, { aToken: 2400 * MILLION }) },
    },
  ];
}

export const clientOf = (license: string, consumer: string): string => `${license}-${consumer}`;

/** The customer's license, in the form that the API takes. */
export function licenseOf({ id, name, region, calendar, consumers, terms }: Customer): Fields {
  return {
    id,
    name,
    labels: { region },
    keep: ["user"],
    timezone: calendar.timezone,
    consumers: consumers.map((consumer) => ({ id: consumer, clients: [clientOf(id, consumer)] })),
    ...terms,
  };
}
