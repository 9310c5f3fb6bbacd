import { type DayRange, dayAt } from "../../base/calendar.ts";
import type { Budget } from "../../base/clock.ts";
import { distinctBy } from "../../base/collections.ts";
import { decodeCursor, encodeCursor } from "../../base/cursor.ts";
import { iso } from "../../base/time.ts";
import type { Customer } from "../../contract/customer.ts";
import type { ResponseOf } from "../../contract/routes.ts";
import { BUILT_IN_METERS } from "../../model/catalog/meter.ts";
import { NO_QUOTA } from "../../model/catalog/schema.ts";
import type { LicenseView } from "../../model/commit/view.ts";
import type { Link } from "../../model/links/link.ts";
import { isOwnScope, visibleMeters } from "../../model/links/visible.ts";
import { completeFrom, type DayQuery, daysOfOwner, groupDays } from "../../model/usage/days.ts";
import {
  ANY_CONSUMER_KEY,
  ANY_TOKEN_KEY,
  LICENSE_KEY,
  ownerKey,
  type Scope,
  scopeKey,
} from "../../model/usage/scope.ts";
import { pageOfBlocks, recordIfReadable } from "../../store/license/block-records.ts";
import { statementsFrom } from "../../store/license/statements.ts";
import { listCalls } from "../calls/list.ts";
import type { Core } from "../core.ts";
import { pageOfScopes, scopePositionSchema } from "../enforce/scope-pages.ts";
import { readLicense } from "../reports/lists.ts";
import { booksToList } from "../reports/usage.ts";
import { withEncryptedCursor } from "./cursors.ts";
import { customerBalance, customerBlocks, customerLimits } from "./customer-views.ts";

// What a customer's link reads. The license and the consumer come from the link alone, and never from the request.

interface ListQuery {
  token?: string | undefined;
  cursor?: string | undefined;
}

/** Counting and checks read the same partitions, and `countReads` allows for no larger page. */
const PAGE_SIZE = 200;

const scopeOf = ({ license, consumer }: Link): Scope => (consumer === undefined ? { license } : { license, consumer });

function onlyMeters<T>(meters: string[], amounts: Record<string, T>): Record<string, T> {
  return Object.fromEntries(Object.entries(amounts).filter(([meter]) => meters.includes(meter)));
}

export function readCustomer({ ledger }: Core, link: Link): Promise<Customer> {
  const own = scopeOf(link);
  return ledger.inspect(link.license, (view) => {
    const { license, now, state } = view;
    const scopes = distinctBy([{ license: license.id }, own], scopeKey);
    return {
      name: link.consumer ?? license.name ?? license.id,
      isWholeLicense: link.consumer === undefined,
      timezone: license.timezone,
      today: dayAt(license.timezone, now),
      expiresAt: iso(link.expiresAt),
      meters: visibleMeters(license, link),
      balance: customerBalance(view, link),
      limits: customerLimits(view, link, own),
      blocks: scopes.flatMap((scope) => customerBlocks(view, link, state.blockRecord(scope))),
    };
  });
}

export function listCustomerDays({ ledger }: Core, link: Link, range: DayRange): Promise<ResponseOf<"customerDays">> {
  const query: DayQuery = { ...range, by: link.consumer === undefined ? ["day"] : ["consumer", "day"] };
  return ledger.inspect(link.license, (view) => {
    const meters = [...BUILT_IN_METERS, ...visibleMeters(view.license, link)];
    const days = groupDays(view, daysOfOwner(view, ownerKey(scopeOf(link)), query), query);
    const first = completeFrom(view);
    return {
      items: days.map(({ labels, used }) => ({ day: String(labels.day), used: onlyMeters(meters, used) })),
      completeFrom: first !== undefined && range.from < first ? first : undefined,
    };
  });
}

