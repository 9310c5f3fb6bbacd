import { isDeepStrictEqual } from "node:util";
import type { GrantNote } from "../balance/grants.ts";
import type { Grant, Wallet } from "../balance/wallet.ts";
import type { BlockRecord } from "../blocks/block.ts";
import { type License, uncovered } from "../catalog/license.ts";
import type { Issued } from "../statements/statement.ts";
import { type Scope, scopeKey } from "../usage/scope.ts";
import type { Tally } from "../usage/tally.ts";
import type { Author, HistoryEntry } from "./history.ts";
import { type Head, type LicenseState, type Lineage, type Review, WHOLE_LICENSE } from "./state.ts";
import { LicenseView } from "./view.ts";

/** The stored proof that an event or adjustment has been counted. The commit fails if a marker with this id exists. */
export interface Marker {
  kind: "event" | "adjustment";
  id: string;
  fingerprint: string;
  expiresAt?: number | undefined;
  /** The day under which an event's call is kept. */
  day?: string;
  /** Set to add a corrected event's fingerprint to the marker that the original left. */
  isCorrection?: true;
}

export interface BlockChange {
  before: BlockRecord | undefined;
  after: BlockRecord;
  /** Sends the record to the middleware even if nothing that it sees has changed. */
  resend?: boolean;
  /** Set if only `lasting` has changed, which the middleware need not be told. */
  isAsDelivered?: boolean;
}

/** The license's entry in the list of licenses. */
export interface Listing {
  announceClients: boolean;
  /** When the license next runs out of quotas. */
  uncoveredAt: number | undefined;
}

/** Whoever starts a review has this long to finish each page. After that, the sweep takes the review over. */
export const REVIEW_LEASE_MS = 10_000;

/** A read can see half of a transaction for a short time. This is far longer than that time. */
const HALF_APPLIED_MS = 10_000;

/** One commit in the making: a view of a license, with what is to change in it. */
export class Draft extends LicenseView {
  declare readonly head: Head;
  declare readonly tally: Tally;
  readonly markers: Marker[] = [];
  /** The block records to write, by `scopeKey`. */
  readonly blockChanges = new Map<string, BlockChange>();
  /** The reviews to write, by token or `WHOLE_LICENSE`. A value of undefined ends that review. */
  readonly reviews = new Map<string, Review | undefined>();
  readonly history: HistoryEntry[] = [];
  readonly grantNotes: GrantNote[] = [];
  readonly grantPages = new Map<number, Grant[]>();
  readonly issued: Issued[] = [];
  listing: Listing | undefined;

  constructor(
    state: LicenseState,
    license: License,
    clockMs: number,
    readonly author: Author,
  ) {
    super(state, license, clockMs);
    this.head = { ...state.head, version: Math.max(state.head.version + 1, this.now), at: this.now };
  }

  setLineage(lineage: Lineage): void {
    this.changed.lineage = lineage;
    this.head.lineage = this.head.version;
  }

  setWallet(wallet: Wallet): void {
    this.changed.wallet = wallet;
    this.head.wallet = this.head.version;
  }

  override grantPage(page: number): Grant[] {
    return this.grantPages.get(page) ?? super.grantPage(page);
  }

  override grantNote(id: string): GrantNote | undefined {
    return this.grantNotes.find((each) => each.id === id) ?? super.grantNote(id);
  }

  startTokenReview(token: string): void {
    this.reviews.set(token, this.newReview(this.author));
  }

  startLicenseReview({ clientsChanged = false, author = this.author } = {}): void {
    const last = this.state.review(WHOLE_LICENSE);
    const resendClients = last && last.asOf <= this.now && (clientsChanged || last.resendClients);
    this.reviews.set(WHOLE_LICENSE, { ...this.newReview(author), resendClients });
  }

  /** Writes the license's entry in the list of licenses. */
  list({ announceClients }: Pick<Listing, "announceClients">): void {
    this.listing = { announceClients, uncoveredAt: uncovered(this.license).find((gap) => gap.from > this.now)?.from };
  }

  /** A scope's record as this commit leaves it. */
  recordAfter(scope: Scope): BlockRecord | undefined {
    return this.blockChanges.get(scopeKey(scope))?.after ?? this.state.blockRecord(scope);
  }

  /** Has a scope's block or lift sent again, under this commit's version. */
  resend(scope: Scope): void {
    const before = this.state.blockRecord(scope);
    const key = scopeKey(scope);
    if (before) this.blockChanges.set(key, { before, after: before, ...this.blockChanges.get(key), resend: true });
  }

  /** Whether committing it would change nothing but the version. */
  get isEmpty(): boolean {
    const { markers, tally, blockChanges, reviews, history, listing, state } = this;
    if (listing || markers.length + tally.lines.length + blockChanges.size + reviews.size + history.length > 0)
      return false;
    return isDeepStrictEqual({ ...this.head, version: state.head.version, at: state.head.at }, state.head);
  }

  private newReview(author: Author): Review {
    const { raisedAt } = this.state.head;
    const mayMissBlocks = raisedAt !== undefined && this.now - raisedAt < HALF_APPLIED_MS;
    return { id: this.head.version, asOf: this.now, dueAt: this.now + REVIEW_LEASE_MS, mayMissBlocks, author };
  }
}
