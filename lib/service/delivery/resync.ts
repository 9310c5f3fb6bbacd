import pMap from "p-map";
import { groupBy } from "../../base/collections.ts";
import type { Unreadable } from "../../contract/lists.ts";
import type { Receiver } from "../../contract/receivers.ts";
import { distrust } from "../../model/blocks/tms.ts";
import type { Draft } from "../../model/commit/draft.ts";
import { announceTombstone } from "../../model/removal/tombstone.ts";
import { type OutboxContent, pageOfContents } from "../../store/delivery/middleware.ts";
import { pageOfTokens, updateToken } from "../../store/delivery/tokens.ts";
import { JOURNALS_AT_ONCE } from "../../store/license/journal.ts";
import type { PageOptions } from "../../store/paging.ts";
import { type Core, Skipped } from "../core.ts";
import { inCommits } from "../enforce/in-commits.ts";

const PAGE_ITEMS = 500;

export interface Resynced {
  queued: number;
  next: string | null;
  unreadable?: Unreadable[] | undefined;
}

/** Marks one page of what a receiver should know as unsent, so that it is sent again. */
export async function resync(
  core: Core,
  receiver: Receiver,
  cursor: string | undefined,
  by: string,
): Promise<Resynced> {
  const skipped = new Skipped(core);
  const options = { cursor, size: PAGE_ITEMS };
  const page = await (receiver === "tms"
    ? resyncTms(core, options, skipped)
    : resyncMiddleware(core, options, skipped, by));
  return { ...page, unreadable: skipped.unreadable };
}

/** A token that we have never written to, and do not block, is left alone. */
async function resyncTms({ db }: Core, options: PageOptions, skipped: Skipped): Promise<Resynced> {
  const { items, next } = await pageOfTokens(db, options);
  const updated = await pMap(items, ({ token, read }) =>
    skipped.attempt(undefined, () => updateToken(db, token, distrust, read())),
  );
  return { queued: updated.filter(Boolean).length, next };
}

/**
 * Sends each item again under a new version. After a table restore, the middleware would ignore the old versions as
 * stale.
 */
async function resyncMiddleware(core: Core, options: PageOptions, skipped: Skipped, by: string): Promise<Resynced> {
  const { items, next } = await pageOfContents(core.db, options);
  let queued = 0;
  const resend = async ([license, own]: [string, typeof items]): Promise<void> => {
    const readable = await Promise.all(own.map(({ read }) => skipped.attempt(license, async () => read())));
    const contents = readable.filter((each) => each !== undefined);
    const step = (draft: Draft, some: OutboxContent[]): undefined => {
      for (const each of some) {
        if (each.kind !== "block") draft.list({ announceClients: true });
        // Releases up to 0.3.0 worded a deleted license's block as if it would be renewed, so the block is written
        // anew.
        else if (draft.head.deleted?.isDone && each.record.block) announceTombstone(draft);
        else draft.resend(each.record.scope);
      }
    };
    const work = { license, author: { by, why: "resync" }, items: contents, step, evenIfDeleted: true };
    if (await skipped.attempt(license, () => inCommits(core, work))) queued += contents.length;
  };
  const byLicense = groupBy(items, ({ license }) => license);
  await pMap(byLicense, resend, { concurrency: JOURNALS_AT_ONCE });
  return { queued, next };
}
