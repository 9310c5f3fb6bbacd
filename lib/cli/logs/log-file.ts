import { BOUNDS } from "../../base/bounds.ts";
import { faultsOf, idSchema } from "../../base/fields.ts";
import { grantRequestSchema, type ListedGrant } from "../../contract/balances.ts";
import type { License } from "../../model/catalog/license.ts";
import { readFields } from "../../model/usage/event.ts";
import { FileFaults, type LocatedFault } from "../failure.ts";
import { nameOf } from "../input.ts";
import { openLog, UnreadableLog } from "./bytes.ts";
import { jsonRows } from "./json-rows.ts";
import { GRANTS, type LogKind, type LogRow, ROWS_TO_RECOGNISE, WHAT_TO_EXPORT } from "./kinds.ts";
import { findHeader, tableRows } from "./table-rows.ts";

/** Yields a log's rows, detecting its format from its content. A file of the wrong kind throws before the first row. */
export async function* readLog(file: string, kind: LogKind): AsyncGenerator<LogRow> {
  try {
    const { start, bytes } = await openLog(file);
    try {
      const header = findHeader(start, kind.required);
      const rows = header ? tableRows(bytes, header, kind) : checkKind(jsonRows(bytes), file, kind);
      yield* kind.convert?.(rows) ?? rows;
    } finally {
      bytes.destroy();
    }
  } catch (cause) {
    if (cause instanceof UnreadableLog) throw new Error(`Cannot read ${nameOf(file)}: ${cause.message}`, { cause });
    const isFromZlib = cause instanceof Error && "code" in cause && String(cause.code).startsWith("Z_");
    if (isFromZlib) throw new Error(`Cannot read ${nameOf(file)}: its gzip is cut off or damaged.`, { cause });
    throw cause;
  }
}

/** Holds rows back until one shows that the file is of this kind, so that no row of a wrong file is sent. */
async function* checkKind(rows: AsyncIterable<LogRow>, file: string, kind: LogKind): AsyncGenerator<LogRow> {
  let held: LogRow[] | undefined = [];
  for await (const row of rows) {
    if (!held) yield row;
    else if (held.push(row) > ROWS_TO_RECOGNISE) break;
    else if (kind.identifyingFields.some((field) => Object.hasOwn(readFields(row.bytes) ?? {}, field))) {
      yield* held;
      held = undefined;
    }
  }
  if (!held?.length) return;
  const fields = kind.required.join(", ");
  throw new Error(`${nameOf(file)} is not ${kind.name}. Export ${WHAT_TO_EXPORT}, with the fields ${fields}.`);
}

const rowSchema = grantRequestSchema.extend({ license: idSchema });

/** Reads the file of `simulate --grants`, in any format that a log may have. One bad row refuses the whole file. */
export async function readGrants(file: string, licenses: License[]): Promise<ListedGrant[]> {
  const ids = new Set(licenses.map(({ id }) => id));
  const schema = rowSchema.refine(({ license }) => ids.has(license), {
    path: ["license"],
    error: "is not in the catalog",
  });
  const grants: ListedGrant[] = [];
  const faults: LocatedFault[] = [];
  for await (const { bytes, line, rejection } of readLog(file, GRANTS)) {
    if (faults.length > BOUNDS.faultsListed) break;
    const fields = rejection ? undefined : readFields(bytes);
    if (!fields) {
      faults.push({ line, path: [], message: rejection?.detail ?? "is not a JSON object" });
      continue;
    }
    // An empty CSV cell arrives as null, which the schema would refuse for an optional field.
    const row = Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null));
    const result = schema.safeParse(row);
    const { license: _, ...body } = row;
    if (result.success) grants.push({ license: result.data.license, body, line });
    else faults.push(...faultsOf(result.error).map((fault) => ({ ...fault, line })));
  }
  if (faults.length > 0) throw new FileFaults(nameOf(file), faults);
  return grants;
}
