import type * as z from "zod";
import { BOUNDS } from "../../base/bounds.ts";
import type { Window } from "../../base/calendar.ts";
import { isRepeat } from "../../base/collections.ts";
import { faultsOf, fitsBytes, isFields } from "../../base/fields.ts";
import type { Fault } from "../../base/refusal.ts";
import { parseDate } from "../../base/time.ts";
import { splitPeriodId } from "../balance/periods.ts";
import { type License, type Terms, termsOf } from "./license.ts";
import {
  type LicenseOutline,
  licenseOutline,
  merge,
  NO_PLAN,
  type PlanOutline,
  planOutline,
  type QuotaOutline,
  type Report,
} from "./outline.ts";
import { checkMerged, checkWritten } from "./rule-faults.ts";
import { consumerSchema, licenseSchema, planSchema, type QuotaDefaults, ruleSchema } from "./schema.ts";
import { listFaults, pastLimit, sizeFaults } from "./sizes.ts";

export function faultsAgainst(schema: z.ZodType, input: unknown, at: Fault["path"] = []): Fault[] {
  const { error } = schema.safeParse(input, {
    error: (issue) => (issue.input === undefined ? "is required" : undefined),
  });
  return error ? faultsOf(error).map(({ path, message }) => ({ path: [...at, ...path], message })) : [];
}

/**
 * The schema's faults in a license or a plan. Large lists are checked entry by entry, so that the caller can stop early
 * and a huge input never yields all of its faults at once.
 */
function* shapeFaults(schema: typeof licenseSchema | typeof planSchema, input: unknown): Generator<Fault> {
  if (!isFields(input)) return yield* faultsAgainst(schema, input);
  const { consumers, meters = {}, rules = [], ...rest } = input;
  const hasConsumers = "consumers" in schema.shape;
  yield* faultsAgainst(schema, hasConsumers || consumers === undefined ? rest : { ...rest, consumers });
  if (hasConsumers && consumers !== undefined) yield* entryFaults("consumers", consumerSchema, consumers);
  const metersApart = isFields(meters) ? Object.entries(meters).map(([name, meter]) => ({ [name]: meter })) : [meters];
  for (const each of metersApart) yield* faultsAgainst(licenseSchema.shape.meters, each, ["meters"]);
  yield* entryFaults("rules", ruleSchema, rules);
}

function* entryFaults(key: "consumers" | "rules", entrySchema: z.ZodType, list: unknown): Generator<Fault> {
  if (!Array.isArray(list)) return yield* faultsAgainst(licenseSchema.shape[key], list, [key]);
  for (const [index, entry] of list.entries()) yield* faultsAgainst(entrySchema, entry, [key, index]);
}

/** The ids and clients that earlier licenses of the same catalog have taken. */
export interface Taken {
  ids: Set<string>;
  clientOwners: Map<string, string>;
}

/** The faults of one license that holds a copy of its plan, up to the number that is listed at once. */
export function licenseFaults(input: unknown): Fault[] {
  const taken: Taken = { ids: new Set(), clientOwners: new Map() };
  if (!isFields(input) || input.plan === undefined) return listFaults(faultsOnPlan(input, NO_PLAN, taken));
  const { plan, ...own } = input;
  const { faults, outline } = inspectPlan(plan);
  const inPlan = isFields(plan)
    ? faults.map(({ path, message }) => ({ path: ["plan", ...path], message }))
    : [{ path: ["plan"], message: "must be the plan itself: only a catalog file names a plan by its id" }];
  return listFaults([...inPlan, ...listFaults(faultsOnPlan(own, outline, taken))]);
}

/** The faults that a plan has whichever license takes it, and its outline if it can be read. */
export function inspectPlan(input: unknown): { faults: Fault[]; outline: PlanOutline | undefined } {
  const oversized = listFaults(sizeFaults(input));
  if (oversized.length > 0) return { faults: oversized, outline: undefined };
  const outline = planOutline.safeParse(input).data;
  const ofMeaning = reported((report) => {
    if (outline?.quota) checkTerms(outline.quota, (key, message) => report(["quota", key], message));
    if (outline) checkWritten(outline, outline.enforcement ?? "block", report);
  });
  return { faults: [...listFaults(shapeFaults(planSchema, input)), ...ofMeaning], outline };
}

