import Big from "big.js";
import type * as z from "zod";
import { scalar } from "./fields.ts";

/** An exact decimal, held as a whole number of billionths. */
export type Amount = bigint;

export const ONE: Amount = 1_000_000_000n;
const PLACES = 9;
export const LARGEST_IN_EVENT = 1e15;
const DECIMAL = /^-?(\d+(\.\d*)?|\.\d+)(e[+-]?\d{1,9})?$/i;

/** Reads a number or numeric string within [least, most], rounded once, half up, to 9 places. */
export function parseAmount(value: unknown, least = 0, most = LARGEST_IN_EVENT): Amount | undefined {
  if (typeof value === "number" && Number.isSafeInteger(value)) {
    return value >= least && value <= most ? BigInt(value) * ONE : undefined;
  }
  if (typeof value !== "number" && typeof value !== "string") return undefined;
  const text = String(value).trim().replace(/^\+/, "");
  if (!DECIMAL.test(text)) return undefined;
  const exact = new Big(text);
  if (exact.lt(least) || exact.gt(most)) return undefined;
  return BigInt(exact.toFixed(PLACES, Big.roundHalfUp).replace(".", ""));
}

export function parseSigned(value: unknown): Amount | undefined {
  return parseAmount(value, -LARGEST_IN_EVENT);
}

export function formatAmount(amount: Amount): string {
  if (amount < 0n) return `-${formatAmount(-amount)}`;
  const fraction = amount % ONE;
  if (fraction === 0n) return String(amount / ONE);
  return `${amount / ONE}.${String(fraction).padStart(PLACES, "0").replace(/0+$/, "")}`;
}

export function amountOrNull(amount: Amount | undefined): string | null {
  return amount === undefined ? null : formatAmount(amount);
}

export function expectedOfAmount(input: unknown): string {
  const hasComma = typeof input === "string" && /\d,\d/.test(input);
  return `must be a number from 0 to 10^15${hasComma ? ", with no comma: write 1500 or 1.5" : ""}`;
}

export const amountSchema: z.ZodType<Amount> = scalar(parseAmount, expectedOfAmount);
export const signedSchema: z.ZodType<Amount> = scalar(parseSigned, "must be a number from -10^15 to 10^15");

export function least(a: Amount, b: Amount): Amount {
  return a < b ? a : b;
}
