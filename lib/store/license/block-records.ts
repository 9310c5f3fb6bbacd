import * as z from "zod";
import { DAY_MS } from "../../base/time.ts";
import { type BlockRecord, blockRecordSchema, endOf, enforced, isBlockedAtTms } from "../../model/blocks/block.ts";
import type { BlockChange, Draft } from "../../model/commit/draft.ts";
import type { Scope } from "../../model/usage/scope.ts";
import { dueAttributes } from "../delivery/due.ts";
import { markUnsent, unsentShape } from "../delivery/outbox.ts";
import { blockedByAction } from "../delivery/tokens.ts";
import type { Action } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import { jsonText, readItem, timeToLive } from "../dynamo/items.ts";
import { keys, ranges } from "../dynamo/keys.ts";
import { tryParse, UnreadableState } from "../faults.ts";
import { type PageOptions, readPage, type StoredPage } from "../paging.ts";

export const storedBlockSchema = z
  .object({ standing: jsonText(blockRecordSchema), version: z.number(), ...unsentShape })
  .transform(({ standing, version, unsentTo }) => ({ record: standing, version, isUnsent: unsentTo !== undefined }));
export type StoredBlock = z.output<typeof storedBlockSchema>;

export function readBlock(db: Database, scope: Scope): Promise<StoredBlock | undefined> {
  return db.read(keys.blockRecord(scope), storedBlockSchema);
}

/** A block record that is parsed only by `read`, so that a damaged one does not fail the rest of its page. */
export interface ListedBlock {
  license: string;
  read(): StoredBlock;
}

/** A listed record, unless it is damaged. It is for answers that one damaged record of another scope must not fail. */
export function recordIfReadable({ read }: ListedBlock): BlockRecord | undefined {
  const stored = tryParse(read);
  return stored instanceof UnreadableState ? undefined : stored.record;
}

/**
 * A page of the block records of all licenses or of one. `owners` narrows one license's to the scopes whose keys start
 * so, in that order. Records of recently lifted blocks are included.
 */
export function pageOfBlocks(
  db: Database,
  { license, owners = [""] }: { license?: string | undefined; owners?: string[] | undefined },
  options: PageOptions,
): Promise<StoredPage<ListedBlock>> {
  const own = license === undefined ? undefined : ranges.blockRecords(license);
  const where = own ? owners.map((owner) => ({ ...own, prefix: own.prefix + owner })) : ranges.allBlockRecords();
  return readPage(db, where, options, (item) => ({
    license: String(item.license),
    read: () => readItem(storedBlockSchema, item),
  }));
}

/** A delivered lift is kept this long, for a resync to send again. */
export const LIFT_KEPT_MS = 30 * DAY_MS;
/**
 * A block that was only monitored was never sent, so its lift needs no delivery, and its record can expire. It is kept
 * this long because delivery may be paused, with the lift of an earlier, real block of the same scope still unsent. If
 * the record expired first, that customer would stay blocked.
 */
const MONITORED_LIFT_KEPT_MS = 400 * DAY_MS;

export function blockActions({ head, now }: Draft, { before, after, resend, isAsDelivered }: BlockChange): Action[] {
  const { scope, block } = after;
  const mustBeSent = resend || (!isAsDelivered && (enforced(block) || enforced(before?.block)));
  const set = {
    standing: JSON.stringify(after),
    version: head.version,
    ttl: block || mustBeSent ? undefined : timeToLive(now + MONITORED_LIFT_KEPT_MS),
    ...dueAttributes("sweep", scope.license, block ? endOf(block) : undefined),
  };
  const actions: Action[] = [
    { at: keys.blockRecord(scope), edit: mustBeSent ? markUnsent("middleware", now, set) : { set } },
  ];
  if (scope.token !== undefined && isBlockedAtTms(before) !== isBlockedAtTms(after)) {
    actions.push(blockedByAction(scope.token, scope.license, isBlockedAtTms(after), now));
  }
  return actions;
}
