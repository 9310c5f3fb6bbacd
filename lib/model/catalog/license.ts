import assert from "node:assert";
import { isDeepStrictEqual } from "node:util";
import type { Amount } from "../../base/amount.ts";
import { BOUNDS } from "../../base/bounds.ts";
import type { ClockInterval, Window } from "../../base/calendar.ts";
import { distinctBy } from "../../base/collections.ts";
import { digest } from "../../base/digest.ts";
import type { Fields } from "../../base/fields.ts";
import { iso, parseDate } from "../../base/time.ts";
import type { Block } from "../blocks/block.ts";
import type { Call } from "../usage/event.ts";
import { type Scope, scopesOf } from "../usage/scope.ts";
import { groupsOf } from "./groups.ts";
import { type Per, perId } from "./key.ts";
import { BUILT_IN_METERS, CONCURRENT, type Meter, termsOfSum } from "./meter.ts";
import { type Rule, type Rules, type Selector, selectorKey } from "./rules.ts";
import {
  ANY,
  type Enforcement,
  licenseSchema,
  type OwnQuota,
  planSchema,
  type QuotaDefaults,
  type Renewal,
} from "./schema.ts";

/** What a quota offers, once its plan has filled in what it leaves out. */
export interface Terms {
  /** The allowance of each period. With neither this nor `prepaid` there is no cap. */
  aToken?: Amount | undefined;
  every?: Renewal | undefined;
  prepaid: boolean;
  carryOver: Amount;
  overage: Amount | "unlimited";
}

/** A quota's own `aToken` or `prepaid` replaces both of the plan's. */
export function termsOf(own: QuotaDefaults, ofPlan: QuotaDefaults = {}): Terms {
  const { aToken, prepaid = false } = (own.aToken ?? own.prepaid) === undefined ? ofPlan : own;
  const every = own.every ?? ofPlan.every;
  return {
    aToken,
    every: every === "none" ? undefined : every,
    prepaid,
    carryOver: own.carryOver ?? ofPlan.carryOver ?? 0n,
    overage: own.overage ?? ofPlan.overage ?? 0n,
  };
}

/** Whether two stored plans differ in nothing but spelling and the order of keys. */
export function isSamePlan(a: unknown, b: unknown): boolean {
  return isDeepStrictEqual(a, b) || isDeepStrictEqual(planSchema.optional().parse(a), planSchema.optional().parse(b));
}

/** `until` is Infinity for a quota that renews without end. */
export interface Quota extends Window, Terms {
  id: string;
  /** Its own, or else the license's. */
  timezone: string;
  /**
   * A digest of this quota's amounts as the license writes them, without its plan's. If it changes, someone has edited
   * this very quota. Without it, a change of a shared plan would look the same, and would rewrite ended periods.
   */
  ownSource: string;
}

/** Clients, and a digest that tells whether they have changed. */
export interface ClientList {
  clients: string[];
  digest: string;
}

export interface Consumer {
  id: string;
  clientList: ClientList;
  masterTokens: Set<string>;
}

/** One license of the catalog, indexed for the questions that we ask of it. */
export interface License {
  id: string;
  name: string | undefined;
  labels: Record<string, string>;
  /** The id of its plan, whose settings are merged into those below. */
  plan: string | undefined;
  /** The license as its author wrote it, with a copy of its plan. */
  source: Fields;
  enforcement: Enforcement;
  requestsPerMinute: number | undefined;
  timezone: string;
  /** The percentages to warn at, in ascending order. `quotas` are in order of their start. */
  warnAt: number[];
  quotas: Quota[];
  consumers: Map<string, Consumer>;
  consumerOfClient: Map<string, Consumer>;
  clientList: ClientList;
  /** The master tokens of all the license's consumers. */
  masterTokens: Set<string>;
  meters: Map<string, Meter>;
  /** The fields that an event may lack without causing a notice. */
  optionalFields: string[];
  /** The fields of an event that are kept with its call. */
  keep: string[];
  /** The patterns of each group, by its name. */
  groups: Map<string, string[]>;
  rules: Rules;
  /** The selectors of the rules that deny. */
  denied: Selector[];
  /** The consumers that a rule names. */
  consumersWithRules: Set<string>;
  intervals: ClockInterval[];
  pers: Per[];
}

/**
 * Builds a `License`. It checks only the shape, so that a stored license still loads if `licenseFaults` gets stricter.
 */
