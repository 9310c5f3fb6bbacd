import Big from "big.js";
import { entryOf } from "../../base/collections.ts";
import { zoneSchema } from "../../base/time.ts";
import type { Backfill, Backfilled } from "../../contract/rows.ts";
import { NoticeTally } from "../../model/usage/notices.ts";
import { describeKeptCalls } from "../../present/report.ts";
import { amount, formatTime, pluralize } from "../../present/words.ts";
import { option } from "../arguments.ts";
import { connect } from "../connect.ts";
import { Audit, type Findings } from "../logs/audit.ts";
import { type ConversionOptions, converted } from "../logs/convert.ts";
import { TOKEN_REPORTS, usageLog } from "../logs/kinds.ts";
import { logContext, sendLog, timeOfRows } from "../logs/send.ts";
import type { GlobalOptions } from "../options.ts";
import { print, printSome, printTable, show, withProgress } from "../output.ts";
import { printNotices } from "../views.ts";

type IngestOptions = GlobalOptions & ConversionOptions & { dryRun?: boolean; timeField?: string; timezone?: string };

type Totals = Pick<Backfilled, "counted" | "duplicates" | "inFuture" | "first" | "last">;

/** Adds the API's answer for one batch to the totals of the whole log. */
function addBatch(totals: Totals, batch: Backfilled): void {
  for (const name of ["counted", "duplicates", "inFuture"] as const) totals[name] += batch[name];
  const times = [totals.first, totals.last, batch.first, batch.last].filter((time) => time !== null).sort();
  totals.first = times[0] ?? null;
  totals.last = times.at(-1) ?? null;
}

export async function ingest(options: IngestOptions, file: string): Promise<void> {
  const { dryRun = false, timeField } = options;
  const params = { dryRun, timeField, timezone: option("--timezone", zoneSchema.optional(), options.timezone) };
  const api = connect(options);
  const send = (body: Partial<Backfill>): Promise<Backfilled> => api.call("ingest", { params, body });
  const kind = await converted(usageLog(logContext(api, timeField)), options, timeOfRows(api, params));
  const audit = new Audit();
  const totals: Totals = { counted: 0, duplicates: 0, inFuture: 0, first: null, last: null };
  const tally = new NoticeTally();
  const clients = new Map<string, Backfilled["countedByClient"][number]>();
  const rejected = await sendLog(file, kind, async (rows) => {
    const batch = await (dryRun ? audit.check(rows, send) : send({ rows }));
    addBatch(totals, batch);
    tally.add(batch.notices);
    for (const { client, events, aToken } of batch.countedByClient) {
      const sum = entryOf(clients, client, () => ({ client, events: 0, aToken: "0" }));
      sum.events += events;
      sum.aToken = new Big(sum.aToken).plus(aToken).toFixed();
    }
    return batch.rejected;
  });
  const { counted: events, duplicates, inFuture, first, last } = totals;
  const [byClient, notices] = [[...clients.values()], tally.worthTelling()];
  const verb = dryRun ? "missing" : "counted";
  const findings = dryRun ? await withProgress("Reading calls", () => audit.compare(api, first, last)) : undefined;
  const result = {
    dryRun,
    [verb]: events,
    duplicates,
    rejected,
    inFuture,
    first,
    last,
    byClient,
    notices,
    ...findings,
  };
  show(options, result, () => {
    if (first) print(`The log runs from ${formatTime(first)} to ${formatTime(last)}.`);
    if (inFuture > 0)
      print(`Stamped in the future, so taken as of now: ${pluralize(inFuture, "row")}. Is --timezone right?`, "yellow");
    const repeats = `${duplicates.toLocaleString("en-US")} counted before`;
    print(`${pluralize(events, "event")} ${verb}, ${repeats}, ${pluralize(rejected.count, "bad row")}.`, "bold");
    const rows = byClient.map((each) => [each.client, amount(String(each.events)), amount(each.aToken)]);
    if (rows.length > 0) printTable(["Client", dryRun ? "Missing>" : "Counted>", "aToken>"], rows);
    if (findings) printFindings(findings);
    printNotices(notices);
    if (dryRun) print("This was a dry run: nothing was changed.");
  });
}

function printFindings({ differing, differingCalls, extra, extraCalls, incomplete }: Findings): void {
  if (differing > 0) {
    print(`${pluralize(differing, "event")} counted with another amount. \`quota correct\` applies the log's.`, "bold");
    const rows = differingCalls.map(({ uuid, counted, inLog }) => [uuid, amount(counted ?? "-"), amount(inLog)]);
    printSome(rows, (some) => printTable(["Uuid", "Counted>", "In the log>"], some));
  }
  if (extra > 0) {
    print(`${pluralize(extra, "call")} of these clients in that time, but not in the log.`, "bold");
    const rows = extraCalls.map((call) => [call.uuid, formatTime(call.timestamp), call.client, amount(call.aToken)]);
    printSome(rows, (some) => printTable(["Uuid", "Time", "Client", "aToken>"], some));
  }
  for (const { license, completeFrom } of incomplete)
    print(`${describeKeptCalls(license, completeFrom)} Earlier ones cannot be compared.`, "yellow");
}

export async function importTokens(options: GlobalOptions, file: string): Promise<void> {
  const api = connect(options);
  let recorded = 0;
  const rejected = await sendLog(file, TOKEN_REPORTS, async (rows) => {
    const result = await api.call("importTokens", { body: { rows } });
    recorded += result.recorded;
    return result.rejected;
  });
  show(options, { recorded, rejected }, () =>
    print(`${pluralize(recorded, "report")} recorded, ${pluralize(rejected.count, "bad row")}.`),
  );
}
