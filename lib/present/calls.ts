import { ownValue } from "../base/collections.ts";
import type { LicenseOutlook } from "../contract/reports.ts";
import { TOKEN_COUNTS } from "../model/calls/details.ts";
import type { CallView } from "../model/calls/kept.ts";
import type { Cell } from "./csv.ts";

/** The header of a CSV of calls, and how to fill a row. `quota correct` reads these columns back. */
export function callColumns({ meters, keep }: Pick<LicenseOutlook, "meters" | "keep">): {
  header: Cell[];
  cellsOf(call: CallView): Cell[];
} {
  const fields = [...new Set([...TOKEN_COUNTS, ...keep])];
  const plain = ["uuid", "timestamp", "client", "consumer", "tokenId", "nexus"] as const;
  return {
    header: [
      ...plain,
      "aToken",
      ...meters.map((name) => `meters.${name}`),
      ...fields.map((name) => `fields.${name}`),
      ...["was", "note", "by", "at"].map((name) => `corrected.${name}`),
    ],
    cellsOf: (call) => [
      ...plain.map((name) => call[name]),
      // A call's amounts are never negative, so as text they need no care against being taken for a formula.
      call.aToken,
      ...meters.map((name) => ownValue(call.meters, name)),
      ...fields.map((name) => ownValue(call.fields, name)),
      call.corrected?.was,
      call.corrected?.note,
      call.corrected?.by,
      call.corrected?.at,
    ],
  };
}