export function compileLicense(source: Fields): License {
  const parsed = licenseSchema.parse(source);
  const { plan } = parsed;
  const timezone = parsed.timezone ?? plan?.timezone ?? "UTC";
  const moment = (date: string, zone = timezone): number =>
    parseDate(date, zone) ?? assert.fail("the schema checks dates");
  const consumers = parsed.consumers.map(({ id, clients = [id], masterTokens }) => ({
    id,
    clientList: clientListOf(clients),
    masterTokens: new Set(masterTokens),
  }));
  const meters = new Map(Object.entries({ ...plan?.meters, ...parsed.meters }));
  const written = [...(plan?.rules ?? []), ...parsed.rules].map(
    ({ limits = [], deny = false, ...selector }): Rule => ({
      selector,
      deny,
      limits: limits.map((limit) => ({
        ...limit,
        max: new Map(Object.entries(limit.max)),
        ...(CONCURRENT in limit.max && !meters.has(CONCURRENT) && { isConcurrent: true }),
      })),
    }),
  );
  const rulesBySelector: Rules = new Map(written.map((rule) => [selectorKey(rule.selector), rule]));
  const rules = [...rulesBySelector.values()];
  const limits = rules.flatMap((rule) => rule.limits);
  const pers = limits.flatMap(({ per }) => per ?? []);
  return {
    id: parsed.id,
    name: parsed.name,
    labels: parsed.labels,
    plan: plan?.id,
    source,
    enforcement: parsed.enforcement ?? plan?.enforcement ?? "block",
    requestsPerMinute: (parsed.throttle ?? plan?.throttle)?.requestsPerMinute,
    timezone,
    warnAt: [...new Set(parsed.warnAt ?? plan?.warnAt)].sort((a, b) => a - b),
    quotas: parsed.quotas
      .map((quota) => ({
        id: quota.id,
        timezone: quota.timezone ?? timezone,
        from: moment(quota.from, quota.timezone),
        until: quota.until === undefined ? Number.POSITIVE_INFINITY : moment(quota.until, quota.timezone),
        ...termsOf(quota, plan?.quota),
        ownSource: digestOfQuota(quota),
      }))
      .sort((a, b) => a.from - b.from),
    consumers: new Map(consumers.map((consumer) => [consumer.id, consumer])),
    consumerOfClient: new Map(consumers.flatMap((each) => each.clientList.clients.map((client) => [client, each]))),
    clientList: clientListOf(consumers.flatMap((consumer) => consumer.clientList.clients)),
    masterTokens: new Set(parsed.consumers.flatMap((consumer) => consumer.masterTokens)),
    meters,
    optionalFields: parsed.optionalFields ?? plan?.optionalFields ?? [],
    keep: [...new Set(parsed.keep ?? plan?.keep)],
    groups: new Map(Object.entries({ ...plan?.groups, ...parsed.groups })),
    rules: rulesBySelector,
    denied: rules.filter((rule) => rule.deny).map((rule) => rule.selector),
    consumersWithRules: new Set(
      rules.flatMap(({ selector: { consumer = ANY } }) => (consumer === ANY ? [] : consumer)),
    ),
    intervals: [...new Set(limits.map((limit) => limit.interval))].filter((interval) => interval !== "quota"),
    pers: distinctBy(pers, perId),
  };
}

function digestOfQuota({ aToken, prepaid, carryOver, overage }: OwnQuota): string {
  return digest(JSON.stringify([aToken, prepaid, carryOver, overage].map(String)), 16);
}

function clientListOf(clients: string[]): ClientList {
  return { clients, digest: digest(JSON.stringify(clients.toSorted()), 16) };
}

/**
 * The clients that a scope's block lists. A token's block lists none. A key's block lists none if the clients are many,
 * since every end user may have a block. `Gate` then takes them from the `quota.clients` message.
 */
export function clientListFor(license: License, { consumer, token, key }: Scope): ClientList | undefined {
  if (token !== undefined) return undefined;
  const clientList =
    consumer === undefined ? license.clientList : (license.consumers.get(consumer)?.clientList ?? clientListOf([]));
  return key && clientList.clients.length > BOUNDS.clientsInKeyedBlock ? undefined : clientList;
}

/** Adds the client list to a block, which is stored without it. */
export function withClients(block: Block, license: License): Block {
  const clients = clientListFor(license, block.scope)?.clients;
  return clients ? { ...block, clients } : block;
}

export interface Placement {
  consumer: string;
  token: string | undefined;
  groups: string[];
  scopes: Scope[];
}

/** The scopes that a call of one of the license's clients counts in. A master token gets no scope of its own. */
export function place(license: License, { client, tokenId, nexus }: Call): Placement {
  const consumer = license.consumerOfClient.get(client) ?? assert.fail("calls are routed to their own license");
  const token = tokenId !== undefined && consumer.masterTokens.has(tokenId) ? undefined : tokenId;
  const groups = nexus === undefined ? [] : groupsOf(license, nexus);
  return { consumer: consumer.id, token, groups, scopes: scopesOf(license.id, consumer.id, token, nexus, groups) };
}

/** The stretches with no quota, from the end of the first quota on. The last one never ends. */
export function uncovered({ quotas }: License): Window[] {
  return quotas
    .map((quota, index) => ({ from: quota.until, until: quotas[index + 1]?.from ?? Number.POSITIVE_INFINITY }))
    .filter((gap) => gap.from < gap.until);
}

/** The stretches between quotas. */
export function gapsBetweenQuotas(license: License): { from: string; until: string }[] {
  const between = uncovered(license).filter((gap) => Number.isFinite(gap.until));
  return between.map(({ from, until }) => ({ from: iso(from), until: iso(until) }));
}

/** The built-in meters, and then the license's own. */
export function meterNames({ meters }: License): string[] {
  return [...BUILT_IN_METERS, ...meters.keys()];
}

/** The fields of an event that a license's meters add up. */
export function summedFields({ meters }: License): string[] {
  return [...meters.values()].flatMap(({ sum }) =>
    sum === undefined ? [] : termsOfSum(sum).map(({ field }) => field),
  );
}

/** The fields of an event that a license's meters compare. */
export function matchedFields({ meters }: License): string[] {
  return [...meters.values()].flatMap(({ count, streak }) => (count ?? streak)?.field ?? []);
}

/** Every field of an event that a meter, a `per` or `keep` names. */
export function fieldsNamedBy(license: License): string[] {
  return [
    ...summedFields(license),
    ...matchedFields(license),
    ...license.pers.map(({ field }) => field),
    ...license.keep,
  ];
}

/** Selects licenses by their name and labels. */
export interface LicenseFilter {
  /** A part of the name, in any letter case. */
  name?: string | undefined;
  /** The license must have each of these labels, with exactly this value. */
  labels?: Record<string, string> | undefined;
}

export function passesFilter(
  license: Pick<License, "name" | "labels">,
  { name = "", labels = {} }: LicenseFilter,
): boolean {
  const hasName = (license.name ?? "").toLowerCase().includes(name.toLowerCase());
  return hasName && Object.entries(labels).every(([label, value]) => license.labels[label] === value);
}
