import { type Amount, least } from "../../base/amount.ts";
import type { Period } from "./periods.ts";
import type { Piece } from "./pieces.ts";
import {
  type Account,
  type Checkpoint,
  type Grant,
  isValidAt,
  type PeriodTerms,
  paysBeforeAllowance,
  termsOfPeriod,
  type Wallet,
} from "./wallet.ts";

// Who pays, as if all usage had come in timestamp order. It holds for every period at every step that
//   used = (allowance + carriedIn - unused) + fromGrants + overage.

export interface PeriodBalance extends Account {
  period: Period;
  terms: PeriodTerms;
}

/** Pays for pieces, one after another. */
export class Payer {
  readonly periods: PeriodBalance[] = [];
  /** By grant. */
  readonly spent: Map<string, Amount>;
  /** The grants that have something left, in the order in which they pay. */
  private readonly unspent: Grant[];

  constructor(
    private readonly wallet: Wallet,
    private readonly start: Checkpoint | undefined,
  ) {
    this.spent = new Map(start?.spent);
    this.unspent = wallet.grants.filter((grant) => this.leftOf(grant) > 0n);
  }

  /** Where things stand just before a piece is paid for. */
  checkpointAt({ period, from }: Piece): Checkpoint {
    const { period: _, terms, ...account } = this.balanceOf(period);
    return { at: from, account, spent: [...this.spent] };
  }

  pay({ period, from, used }: Piece): void {
    const balance = this.balanceOf(period);
    const { allowance, overage: allowed } = balance.terms;
    balance.used += used;
    if (allowance === undefined) return;
    const isValid = (grant: Grant): boolean => isValidAt(grant, from);

    // A grant that starts pays for the overage beyond what is allowed. The rest stays, to be billed.
    if (allowed !== "unlimited" && balance.overage > allowed) {
      const starts = (grant: Grant): boolean => grant.from === from && isValid(grant);
      balance.overage = allowed + this.payFromGrants(balance, starts, balance.overage - allowed);
    }
    let unpaid = this.payFromGrants(balance, (grant) => isValid(grant) && paysBeforeAllowance(grant, period), used);
    const fromAllowance = least(unpaid, balance.unused);
    balance.unused -= fromAllowance;
    unpaid -= fromAllowance;
    balance.overage += this.payFromGrants(balance, isValid, unpaid);
  }

  /** Of the grants that are valid at that moment. */
  leftInGrants(at: number): Amount {
    return this.wallet.grants
      .filter((grant) => isValidAt(grant, at))
      .reduce((sum, grant) => sum + this.leftOf(grant), 0n);
  }

  private leftOf(grant: Grant): Amount {
    return grant.aToken - (this.spent.get(grant.id) ?? 0n);
  }

  /** Returns what they could not pay. */
  private payFromGrants(balance: PeriodBalance, mayPay: (grant: Grant) => boolean, amount: Amount): Amount {
    let unpaid = amount;
    while (unpaid > 0n) {
      const grant = this.unspent.find(mayPay);
      if (!grant) break;
      const paid = least(unpaid, this.leftOf(grant));
      this.spent.set(grant.id, (this.spent.get(grant.id) ?? 0n) + paid);
      if (this.leftOf(grant) === 0n) this.unspent.splice(this.unspent.indexOf(grant), 1);
      balance.fromGrants += paid;
      unpaid -= paid;
    }
    return unpaid;
  }

  /** Opens the period's account if this is its first piece. */
  private balanceOf(period: Period): PeriodBalance {
    const last = this.periods.at(-1);
    if (last?.period.id === period.id) return last;
    const terms = termsOfPeriod(this.wallet, period);
    const carries = last?.period.until === period.from && terms.allowance !== undefined;
    const carriedIn = carries ? least(last.unused, last.terms.carryOver) : 0n;
    const opened = { carriedIn, used: 0n, fromGrants: 0n, overage: 0n, unused: (terms.allowance ?? 0n) + carriedIn };
    const balance = { period, terms, ...(!last && this.start ? this.start.account : opened) };
    this.periods.push(balance);
    return balance;
  }
}
