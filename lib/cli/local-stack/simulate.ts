import Big from "big.js";
import * as z from "zod";
import { groupBy } from "../../base/collections.ts";
import { SECOND_MS, timeSchema } from "../../base/time.ts";
import { startDynamoDbLocal } from "../../local/dynamodb-local.ts";
import { GrantsRefused, simulate as runSimulation, type Simulation } from "../../local/simulate.ts";
import { describeScope } from "../../model/usage/scope.ts";
import { eventSettings, readSettings } from "../../platform/settings.ts";
import { amount, formatTime, pluralize } from "../../present/words.ts";
import { option } from "../arguments.ts";
import { readCatalog } from "../catalog/read.ts";
import { FileFaults } from "../failure.ts";
import { nameOf } from "../input.ts";
import { type ConversionOptions, converted } from "../logs/convert.ts";
import { type LogRow, usageLog } from "../logs/kinds.ts";
import { readGrants, readLog } from "../logs/log-file.ts";
import { type GlobalOptions, WrongUsage } from "../options.ts";
import { print, printSome, printTable, show, withProgress } from "../output.ts";
import {
  describeDelivery,
  describeWebhook,
  GRANT_COLUMNS,
  grantCells,
  limitCells,
  PERIOD_COLUMNS,
  periodCells,
  printNotices,
  rowsPerLimit,
} from "../views.ts";

export async function simulate(
  options: GlobalOptions & ConversionOptions & { until?: string; step: string; grants?: string },
  catalog: string,
  events: string,
): Promise<void> {
  if ([catalog, events, options.grants, options.prices].filter((file) => file === "-").length > 1) {
    throw new WrongUsage("Only one of the files can be standard input.");
  }
  const { EVENT_TIME_FIELD, EVENT_TIMEZONE } = readSettings(eventSettings);
  const until = option("--until", timeSchema(EVENT_TIMEZONE).optional(), options.until);
  const stepMs = option("--step", z.coerce.number("must be a number").min(0.001), options.step) * SECOND_MS;
  const { licenses } = await readCatalog(catalog);
  const grants = options.grants === undefined ? [] : await readGrants(options.grants, licenses);
  const kind = await converted(
    usageLog(async () => ({ licenses, timeField: EVENT_TIME_FIELD })),
    options,
    async () => ({ field: EVENT_TIME_FIELD, zone: EVENT_TIMEZONE }),
  );
  const log = readLog(events, kind);
  // Reading the first row now refuses a wrong file before the slow start of DynamoDB Local.
  const first = await log.next();
  async function* rows(): AsyncGenerator<LogRow> {
    if (!first.done) yield first.value;
    yield* log;
  }
  const environment = { ...process.env, LOG_LEVEL: "SILENT" };
  const result = await withProgress("Starting DynamoDB Local", async (update) => {
    const { endpoint, stop } = await startDynamoDbLocal();
    const onProgress = (count: number): void => update(`Replayed ${pluralize(count, "row")}`);
    const simulation = { environment, endpoint, licenses, grants, rows: rows(), until, stepMs, onProgress };
    return runSimulation(simulation).finally(stop);
  }).catch((error: unknown) => {
    if (!(error instanceof GrantsRefused) || options.grants === undefined) throw error;
    throw new FileFaults(nameOf(options.grants), error.faults);
  });
  show(options, result, printSimulation);
}

function printHeading(heading: string): void {
  print();
  print(heading, "bold");
}

/** Prints a titled table whose first column is the license. With no rows it prints nothing. */
function printByLicense<T extends { license: string }>(
  title: string,
  columns: string[],
  rows: T[],
  cellsOf: (row: T) => string[],
): void {
  if (rows.length === 0) return;
  printHeading(title);
  const cells = rows.map((row) => [row.license, ...cellsOf(row)]);
  printSome(cells, (some) => printTable(["License", ...columns], some));
}

function printBalances({ periods, grants }: Simulation): void {
  const withUsage = periods.filter(({ allowance, used }) => allowance !== null && used !== "0");
  printByLicense("Who paid, in each capped period that has usage", PERIOD_COLUMNS, withUsage, periodCells);
  const withOverage = periods.filter(({ overage }) => overage !== "0");
  if (withOverage.length > 0) {
    const total = withOverage.reduce((sum, { overage }) => sum.plus(overage), new Big(0));
    print(
      ` Overage, which nothing paid: ${amount(total.toFixed())} aToken in ${pluralize(withOverage.length, "period")}.`,
      "yellow",
    );
  }
  printByLicense("Grants, at the end", GRANT_COLUMNS, grants, grantCells);
}

