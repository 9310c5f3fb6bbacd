import { formatAmount, parseAmount } from "../../base/amount.ts";
import { bodySizeFault } from "../../base/payload.ts";
import { zoneSchema } from "../../base/time.ts";
import { decodeText } from "../../base/utf8.ts";
import type { Backfill, Backfilled } from "../../contract/backfill.ts";
import { allItems } from "../../contract/client.ts";
import { compileLicense } from "../../model/catalog/license.ts";
import type { Rejection } from "../../model/usage/event.ts";
import { NoticeTally } from "../../model/usage/notices.ts";
import { amount, counted, moment } from "../../present/words.ts";
import { option } from "../arguments.ts";
import { connect } from "../connect.ts";
import { nameOf } from "../input.ts";
import { Audit } from "../logs/audit.ts";
import { type LogKind, TOKEN_REPORTS, usageLog } from "../logs/kinds.ts";
import { readLog } from "../logs/log-file.ts";
import { printNotices } from "../notices.ts";
import type { GlobalOptions } from "../options.ts";
import { print, printTable, show, warn, withProgress } from "../output.ts";

const BATCH_ROWS = 2000;
const BATCH_BYTES = 2_000_000;
const MOST_LISTED = 1000;

interface BadRows {
  count: number;
  /** The first of them. All go to standard error. */
  rows: (Rejection & { line: number })[];
}

function tooLargeToSend(row: string): Rejection | undefined {
  const fault = bodySizeFault(JSON.stringify({ rows: [row] }));
  return fault ? { reason: "invalid", detail: `a request with this row ${fault}` } : undefined;
}

/** Sends a file in batches, one after another to keep its order, and reads the next while one is on its way. */
async function sendFile(
  file: string,
  kind: LogKind,
  send: (rows: string[]) => Promise<Backfilled["rejected"]>,
): Promise<BadRows> {
  const bad: BadRows = { count: 0, rows: [] };
  const reject = (line: number, { reason, detail }: Rejection): void => {
    warn(`${nameOf(file)}:${line}: ${reason}: ${detail}`);
    if (++bad.count <= MOST_LISTED) bad.rows.push({ line, reason, detail });
    process.exitCode = 1;
  };
  await withProgress("Sending", async (update) => {
    let batch: { text: string; line: number }[] = [];
    let bytes = 0;
    let sending = Promise.resolve();
    const flush = async (): Promise<void> => {
      await sending;
      const rows = batch;
      [batch, bytes] = [[], 0];
      if (rows.length === 0) return;
      sending = send(rows.map((row) => row.text)).then((rejected) => {
        for (const { index, ...rejection } of rejected) reject(rows[index]?.line ?? 0, rejection);
        update(`Sent up to line ${rows.at(-1)?.line.toLocaleString("en-US")}`);
      });
      // It is awaited by the next flush.
      sending.catch(() => undefined);
    };
    let isEmpty = true;
    for await (const row of readLog(file, kind)) {
      isEmpty = false;
      const text = decodeText(row.bytes);
      const size = Buffer.byteLength(JSON.stringify(text));
      const rejection = (size > BATCH_BYTES && tooLargeToSend(text)) || row.rejection;
      if (rejection) {
        reject(row.line, rejection);
        continue;
      }
      if (batch.length === BATCH_ROWS || bytes + size > BATCH_BYTES) await flush();
      batch.push({ text, line: row.line });
      bytes += size;
    }
    // A failed export must not pass for an audit that found nothing missing.
    if (isEmpty) throw new Error(`${nameOf(file)} has no rows.`);
    await flush();
    await sending;
  });
  return bad;
}

export async function ingest(
  options: GlobalOptions & { dryRun?: boolean; timeField?: string; timezone?: string },
  file: string,
): Promise<void> {
  const { dryRun = false, timeField } = options;
  const params = { dryRun, timeField, timezone: option("--timezone", zoneSchema.optional(), options.timezone) };
  const api = connect(options);
  const clients = new Map<string, { events: number; aToken: bigint }>();
  let [events, duplicates, inFuture] = [0, 0, 0];
  let range: string[] = [];
  const tally = new NoticeTally();
  const kind = usageLog(async () => ({
    licenses: (await allItems(api.pages("listLicenses"))).map((source) => compileLicense(source)),
    timeField: (await api.call("ingest", { params, body: { rows: [] } })).timeField,
  }));
  const audit = new Audit();
  const send = (body: Partial<Backfill>): Promise<Backfilled> => api.call("ingest", { params, body });
  const rejected = await sendFile(file, kind, async (rows) => {
    const result = await (dryRun ? audit.check(rows, send) : send({ rows }));
    events += result.counted;
    duplicates += result.duplicates;
    inFuture += result.inFuture;
    tally.add(result.notices);
    range = [range[0], range.at(-1), result.first, result.last].filter((time) => typeof time === "string").sort();
    for (const each of result.countedByClient) {
      const sum = clients.get(each.client) ?? { events: 0, aToken: 0n };
      clients.set(each.client, {
        events: sum.events + each.events,
        aToken: sum.aToken + (parseAmount(each.aToken, 0, 1e29) ?? 0n),
      });
    }
    return result.rejected;
  });
  const [first = null, last = null] = [range[0], range.at(-1)];
  const byClient = [...clients].map(([client, sum]) => ({
    client,
    events: sum.events,
    aToken: formatAmount(sum.aToken),
  }));
  const notices = tally.worthTelling();
  show(
    options,
    {
      dryRun,
      [dryRun ? "missing" : "counted"]: events,
      duplicates,
      rejected,
      inFuture,
      first,
      last,
      byClient,
      notices,
    },
    () => {
      if (first) print(`The log runs from ${moment(first)} to ${moment(last)}.`);
      if (inFuture > 0)
        print(`Stamped in the future, so taken as of now: ${counted(inFuture, "row")}. Is --timezone right?`, "yellow");
      const outcome = `${counted(events, "event")} ${dryRun ? "missing" : "counted"}`;
      print(
        `${outcome}, ${duplicates.toLocaleString("en-US")} counted before, ${counted(rejected.count, "bad row")}.`,
        "bold",
      );
      const rows = byClient.map((each) => [each.client, amount(String(each.events)), amount(each.aToken)]);
      if (rows.length > 0) printTable(["Client", dryRun ? "Missing>" : "Counted>", "aToken>"], rows, "");
      printNotices(notices);
      if (dryRun) print("This was a dry run: nothing was changed.");
    },
  );
}

export async function importTokens(options: GlobalOptions, file: string): Promise<void> {
  const api = connect(options);
  let recorded = 0;
  const rejected = await sendFile(file, TOKEN_REPORTS, async (rows) => {
    const result = await api.call("importTokens", { body: { rows } });
    recorded += result.recorded;
    return result.rejected;
  });
  show(options, { recorded, rejected }, () =>
    print(`${counted(recorded, "report")} recorded, ${counted(rejected.count, "bad row")}.`),
  );
}
