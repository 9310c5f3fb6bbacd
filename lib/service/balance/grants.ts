import assert from "node:assert";
import * as z from "zod";
import { formatAmount } from "../../base/amount.ts";
import { countFitting, decodeCursor, encodeCursor } from "../../base/cursor.ts";
import { iso } from "../../base/time.ts";
import type { GrantView } from "../../contract/balances.ts";
import { spentOfGrants } from "../../model/balance/balance.ts";
import { stateOfGrant } from "../../model/balance/grant-state.ts";
import {
  afterLastArrival,
  afterLastCommit,
  type GrantRequest,
  makeGrant,
  revokeGrant,
} from "../../model/balance/grants.ts";
import type { Grant } from "../../model/balance/wallet.ts";
import type { Draft } from "../../model/commit/draft.ts";
import type { Page } from "../../store/paging.ts";
import type { Core } from "../core.ts";

const PAGE_GRANTS = 500;

export async function grant(
  core: Core,
  license: string,
  request: GrantRequest,
  by: string,
): Promise<GrantView & { created: boolean }> {
  const { result } = await core.ledger.transact({
    license,
    author: { by, why: "grant" },
    notBefore: afterLastArrival,
    change: (draft) => ({ created: makeGrant(draft, request), ...viewOfGrant(draft, request.id) }),
  });
  return result;
}

export async function revoke(core: Core, license: string, id: string, by: string): Promise<GrantView> {
  const { result } = await core.ledger.transact({
    license,
    author: { by, why: "grant" },
    notBefore: afterLastCommit,
    change(draft) {
      revokeGrant(draft, id);
      return viewOfGrant(draft, id);
    },
  });
  return result;
}

/** In the order in which they pay. */
export function listGrants(core: Core, license: string, cursor: string | undefined): Promise<Page<GrantView>> {
  const after = cursor === undefined ? undefined : decodeCursor(z.string(), cursor);
  return core.ledger.inspect(license, (draft) => {
    const { grants } = draft.wallet;
    const rest = grants.slice(grants.findIndex(({ id }) => id === after) + 1);
    const views = viewsOf(draft, rest.slice(0, PAGE_GRANTS));
    const items = views.slice(0, countFitting(views));
    return { items, next: items.length < rest.length ? encodeCursor(items.at(-1)?.id) : null };
  });
}

function viewOfGrant(draft: Draft, id: string): GrantView {
  const [view] = viewsOf(
    draft,
    draft.wallet.grants.filter((grant) => grant.id === id),
  );
  return view ?? assert.fail("the grant is in the wallet");
}

function viewsOf(draft: Draft, grants: Grant[]): GrantView[] {
  const spent = spentOfGrants(draft);
  const notes = grants.map(({ id }) => draft.grantNotes.find((each) => each.id === id) ?? draft.state.grantNote(id));
  return grants.map((grant, index) => {
    const { id, aToken, from, until, revokedAt, priority } = grant;
    const paid = spent.get(id) ?? 0n;
    const { note, by } = notes[index] ?? assert.fail("a grant's note is written with it");
    return {
      id,
      aToken: formatAmount(aToken),
      spent: formatAmount(paid),
      state: stateOfGrant(grant, paid, draft.now),
      from: iso(from),
      until: until === undefined ? null : iso(until),
      revokedAt: revokedAt === undefined ? null : iso(revokedAt),
      priority,
      note,
      by,
    };
  });
}