/** Warns of rows that are out of order or have a wrong or missing time, since the simulated clock follows the log. */
function printTimeWarnings({ order, notices, parked, counted: events }: Simulation): void {
  const { untimed, behind, ahead, leap } = order;
  if (leap) {
    print(
      `The clock leaps from ${formatTime(leap.from)} in line ${leap.fromLine} to ${formatTime(leap.at)} in line ${leap.line}. Is one of those times wrong?`,
      "yellow",
    );
  }
  const didHarm = notices.some(({ kind }) => kind === "too-late") || parked.some(({ reason }) => reason === "too-old");
  if (ahead && (didHarm || behind > events / 2)) {
    print(
      `The log is out of order: ${pluralize(behind, "row")} came after the clock had passed them, too late to raise a block at their own time. ${pluralize(ahead.rowsBehind, "row")} followed line ${ahead.line}, which is stamped ${formatTime(ahead.at)}. Sort the log oldest first, or mend that line.`,
      "yellow",
    );
  }
  if (untimed > 0) {
    print(
      `${pluralize(untimed, "row")} had no usable time, and took the clock's. If it is in another field, set EVENT_TIME_FIELD.`,
      "yellow",
    );
  }
}

function printOverview(result: Simulation): void {
  const { from, until, duplicates, parked } = result;
  const reasons = [...groupBy(parked, (row) => row.reason)].map(([reason, rows]) => `${rows.length} ${reason}`);
  const why = reasons.length > 0 ? ` (${reasons.join(", ")})` : "";
  const outcomes = [
    `${pluralize(result.counted, "event")} counted`,
    `${pluralize(duplicates, "repeat")} dropped`,
    `${pluralize(parked.length, "row")} parked${why}`,
  ];
  print(`From ${formatTime(from)} to ${formatTime(until)}`, "bold");
  print(` ${outcomes.join(", ")}.`);
  const invalid = parked.filter(({ reason }) => reason === "invalid");
  printSome([...groupBy(invalid, ({ detail }) => detail)], (some) => {
    for (const [detail, rows] of some) print(` ${rows.length} invalid: ${detail}`, "yellow");
  });
}

function printDeliveries({ middleware, tms }: Simulation): void {
  const told = [
    ...middleware.map((message) => ({ at: message.at, text: describeDelivery({ receiver: "middleware", message }) })),
    ...tms.map((call) => ({ at: call.at, text: describeDelivery({ receiver: "tms", ...call }) })),
  ].sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  printHeading("What the gateway and the token service (TMS) were told");
  if (told.length === 0) print(" Nothing.");
  printSome(told, (some) => {
    for (const { at, text } of some) print(` ${formatTime(at)}  ${text}`);
  });
}

function printWebhooks({ webhooks }: Simulation): void {
  if (webhooks.length > 0) printHeading("What a webhook would be sent");
  printSome(webhooks, (some) => {
    for (const body of some) print(` ${describeWebhook(body)}`);
  });
}

function printUsage({ usage }: Simulation): void {
  // Scopes with a nexus are so many that they would bury the others, so they are shown only if they have a limit.
  const shown = usage.filter(({ scope, limits }) => limits.length > 0 || scope.nexus === undefined);
  printSome(shown, (some) => {
    for (const [heading, items] of groupBy(some, ({ scope, quota }) => `Usage of ${scope.license} in quota ${quota}`)) {
      printHeading(heading);
      const rows = items.flatMap(({ scope, used, limits }) =>
        rowsPerLimit(
          [describeScope(scope), amount(used.requests ?? "0"), amount(used.aToken ?? "0")],
          limits,
          (limit) => limitCells(limit).slice(0, 4),
        ),
      );
      printTable(["Scope", "Requests>", "aToken>", "Limit", "Used>", "Max>", ""], rows);
    }
  });
}

function printBlocks({ blocks }: Simulation): void {
  printHeading("Blocks standing at the end");
  if (blocks.length === 0) print(" None.");
  printSome(blocks, (some) => {
    for (const { message } of some) print(` ${message}`, "red");
  });
}

/** Prints a simulation's results in words that need no knowledge of the service. */
function printSimulation(result: Simulation): void {
  printOverview(result);
  printTimeWarnings(result);
  printNotices(result.notices);
  printDeliveries(result);
  printWebhooks(result);
  printUsage(result);
  printBalances(result);
  printBlocks(result);
}
