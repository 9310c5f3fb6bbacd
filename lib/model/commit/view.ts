import { formatAmount } from "../../base/amount.ts";
import type { GrantNote } from "../balance/grants.ts";
import { type Period, periodAt } from "../balance/periods.ts";
import type { Grant, Wallet } from "../balance/wallet.ts";
import type { Per } from "../catalog/key.ts";
import { type License, meterNames, type Placement } from "../catalog/license.ts";
import { NO_QUOTA } from "../catalog/schema.ts";
import { definitionInForce } from "../edits/meters.ts";
import { type BookSet, quotaBooks } from "../usage/books.ts";
import type { Scope } from "../usage/scope.ts";
import { Tally } from "../usage/tally.ts";
import type { Head, LicenseState, Lineage } from "./state.ts";

/** A license's state at one moment, for reading. A `Draft` can change it too. */
export class LicenseView {
  readonly head: Readonly<Head>;
  readonly now: number;
  /** The period that holds `now`. */
  readonly period: Period | undefined;
  readonly tally: Omit<Tally, "lines" | "addUse" | "addToScope" | "addAt" | "setTokenConsumer" | "noteCorrection">;
  protected readonly changed: { lineage?: Lineage; wallet?: Wallet } = {};

  /** `coming` is a call that has no event yet. The view treats its token as belonging to its consumer already. */
  constructor(
    readonly state: LicenseState,
    readonly license: License,
    clockMs: number,
    private readonly coming?: Pick<Placement, "consumer" | "token">,
  ) {
    // A clock that is behind must not reopen a window that the last commit saw closed.
    this.now = Math.max(clockMs, state.head.at);
    this.head = state.head;
    this.period = periodAt(license, this.now);
    this.tally = new Tally(state, (meter) => definitionInForce(license, this.lineage, meter)?.storedAs ?? meter);
  }

  get lineage(): Lineage {
    return this.changed.lineage ?? this.state.lineage;
  }

  get wallet(): Wallet {
    return this.changed.wallet ?? this.state.wallet;
  }

  /** A page that has not been loaded yet looks empty. The store then loads it, and runs the decision again. */
  grantPage(page: number): Grant[] {
    return this.state.grantPage(page) ?? [];
  }

  grantNote(id: string): GrantNote | undefined {
    return this.state.grantNote(id);
  }

  /** When an edit added a meter or last redefined it. Undefined if it has counted all of the license's usage. */
  countedSince(meter: string): number | undefined {
    return definitionInForce(this.license, this.lineage, meter)?.since;
  }

  /** The consumer whose rules apply to a scope. For a token, that is the consumer of its latest event. */
  consumerOf({ consumer, token }: Pick<Scope, "consumer" | "token">): string | undefined {
    if (token === undefined) return consumer;
    return token === this.coming?.token ? this.coming.consumer : this.tally.tokenConsumer(token)?.consumer;
  }

  /** Every `per` that keys may be stored under: the catalog's, and earlier ones that address keys have kept. */
  get pers(): Per[] {
    return [...this.license.pers, ...(this.head.keyLineages ?? []).map(({ keptAs }) => keptAs)];
  }

  /** A scope's use of every meter, by default in the active period. */
  totals(scope: Scope, books: BookSet = quotaBooks(this, this.period?.id ?? NO_QUOTA)): Record<string, string> {
    const meters = meterNames(this.license);
    const usedOf = this.tally.usedIn(scope, books);
    return Object.fromEntries(meters.map((meter) => [meter, formatAmount(usedOf(meter))]));
  }

  hasUsage(books: BookSet, scope: Scope = { license: this.license.id }): boolean {
    return Object.values(this.totals(scope, books)).some((total) => total !== "0");
  }
}