/** No index gives a consumer's tokens, so a consumer's list has only its own scopes unless it names a token. */
export function listCustomerLimits(core: Core, link: Link, query: ListQuery): Promise<ResponseOf<"customerLimits">> {
  const { token } = query;
  const owner = token === undefined ? scopeOf(link) : { license: link.license, token };
  return withEncryptedCursor(link, "limits", query, (cursor) =>
    core.ledger.browse(link.license, async (reader) => {
      const { view, isKnown } = await reader.ask((view) => ({
        view,
        isKnown: isOwnScope(view, link, owner) && (token === undefined || view.consumerOf(owner) !== undefined),
      }));
      // Another consumer's token gets the same answer as one that does not exist.
      if (!isKnown) return { items: [], next: null };
      const books = await reader.ask((view) => booksToList(view, view.period?.id ?? NO_QUOTA));
      const { scopes, next } = await pageOfScopes(
        reader,
        view,
        { ...books, token, consumer: owner.consumer, size: PAGE_SIZE },
        cursor === undefined ? undefined : decodeCursor(scopePositionSchema, cursor),
      );
      // The owner's own limits come first, even if it has no usage yet.
      const others = scopes.filter((scope) => scopeKey(scope) !== scopeKey(owner));
      const listed = cursor === undefined ? [owner, ...others] : others;
      const items = await reader.ask((view) => listed.flatMap((scope) => customerLimits(view, link, scope)));
      return { items, next: next ? encodeCursor(next) : null };
    }),
  );
}

/**
 * The owners whose blocks are listed, or undefined for all. The page reads only so far, so the visitor's own come
 * before those of the license, whose end users may be very many.
 */
function ownersOfBlocks(view: LicenseView, link: Link, token: string | undefined): string[] | undefined {
  const own = link.consumer === undefined ? undefined : ownerKey({ consumer: link.consumer });
  if (token === undefined) return own === undefined ? undefined : [own, LICENSE_KEY, ANY_TOKEN_KEY];
  // Even an empty page would tell, by its cursor, that another consumer has a token of this id.
  const ofToken = isOwnScope(view, link, { license: link.license, token }) ? [ownerKey({ token })] : [];
  const consumer = link.consumer ?? view.consumerOf({ token });
  // A master token, or one that has made no call, may be any consumer's.
  return [...ofToken, consumer === undefined ? ANY_CONSUMER_KEY : ownerKey({ consumer }), LICENSE_KEY];
}

/** With a token, lists every block that may stop its calls: its own, its consumer's and its license's. */
export function listCustomerBlocks(core: Core, link: Link, query: ListQuery): Promise<ResponseOf<"customerBlocks">> {
  const { license } = link;
  return withEncryptedCursor(link, "blocks", query, (cursor) =>
    core.ledger.browse(license, async (reader) => {
      const owners = await reader.ask((view) => ownersOfBlocks(view, link, query.token));
      const { items, next } = await pageOfBlocks(core.db, { license, owners }, { cursor, size: PAGE_SIZE });
      const records = items.map(recordIfReadable);
      const blocks = await reader.ask((view) => records.flatMap((record) => customerBlocks(view, link, record)));
      return { items: blocks, next };
    }),
  );
}

export async function listCustomerCalls(
  core: Core,
  link: Link,
  query: ListQuery & DayRange,
  budget: Budget,
): Promise<ResponseOf<"customerCalls">> {
  const { from, until, token } = query;
  const meters = visibleMeters((await readLicense(core, link.license)).license, link);
  const page = await withEncryptedCursor(link, "calls", query, (cursor) =>
    listCalls(core, { id: link.license, consumer: link.consumer, from, until, token, cursor }, budget),
  );
  return { ...page, items: page.items.map((call) => ({ ...call, meters: onlyMeters(meters, call.meters) })) };
}

export async function listCustomerStatements({ db }: Core, link: Link): Promise<ResponseOf<"customerStatements">> {
  return { items: (await statementsFrom(db, link.license)).map(({ statement }) => statement) };
}
