import { type GrantView, grantRequestSchema, type StatedPeriodView } from "../../contract/balances.ts";
import { FIGURES } from "../../model/statements/statement.ts";
import { amountCell, type Cell } from "../../present/csv.ts";
import {
  caveatsOf,
  describeDifference,
  describeGranting,
  describeRevoking,
  whyGrantsIdle,
} from "../../present/words.ts";
import { option } from "../arguments.ts";
import { connect } from "../connect.ts";
import type { GlobalOptions } from "../options.ts";
import { print, printCsv, printJson, printTable, readAll, show } from "../output.ts";
import {
  GRANT_COLUMNS,
  grantCells,
  PERIOD_AMOUNTS,
  PERIOD_COLUMNS,
  periodCells,
  printOutcome,
  printQuotaUse,
} from "../views.ts";

interface GrantOptions extends GlobalOptions {
  id: string;
  note: string;
  from?: string;
  until?: string;
  priority?: string;
}

export async function grant(options: GrantOptions, license: string, aToken: string): Promise<void> {
  const { id, note, from, until, priority } = options;
  const { shape } = grantRequestSchema;
  option("aToken", shape.aToken, aToken);
  for (const name of ["id", "note", "from", "until", "priority"] as const)
    option(`--${name}`, shape[name], options[name]);
  const api = connect(options);
  const params = { id: license };
  const made = await api.call("grant", { params, body: { id, aToken, note, from, until, priority } });
  if (options.json) return printJson(made);
  printOutcome(describeGranting(license, made), caveatsOf(made));
  const { quota } = await api.call("usage", { params: { ...params, only: "license" } });
  const whyIdle = whyGrantsIdle(license, quota);
  if (whyIdle) print(whyIdle, "yellow");
  else printQuotaUse(license, quota);
}

export async function revoke(options: GlobalOptions & { note?: string }, license: string, id: string): Promise<void> {
  const revoked = await connect(options).call("revoke", {
    params: { id: license, grant: id },
    body: { note: options.note },
  });
  show(options, revoked, () => print(describeRevoking(revoked)));
}

export async function balance(
  options: GlobalOptions & { csv?: boolean; grants?: boolean },
  license: string,
): Promise<void> {
  const api = connect(options);
  const params = { id: license };
  const periods = options.grants ? undefined : (await readAll(api.pages("periods", { params }))).items;
  if (options.csv && periods) return printCsv(periodRecords(license, periods));
  const { items: grants } = await readAll(api.pages("listGrants", { params }));
  if (options.csv) return printCsv(grantRecords(license, grants));
  show(options, { license, periods, grants }, () => {
    if (periods) {
      printPeriods(periods);
      print();
    }
    printTable(GRANT_COLUMNS, grants.map(grantCells), "No grants.");
  });
}

/** A license that is not billed by statements gets no columns for them. */
const hasStatements = (periods: StatedPeriodView[]): boolean => periods.some((row) => row.statement !== undefined);

function printPeriods(periods: StatedPeriodView[]): void {
  const isMarked = hasStatements(periods);
  const rows = periods.map((row) => [...periodCells(row), ...(isMarked ? [statementMark(row)] : [])]);
  printTable([...PERIOD_COLUMNS, ...(isMarked ? ["Statement"] : [])], rows, "No period has begun.");
}

function statementMark({ statement, unstated }: StatedPeriodView): string {
  return `${statement ?? "-"}${unstated ? `; not stated yet: ${describeDifference(unstated)}` : ""}`;
}

function periodRecords(license: string, periods: StatedPeriodView[]): Cell[][] {
  const isMarked = hasStatements(periods);
  const markTitles = isMarked ? ["statement", ...FIGURES.map((name) => `unstated:${name}`)] : [];
  const marksOf = ({ statement, unstated }: StatedPeriodView): Cell[] =>
    isMarked ? [statement, ...FIGURES.map((name) => unstated?.[name])].map(amountCell) : [];
  return [
    ["license", "id", "from", "until", ...PERIOD_AMOUNTS, ...markTitles],
    ...periods.map((row) => [
      license,
      row.id,
      row.from,
      row.until,
      ...PERIOD_AMOUNTS.map((name) => amountCell(row[name])),
      ...marksOf(row),
    ]),
  ];
}

function grantRecords(license: string, grants: GrantView[]): Cell[][] {
  const amounts = ["aToken", "spent", "priority"] as const;
  const texts = ["from", "until", "revokedAt", "note", "by"] as const;
  return [
    ["license", "id", ...amounts, ...texts],
    ...grants.map((row) => [
      license,
      row.id,
      ...amounts.map((name) => amountCell(row[name])),
      ...texts.map((name) => row[name]),
    ]),
  ];
}
