import { type Amount, amountSchema, expectedOfAmount, parseAmount } from "../../base/amount.ts";
import { type Fields, fieldOf, isFields, orNone } from "../../base/fields.ts";
import { timeSchema } from "../../base/time.ts";
import type { License } from "../catalog/license.ts";
import { measure, termsOfSum } from "../catalog/meter.ts";
import { type Call, eventSchema, invalid, MALFORMED, type Rejection, readFields } from "../usage/event.ts";
import { TOKEN_COUNTS, tokenCountsOf } from "./details.ts";

/** A row of a log that says what a call should have been. */
export interface CorrectionRow extends Call {
  uuid: string;
  aToken?: Amount | undefined;
  fields: Fields;
}

const rowSchema = eventSchema.extend({ aToken: orNone(amountSchema) });
const stampSchema = timeSchema("UTC");

/** `quota calls` prints a call's time as `timestamp`, whatever the field of an event's time is. */
export function readCorrection(row: Buffer, timeField: string): CorrectionRow | Rejection {
  const fields = readFields(row);
  if (!fields) return MALFORMED;
  const parsed = rowSchema.safeParse(fields);
  if (!parsed.success) return invalid(parsed.error);
  const stamp = stampSchema.safeParse(fieldOf(fields, timeField) ?? fields.timestamp);
  return stamp.success ? { ...parsed.data, fields } : invalid(stamp.error, [timeField]);
}

/** What a row has under `meters` or `fields`: in an object of that name, or in columns such as `meters.output`. */
function partOf({ fields }: CorrectionRow, part: "meters" | "fields"): Fields {
  const columns = Object.entries(fields).flatMap(([name, value]) =>
    name.startsWith(`${part}.`) ? [[name.slice(part.length + 1), value]] : [],
  );
  return { ...(isFields(fields[part]) && fields[part]), ...Object.fromEntries(columns) };
}

const isEmpty = (value: unknown): boolean => (value ?? "") === "";

/** Those of these fields that a row gives a value for. */
function valuesOf(row: CorrectionRow, names: string[]): Fields {
  const nested = partOf(row, "fields");
  const values = names.map((name) => [name, fieldOf(nested, name) ?? fieldOf(row.fields, name)]);
  return Object.fromEntries(values.filter(([, value]) => !isEmpty(value)));
}

/** Rejects the first of these values that is no amount or, if each is one, all of them as too large together. */
function notAmounts(values: Fields): Rejection {
  const fault = Object.entries(values).find(([, value]) => parseAmount(value) === undefined);
  const [path, value] = fault ?? [Object.keys(values).join(", ")];
  return { reason: "invalid", detail: `${path}: ${expectedOfAmount(value)}` };
}

/**
 * A call's token counts, with those that a row gives in their place. A value that is no amount is passed over, as it is
 * in an event, unless it was to replace a count.
 */
export function tokenCountsAfter(row: CorrectionRow, kept: Fields = {}): Record<string, string> | Rejection {
  const given = valuesOf(row, TOKEN_COUNTS);
  const counts = Object.fromEntries(tokenCountsOf({ ...kept, ...given }));
  const lost = tokenCountsOf(kept).find(([field]) => !(field in counts))?.[0];
  return lost === undefined ? counts : notAmounts({ [lost]: given[lost] });
}

/** The amount that a row gives each meter: directly, or for a sum through all of its fields at today's weights. */
export function amountsGiven({ id, meters }: License, row: CorrectionRow): Map<string, Amount> | Rejection {
  const given = new Map<string, Amount>();
  for (const [name, meter] of meters) {
    if (meter.sum === undefined) continue;
    const names = termsOfSum(meter.sum).map(({ field }) => field);
    const values = valuesOf(row, names);
    if (Object.keys(values).length < names.length) continue;
    const { adds, unusableFields } = measure(new Map([[name, meter]]), 0n, values);
    if (unusableFields > 0) return notAmounts(values);
    given.set(name, new Map(adds).get(name) ?? 0n);
  }
  for (const [name, value] of Object.entries(partOf(row, "meters"))) {
    if (isEmpty(value)) continue;
    // The name comes from the row, which may hold anything, so the message lists the license's meters instead.
    if (!meters.has(name))
      return {
        reason: "invalid",
        detail: `meters: license ${id} has only ${[...meters.keys()].join(", ") || "aToken"}`,
      };
    const amount = parseAmount(value);
    if (amount === undefined) return notAmounts({ [`meters.${name}`]: value });
    given.set(name, amount);
  }
  if (row.aToken !== undefined) given.set("aToken", row.aToken);
  return given;
}
