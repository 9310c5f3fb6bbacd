import { decodeCursor, encodeCursor } from "../../base/cursor.ts";
import type { ScopeChoice } from "../../contract/usage.ts";
import type { LicenseView } from "../../model/commit/view.ts";
import { describeScope, type Scope, scopeKey } from "../../model/usage/scope.ts";
import { pageOfBlocks, recordIfReadable } from "../../store/license/block-records.ts";
import type { Reader } from "../../store/license/ledger.ts";
import type { Core } from "../core.ts";
import { pageOfScopes, type ScopeQuery, scopePositionSchema } from "../enforce/scope-pages.ts";

const PAGE_SCOPES = 2000;
/** A search passes over most scopes without working out their limits, so it can read more of them. */
const PAGE_SCOPES_SEARCHED = 20_000;
const PAGE_BLOCKS = 500;

export interface ChosenScopes {
  scopes: Scope[];
  next: string | null;
  /** The cursor of a page that is cut short after this scope. */
  cursorAfter(scope: Scope): string | null;
}

/** A page of the scopes that a request for a license's usage asks for. */
export async function chooseScopes(
  core: Core,
  reader: Reader,
  view: LicenseView,
  books: Pick<ScopeQuery, "books" | "booksOfKeys">,
  { only, search, cursor }: ScopeChoice & { cursor?: string | undefined },
): Promise<ChosenScopes> {
  if (only === "blocked") return blockedScopes(core, view.license.id, cursor);
  // A whole token's id needs no walk over the others.
  const isToken = search !== undefined && (await reader.ask((view) => view.consumerOf({ token: search })));
  const { scopes, next } = await pageOfScopes(
    reader,
    view,
    { ...books, only, token: isToken ? search : undefined, size: search ? PAGE_SCOPES_SEARCHED : PAGE_SCOPES },
    cursor === undefined ? undefined : decodeCursor(scopePositionSchema, cursor),
  );
  const wanted = search?.toLowerCase();
  const found = wanted ? scopes.filter((scope) => describeScope(scope).toLowerCase().includes(wanted)) : scopes;
  const cursorAfter = (scope: Scope): string =>
    encodeCursor({ keyed: scope.key !== undefined, after: scopeKey(scope) });
  const last = wanted && found.length > PAGE_SCOPES ? found[PAGE_SCOPES - 1] : undefined;
  if (last) return { scopes: found.slice(0, PAGE_SCOPES), next: cursorAfter(last), cursorAfter };
  return { scopes: found, next: next ? encodeCursor(next) : null, cursorAfter };
}

async function blockedScopes({ db }: Core, license: string, cursor: string | undefined): Promise<ChosenScopes> {
  const { items, cursors, next } = await pageOfBlocks(db, { license }, { cursor, size: PAGE_BLOCKS });
  const blocks = items.map((listed) => recordIfReadable(listed)?.block);
  return {
    scopes: blocks.flatMap((block) => block?.scope ?? []),
    next,
    cursorAfter: (scope) => cursors[blocks.findIndex((block) => block?.scope === scope)] ?? null,
  };
}
