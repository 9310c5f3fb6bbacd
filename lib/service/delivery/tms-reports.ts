import pMap from "p-map";
import { groupBy } from "../../base/collections.ts";
import type { TokenReport } from "../../model/blocks/tms-state.ts";
import { afterReports } from "../../model/blocks/token-record.ts";
import { isRejection, type Rejection } from "../../model/usage/event.ts";
import { readReport } from "../../receivers/tms.ts";
import { updateToken } from "../../store/delivery/tokens.ts";
import type { Core } from "../core.ts";
import { reportUnlessTransient } from "../failures.ts";
import type { Rejected, Row } from "../ingest/entries.ts";
import { reportCrossing } from "./tms-courier.ts";

const TOKENS_AT_ONCE = 200;

/** Records TMS's reports, each token's in the order given. Returns the rows that were not recorded. */
export async function recordReports(core: Core, rows: Row[]): Promise<Rejected[]> {
  const read = rows.map(({ bytes }) => readReport(bytes));
  const failed = new Map<string, Rejection>();
  const reports = read.flatMap((report) => (isRejection(report) ? [] : [report]));
  const record = async ([token, own]: [string, TokenReport[]]): Promise<void> => {
    try {
      let crossed = false;
      await updateToken(core.db, token, (stored) => {
        const update = afterReports(stored, own, core.clock.now());
        crossed = update.crossed;
        return update;
      });
      if (crossed) reportCrossing(core, token);
      core.metric("TmsReports", own.length);
    } catch (error) {
      failed.set(token, { reason: "internal", detail: reportUnlessTransient(core, undefined, error) });
    }
  };
  await pMap(
    groupBy(reports, (report) => report.token),
    record,
    { concurrency: TOKENS_AT_ONCE },
  );
  const rejections = read.map((report) => (isRejection(report) ? report : failed.get(report.token)));
  return rows.flatMap((row, index) => {
    const rejection = rejections[index];
    return rejection ? [{ row, index, rejection }] : [];
  });
}
