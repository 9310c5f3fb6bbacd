import assert from "node:assert";
import { hash } from "node:crypto";
import { DAY_MS, iso } from "../../base/time.ts";
import { DAYS_OF_HISTORY } from "./calendar.ts";
import { type Customer, clientOf } from "./customers.ts";
import { MILLION } from "./plans.ts";

/** A made-up usage event. */
export interface DemoCall {
  uuid: string;
  timestamp: string;
  client: string;
  tokenId: string;
  nexus: string;
  user: string;
  aToken: number;
  completionTokens: number;
}

const TOKEN_KINDS = ["prod", "batch", "staging"];
const USERS = ["u-1041", "u-1187", "u-2203", "u-2960", "u-3315"];
const GROWTH_A_DAY = 1.004;
/** A week of these averages 1. */
const SHARE = { weekday: 1.22, weekend: 0.45 };

/** From 0 up to 1, and always the same for one seed. */
const chance = (seed: string): number => hash("sha256", seed, "buffer").readUInt32BE() / 2 ** 32;

/** Earlier items are picked more often. */
function pick<T>(items: T[], seed: string): T {
  return items[Math.floor(chance(seed) ** 1.6 * items.length)] ?? assert.fail("there is something to pick");
}

/** One of the customer's calls, of about this size. The uuid decides the rest. */
export function callOf(customer: Customer, uuid: string, at: number, size: number): DemoCall {
  const client = clientOf(customer.id, pick(customer.consumers, `${uuid} consumer`));
  const aToken = Math.ceil(size * (0.7 + 0.6 * chance(`${uuid} size`)));
  return {
    uuid,
    timestamp: iso(at),
    client,
    tokenId: `${client}-${pick(TOKEN_KINDS, `${uuid} token`)}`,
    nexus: pick(customer.models, `${uuid} model`),
    user: pick(USERS, `${uuid} user`),
    aToken,
    completionTokens: Math.round(aToken / 4),
  };
}

/** Each of the past's events stands for many calls, so that two months are counted in seconds. Busier days have more. */
function eventsFor(total: number, seed: string): number {
  return Math.ceil(3.6 * Math.cbrt(total / MILLION) * (0.7 + 0.6 * chance(seed)));
}

function callsOn(customer: Customer, day: number): DemoCall[] {
  const { id, calendar, daily, doubledOn = -DAYS_OF_HISTORY } = customer;
  const trend = GROWTH_A_DAY ** day * (day < doubledOn ? 0.5 : 1);
  const total = daily * trend * SHARE[calendar.isWeekend(day) ? "weekend" : "weekday"];
  const events = eventsFor(total, `${id}/${day} events`);
  const start = calendar.startOf(day);
  return Array.from({ length: events }, (_, index) => {
    const at = start + ((index + 0.5) / events) * DAY_MS;
    return callOf(customer, `${id}/${day}/${index}`, at, total / events);
  });
}

/** The customer's usage before `now`, oldest first. */
export function pastCalls(customer: Customer, now: number): DemoCall[] {
  const { activeDays: [from, until] = [-DAYS_OF_HISTORY, 1], stopsAt = Number.POSITIVE_INFINITY } = customer;
  const days = Array.from({ length: Math.min(until, 1) - from }, (_, index) => from + index);
  const calls: DemoCall[] = [];
  let used = 0;
  for (const call of days.flatMap((day) => callsOn(customer, day))) {
    if (used >= stopsAt || Date.parse(call.timestamp) >= now) break;
    calls.push(call);
    used += call.aToken;
  }
  return calls;
}
