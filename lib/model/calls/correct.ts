import { type Amount, formatAmount } from "../../base/amount.ts";
import { periodAt, periodsBetween } from "../balance/periods.ts";
import { addToPiece } from "../balance/pieces.ts";
import { decide } from "../blocks/decide.ts";
import { NO_QUOTA } from "../catalog/schema.ts";
import type { Draft } from "../commit/draft.ts";
import type { LicenseView } from "../commit/view.ts";
import { type BookSet, quotaBooks } from "../usage/books.ts";
import { fingerprintOf, isRejection } from "../usage/event.ts";
import type { Amounts } from "../usage/journal.ts";
import { describeScope, type Scope, scopeKey, scopeOfKey, scopesOf } from "../usage/scope.ts";
import { amountsGiven, type CorrectionRow, tokenCountsAfter } from "./correction-row.ts";
import { amountOf, type KeptCall } from "./kept.ts";

export const CORRECTION_FAULTS = ["malformed", "invalid", "not-kept", "uuid-conflict", "negative-total"] as const;

/** Why a row corrects nothing. `detail` never quotes the row. */
export interface CorrectionFault {
  reason: (typeof CORRECTION_FAULTS)[number];
  detail: string;
}

export interface Correction {
  row: CorrectionRow;
  kept: KeptCall;
  /** The segment that the call is kept in. */
  segment: number;
}

/** What a correction did to a call's `aToken`, and in which period. */
export interface Change {
  period: string;
  before: Amount;
  after: Amount;
}

export type CorrectionOutcome = Change | "unchanged" | CorrectionFault;

export const isChange = (outcome: CorrectionOutcome | undefined): outcome is Change =>
  typeof outcome === "object" && "period" in outcome;

/** What becomes of a row whose uuid an earlier row has too. If it won, each run would change the call twice. */
export function outcomeOfRepeat(hasSameAmount: boolean): "unchanged" | CorrectionFault {
  return hasSameAmount
    ? "unchanged"
    : { reason: "uuid-conflict", detail: "an earlier row gives this uuid another aToken" };
}

/** Gives calls the amounts of their rows, and raises and lifts blocks to match. No call may be named twice. */
export function applyCorrections(draft: Draft, corrections: Correction[], note: string): CorrectionOutcome[] {
  const touched = new Map<string, Scope>();
  const outcomes = corrections.map((correction) => correct(draft, correction, note, touched));
  const changes = outcomes.filter(isChange);
  const aToken = formatAmount(changes.reduce((sum, { before, after }) => sum + after - before, 0n));
  if (changes.length > 0) draft.history.push({ type: "correction", note, calls: changes.length, aToken });
  for (const scope of touched.values()) decide(draft, scope);
  return outcomes;
}

function correct(
  draft: Draft,
  { row, kept, segment }: Correction,
  note: string,
  touched: Map<string, Scope>,
): CorrectionOutcome {
  const { license, tally, author, now } = draft;
  const { consumer, token, nexus, groups, day, call } = kept;
  const identity = { client: call.client, tokenId: token ?? call.masterToken, nexus };
  const other = (["client", "tokenId", "nexus"] as const).find((name) => row[name] && row[name] !== identity[name]);
  if (other) return { reason: "uuid-conflict", detail: `this uuid was counted with another ${other}` };
  const differences = differencesOf(draft, row, kept);
  if (!Array.isArray(differences)) return differences;
  const tokenCounts = tokenCountsAfter(row, call.fields);
  if (isRejection(tokenCounts)) return { reason: "invalid", detail: tokenCounts.detail };
  if (differences.length === 0 && Object.entries(tokenCounts).every(([field, count]) => call.fields?.[field] === count))
    return "unchanged";

  const scopes = scopesOf(license.id, consumer, token, nexus, groups);
  const books = kept.books.filter(({ endsAt }) => endsAt === undefined || endsAt > now);
  const period = periodOf(draft, kept);
  const fault = negativeTotal(draft, scopes, period.books, differences);
  if (fault) return fault;

  const before = amountOf(kept, "aToken") ?? 0n;
  const after = row.aToken ?? before;
  addToPiece(draft, period.books, call.at, after - before);
  tally.addUse({ consumer, token, nexus, groups, day, books, amounts: differences });
  for (const { name, endsAt } of books) {
    const bookSet = endsAt === undefined ? period.books : { names: [name], endsAt };
    const keys = (call.keys ?? []).flatMap(([key, book]) => (book === name ? scopeOfKey(license.id, key) : []));
    for (const key of keys) tally.addToScope(key, bookSet, differences);
    for (const scope of [...scopes, ...keys]) {
      stopAtZero(draft, scope, bookSet, differences);
      touched.set(scopeKey(scope), scope);
    }
  }

  const amounts = new Map(kept.amounts);
  for (const [meter, difference] of differences)
    amounts.set(tally.storedName(meter), (amounts.get(tally.storedName(meter)) ?? 0n) + difference);
  tally.noteCorrection({
    uuid: call.uuid,
    at: call.at,
    day,
    segment,
    amounts: [...amounts],
    tokenCounts,
    corrected: { was: formatAmount(before), note, by: author.by, at: now },
  });
  const fingerprint = fingerprintOf(identity, after);
  draft.markers.push({ kind: "event", id: call.uuid, fingerprint, isCorrection: true });
  draft.head.corrected = draft.head.version;
  return { period: period.id, before, after };
}

