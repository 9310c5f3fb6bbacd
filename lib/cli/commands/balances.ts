import { type GrantView, grantRequestSchema, type PeriodView } from "../../contract/balances.ts";
import { allItems } from "../../contract/client.ts";
import { describeGranting, describeRevoking, whyGrantsIdle } from "../../present/balance-words.ts";
import { amountCell, type Cell } from "../../present/csv.ts";
import { option } from "../arguments.ts";
import { GRANT_COLUMNS, grantCells, PERIOD_COLUMNS, periodCells } from "../cells.ts";
import { connect } from "../connect.ts";
import { type CsvOptions, printCsv, refuseTwoFormats } from "../csv.ts";
import type { GlobalOptions } from "../options.ts";
import { print, printJson, printTable, show, withProgress } from "../output.ts";
import { printQuotaUse } from "../quota-use.ts";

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
  print(describeGranting(license, made));
  const { quota } = await api.call("usage", { params });
  const whyIdle = whyGrantsIdle(license, quota);
  if (whyIdle) print(whyIdle, "yellow");
  else printQuotaUse(license, quota);
}

export async function revoke(options: GlobalOptions, license: string, id: string): Promise<void> {
  const revoked = await connect(options).call("revoke", { params: { id: license, grant: id } });
  show(options, revoked, () => print(describeRevoking(revoked)));
}

export async function balance(options: CsvOptions & { grants?: boolean }, license: string): Promise<void> {
  refuseTwoFormats(options);
  const api = connect(options);
  const params = { id: license };
  const readPeriods = (): Promise<PeriodView[]> =>
    withProgress("Reading", () => allItems(api.pages("periods", { params })));
  const readGrants = (): Promise<GrantView[]> =>
    withProgress("Reading", () => allItems(api.pages("listGrants", { params })));
  if (options.csv) {
    return printCsv(
      options.grants ? grantRecords(license, await readGrants()) : periodRecords(license, await readPeriods()),
    );
  }
  const periods = options.grants ? undefined : await readPeriods();
  const grants = await readGrants();
  show(options, { license, periods, grants }, () => {
    if (periods) {
      printTable(PERIOD_COLUMNS, periods.map(periodCells), "No period has begun.");
      print();
    }
    printTable(GRANT_COLUMNS, grants.map(grantCells), "No grants.");
  });
}

function periodRecords(license: string, periods: PeriodView[]): Cell[][] {
  const amounts = ["allowance", "carriedIn", "used", "fromGrants", "overage", "unused"] as const;
  return [
    ["license", "id", "from", "until", ...amounts],
    ...periods.map((row) => [license, row.id, row.from, row.until, ...amounts.map((name) => amountCell(row[name]))]),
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
