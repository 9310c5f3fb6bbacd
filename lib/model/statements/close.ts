import { amountOrNull, formatAmount } from "../../base/amount.ts";
import { BOUNDS } from "../../base/bounds.ts";
import { addDays, type DayRange, dayAt, holdsDay, latestDayAt } from "../../base/calendar.ts";
import { Refusal } from "../../base/refusal.ts";
import { iso } from "../../base/time.ts";
import type { Period } from "../balance/periods.ts";
import type { Draft } from "../commit/draft.ts";
import type { LicenseView } from "../commit/view.ts";
import { formatFigures, needsCorrection, type StatedBalance, statedBalances } from "./stated.ts";
import { figuresFrom, type StatedPart, type Statement } from "./statement.ts";

/** A period's last day, on its quota's calendar. */
export function lastDayOf({ quota, until }: Period): string {
  return dayAt(quota.timezone, until - 1);
}

/** What a close has done, and what it has left alone. */
export interface Closing {
  statements: Statement[];
  /** The periods of the range that had a statement already. */
  alreadyStated: Period[];
  /** The periods whose last day is in the range, and that are still running. */
  notEnded: Period[];
  /** The periods before the range that have no statement. */
  earlier: Period[];
}

/** Issues a statement for each period that has ended, has its last day in the range, and has none. */
export function closePeriods(draft: Draft, range: DayRange): Closing {
  const { now } = draft;
  // A mistyped year would otherwise put the corrections in a statement that no month's list shows.
  if (range.from > latestDayAt(now)) throw new Refusal("invalid-request", "from: is in the future");
  const balances = statedBalances(draft);
  const inRange = balances.filter(({ period }) => holdsDay(range, lastDayOf(period)));
  const due = inRange.filter((each) => hasNoStatement(each) && each.period.until <= now);
  const running = inRange.filter((each) => hasNoStatement(each) && each.period.until > now);
  const earlier = balances.filter(
    (each) => hasNoStatement(each) && each.period.until <= now && lastDayOf(each.period) < range.from,
  );
  return {
    statements: issue(draft, due, balances.filter(needsCorrection), addDays(range.until, -1)),
    alreadyStated: inRange.filter((each) => !hasNoStatement(each)).map(periodOf),
    notEnded: running.map(periodOf),
    earlier: earlier.map(periodOf),
  };
}

/**
 * States what is not yet stated of periods that an edit removes, since afterwards no close could find it. `old` is the
 * license before the edit. Returns a line of text for the operator if anything is issued.
 */
export function closeRemoved(draft: Draft, old: LicenseView, removed: Period[]): string[] {
  if (removed.length === 0) return [];
  const { now, license } = old;
  const starts = new Set(removed.map(({ from }) => from));
  const balances = statedBalances(old);
  const leaving = balances.filter(({ period }) => starts.has(period.from));
  const due = leaving.filter(
    (each) => hasNoStatement(each) && each.period.until <= now && old.hasUsage({ names: each.books }),
  );
  if (due.length === 0 && !leaving.some(needsCorrection)) return [];
  issue(draft, due, balances.filter(needsCorrection), dayAt(license.timezone, now));
  const [first, ...others] = due;
  if (!first) return ["a statement of corrections is issued before their period is removed"];
  const more = others.length > 0 ? `, and so for ${others.length} more` : "";
  return [`period ${first.period.id} gets its statement before it is removed${more}`];
}

const hasNoStatement = ({ number }: StatedBalance): boolean => number === undefined;
const periodOf = ({ period }: StatedBalance): Period => period;

/**
 * Issues a statement for each of `due`, the first of them with the corrections of `changed`. If none is due, the
 * corrections get a statement of their own, dated `dateIfAlone`.
 */
function issue(draft: Draft, due: StatedBalance[], changed: StatedBalance[], dateIfAlone: string): Statement[] {
  if (due.length > BOUNDS.statementsAtOnce) {
    throw new Refusal(
      "too-large",
      `This would issue ${due.length} statements for license ${draft.license.id}, and the limit is ${BOUNDS.statementsAtOnce} at once. Close its periods in shorter ranges.`,
    );
  }
  if (due.length === 0 && changed.length > 0) return [addStatement(draft, noPeriod(draft, dateIfAlone), [], changed)];
  return due.map((balance, index) => addStatement(draft, ofPeriod(balance), [balance], index === 0 ? changed : []));
}

type Content = Omit<Statement, "license" | "number" | "issuedAt" | "by" | "corrections">;

function ofPeriod({ period, terms, carriedIn, unused, unstated }: StatedBalance): Content {
  return {
    date: lastDayOf(period),
    period: period.id,
    from: iso(period.from),
    until: iso(period.until),
    timezone: period.quota.timezone,
    allowance: amountOrNull(terms.allowance),
    carriedIn: formatAmount(carriedIn),
    ...formatFigures(unstated),
    unused: formatAmount(unused),
  };
}

function noPeriod({ license: { timezone } }: Draft, date: string): Content {
  const amounts = { allowance: null, carriedIn: "0", ...figuresFrom(() => "0"), unused: "0" };
  return { date, period: null, from: null, until: null, timezone, ...amounts };
}

function addStatement(draft: Draft, content: Content, own: StatedBalance[], changed: StatedBalance[]): Statement {
  const { license, head, now, author } = draft;
  head.statements = (head.statements ?? 0) + 1;
  const statement = {
    license: license.id,
    number: head.statements,
    ...content,
    issuedAt: iso(now),
    by: author.by,
    corrections: changed.map(({ period, unstated }) => ({ period: period.id, ...formatFigures(unstated) })),
  };
  const partOf = ({ period, books, unstated }: StatedBalance): StatedPart => ({
    from: period.from,
    books,
    ...unstated,
  });
  draft.issued.push({ statement, parts: [...own, ...changed].map(partOf) });
  draft.history.push({ type: "statement", statement });
  return statement;
}
