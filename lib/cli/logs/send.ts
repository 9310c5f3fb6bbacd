import { bodySizeFault } from "../../base/payload.ts";
import { type ApiClient, allItems } from "../../contract/client.ts";
import { compileLicense } from "../../model/catalog/license.ts";
import { nameOf } from "../input.ts";
import { warn, withProgress } from "../output.ts";
import type { LogKind, usageLog } from "./kinds.ts";
import { readLog } from "./log-file.ts";
import type { TimeOfRows } from "./price-row.ts";

/** Why a row of a log was not taken. */
interface Rejection {
  reason: string;
  detail: string;
}

/** The rejection of the row with this index in its batch. */
export type RejectedRow = Rejection & { index: number };

/** Asks the service what a table's columns are to be matched to. */
export function logContext(api: ApiClient, timeField: string | undefined): Parameters<typeof usageLog>[0] {
  return async () => ({
    licenses: (await allItems(api.pages("listLicenses"))).map((source) => compileLicense(source)),
    timeField: (await timeOfRows(api, { timeField })()).field,
  });
}

/** Asks the service how it will read the rows' times. */
export function timeOfRows(
  api: ApiClient,
  params: { timeField?: string | undefined; timezone?: string | undefined },
): () => Promise<TimeOfRows> {
  return async () => {
    const { timeField, timezone } = await api.call("ingest", { params, body: { rows: [] } });
    return { field: timeField, zone: timezone };
  };
}

const BATCH_ROWS = 2000;
const BATCH_BYTES = 2_000_000;
export const MOST_LISTED = 1000;

interface BadRows {
  count: number;
  /** Only the first `MOST_LISTED` bad rows. Every one is also printed to standard error. */
  rows: (Rejection & { line: number })[];
}

function tooLargeToSend(row: string): Rejection | undefined {
  const fault = bodySizeFault(JSON.stringify({ rows: [row] }));
  return fault ? { reason: "invalid", detail: `a request with this row ${fault}` } : undefined;
}

/** Sends a file in batches, one after another to keep its order, and reads the next while one is on its way. */
export async function sendLog(
  file: string,
  kind: LogKind,
  send: (rows: string[]) => Promise<RejectedRow[]>,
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
      // The next flush awaits this and throws. Until then, a failure must not count as an unhandled rejection.
      sending.catch(() => undefined);
    };
    let isEmpty = true;
    for await (const row of readLog(file, kind)) {
      isEmpty = false;
      const text = row.bytes.toString();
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
    // An empty file is usually a failed export, and a dry run would report that nothing is missing.
    if (isEmpty) throw new Error(`${nameOf(file)} has no rows.`);
    await flush();
    await sending;
  });
  return bad;
}
