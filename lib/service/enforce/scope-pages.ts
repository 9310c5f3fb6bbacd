import * as z from "zod";
import type { LicenseView } from "../../model/commit/view.ts";
import { keysBook } from "../../model/usage/books.ts";
import { ANY_CONSUMER_KEY, LICENSE_KEY, ownerKey, parseScopeKey, type Scope } from "../../model/usage/scope.ts";
import type { Reader } from "../../store/license/ledger.ts";

/** Where a list of scopes resumes. Scopes without a key are listed first, and then those with one (`keyed`). */
export const scopePositionSchema = z.object({ keyed: z.boolean(), after: z.string().min(1).max(1024).optional() });
export type ScopePosition = z.output<typeof scopePositionSchema>;

const PREFIXES = { license: LICENSE_KEY, consumers: ANY_CONSUMER_KEY };

export interface ScopeQuery {
  books: string[];
  /** The books in which scopes with a key are looked for. */
  booksOfKeys: string[];
  /** List only this token's scopes. */
  token?: string | undefined;
  /** List only this consumer's scopes, and not its tokens'. */
  consumer?: string | undefined;
  /** List only the scopes of the license itself, or of its consumers, and none that has a key. */
  only?: keyof typeof PREFIXES | undefined;
  size: number;
}

/** A page of the scopes that have usage in any of the given books. */
export async function pageOfScopes(
  reader: Reader,
  { license, pers }: Pick<LicenseView, "license" | "pers">,
  { books, booksOfKeys, token, consumer, only, size }: ScopeQuery,
  from: ScopePosition = { keyed: false },
): Promise<{ scopes: Scope[]; next: ScopePosition | undefined }> {
  const scopes: Scope[] = [];
  const prefix = token || consumer ? ownerKey({ consumer, token }) : only && PREFIXES[only];
  const sections = [false, true].filter((keyed) => (keyed ? pers.length > 0 && !only : !from.keyed));
  for (const keyed of sections) {
    const after = keyed === from.keyed ? from.after : undefined;
    const { keys, last } = await reader.listKeys({
      books: keyed ? booksOfKeys.map(keysBook) : books,
      prefix,
      after,
      size,
    });
    scopes.push(...keys.flatMap((key) => parseScopeKey(license.id, key, pers) ?? []));
    if (last !== undefined) return { scopes, next: { keyed, after: last } };
  }
  return { scopes, next: undefined };
}
