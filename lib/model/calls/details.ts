import { formatAmount, parseAmount } from "../../base/amount.ts";
import type { Fields } from "../../base/fields.ts";
import { keyValue } from "../catalog/key.ts";
import type { License } from "../catalog/license.ts";
import { type BookSet, writtenBook } from "../usage/books.ts";
import type { UsageEvent } from "../usage/event.ts";
import type { CallDetails } from "../usage/journal.ts";
import { type Scope, scopeKey } from "../usage/scope.ts";

/** The fields that every call keeps. */
export const TOKEN_COUNTS = ["inputTokens", "cachedTokens", "cacheWriteTokens", "outputTokens"];

/** A kept field's value as it is stored: its text, or a hash if that is long. It is "" if there is none. */
export function keptValue(field: string, fields: Fields): string {
  return keyValue({ field, as: "text" }, fields);
}

/** The token counts among these fields. Only amounts are taken, since any other value could be a prompt. */
export function tokenCountsOf(fields: Fields): [field: string, count: string][] {
  return TOKEN_COUNTS.flatMap((field) => {
    const count = parseAmount(fields[field]);
    return count === undefined ? [] : [[field, formatAmount(count)]];
  });
}

/** What is kept of an event, which counted under `token` and in these totals of keys. */
export function detailsOf(
  { keep }: License,
  { uuid, at, client, tokenId, fields }: UsageEvent,
  token: string | undefined,
  keyed: { scope: Scope; books: BookSet }[],
): CallDetails {
  const kept = [...keep.map((field) => [field, keptValue(field, fields)]), ...tokenCountsOf(fields)];
  const given = kept.filter(([, value]) => value !== "");
  const keys = keyed
    .filter(({ scope }) => keep.includes(scope.key?.field ?? ""))
    .map(({ scope, books }): [string, string] => [scopeKey(scope), writtenBook(books).name]);
  return {
    uuid,
    at,
    client,
    masterToken: token === undefined ? tokenId : undefined,
    fields: given.length > 0 ? Object.fromEntries(given) : undefined,
    keys: keys.length > 0 ? keys : undefined,
  };
}
