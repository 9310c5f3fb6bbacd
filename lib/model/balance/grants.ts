import { type Amount, formatAmount } from "../../base/amount.ts";
import { BOUNDS } from "../../base/bounds.ts";
import { digest } from "../../base/digest.ts";
import { formatDate } from "../../base/format-date.ts";
import { Refusal } from "../../base/refusal.ts";
import { iso, isoOrNull, parseDate } from "../../base/time.ts";
import { decide } from "../blocks/decide.ts";
import type { Draft } from "../commit/draft.ts";
import type { Head } from "../commit/state.ts";
import { payableGrants } from "./balance.ts";
import { findGrant, type Grant, replaceGrant } from "./wallet.ts";

/** A grant as the caller asked for it. Its dates are read in the license's time zone. */
export interface GrantRequest {
  id: string;
  aToken: Amount;
  note: string;
  from?: string | undefined;
  until?: string | undefined;
  priority: number;
}

/** The part of a grant that no decision needs, which is kept apart from the wallet. */
export interface GrantNote {
  id: string;
  note: string;
  by: string;
  /** A digest of the request, which tells a repeated request from a different grant with the same id. */
  fingerprint: string;
}

/** The earliest time at which to make a grant. Otherwise it would pay for usage counted in the same millisecond. */
export const afterLastArrival = (head: Head): number => head.arrivedAt + 1;
/**
 * The earliest time at which to revoke a grant. One revoked in the millisecond of its start would undo its payments.
 */
export const afterLastCommit = (head: Head): number => head.at + 1;

/** Adds a grant to the wallet. Returns false for a repeat, and refuses another grant with the same id. */
export function makeGrant(draft: Draft, request: GrantRequest): boolean {
  const { license, wallet, now } = draft;
  const { id, aToken, note, priority } = request;
  const [askedFrom, until] = [request.from, request.until].map((date) =>
    date === undefined ? undefined : parseDate(date, license.timezone),
  );
  const fingerprint = digest(JSON.stringify([String(aToken), note, request.from, request.until, priority]), 32);
  const earlier = draft.state.grantNote(id);
  // If the id is recorded but the grant is not found, this draft's wallet is out of date. Going on is safe, because the
  // commit will fail on the head's version and run again.
  if (earlier && findGrant(draft, id)) {
    if (earlier.fingerprint === fingerprint) return false;
    throw new Refusal("grant-conflict", `Grant ${id} was made with another body.`);
  }
  const from = Math.max(askedFrom ?? now, now);
  if (until !== undefined && until <= from) {
    const [start, end] = [from, until].map((at) => formatDate(at, "moment", license.timezone));
    const starts = from === now ? `it starts now, at ${start}` : `it starts at ${start}`;
    throw new Refusal("invalid-request", `until: the grant would end at ${end}, and ${starts}`);
  }
  const grant = { id, number: wallet.grantsMade, aToken, from, until, priority };
  checkSize(license.id, [...payableGrants(draft).map((each) => each.grant), grant]);
  draft.setWallet({ ...wallet, grants: [...wallet.grants, grant], grantsMade: wallet.grantsMade + 1 });
  draft.grantNotes.push({ id, note, by: draft.author.by, fingerprint });
  const dates = { from: iso(from), until: isoOrNull(until) };
  draft.history.push({ type: "grant", id, aToken: formatAmount(aToken), note, priority, ...dates });
  decide(draft, { license: license.id });
  return true;
}

/** The grants that can still pay are stored in one DynamoDB item, whose size is limited. */
function checkSize(license: string, grants: Grant[]): void {
  const idBytes = grants.reduce((sum, { id }) => sum + Buffer.byteLength(id), 0);
  if (grants.length <= BOUNDS.grants && idBytes <= BOUNDS.grantIdsBytes) return;
  const limit =
    grants.length > BOUNDS.grants ? `${BOUNDS.grants} grants` : `${BOUNDS.grantIdsBytes} bytes of grant ids`;
  throw new Refusal(
    "too-large",
    `License ${license} has reached the limit of ${limit}. Only those that can still pay count.`,
  );
}

/** Stops a grant paying from now. One that has been revoked already stays as it is. */
export function revokeGrant(draft: Draft, id: string, note?: string): void {
  const { license, now } = draft;
  const grant = findGrant(draft, id);
  if (!grant) throw new Refusal("not-found", `License ${license.id} has no grant ${id}.`);
  if (grant.revokedAt !== undefined) return;
  replaceGrant(draft, grant, { ...grant, revokedAt: now });
  draft.history.push({ type: "grant-revoked", id, note });
  decide(draft, { license: license.id });
}
