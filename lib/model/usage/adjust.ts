import { type Amount, formatAmount } from "../../base/amount.ts";
import type { Interval } from "../../base/calendar.ts";
import { distinctBy } from "../../base/collections.ts";
import { digest } from "../../base/digest.ts";
import type { Fields } from "../../base/fields.ts";
import { Refusal } from "../../base/refusal.ts";
import { iso } from "../../base/time.ts";
import { periodAt } from "../balance/periods.ts";
import { decide } from "../blocks/decide.ts";
import { refundsNote } from "../blocks/near-limits.ts";
import { keyValue } from "../catalog/key.ts";
import { type License, meterNames, place } from "../catalog/license.ts";
import { ruleFor } from "../catalog/rules.ts";
import type { Draft } from "../commit/draft.ts";
import type { LicenseView } from "../commit/view.ts";
import { keyedTargets, plainTargets, prepareBooks, type Target } from "./count.ts";
import { type Call, NO_TOKEN } from "./event.ts";
import type { Amounts } from "./journal.ts";
import { describeScope, keyPart, narrowness, type Scope, scopeKey } from "./scope.ts";

export interface Adjustment extends Call {
  id: string;
  aToken: Amount;
  /** Amounts of other meters than `aToken`. */
  meters?: Record<string, Amount> | undefined;
  /** Values of `per` fields, whose keys are adjusted too. */
  fields?: Fields | undefined;
  note: string;
  timestamp?: number | undefined;
}

/** A total that held less than the adjustment took off, and so stopped at 0. */
export interface StoppedWindow {
  scope: Scope;
  meter: string;
  interval: Interval;
}

/** Whether `adjustment` repeats the one that left this fingerprint under its id. */
export function isSameAdjustment(storedFingerprint: string, adjustment: Adjustment): boolean {
  // Release 0.1.0 treated the all-zero UUID as a token, so the fingerprints that it stored include that UUID.
  const asOnceStored = { ...adjustment, tokenId: adjustment.tokenId ?? NO_TOKEN };
  return [adjustment, asOnceStored].map(adjustmentFingerprint).includes(storedFingerprint);
}

function adjustmentFingerprint(adjustment: Adjustment): string {
  const { client, tokenId, nexus, aToken, note, timestamp, meters = {}, fields = {} } = adjustment;
  const inOrder = (values: Fields): string[] =>
    Object.entries(values)
      .map(([name, value]) => `${keyPart("", name)}${value}`)
      .sort();
  const extras = [...inOrder(meters).map((each) => `m${each}`), ...inOrder(fields).map((each) => `f${each}`)];
  return digest(JSON.stringify([client, tokenId, nexus, String(aToken), note, timestamp, ...extras]), 32);
}

/** Adds an adjustment's signed amounts to its scopes, and raises and lifts their blocks to match. */
export function applyAdjustment(draft: Draft, adjustment: Adjustment): StoppedWindow[] {
  const { license, tally } = draft;
  const { aToken, meters = {}, fields = {}, timestamp = draft.now, ...described } = adjustment;
  const amounts: Amounts = [["aToken", aToken], ...Object.entries(meters)];
  checkMeters(license, amounts);
  const at = Math.min(timestamp, draft.now);
  const open = prepareBooks(draft, at, aToken);
  const { consumer, token, scopes } = place(license, adjustment);
  // Only an event moves a token to another consumer.
  if (token !== undefined && !tally.tokenConsumer(token))
    tally.setTokenConsumer(token, { consumer, at: 0, arrivedAt: 0 });

  const keyed = keyedTargets(draft, scopes, open, fields, (per) => Object.hasOwn(fields, per.field));
  const keyScopes = keyed.map(({ scope }) => scope);
  checkFields(draft, scopes, fields);
  const stops = [...plainTargets(scopes, open), ...keyed].flatMap((target) => adjustTarget(draft, target, amounts, at));
  const byDay = amounts.filter(([meter]) => !license.meters.get(meter)?.streak);
  tally.addUse({
    consumer,
    token,
    nexus: adjustment.nexus,
    day: open.day,
    books: [],
    amounts: byDay,
    isAdjustment: true,
  });

  draft.markers.push({ kind: "adjustment", id: adjustment.id, fingerprint: adjustmentFingerprint(adjustment) });
  draft.history.push({
    type: "adjustment",
    ...described,
    aToken: formatAmount(aToken),
    meters:
      adjustment.meters && Object.fromEntries(amounts.slice(1).map(([meter, amount]) => [meter, formatAmount(amount)])),
    // The history gets the keys and not the fields, so that it holds no pattern's text and no unmasked address.
    keys: keyed.length > 0 ? distinctBy(keyScopes, scopeKey) : undefined,
    timestamp: iso(at),
  });
  for (const scope of [...scopes, ...keyScopes]) decide(draft, scope);
  return stops;
}

function checkMeters(license: License, amounts: Amounts): void {
  const known = meterNames(license);
  const unknown = amounts.find(([meter]) => !known.includes(meter));
  if (!unknown) return;
  throw new Refusal(
    "invalid-request",
    `meters: license ${license.id} has no meter ${unknown[0]}. It has ${known.join(", ")}.`,
  );
}

/** Refuses a field that no limit is `per`. The adjustment would seem to work, and leave that end user blocked. */
function checkFields(view: LicenseView, scopes: Scope[], fields: Fields): void {
  const limits = scopes.flatMap((scope) => ruleFor(view.license.rules, scope, view.consumerOf(scope))?.limits ?? []);
  for (const [field, value] of Object.entries(fields)) {
    const pers = limits.flatMap(({ per }) => (per?.field === field ? per : []));
    if (pers.length === 0) {
      throw new Refusal("invalid-request", `fields: no limit on this client, token and nexus is per ${field}.`);
    }
    if (value !== "" && pers.every((per) => per.as === "address" && keyValue(per, fields) === "")) {
      throw new Refusal("invalid-request", `fields.${field}: must be an IP address`);
    }
  }
}

/** Whether a total has counted all of its period. Only then is a refund of more than it holds surely a mistake. */
function coversWholePeriod(view: LicenseView, { scope, interval }: Target, meter: string, at: number): boolean {
  const { license } = view;
  // A window is only part of a period, and a group may be newer than the period. The nexus's total is still checked.
  if (interval !== "quota" || scope.group !== undefined) return false;
  // Any call that does not match resets a streak, so a streak at a narrow scope is usually 0 at the wider ones.
  if (license.meters.get(meter)?.streak) return false;
  const since = view.countedSince(meter);
  return since === undefined || since <= (periodAt(license, at)?.from ?? 0);
}

function adjustTarget(draft: Draft, target: Target, amounts: Amounts, at: number): StoppedWindow[] {
  const { tally } = draft;
  const { scope, interval, books } = target;
  return amounts.flatMap(([meter, amount]) => {
    const used = amount < 0n ? tally.used(scope, books, meter) : 0n;
    const fallsShort = used + amount < 0n;
    if (fallsShort && coversWholePeriod(draft, target, meter, at)) {
      const total = `The ${meter === "aToken" ? "" : `${meter} `}total of ${describeScope(scope)} is ${formatAmount(used)}`;
      throw new Refusal("negative-total", `${total}, and would fall below 0.`);
    }
    const change = fallsShort ? -used : amount;
    tally.addToScope(scope, books, [[meter, change]]);
    if (change < 0n && narrowness(scope) === 0) tally.addToScope(scope, books, [[refundsNote(draft, meter), -change]]);
    return fallsShort ? [{ scope, meter, interval }] : [];
  });
}
