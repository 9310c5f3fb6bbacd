import Big from "big.js";
import { localDay } from "../base/calendar.ts";
import { someOf } from "../base/refusal.ts";
import type { Closed, StatementList } from "../contract/routes/statements.ts";
import type { Figures, Statement } from "../model/statements/statement.ts";
import type { ClosedLicenses } from "./closing.ts";
import { amountCell, type Cell } from "./csv.ts";
import { csvNaming } from "./naming.ts";
import { describeUnassigned, formatTime } from "./words.ts";

const AMOUNTS = ["allowance", "carriedIn", "used", "fromGrants", "overage", "billable", "unused"] as const;
type Amounts = Partial<Pick<Statement, (typeof AMOUNTS)[number]>>;

/** The header, and a record for each statement and each correction. So the sum of `billable` is what to bill. */
export function statementRecords(statements: Statement[], licenses: StatementList["licenses"]): Cell[][] {
  const naming = csvNaming(licenses);
  const namingOf = new Map(licenses.map((each) => [each.license, each]));
  const header = ["license", ...naming.titles, "number", "date", "kind", "period", "from", "until", ...AMOUNTS];
  const records = statements.flatMap((statement) => {
    const { license, number, date, period, from, until, timezone, corrections } = statement;
    const dayOf = (time: string | null): Cell => time && localDay(Date.parse(time), timezone);
    const record = (about: Cell[], amounts: Amounts): Cell[] => [
      license,
      ...naming.cellsOf(namingOf.get(license) ?? {}),
      amountCell(number),
      date,
      ...about,
      ...AMOUNTS.map((name) => amountCell(amounts[name])),
    ];
    return [
      record(["statement", period, dayOf(from), dayOf(until)], statement),
      ...corrections.map((each) => record(["correction", each.period, null, null], each)),
    ];
  });
  return [header, ...records];
}

/** The sum of one figure over some statements and their corrections. */
export function totalOf(statements: Statement[], name: keyof Figures): string {
  const parts = statements.flatMap((statement) => [statement, ...statement.corrections]);
  return parts.reduce((sum, part) => sum.plus(part[name]), new Big(0)).toFixed();
}

const PERIODS_NAMED = 5;

/** What a close leaves without a statement, a sentence for each kind. */
export function describeLeftOpen({ license, notEnded, earlier, unassigned }: Closed): string[] {
  const earlierIds = earlier.map(({ period }) => period);
  return [
    ...notEnded.map(({ period, until }) => `${period} has no statement yet: it ends at ${formatTime(until)}`),
    ...(earlier.length > 0 ? [`earlier periods have no statement: ${someOf(earlierIds, PERIODS_NAMED)}`] : []),
    ...unassigned.map((usage) => `no statement has the usage ${describeUnassigned(usage)}`),
  ].map((line) => `${license}: ${line}`);
}

export function describeNotClosed({ license, detail }: ClosedLicenses["failed"][number]): string {
  return `License ${license} was not closed: ${detail}`;
}
