import * as z from "zod";
import { type Fields, fieldOf, textSchema } from "../../base/fields.ts";
import { readFields } from "../../model/usage/event.ts";
import { namedValues, option } from "../arguments.ts";
import { WrongUsage } from "../options.ts";
import { UnreadableLog } from "./bytes.ts";
import { type LogKind, type LogRow, ROWS_TO_RECOGNISE } from "./kinds.ts";
import type { TimeOfRows } from "./price-row.ts";

export interface ConversionOptions {
  map?: string[];
  prices?: string;
}

/** Gives the fields to set in a row, or the reason why the row is bad. */
type Change = (fields: Fields) => Fields | string;

/** Applies `--map` and then `--prices` to a kind of log. `time` is called only if there are prices. */
export async function converted(
  kind: LogKind,
  options: ConversionOptions,
  time: () => Promise<TimeOfRows>,
): Promise<LogKind> {
  const mapping = new Map(Object.entries(namedValues("--map", options.map)));
  option("--map", z.array(textSchema(1000)), [...mapping.values()]);
  const { prices } = options;
  const isPriced = prices !== undefined;
  if (mapping.size === 0 && !isPriced) return kind;
  if (isPriced && mapping.has("aToken"))
    throw new WrongUsage("--prices works aToken out, so --map cannot name it too.");
  const changes = [mapper(mapping, kind.required)];
  if (isPriced) {
    // The built-in prices are a megabyte of code, which no other use of these commands should have to load.
    const { rowPricer } = await import("./price-row.ts");
    changes.push(await rowPricer(prices, await time()));
  }
  const paths = [...mapping.values()];
  const isRead = (field: string): boolean => !mapping.has(field) && !(isPriced && field === "aToken");
  return {
    ...kind,
    required: [...kind.required.filter(isRead), ...paths],
    identifyingFields: [...kind.identifyingFields, ...paths.map(firstStep), ...paths],
    async otherFields() {
      const { names, amounts } = await kind.otherFields();
      return { names: names.filter(isRead), amounts: amounts.map((field) => mapping.get(field) ?? field) };
    },
    async *convert(rows) {
      for await (const row of withPathsFound(rows, paths)) yield convertRow(row, changes);
    },
  };
}

function mapper(mapping: Map<string, string>, required: string[]): Change {
  return (fields) => {
    const values = [...mapping].map(([field, path]) => ({ field, path, value: fieldOf(fields, path) }));
    const missing = values.find(
      ({ field, value }) => value === undefined && (required.includes(field) || field === "aToken"),
    );
    if (missing) return `${missing.path}: is required, as --map names it for ${missing.field}`;
    return Object.fromEntries(values.map(({ field, value }) => [field, value ?? null]));
  };
}

function convertRow(row: LogRow, changes: Change[]): LogRow {
  const fields = row.rejection ? undefined : readFields(row.bytes);
  if (!fields) return row;
  let changed: Fields = {};
  for (const change of changes) {
    const result = change({ ...fields, ...changed });
    // `simulate` sends a bad row too, to be parked, so it is given an aToken that cannot be counted.
    if (typeof result === "string")
      return { ...withFields(row, fields, { aToken: result }), rejection: { reason: "invalid", detail: result } };
    changed = { ...changed, ...result };
  }
  return withFields(row, fields, changed);
}

/** The members are appended to the row's own bytes, since of two with one name the later counts. */
function withFields({ line, bytes }: LogRow, fields: Fields, changed: Fields): LogRow {
  const start = Object.keys(fields).length > 0 ? `${bytes.subarray(0, -1)},` : "{";
  return { line, bytes: Buffer.from(start + JSON.stringify(changed).slice(1)) };
}

function firstStep(path: string): string {
  return path.replace(/\..*/s, "");
}

/**
 * Holds the first rows back until each path has been seen. With a misspelt one, every call would lose its token, say.
 */
async function* withPathsFound(rows: AsyncIterable<LogRow>, paths: string[]): AsyncGenerator<LogRow> {
  let unseen = paths;
  const held: LogRow[] = [];
  for await (const row of rows) {
    if (unseen.length > 0) {
      const fields = readFields(row.bytes) ?? {};
      unseen = unseen.filter((path) => !Object.hasOwn(fields, path) && !Object.hasOwn(fields, firstStep(path)));
    }
    if (held.push(row) > ROWS_TO_RECOGNISE) break;
    if (unseen.length === 0) yield* held.splice(0);
  }
  if (held.length > 0) throw new UnreadableLog(`none of its first rows has the field ${unseen[0]}, which --map names.`);
}