/**
 * The faults of a license, given without its `plan` key. `plan` is undefined if it is unknown or cannot be read. A
 * fault whose path starts with "plan" is in a part of the plan that does not fit this license.
 */
export function* faultsOnPlan(own: unknown, plan: PlanOutline | undefined, taken: Taken): Generator<Fault> {
  const oversized = listFaults(sizeFaults(own));
  if (oversized.length > 0) return yield* oversized;
  yield* shapeFaults(licenseSchema, own);
  const license = licenseOutline.safeParse(own).data;
  if (license) yield* reported((report) => checkLicense(license, plan, taken, report));
}

function reported(check: (report: Report) => void): Fault[] {
  const faults: Fault[] = [];
  check((path, message) => {
    if (faults.length <= BOUNDS.faultsListed) faults.push({ path, message });
  });
  return faults;
}

function checkLicense(license: LicenseOutline, plan: PlanOutline | undefined, taken: Taken, report: Report): void {
  const enforcement = license.enforcement ?? plan?.enforcement ?? "block";
  if (isRepeat(taken.ids, license.id)) report(["id"], `license ${license.id} appears twice`);
  checkQuotas(license, plan, report);
  checkConsumers(license, taken.clientOwners, report);
  checkWritten(license, enforcement, report);
  if (!plan) return;
  const merged = merge(license, plan);
  if (enforcement === "throttle" && !merged.hasThrottle) report(["throttle"], "is required by `enforcement: throttle`");
  checkMerged(merged, report);
}

function checkConsumers(license: LicenseOutline, owners: Map<string, string>, report: Report): void {
  const ids = new Set<string>();
  const ownedBefore = owners.size;
  license.consumers.forEach((consumer, index) => {
    if (!consumer) return;
    const repeated = isRepeat(ids, consumer.id);
    if (repeated) report(["consumers", index, "id"], `consumer ${consumer.id} appears twice`);
    (consumer.clients ?? (repeated ? [] : [consumer.id])).forEach((client, position) => {
      if (client === undefined) return;
      const path = ["consumers", index, ...(consumer.clients ? ["clients", position] : ["id"])];
      const owner = owners.get(client);
      if (owner) report(path, `client ${client} is already claimed by ${owner}`);
      else owners.set(client, `consumer ${consumer.id} of license ${license.id}`);
    });
  });
  if (owners.size - ownedBefore > BOUNDS.clients) {
    report(["consumers"], pastLimit(BOUNDS.clients, "clients"));
  }
}

/** A fault for each of this license's clients that another stored license has claimed. */
export function claimFaults(license: License, taken: { client: string; license: string }[]): Fault[] {
  const indexOf = new Map([...license.consumers.values()].map((consumer, index) => [consumer, index]));
  return taken.map(({ client, license: owner }) => {
    const consumer = license.consumerOfClient.get(client);
    const path = ["consumers", (consumer && indexOf.get(consumer)) ?? 0];
    return { path, message: `client ${client} is already claimed by license ${owner}` };
  });
}

const LONGEST_RENEWING_ID = BOUNDS.idBytes - "/2027-01-17".length;
const EARLIEST_RENEWING_YEAR = 2000;

/** A quota as far as it can be read. */
interface ReadableQuota extends Partial<Window> {
  written: QuotaOutline;
  terms: Terms | undefined;
  fault(key: string, message: string): void;
}

/** What is wrong with the terms that one quota, or one plan, writes. */
function checkTerms({ prepaid, aToken, every }: QuotaDefaults, fault: ReadableQuota["fault"]): void {
  if (!prepaid) return;
  if (aToken !== undefined) fault("prepaid", "does not go with `aToken`: only grants pay in a prepaid quota");
  if (every && every !== "none") fault("prepaid", "does not go with `every`: a prepaid quota has nothing to renew");
}

