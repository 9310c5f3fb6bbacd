import { formatAmount, least } from "../../base/amount.ts";
import { groupBy } from "../../base/collections.ts";
import { Refusal, someOf } from "../../base/refusal.ts";
import { periodBalances } from "../balance/balance.ts";
import type { Period } from "../balance/periods.ts";
import type { PeriodBalance } from "../balance/settlement.ts";
import type { LicenseView } from "../commit/view.ts";
import { quotaBooks } from "../usage/books.ts";
import { FIGURES, type Figures, figuresFrom } from "./statement.ts";

// Counting knows nothing of statements. What is still to be stated is today's balances less all that has been stated.

/** A period's balance, compared with the license's statements. */
export interface StatedBalance extends PeriodBalance {
  books: string[];
  /** The number of the period's statement, if it has one. */
  number: number | undefined;
  /** The period's figures, less what statements and their corrections have said of it. */
  unstated: Figures;
}

/** Every period that has begun, earliest first. */
export function statedBalances(view: LicenseView): StatedBalance[] {
  const parts = view.state
    .statements()
    .flatMap(({ statement: { number }, parts }) => parts.map((part) => ({ ...part, number })));
  const byStart = groupBy(parts, ({ from }) => from);
  const byBook = groupBy(parts, ({ books }) => books[0]);
  return periodBalances(view).map((balance) => {
    const { id, from } = balance.period;
    const books = quotaBooks(view, id).names;
    const sharesBook = (part: { books: string[] }): boolean => part.books.some((book) => books.includes(book));
    // A quota that has been stretched back over a gap had a later start when it was stated, and is known by its books.
    const beforeStretch = books.flatMap((book) => byBook.get(book) ?? []).filter((part) => part.from > from);
    const own = [...beforeStretch, ...(byStart.get(from) ?? [])];
    // Usage that left the balances with a removed period must not be credited to a later period with the same start.
    const counted = own.filter((part) => sharesBook(part) || !view.hasUsage({ names: part.books }));
    const figures = figuresOf(balance);
    const unstated = figuresFrom((name) => counted.reduce((rest, part) => rest - part[name], figures[name]));
    return { ...balance, books, number: own[0]?.number, unstated };
  });
}

function figuresOf({ used, fromGrants, overage, terms }: PeriodBalance): Figures {
  const billable = terms.overage === "unlimited" ? overage : least(overage, terms.overage);
  return { used, fromGrants, overage, billable };
}

/** Whether a period has a statement, and has changed since in a way that no correction has told yet. */
export function needsCorrection({ number, unstated }: StatedBalance): boolean {
  return number !== undefined && FIGURES.some((name) => unstated[name] !== 0n);
}

export function formatFigures(figures: Figures): Figures<string> {
  return figuresFrom((name) => formatAmount(figures[name]));
}

/**
 * Refuses new periods that would get usage which a statement has given to an earlier period. Totals go by a period's
 * id, so a removed id that comes back with later dates would be billed for them again.
 */
export function checkNotStated(view: LicenseView, added: Period[]): void {
  const withUsage = added.filter(({ id }) => view.hasUsage(quotaBooks(view, id)));
  if (withUsage.length === 0) return;
  const parts = view.state.statements().flatMap((issued) => issued.parts);
  for (const { id, from } of withUsage) {
    const { names } = quotaBooks(view, id);
    if (!parts.some((part) => part.from < from && part.books.some((book) => names.includes(book)))) continue;
    const message = `Period ${id} of license ${view.license.id} was removed with usage that has a statement, and would be billed for it again. Give the quota a new id.`;
    throw new Refusal("invalid-catalog", message);
  }
}

const PERIODS_NAMED = 5;

/** Refuses to delete a license that is billed by statements while it has overage to bill that none of them has. */
export function checkOverageStated(view: LicenseView): void {
  if (view.head.statements === undefined) return;
  const owed = statedBalances(view)
    .filter(({ unstated }) => unstated.billable > 0n)
    .map(({ period, unstated }) => `${formatAmount(unstated.billable)} aToken in ${period.id}`);
  if (owed.length === 0) return;
  throw new Refusal(
    "not-deletable",
    `License ${view.license.id} has overage to bill that no statement has: ${someOf(owed, PERIODS_NAMED)}. Run \`quota close\` first.`,
  );
}
