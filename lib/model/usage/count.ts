import { type Amount, ONE } from "../../base/amount.ts";
import { dayAt, type Interval } from "../../base/calendar.ts";
import type { Fields } from "../../base/fields.ts";
import { DAY_MS } from "../../base/time.ts";
import { addToPiece } from "../balance/pieces.ts";
import { decide } from "../blocks/decide.ts";
import { isReached, ruleOn } from "../blocks/limits.ts";
import { nearLimits } from "../blocks/near-limits.ts";
import { detailsOf } from "../calls/details.ts";
import { keyedScope, type Per } from "../catalog/key.ts";
import { type License, place } from "../catalog/license.ts";
import { type Measurement, measure } from "../catalog/meter.ts";
import { type Limit, ruleFor } from "../catalog/rules.ts";
import type { Draft, Marker } from "../commit/draft.ts";
import type { LicenseView } from "../commit/view.ts";
import { type BookSet, enterBooks, windowBooks, writtenBook } from "./books.ts";
import type { UsageEvent } from "./event.ts";
import type { TokenConsumer } from "./journal.ts";
import { type Scope, scopeKey } from "./scope.ts";

/** The day and the books that usage with one timestamp is added to. */
export interface OpenBooks {
  day: string;
  /** Always has the books of the period or gap, under "quota". It has an interval's unless that window has closed. */
  books: Map<Interval, BookSet>;
}

/** Finds the books for usage at `at`. It also adds `aToken` to its piece, and updates the head's first day. */
export function prepareBooks(draft: Draft, at: number, aToken: Amount): OpenBooks {
  const { head, license, now } = draft;
  const periodBooks = enterBooks(draft, at);
  const books = new Map<Interval, BookSet>([["quota", periodBooks]]);
  for (const interval of license.intervals) {
    const window = windowBooks(license, interval, at);
    if (window.endsAt > now) books.set(interval, window);
  }
  const day = dayAt(license.timezone, at);
  addToPiece(draft, periodBooks, at, aToken);
  if (head.firstDay === undefined || day < head.firstDay) head.firstDay = day;
  return { day, books };
}

/** One scope's totals over one interval. */
export interface Target {
  scope: Scope;
  interval: Interval;
  books: BookSet;
}

export function plainTargets(scopes: Scope[], open: OpenBooks): Target[] {
  return scopes.flatMap((scope) => [...open.books].map(([interval, books]) => ({ scope, interval, books })));
}

/**
 * A target for each limit with a `per` in the scopes' rules, under the key that `fields` give. `wanted` picks the
 * `per`s.
 */
export function keyedTargets(
  view: LicenseView,
  scopes: Scope[],
  open: OpenBooks,
  fields: Fields,
  wanted: (per: Per) => boolean = () => true,
): Target[] {
  const { license, head } = view;
  if (license.pers.length === 0) return [];
  // Two limits can share a key, and it must be added to once.
  const targets = new Map<string, Target>();
  for (const whole of scopes) {
    for (const { per, interval, isConcurrent } of ruleFor(license.rules, whole, view.consumerOf(whole))?.limits ?? []) {
      const books = open.books.get(interval);
      if (!per || isConcurrent || !books || !wanted(per)) continue;
      const scope = keyedScope(head.keyLineages, whole, per, fields);
      targets.set(`${interval} ${scopeKey(scope)}`, { scope, interval, books });
    }
  }
  return [...targets.values()];
}

export interface CountingTerms {
  rememberMs: number;
  /** True for events from the queue. Replayed and imported events are out of order, so they must not touch a streak. */
  isFirstArrival: boolean;
}

/**
 * The check for events that are too old to deduplicate allows for timestamps this far in the future. If an event's
 * timestamp is later still, its marker never expires.
 */
export const STAMP_LEAD_MS = DAY_MS;

/**
 * Adds events to their scopes, in order, and raises the blocks and warnings that are due. Returns how many of the
 * fields that meters sum had no usable amount.
 */
