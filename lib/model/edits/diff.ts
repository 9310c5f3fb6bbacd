import assert from "node:assert";
import { isDeepStrictEqual } from "node:util";
import { type Amount, formatAmount } from "../../base/amount.ts";
import { contains } from "../../base/calendar.ts";
import { distinctBy, entryOf, groupBy } from "../../base/collections.ts";
import { someOf } from "../../base/refusal.ts";
import { iso } from "../../base/time.ts";
import type { Payer } from "../balance/settlement.ts";
import { perId } from "../catalog/key.ts";
import { type Consumer, isSamePlan, type License, type Quota } from "../catalog/license.ts";
import { describeSum, type Meter } from "../catalog/meter.ts";
import {
  describeLimit,
  describeSelector,
  type Limit,
  type Rule,
  ruleFor,
  type Selector,
  selectorKey,
} from "../catalog/rules.ts";
import { ANY } from "../catalog/schema.ts";
import type { Succession } from "./adopt.ts";

/** A description of an edit is stored in one entry of the history, whose size is limited. */
const MOST_LINES = 200;
const LONGEST_LINE = 400;

export const LICENSE_ADDED = "license added";
const [ONCE, NO_CARRY_OVER, NO_OVERAGE] = ["once", "no carry-over", "no overage"];

/** Describes an edit, with one line for each change. `notes` come first, and a long description is cut short. */
export function describeChanges(before: License | undefined, after: License, notes: string[] = []): string[] {
  const lines = [
    ...notes,
    ...(before ? [...renamedConsumers(before, after), ...lostLimits(before, after)] : []),
    ...(before ? compare(settings(before), settings(after), String, String) : [LICENSE_ADDED]),
    ...compare(namesAndLabels(before), namesAndLabels(after), String, String),
    ...compare(quotasInWords(before), quotasInWords(after), (id) => `quota ${id}`, describeQuota),
    ...compare(before?.consumers, after.consumers, (id) => `consumer ${id}`, describeConsumer),
    ...compare(before?.meters, after.meters, (name) => `meter ${name}`, describeMeter),
    ...compare(
      before?.groups,
      after.groups,
      (name) => `group ${name}`,
      (patterns) => patterns.join(", "),
    ),
    ...compare(before?.rules, after.rules, (_, rule) => `rule for ${describeSelector(rule.selector)}`, describeRule),
  ];
  if (lines.length === 0 && !isSamePlan(before?.source.plan, after.source.plan)) {
    lines.push(`plan ${after.plan} changed, with no effect on this license`);
  }
  const shown = lines.slice(0, MOST_LINES).map((line) => line.slice(0, LONGEST_LINE).toWellFormed());
  return lines.length > MOST_LINES ? [...shown, `and ${lines.length - MOST_LINES} more`] : shown;
}

/** Whether an edit changes no more than the license's name and labels, on which no block depends. */
export function changesOnlyNaming(before: License | undefined, after: License): boolean {
  const { name, labels, source } = after;
  return before !== undefined && isDeepStrictEqual({ ...before, name, labels, source }, after);
}

function* compare<T>(
  before: Map<string, T> | undefined,
  after: Map<string, T>,
  name: (key: string, value: T) => string,
  describe: (value: T, other?: T) => string,
): Generator<string> {
  for (const [key, value] of after) {
    const old = before?.get(key);
    if (old === undefined) yield `${name(key, value)} added: ${describe(value)}`;
    else if (!isDeepStrictEqual(old, value))
      yield `${name(key, value)} changed: ${describe(old, value)} → ${describe(value, old)}`;
  }
  for (const [key, old] of before ?? []) if (!after.has(key)) yield `${name(key, old)} removed`;
}

function settings(license: License): Map<string, string> {
  const { enforcement, requestsPerMinute, timezone, warnAt, optionalFields, keep } = license;
  const throttle = requestsPerMinute ? `${requestsPerMinute} a minute` : "none";
  const lists = Object.entries({ warnAt, optionalFields, keep }).map(([name, list]) => [
    name,
    list.join(", ") || "none",
  ]);
  return new Map(Object.entries({ enforcement, throttle, timezone, ...Object.fromEntries(lists) }));
}

function namesAndLabels(license: License | undefined): Map<string, string> {
  const names = new Map(Object.entries(license?.labels ?? {}).map(([label, value]) => [`label ${label}`, value]));
  if (license?.name !== undefined) names.set("name", license.name);
  if (license?.plan !== undefined) names.set("plan", license.plan);
  return names;
}

