import type { Fields } from "../../base/fields.ts";
import { Calendar, DAYS_OF_HISTORY } from "./calendar.ts";
import { MILLION, PLANS } from "./plans.ts";

/** A made-up company: its license, and how it uses it. */
export interface Customer {
  id: string;
  name: string;
  region: string;
  calendar: Calendar;
  consumers: string[];
  /** The most used first. */
  models: string[];
  /** aToken on an average day of this week. */
  daily: number;
  /** Before this day it used half as much. */
  doubledOn?: number;
  /** The first day with usage, and the first without. */
  activeDays?: [from: number, until: number];
  /** Its gateway turns calls away once this much is used. */
  stopsAt?: number;
  /** The rest of its license. */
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

/** Every date is counted from `now`, so that each customer is at the same point of its story on any day. */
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
    // Into its billed overage.
    {
      id: "brightmoor-retail",
      name: "Brightmoor Retail",
      ...newYork,
      consumers: ["storefront", "search", "support"],
      models: MIXED,
      daily: 16 * MILLION,
      terms: { plan: PLANS.business, quotas: monthly(newYork.calendar, -23, { overage: "unlimited" }) },
    },
    // Has launched a game, and for the first time runs out, within days.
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
    // Each end user has a limit.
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
    // Has topped up once, and must again soon.
    {
      id: "glasswing-studio",
      name: "Glasswing Studio",
      ...berlin,
      consumers: ["copy", "storyboards"],
      models: MIXED,
      daily: 2 * MILLION,
      terms: { plan: PLANS.prepaid, quotas: fixed(berlin.calendar, "credit", longAgo, 300) },
    },
    // Has run out.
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
    // Has no cap.
    {
      id: "kestrelon-motors",
      name: "Kestrelon Motors",
      ...berlin,
      consumers: ["assistant", "engineering", "dealers"],
      models: MIXED,
      daily: 24 * MILLION,
      terms: { quotas: monthly(berlin.calendar, -9, { every: "month" }) },
    },
    // Past its quota, and slowed down for it.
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
    // Past its quota, and only watched.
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

/** As the API takes it. */
export function licenseOf({ id, name, region, calendar, consumers, terms }: Customer): Fields {
  return {
    id,
    name,
    labels: { region },
    timezone: calendar.timezone,
    consumers: consumers.map((consumer) => ({ id: consumer, clients: [clientOf(id, consumer)] })),
    ...terms,
  };
}