export function countEvents(draft: Draft, events: UsageEvent[], terms: CountingTerms): number {
  const touched = new Map<string, Scope>();
  let unusableFields = 0;
  for (const event of events) {
    const measurement = measure(draft.license.meters, event.aToken, event.fields);
    for (const scope of addEvent(draft, event, measurement, terms)) touched.set(scopeKey(scope), scope);
    unusableFields += measurement.unusableFields;
  }
  const isNear = nearLimits(draft);
  for (const scope of touched.values()) decide(draft, scope, { onlyRaise: true, isNear });
  return unusableFields;
}

function markerOf({ now }: Draft, event: UsageEvent, day: string, rememberMs: number): Marker {
  const { uuid, fingerprint, stampedAt = 0 } = event;
  const expiresAt = stampedAt > now + STAMP_LEAD_MS ? undefined : Math.max(now, stampedAt) + rememberMs;
  return { kind: "event", id: uuid, fingerprint, expiresAt, day };
}

/** Adds one event and its marker to the draft, and returns the scopes that it counts in. */
function addEvent(draft: Draft, event: UsageEvent, { adds, streaks }: Measurement, terms: CountingTerms): Scope[] {
  const { license, tally, head } = draft;
  const { at, arrivedAt, nexus } = event;
  const { consumer, token, groups, scopes } = place(license, event);
  const open = prepareBooks(draft, at, event.aToken);
  draft.markers.push(markerOf(draft, event, open.day, terms.rememberMs));
  if (token !== undefined) followToken(draft, token, { consumer, at, arrivedAt });
  const books = [...open.books.values()].map(writtenBook);
  const keyed = keyedTargets(draft, scopes, open, event.fields);
  const call = detailsOf(license, event, token, keyed);
  tally.addUse({ consumer, token, nexus, groups, day: open.day, books, amounts: adds, call });
  for (const target of keyed) tally.addToScope(target.scope, target.books, adds);
  if (terms.isFirstArrival && streaks.length > 0) {
    for (const target of [...plainTargets(scopes, open), ...keyed]) followStreaks(draft, target, streaks);
  }
  head.arrivedAt = Math.max(head.arrivedAt, arrivedAt);
  return [...scopes, ...keyed.map(({ scope }) => scope)];
}

function followStreaks(draft: Draft, { scope, interval, books }: Target, streaks: Measurement["streaks"]): void {
  const { tally } = draft;
  for (const { meter, goesOn } of streaks) {
    if (goesOn) {
      tally.addToScope(scope, books, [[meter, ONE]]);
      continue;
    }
    const used = tally.used(scope, books, meter);
    if (used === 0n) continue;
    // A streak that has reached its limit is not reset, or one other call would lift its block before the window ends.
    const holds = (limit: Limit): boolean =>
      limit.interval === interval && isReached({ used, max: limit.max.get(meter) ?? 0n });
    if (!ruleOn(draft, scope)?.limits.some(holds)) tally.addToScope(scope, books, [[meter, -used]]);
  }
}

/**
 * Notes which consumer a token belongs to: that of its latest event by timestamp, and on a tie by arrival. If a new
 * consumer may give the token other rules, all of the token's blocks are reviewed.
 */
function followToken(draft: Draft, token: string, use: TokenConsumer): void {
  const { license, tally } = draft;
  const current = tally.tokenConsumer(token, mayChangeRules(license, token) ? undefined : use.at);
  if (current && (use.at - current.at || use.arrivedAt - current.arrivedAt) < 0) return;
  tally.setTokenConsumer(token, use);
  if (!current || current.consumer === use.consumer) return;
  const hasOtherRules = [current.consumer, use.consumer].some((id) => license.consumersWithRules.has(id));
  if (hasOtherRules || license.masterTokens.has(token)) draft.startTokenReview(token);
}

/** Whether it matters which consumer a token had before an event. If not, only a later event's need be looked for. */
function mayChangeRules({ consumersWithRules, masterTokens }: License, token: string): boolean {
  return consumersWithRules.size > 0 || masterTokens.has(token);
}