/** What a row adds to each meter that it changes. */
function differencesOf({ license, tally }: LicenseView, row: CorrectionRow, kept: KeptCall): Amounts | CorrectionFault {
  const given = amountsGiven(license, row);
  if (!(given instanceof Map)) return { reason: "invalid", detail: given.detail };
  // A misspelt or empty aToken must neither void the call nor pass for a row that changes nothing.
  const lacksAmount = !given.has("aToken") && (given.size === 0 || "aToken" in row.fields);
  if (lacksAmount && amountOf(kept, "aToken"))
    return { reason: "invalid", detail: "aToken: is required; give 0 to void a call" };
  const differences = [...given]
    .map(([meter, amount]): Amounts[number] => [meter, amount - (amountOf(kept, tally.storedName(meter)) ?? 0n)])
    .filter(([, difference]) => difference !== 0n);
  const [fixed] = differences.find(([meter]) => meter !== "aToken" && !license.meters.get(meter)?.sum) ?? [];
  return fixed ? { reason: "invalid", detail: `meters.${fixed}: only a sum can be corrected` } : differences;
}

/** The period that has a call's usage now, whatever edits came since, and its books with the call's own first. */
function periodOf(view: LicenseView, { books, call }: KeptCall): { id: string; books: BookSet } {
  const own = books.find(({ endsAt }) => endsAt === undefined)?.name ?? "";
  const hasCall = (id: string | undefined): boolean => id !== undefined && quotaBooks(view, id).names.includes(own);
  // Each gap stands alone, since a late renewal may take over one and not another.
  if (hasCall(NO_QUOTA)) return { id: NO_QUOTA, books: { names: [own] } };
  const near = periodAt(view.license, call.at)?.id;
  const all = (): string[] => periodsBetween(view.license, Number.NEGATIVE_INFINITY, view.now).map(({ id }) => id);
  const id = hasCall(near) ? near : all().find(hasCall);
  // A period that has left the catalog is known only by its book, which is named after it.
  if (id === undefined) return { id: own.slice(own.indexOf(":") + 1), books: { names: [own] } };
  return { id, books: { names: [...new Set([own, ...quotaBooks(view, id).names])] } };
}

/** A total holds less than one of its calls only if an adjustment has refunded that call already. */
function negativeTotal(
  view: LicenseView,
  scopes: Scope[],
  books: BookSet,
  differences: Amounts,
): CorrectionFault | undefined {
  for (const [meter, difference] of differences) {
    if (difference > 0n) continue;
    const short = scopes.find((scope) => !scope.group && view.tally.used(scope, books, meter) + difference < 0n);
    if (short) {
      const total = formatAmount(view.tally.used(short, books, meter));
      const detail = `the ${meter} total of ${describeScope(short)} is ${total}, and would fall below 0`;
      return { reason: "negative-total", detail };
    }
  }
  return undefined;
}

/** A window, a group or a key that a refund has emptied stops at 0, as it does for an adjustment. */
function stopAtZero({ tally }: Draft, scope: Scope, books: BookSet, differences: Amounts): void {
  for (const [meter, difference] of differences) {
    const used = difference < 0n ? tally.used(scope, books, meter) : 0n;
    if (used < 0n) tally.addToScope(scope, books, [[meter, -used]]);
  }
}
