import assert from "node:assert";
import * as z from "zod";
import { amountOrNull, formatAmount } from "../base/amount.ts";
import { countFitting, decodeCursor, encodeCursor } from "../base/cursor.ts";
import { iso, isoOrNull } from "../base/time.ts";
import type { Granted, GrantView, PeriodView, StatedPeriodView } from "../contract/balances.ts";
import { balanceOfGrant } from "../model/balance/balance.ts";
import {
  afterLastArrival,
  afterLastCommit,
  type GrantRequest,
  makeGrant,
  revokeGrant,
} from "../model/balance/grants.ts";
import { type GrantBalance, type PeriodBalance, settleAll } from "../model/balance/settlement.ts";
import { compareGrants, stateOfGrant } from "../model/balance/wallet.ts";
import { standingAt } from "../model/blocks/overlap.ts";
import type { Draft } from "../model/commit/draft.ts";
import type { LicenseView } from "../model/commit/view.ts";
import { formatFigures, needsCorrection, statedBalances } from "../model/statements/stated.ts";
import type { Page } from "../store/paging.ts";
import type { Core } from "./core.ts";

export function viewOfPeriod({
  period,
  terms,
  carriedIn,
  used,
  fromGrants,
  overage,
  unused,
}: PeriodBalance): PeriodView {
  return {
    id: period.id,
    from: iso(period.from),
    until: iso(period.until),
    allowance: amountOrNull(terms.allowance),
    carriedIn: formatAmount(carriedIn),
    used: formatAmount(used),
    fromGrants: formatAmount(fromGrants),
    overage: formatAmount(overage),
    unused: formatAmount(unused),
  };
}

/** Lists each of a license's periods that has begun, earliest first. */
export async function listPeriods(
  core: Core,
  license: string,
  cursor: string | undefined,
): Promise<Page<StatedPeriodView>> {
  const after = cursor === undefined ? Number.NEGATIVE_INFINITY : decodeCursor(z.number(), cursor);
  const rest = (await core.ledger.inspect(license, statedBalances)).filter(({ period }) => period.from > after);
  const views = rest.map((balance) => ({
    ...viewOfPeriod(balance),
    statement: balance.number,
    unstated: needsCorrection(balance) ? formatFigures(balance.unstated) : undefined,
  }));
  const items = views.slice(0, countFitting(views));
  return { items, next: items.length < rest.length ? encodeCursor(rest[items.length - 1]?.period.from) : null };
}

/** Each page has to work out the license's whole past again, so pages are large. */
const PAGE_GRANTS = 5000;

export async function grant(core: Core, license: string, request: GrantRequest, by: string): Promise<Granted> {
  const { result } = await core.ledger.transact({
    license,
    author: { by, why: "grant" },
    notBefore: afterLastArrival,
    change: (draft) => ({
      created: makeGrant(draft, request),
      ...viewOfGrant(draft, request.id),
      standing: standingAt(draft, { license }, draft.now),
    }),
  });
  return result;
}

export async function revoke(
  core: Core,
  license: string,
  { id, note }: { id: string; note?: string | undefined },
  by: string,
): Promise<GrantView> {
  const { result } = await core.ledger.transact({
    license,
    author: { by, why: "grant" },
    notBefore: afterLastCommit,
    change(draft) {
      revokeGrant(draft, id, note);
      return viewOfGrant(draft, id);
    },
  });
  return result;
}

/** Lists a license's grants in the order in which they pay for usage. */
export function listGrants(core: Core, license: string, cursor: string | undefined): Promise<Page<GrantView>> {
  const after = cursor === undefined ? undefined : decodeCursor(z.string(), cursor);
  return core.ledger.inspect(license, (view) => {
    const grants = settleAll(view).grants.toSorted((a, b) => compareGrants(a.grant, b.grant));
    const rest = grants.slice(grants.findIndex(({ grant }) => grant.id === after) + 1);
    const views = viewsOf(view, rest.slice(0, PAGE_GRANTS));
    const items = views.slice(0, countFitting(views));
    return { items, next: items.length < rest.length ? encodeCursor(items.at(-1)?.id) : null };
  });
}

function viewOfGrant(draft: Draft, id: string): GrantView {
  const [view] = viewsOf(draft, [balanceOfGrant(draft, id) ?? assert.fail("the grant has been made")]);
  return view ?? assert.fail("each grant has a view");
}

function viewsOf(view: LicenseView, grants: GrantBalance[]): GrantView[] {
  // Asking for every note before using any lets the store load them in one round, not one by one.
  const notes = grants.map(({ grant: { id } }) => view.grantNote(id));
  return grants.map(({ grant, left }, index) => {
    const { id, aToken, from, until, revokedAt, priority } = grant;
    const paid = aToken - left;
    const { note, by } = notes[index] ?? assert.fail("a grant's note is written with it");
    return {
      id,
      aToken: formatAmount(aToken),
      spent: formatAmount(paid),
      state: stateOfGrant(grant, paid, view.now),
      from: iso(from),
      until: isoOrNull(until),
      revokedAt: isoOrNull(revokedAt),
      priority,
      note,
      by,
    };
  });
}
