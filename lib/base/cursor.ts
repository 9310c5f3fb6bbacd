import type * as z from "zod";
import { parseJson } from "./json.ts";
import { Refusal } from "./refusal.ts";

export function encodeCursor(place: unknown): string {
  return Buffer.from(JSON.stringify(place)).toString("base64url");
}

export function decodeCursor<T extends z.ZodType>(schema: T, cursor: string): z.output<T> {
  const place = schema.safeParse(parseJson(Buffer.from(cursor, "base64url").toString()));
  if (place.success) return place.data;
  throw badCursor();
}

export function badCursor(): Refusal {
  return new Refusal("invalid-request", "cursor: is not one that this list gave out");
}

/** Lambda's response is at most 6 MB, and our JSON is escaped once more inside it, so a page stays well below that. */
export const PAGE_BYTES = 2_000_000;

export function jsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/** Counts the leading values that fit in one page. The first always counts, so that paging moves on. */
export function countFitting(values: unknown[], room = PAGE_BYTES): number {
  let bytes = 0;
  const firstOver = values.findIndex((value, index) => {
    bytes += jsonBytes(value);
    return bytes > room && index > 0;
  });
  return firstOver < 0 ? values.length : firstOver;
}