/** For each quota's id, a phrase for each of its terms. */
function quotasInWords(license: License | undefined): Map<string, string[]> {
  const inWords = ({ from, until, aToken, prepaid, every, carryOver, overage }: Quota): string[] => [
    aToken === undefined ? (prepaid ? "prepaid" : "no cap") : `${formatAmount(aToken)} aToken`,
    every ? `every ${every}` : ONCE,
    `from ${iso(from)}`,
    Number.isFinite(until) ? `until ${iso(until)}` : "with no end",
    carryOver ? `carry-over ${formatAmount(carryOver)}` : NO_CARRY_OVER,
    overage ? `overage ${overage === "unlimited" ? overage : formatAmount(overage)}` : NO_OVERAGE,
  ];
  return new Map(license?.quotas.map((quota) => [quota.id, inWords(quota)]));
}

/** Lists only the terms that `other` lacks, so that a change of a plan reads the same in each of its licenses. */
function describeQuota(terms: string[], other = [ONCE, NO_CARRY_OVER, NO_OVERAGE]): string {
  return terms.filter((term) => !other.includes(term)).join(", ");
}

function describeConsumer({ clientList, masterTokens }: Consumer): string {
  const masters = masterTokens.size > 0 ? `; master tokens ${[...masterTokens].join(", ")}` : "";
  return `clients ${clientList.clients.join(", ") || "none"}${masters}`;
}

function describeMeter({ sum, count, streak }: Meter): string {
  if (sum !== undefined) return `sum of ${describeSum(sum)}`;
  const { field, in: values, atLeast, atMost } = count ?? streak ?? assert.fail("a meter has one kind");
  const shown = (value: Amount | string | undefined): string =>
    typeof value === "bigint" ? formatAmount(value) : String(value);
  const tests = [
    values && `in ${[...values].map(shown).join(", ")}`,
    atLeast !== undefined && `at least ${shown(atLeast)}`,
    atMost !== undefined && `at most ${shown(atMost)}`,
  ];
  return `${count ? "count" : "streak"} of ${field} ${tests.filter(Boolean).join(" and ")}`;
}

function describeRule({ limits, deny }: Rule): string {
  return deny ? "denied" : limits.map(describeLimit).join("; ") || "exempt";
}

// Warnings of what an edit does to limits that it does not mention.

const MOST_NAMED = 5;

/** Warns that a renamed consumer's limits start again, since totals are kept by id. Its clients reveal the new id. */
function* renamedConsumers(before: License, after: License): Generator<string> {
  const hasNewId = [...after.consumers.keys()].some((id) => !before.consumers.has(id));
  for (const { id, clientList } of before.consumers.values()) {
    if (after.consumers.has(id)) continue;
    const heirs = [...new Set(clientList.clients.flatMap((client) => after.consumerOfClient.get(client)?.id ?? []))];
    const staysBehind = `its usage and blocks stay with the id ${id}`;
    if (heirs.length > 0) {
      yield `consumer ${id} becomes ${someOf(heirs, MOST_NAMED)}, so its limits start again: ${staysBehind}`;
    } else if (hasNewId) {
      yield `if consumer ${id} is being renamed, its limits start again: ${staysBehind}`;
    }
  }
}

/** One meter of a limit. */
interface Max {
  /** The meter, interval, `per` and enforcement. Two limits that differ only in their amounts have the same one. */
  measure: string;
  words: string;
}

function maxesOf(license: License, limits: Limit[]): Max[] {
  return limits.flatMap((limit) =>
    [...limit.max]
      .filter(([, most]) => most > 0n)
      .map(([meter, most]) => ({
        measure: JSON.stringify([
          meter,
          limit.interval,
          limit.per && perId(limit.per),
          limit.enforcement ?? license.enforcement,
        ]),
        words: describeLimit({ ...limit, max: new Map([[meter, most]]) }),
      })),
  );
}

const modelKey = ({ nexus, group }: Selector): string => selectorKey({ nexus, group });

/** Warns of inherited limits that a new rule takes away. Rules are never merged, so it must repeat those that stay. */
function* lostLimits(before: License, after: License): Generator<string> {
  const rulesByModel = groupBy(before.rules.values(), ({ selector }) => modelKey(selector));
  const inheritedBy = ({ selector }: Rule): Map<string, Max[]> => {
    const rules = replacedRules(before, after, selector, rulesByModel.get(modelKey(selector)) ?? []);
    const maxes = rules.flatMap((old) =>
      maxesOf(after, old.limits).map(({ measure, words }) => ({
        measure,
        words: `${words} from the rule for ${describeSelector(old.selector)}`,
      })),
    );
    return groupBy(maxes, ({ measure }) => measure);
  };
  // Thousands of tokens may get rules at once. They all inherited the same limits, so those are worked out once.
  const ofTokens = new Map<string, Map<string, Max[]>>();
  for (const [key, rule] of after.rules) {
    const { selector } = rule;
    if (before.rules.has(key) || rule.deny) continue;
    const isOneToken = selector.token !== undefined && selector.token !== ANY;
    const inherited = isOneToken ? entryOf(ofTokens, modelKey(selector), () => inheritedBy(rule)) : inheritedBy(rule);
    const kept = new Set(maxesOf(after, rule.limits).map(({ measure }) => measure));
    const lost = [...inherited].flatMap(([measure, maxes]) => (kept.has(measure) ? [] : maxes));
    if (lost.length === 0) continue;
    const limits = someOf(
      lost.map(({ words }) => words),
      MOST_NAMED,
    );
    yield `${describeSelector(selector)} gets a rule of its own, and no longer inherits ${limits}`;
  }
}

