import { formatAmount, ONE, parseSigned } from "../../lib/base/amount.ts";
import { DAY_MS } from "../../lib/base/time.ts";
import { balanceOfGrant, periodBalances } from "../../lib/model/balance/balance.ts";
import { afterLastArrival, afterLastCommit, makeGrant, revokeGrant } from "../../lib/model/balance/grants.ts";
import { EMPTY_WALLET } from "../../lib/model/balance/wallet.ts";
import type { BlockRecord } from "../../lib/model/blocks/block.ts";
import { decide } from "../../lib/model/blocks/decide.ts";
import { blockByHand, unblockByHand } from "../../lib/model/blocks/manual.ts";
import { licenseFaults } from "../../lib/model/catalog/faults.ts";
import { compileLicense, type License } from "../../lib/model/catalog/license.ts";
import { Draft } from "../../lib/model/commit/draft.ts";
import { type HistoryEntry, warningsOf } from "../../lib/model/commit/history.ts";
import { EMPTY_LINEAGE, headSchema, type LicenseState } from "../../lib/model/commit/state.ts";
import { adoptCatalog } from "../../lib/model/edits/adopt.ts";
import { applyAdjustment } from "../../lib/model/usage/adjust.ts";
import { quotaBooks } from "../../lib/model/usage/books.ts";
import { countEvents } from "../../lib/model/usage/count.ts";
import { dayBooksFor, groupDays } from "../../lib/model/usage/days.ts";
import { eventReader, isRejection } from "../../lib/model/usage/event.ts";
import { compact } from "../../lib/model/usage/journal.ts";
import { ownerKey, parseScopeKey, scopeKey } from "../../lib/model/usage/scope.ts";
import { Sums } from "../../lib/model/usage/tally.ts";
import { messagesOf } from "../../lib/model/webhooks/message.ts";
import { acme, event, NOW } from "./samples.ts";

export const REMEMBER_MS = 400 * DAY_MS;
const AUTHOR = { by: "test", why: "test" };
const readEvent = eventReader({ field: "timestamp", zone: "UTC", required: false });
const asNumbers = (entries) =>
  Object.fromEntries(entries.map(([name, amount]) => [name, Number(formatAmount(amount))]));
const inAcme = (scope) => ({ license: "acme", ...scope });

/** License `acme` with its state in memory, for testing the model with no store. Scopes are given without the license. */
export class MemoryLicense implements LicenseState {
  head = headSchema.parse({});
  license: License;
  now: number;
  wallet = EMPTY_WALLET;
  lineage = EMPTY_LINEAGE;
  readonly grantPages = new Map();
  readonly grantNotes = new Map();
  readonly issued = [];
  readonly sums = new Sums();
  readonly records = new Map<string, BlockRecord>();
  readonly history: HistoryEntry[] = [];
  readonly webhooks = [];

  constructor(parts = {}, time?: string) {
    this.now = time ? Date.parse(time) : NOW;
    this.edit(parts);
  }

  cells(book, key) {
    return [this.sums.cell(book, key)];
  }

  tokenConsumer(token) {
    return this.sums.tokenConsumers.get(token);
  }

  grantPage(page) {
    return this.grantPages.get(page);
  }

  grantNote(id) {
    return this.grantNotes.get(id);
  }

  statements() {
    return this.issued;
  }

  blockRecord(scope) {
    return this.records.get(scopeKey(scope));
  }

  /** None is ever left waiting: each runs right after the commit that calls for it. */
  review() {
    return undefined;
  }

  /** A draft that is only read from. */
  draft(license = this.license) {
    return new Draft(this, license, this.now, AUTHOR);
  }

  /** Keeps nothing if `change` throws. */
  commit<T>(change: (draft: Draft) => T, license = this.license): T {
    const draft = this.draft(license);
    const result = change(draft);
    this.license = license;
    this.head = draft.head;
    this.wallet = draft.wallet;
    this.lineage = draft.lineage;
    for (const [page, grants] of draft.grantPages) this.grantPages.set(page, grants);
    for (const note of draft.grantNotes) this.grantNotes.set(note.id, note);
    for (const line of compact(draft.tally.lines)) this.sums.add(line);
    for (const [key, { after }] of draft.blockChanges) this.records.set(key, after);
    this.issued.push(...draft.issued);
    this.history.push(...draft.history);
    this.webhooks.push(...messagesOf(draft));
    for (const token of draft.reviews.keys()) this.reviewScopes(token ? ownerKey({ token }) : "");
    return result;
  }

  /** Replaces these parts of the license, and returns the edit's notes. */
  edit(parts) {
    const source = acme({ ...this.license?.source, ...parts });
    const faults = licenseFaults(source);
    if (faults.length > 0) throw new Error(JSON.stringify(faults));
    return this.commit((draft) => {
      draft.head.revision++;
      draft.startLicenseReview();
      return adoptCatalog(draft, this.license);
    }, compileLicense(source));
  }

