import { addDays, type DayRange } from "../../base/calendar.ts";
import { compareUtf8 } from "../../base/collections.ts";
import type { StatementList } from "../../contract/routes/statements.ts";
import { FIGURES, type Statement } from "../../model/statements/statement.ts";
import { closeLicenses, licensesToClose } from "../../present/closing.ts";
import { describeLeftOpen, describeNotClosed, statementRecords, totalOf } from "../../present/statements.ts";
import { amount, pluralize, signed } from "../../present/words.ts";
import { type FilterOptions, filterOf } from "../arguments.ts";
import { connect } from "../connect.ts";
import { reportLeftOut } from "../failure.ts";
import { type GlobalOptions, WrongUsage } from "../options.ts";
import { print, printCsv, printSome, printTable, readAll, show, warn, withProgress } from "../output.ts";
import { type RangeOptions, rangeOf } from "./report.ts";

type Options = GlobalOptions & RangeOptions & FilterOptions;

export async function close(options: Options & { dryRun?: boolean }, license?: string): Promise<void> {
  const { month, from, until, dryRun = false } = options;
  // A statement cannot be taken back, so no range is assumed.
  if (month === undefined && (from === undefined || until === undefined))
    throw new WrongUsage("Give --month, or --from and --until.");
  const range = rangeOf(options);
  const api = connect(options);
  const { ids, unreadable } = await licensesToClose(api, { license, ...filterOf(options) });
  const { closed, failed } = await withProgress("Closing", () => closeLicenses(api, ids, { ...range, dryRun }));
  const issued = closed.flatMap((each) => each.statements);
  const leftOpen = (kind: "notEnded" | "earlier" | "unassigned"): object[] =>
    closed.flatMap((each) => each[kind].map((row) => ({ license: each.license, ...row })));
  const alreadyStated = closed.reduce((sum, each) => sum + each.alreadyStated, 0);
  const result = {
    ...range,
    dryRun,
    statements: issued,
    alreadyStated,
    notEnded: leftOpen("notEnded"),
    earlier: leftOpen("earlier"),
    unassigned: leftOpen("unassigned"),
    failed,
    unreadable,
  };
  show(options, result, () => {
    if (issued.length > 0) printStatements(issued);
    printSome(closed.flatMap(describeLeftOpen), (lines) => {
      for (const line of lines) print(line, "yellow");
    });
    const counts = `${pluralize(issued.length, "statement")} for ${range.from} through ${addDays(range.until, -1)}`;
    const before = alreadyStated > 0 ? ` ${pluralize(alreadyStated, "period")} had one already.` : "";
    print(`${dryRun ? "Would issue" : "Issued"} ${counts}, in ${pluralize(closed.length, "license")}.${before}`);
  });
  for (const each of failed) warn(`error: ${describeNotClosed(each)}`);
  if (failed.length > 0) process.exitCode = 1;
  reportLeftOut(unreadable);
}

export async function statements(options: Options & { csv?: boolean }, license?: string): Promise<void> {
  const params = { license, ...filterOf(options), ...openRangeOf(options) };
  const licenses: StatementList["licenses"] = [];
  async function* pages(): AsyncGenerator<StatementList> {
    for await (const page of connect(options).pages("listStatements", { params })) {
      licenses.push(...page.licenses);
      yield page;
    }
  }
  const { items, unreadable } = await readAll(pages());
  items.sort((a, b) => compareUtf8(a.date, b.date));
  if (options.csv) await printCsv(statementRecords(items, licenses));
  else show(options, { items, unreadable }, () => printStatements(items));
  reportLeftOut(unreadable);
}

/** Unlike a report, a list of statements has no bound that was not asked for. */
function openRangeOf(options: RangeOptions): Partial<DayRange> {
  const { month, from, until } = options;
  if (month === undefined && from === undefined && until === undefined) return {};
  const range = rangeOf(options);
  return month === undefined && until === undefined ? { from: range.from } : range;
}

const COLUMNS = [
  "License",
  "Number>",
  "Date",
  "Period",
  "Allowance>",
  "Used>",
  "From grants>",
  "Overage>",
  "Billable>",
];

function printStatements(all: Statement[]): void {
  const rows = all.flatMap((statement) => {
    const { license, number, date, period, allowance, corrections } = statement;
    const own = period === null ? ["corrections alone"] : [period, amount(allowance ?? "no cap")];
    return [
      [
        license,
        String(number),
        date,
        ...own,
        ...(period === null ? [] : FIGURES.map((name) => amount(statement[name]))),
      ],
      ...corrections.map((each) => [
        "",
        "",
        "",
        `corrects ${each.period}`,
        "",
        ...FIGURES.map((name) => signed(each[name])),
      ]),
    ];
  });
  const total = ["Total", "", "", "", "", ...FIGURES.map((name) => amount(totalOf(all, name)))];
  printTable(COLUMNS, rows.length > 1 ? [...rows, total] : rows, "No statements.");
}
