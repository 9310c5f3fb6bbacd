import assert from "node:assert";
import { Refusal } from "../../base/refusal.ts";
import { iso } from "../../base/time.ts";
import { type Block, type BlockRecord, withMessage } from "../blocks/block.ts";
import { compileLicense, type License } from "../catalog/license.ts";
import type { Draft } from "../commit/draft.ts";
import { headSchema } from "../commit/state.ts";
import { type Scope, scopeKey } from "../usage/scope.ts";

// A deleted license leaves a tombstone: a catalog that has only its clients, and one block that lists them. Nothing
// here reads usage or blocks, so a license can be deleted even if those cannot be read.

export function checkDeletable({ id, quotas }: License, now: number): void {
  const quota = quotas.find(({ until }) => until > now);
  if (!quota) return;
  const state = quota.from > now ? `starts at ${iso(quota.from)}` : "is active";
  throw new Refusal("not-deletable", `Quota ${quota.id} of license ${id} ${state}. End or remove it first.`);
}

export function tombstoneOf(id: string, clients: string[]): License {
  return compileLicense({ id, consumers: clients.length > 0 ? [{ id: "deleted", clients }] : [] });
}

/**
 * Marks the head as deleted and resets it. It keeps the catalog's pointer, and the numbers that must never decrease.
 */
export function markDeleted({ head, now }: Draft): void {
  const { version, at, revision, catalog, removals = 0 } = head;
  const kept = { version, at, revision, catalog, removals: removals + 1, deleted: { at: now, isDone: false } };
  for (const name of Object.keys(head)) Reflect.deleteProperty(head, name);
  Object.assign(head, headSchema.parse(kept));
}

/** Tells the middleware which clients the tombstone still blocks, or lifts its block if there are none. */
export function announceTombstone(draft: Draft): void {
  const { id, clientList } = draft.license;
  const { at } = draft.head.deleted ?? assert.fail("only a deleted license has a tombstone");
  const scope = { license: id };
  const block: Block = {
    scope,
    action: "block",
    status: 429,
    reason: "Quota expired",
    since: iso(at),
    until: null,
    message: `Quota expired: license ${id} has been deleted. Its calls are no longer accepted.`,
  };
  const after: BlockRecord =
    clientList.clients.length > 0
      ? { scope, block, audience: clientList.digest }
      : { scope, block: null, isLast: true };
  draft.blockChanges.set(scopeKey(scope), { before: undefined, after, resend: true });
  draft.head.blocks = after.block ? 1 : 0;
  draft.list({ announceClients: true });
}

/**
 * Lifts a scope's block, and has its record removed once the lift is delivered. `record` is undefined if it cannot be
 * read. TMS and the middleware may then both hold a block, so both are told.
 */
export function liftForGood(draft: Draft, scope: Scope, record: BlockRecord | undefined): void {
  const atWorst = (): Block =>
    withMessage({ scope, action: "block", status: 429, reason: "Limit reached", since: iso(draft.now), until: null });
  const before = record ?? { scope, block: atWorst() };
  draft.blockChanges.set(scopeKey(scope), { before, after: { scope, block: null, isLast: true } });
}