/**
 * The rules that applied, before the edit, to the scopes of a new selector. The catalog does not say which consumer a
 * token belongs to, so every consumer is considered.
 */
function replacedRules(before: License, after: License, selector: Selector, ofSameModel: Rule[]): Rule[] {
  const scope = { license: after.id, ...selector };
  const found = consumersUnder(before, selector, ofSameModel)
    .filter((consumer) => ruleFor(after.rules, scope, consumer)?.selector === selector)
    .flatMap((consumer) => ruleFor(before.rules, scope, consumer) ?? []);
  return distinctBy(found, (rule) => rule.selector);
}

/** The consumers that a selector may cover. An undefined entry stands for all those that no rule names. */
function consumersUnder({ consumers }: License, { consumer }: Selector, rules: Rule[]): (string | undefined)[] {
  if (consumer !== undefined && consumer !== ANY) return consumers.has(consumer) ? [consumer] : [];
  const named = [...new Set(rules.map(({ selector }) => selector.consumer))].filter((id) => id && consumers.has(id));
  return named.length < consumers.size ? [...named, undefined] : named;
}

// What `apply` prints about an edit of quotas.

const MOST_FIGURES_LISTED = 10;

/**
 * Says where the usage of renamed and removed periods goes. Periods that go from and to the same quotas share a line.
 */
export function describeMoves(successions: Succession[]): string[] {
  const moved = successions.filter(({ before, after, hasUsage }) => hasUsage && after?.id !== before.period.id);
  const groups = groupBy(moved, ({ before, after }) => JSON.stringify([before.period.quota.id, after?.quota.id]));
  return [...groups.values()].flatMap(([first, ...others]) => {
    if (!first) return [];
    const usage = `the usage of quota ${first.before.period.id}`;
    const more = others.length > 0 ? `, and so for ${others.length} more of its periods` : "";
    if (!first.after) return `${usage} leaves the balances${more}`;
    return `quota ${first.after.id} takes over ${usage}, which started at the same moment${more}`;
  });
}

type Figure = [name: string, before: Amount | undefined, after: Amount | undefined];

/** Gives each figure that an edit changes, before and after: what is left, overage, and what each grant has spent. */
export function describeFigures(now: number, successions: Succession[], before: Payer, after: Payer): string[] {
  const leftIn = (payer: Payer): Amount | undefined =>
    payer.periods.some(({ period }) => contains(period, now)) ? payer.leftAt(now) : 0n;
  const earlier = new Map(successions.map((each) => [(each.after ?? each.before.period).id, each.before.overage]));
  const later = new Map(after.periods.map(({ period, overage }) => [period.id, overage]));
  const overages = [...new Set([...earlier.keys(), ...later.keys()])].map(
    (id): Figure => [`overage of ${id}`, earlier.get(id) ?? 0n, later.get(id) ?? 0n],
  );
  const leftBefore = new Map(before.grants.map(({ grant, left }) => [grant, left]));
  const grants = after.grants.map(
    ({ grant, left }): Figure => [
      `spent of grant ${grant.id}`,
      grant.aToken - (leftBefore.get(grant) ?? left),
      grant.aToken - left,
    ],
  );
  return [
    ...changedFigures("figures", [["left", leftIn(before), leftIn(after)]]),
    ...changedFigures("periods' overage", overages.reverse()),
    ...changedFigures("grants", grants),
  ];
}

function changedFigures(kind: string, figures: Figure[]): string[] {
  const shown = (amount: Amount | undefined): string => (amount === undefined ? "no cap" : formatAmount(amount));
  const changed = figures.filter(([, before, after]) => before !== after);
  const lines = changed.map(([name, before, after]) => `${name} changed: ${shown(before)} → ${shown(after)}`);
  const rest = changed.slice(MOST_FIGURES_LISTED);
  if (rest.length === 0) return lines;
  const sum = (side: 1 | 2): string => shown(rest.reduce((total, figure) => total + (figure[side] ?? 0n), 0n));
  return [...lines.slice(0, MOST_FIGURES_LISTED), `${rest.length} more ${kind} changed, in all: ${sum(1)} → ${sum(2)}`];
}
