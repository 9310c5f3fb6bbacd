import { gunzipSync, gzipSync } from "node:zlib";
import { NumberValue } from "@aws-sdk/lib-dynamodb";
import * as z from "zod";
import { type Amount, formatAmount, parseAmount } from "../../base/amount.ts";
import { describeFaults, scalar } from "../../base/fields.ts";
import { messageOf } from "../../base/refusal.ts";
import { TransientFault, UnreadableState } from "../faults.ts";
import { describeItem, type Item, upgraded } from "./formats.ts";

export function classified(cause: unknown): TransientFault | UnreadableState {
  if (cause instanceof TransientFault) return cause;
  const name = cause instanceof Error ? cause.name : "Error";
  const Fault = name === "ValidationException" ? UnreadableState : TransientFault;
  return new Fault(`DynamoDB: ${name}: ${messageOf(cause)}`, { cause });
}

export function readItem<T extends z.ZodType>(schema: T, item: Item): z.output<T> {
  const result = schema.safeParse(upgraded(item));
  if (result.success) return result.data;
  throw new UnreadableState(`Cannot read ${describeItem(item)}: ${describeFaults(result.error)}`);
}

/** The schema of an attribute that holds JSON. What cannot be decoded reaches `schema` as undefined. */
export function jsonText<T extends z.ZodType>(
  schema: T,
  toText: (stored: unknown) => string = String,
): z.ZodType<z.output<T>> {
  const parse = (stored: unknown): unknown => {
    try {
      return JSON.parse(toText(stored));
    } catch {
      return undefined;
    }
  };
  return z.preprocess(parse, schema);
}

export function gzippedJson<T extends z.ZodType>(schema: T): z.ZodType<z.output<T>> {
  return jsonText(schema, (bytes) => (bytes instanceof Uint8Array ? gunzipSync(bytes).toString() : ""));
}

const LARGEST_STORED = 1e29;

/** An amount that is stored as a DynamoDB number, so that an atomic ADD can change it. */
export const storedAmountSchema = scalar(
  (value) => parseAmount(value, -LARGEST_STORED, LARGEST_STORED),
  "must be a number",
);

/** An amount inside stored JSON: its billionths, as text. */
export const billionthsSchema = z
  .string()
  .regex(/^-?\d+$/)
  .transform(BigInt);

export function storedAmount(amount: Amount): NumberValue {
  return NumberValue.from(formatAmount(amount));
}

export function timeToLive(expiresAtMs: number): number {
  return Math.ceil(expiresAtMs / 1000);
}

/**
 * Compresses a value as JSON. Amounts are written as `billionthsSchema` reads them, and a map as the list of its
 * entries.
 */
export function gzipJson(value: object): Buffer {
  const plain = (_: string, each: unknown): unknown =>
    typeof each === "bigint" ? String(each) : each instanceof Map ? [...each] : each;
  return gzipSync(JSON.stringify(value, plain));
}