/** Reports the faults of a license's quotas. `plan` is undefined if it cannot be read. */
function checkQuotas(license: LicenseOutline, plan: PlanOutline | undefined, report: Report): void {
  const timezone = license.timezone ?? plan?.timezone ?? "UTC";
  const quotas = license.quotas.flatMap((written, index): ReadableQuota[] => {
    if (!written) return [];
    const terms = written.terms && plan?.quota && termsOf(written.terms, plan.quota);
    const [from, until] = [written.from, written.until].map((date) =>
      date === undefined ? undefined : parseDate(date, written.timezone ?? timezone),
    );
    const isEndless = terms?.every !== undefined && !written.hasUntil;
    const fault: ReadableQuota["fault"] = (key, message) => report(["quotas", index, key], message);
    return [{ written, terms, from, until: isEndless ? Number.POSITIVE_INFINITY : until, fault }];
  });
  const earliest = parseDate(`${EARLIEST_RENEWING_YEAR}-01-01`, timezone) ?? 0;
  const carriedInto = new Set(quotas.flatMap(({ terms, until }) => (terms?.carryOver ? until : [])));
  checkIds(quotas);
  for (const quota of quotas) {
    checkRenewal(quota, earliest);
    checkAmounts(quota, carriedInto.has(quota.from));
  }
  checkDates(quotas);
}

function checkIds(quotas: ReadableQuota[]): void {
  const ids = new Set<string>();
  const renewing = new Set(quotas.filter(({ terms }) => terms?.every).map(({ written }) => written.id));
  for (const { written, terms, fault } of quotas) {
    const { id } = written;
    if (id === undefined) continue;
    if (isRepeat(ids, id)) fault("id", `quota ${id} appears twice`);
    const stem = splitPeriodId(id)?.quota;
    if (stem !== undefined && renewing.has(stem)) fault("id", `reads as a period of the renewing quota ${stem}`);
    if (terms?.every && !fitsBytes(id, LONGEST_RENEWING_ID)) {
      fault(
        "id",
        `must be at most ${LONGEST_RENEWING_ID} bytes in a renewing quota, whose periods add their day to it`,
      );
    }
  }
}

function checkRenewal({ written, terms, from, fault }: ReadableQuota, earliest: number): void {
  if (terms && !terms.every && !written.hasUntil) fault("until", "is required, unless the quota renews with `every`");
  if (terms?.every && from !== undefined && from < earliest) {
    fault("from", `must be in ${EARLIEST_RENEWING_YEAR} or later for a renewing quota`);
  }
}

/** Reports terms that conflict or have no effect. An unused `carryOver` or `overage` from the plan is not a fault. */
function checkAmounts({ written: { terms: own }, terms, fault }: ReadableQuota, isCarriedInto: boolean): void {
  if (own) checkTerms(own, fault);
  if (!own || !terms) return;
  if (terms.prepaid && terms.every && own.prepaid && !own.every) {
    fault("prepaid", "does not go with the plan's `every`: add `every: none`");
  }
  if (terms.prepaid && terms.every && !own.prepaid && own.every) {
    fault("every", "does not go with the plan's `prepaid`: give the quota an `aToken`");
  }
  if (terms.aToken !== undefined) return;
  if (!terms.prepaid) {
    if (own.carryOver) fault("carryOver", "means nothing in a quota with no cap: give it an `aToken`");
    if (own.overage) fault("overage", "means nothing in a quota with no cap: give it an `aToken`, or `prepaid: true`");
  } else if (own.carryOver && !isCarriedInto) {
    fault("carryOver", "means nothing in a prepaid quota, which has no allowance: a grant lasts until its own `until`");
  }
}

function checkDates(quotas: ReadableQuota[]): void {
  const dated = quotas.flatMap(({ written: { id }, from, until, fault }) => {
    if (from === undefined || until === undefined) return [];
    if (until > from) return [{ id, from, until, fault }];
    fault("until", "must be after `from`");
    return [];
  });
  let longest: (typeof dated)[number] | undefined;
  for (const quota of dated.sort((a, b) => a.from - b.from)) {
    if (longest && quota.from < longest.until) {
      const advice = Number.isFinite(longest.until) ? "" : ", which renews without end: give that one an `until`";
      quota.fault("from", `overlaps quota ${longest.id}${advice}`);
    }
    if (!longest || quota.until > longest.until) longest = quota;
  }
}