  /** Moves the clock, and reviews as the sweep would. */
  goTo(time: string) {
    this.now = Date.parse(time);
    this.reviewScopes("");
  }

  /** Counts events in one commit, and returns its draft. */
  send(...rows) {
    return this.count(rows, this.now, true);
  }

  replay(firstArrival: string, ...rows) {
    return this.count(rows, Date.parse(firstArrival), false);
  }

  adjust({ aToken = 0, meters, timestamp, ...parts }) {
    const adjustment = {
      id: "adjustment",
      client: "bot",
      note: "a refund",
      aToken: parseSigned(aToken),
      meters: meters && Object.fromEntries(Object.entries(meters).map(([name, count]) => [name, BigInt(count) * ONE])),
      timestamp: timestamp && Date.parse(timestamp),
      ...parts,
    };
    return this.commit((draft) => applyAdjustment(draft, adjustment));
  }

  grant({ aToken, ...parts }) {
    this.now = Math.max(this.now, afterLastArrival(this.head));
    return this.commit((draft) =>
      makeGrant(draft, { aToken: parseSigned(aToken), note: "a top-up", priority: 0, ...parts }),
    );
  }

  revoke(id: string, { exactlyNow = false } = {}) {
    if (!exactlyNow) this.now = Math.max(this.now, afterLastCommit(this.head));
    this.commit((draft) => revokeGrant(draft, id));
  }

  /** Amounts are numbers. */
  get periods() {
    return periodBalances(this.draft()).map(({ period, terms, base, toppedUpAt, ...account }) => ({
      id: period.id,
      ...asNumbers(Object.entries({ ...account, allowance: terms.allowance ?? 0n })),
    }));
  }

  /** By grant, as of the checkpoint and what follows it. */
  get spent() {
    const draft = this.draft();
    const balances = [...this.grantNotes.keys()].map((id) => balanceOfGrant(draft, id));
    const begun = balances.filter(({ grant, left }) => left < grant.aToken);
    return asNumbers(begun.map(({ grant, left }) => [grant.id, grant.aToken - left]));
  }

  block(scope, until?: string) {
    const request = { note: "abuse", until: until === undefined ? undefined : Date.parse(until) };
    return this.commit((draft) => blockByHand(draft, inAcme(scope), request));
  }

  unblock(scope, note?: string) {
    return this.commit((draft) => unblockByHand(draft, inAcme(scope), { note }));
  }

  blockOn(scope = {}) {
    return this.blockRecord(inAcme(scope))?.block ?? null;
  }

  get blocks() {
    return [...this.records.values()].flatMap(({ block }) => block ?? []);
  }

  get warnings() {
    return this.history.flatMap(warningsOf);
  }

  /** Every meter's total in a quota, by default the active one. */
  totals(scope = {}, quota?: string) {
    return this.draft().totals(inAcme(scope), quota === undefined ? undefined : quotaBooks(this.draft(), quota));
  }

  used(scope = {}, quota?: string) {
    return this.totals(scope, quota).aToken;
  }

  report(by, from = "2000-01-01", until = "2100-01-01") {
    const [draft, query] = [this.draft(), { from, until, by }];
    const keys = dayBooksFor(draft, query).flatMap((book) => [...(this.sums.books.get(book)?.cells.keys() ?? [])]);
    return groupDays(draft, keys, query).map(({ labels, used }) => ({ ...labels, ...used }));
  }

  private count(rows, arrivedAt: number, isFirstArrival: boolean) {
    const events = rows.map((parts) => {
      const read = readEvent(Buffer.from(JSON.stringify(event(parts))), arrivedAt);
      if (isRejection(read)) throw new Error(read.detail);
      return read;
    });
    return this.commit((draft) => {
      countEvents(draft, events, { rememberMs: REMEMBER_MS, isFirstArrival });
      return draft;
    });
  }

  /** Decides every scope under a key's prefix that has a record or usage. */
  private reviewScopes(prefix: string) {
    this.commit((draft) => {
      const keys = [...this.sums.books.values()].flatMap(({ name, cells }) =>
        /^[dp]:/.test(name) ? [] : [...cells.keys()],
      );
      const scopes = [
        inAcme({}),
        ...this.license.denied.map(inAcme),
        ...[...this.records.values()].map(({ scope }) => scope),
        ...[...new Set(keys)].flatMap((key) => parseScopeKey("acme", key, draft.pers) ?? []),
      ];
      for (const scope of scopes) if (scopeKey(scope).startsWith(prefix)) decide(draft, scope);
    });
  }
}
