import { type Budget, backOff } from "../base/clock.ts";
import { isRepeat } from "../base/collections.ts";
import type { Fields } from "../base/fields.ts";
import { Refusal } from "../base/refusal.ts";
import { iso } from "../base/time.ts";
import type { Edited } from "../contract/license-changes.ts";
import { compareForce } from "../model/blocks/block.ts";
import { decide } from "../model/blocks/decide.ts";
import { claimFaults, licenseFaults } from "../model/catalog/faults.ts";
import { compileLicense, gapsBetweenQuotas, type License } from "../model/catalog/license.ts";
import { invalidLicense } from "../model/catalog/sizes.ts";
import type { Draft } from "../model/commit/draft.ts";
import { type Head, WHOLE_LICENSE } from "../model/commit/state.ts";
import type { LicenseView } from "../model/commit/view.ts";
import { adoptCatalog } from "../model/edits/adopt.ts";
import { changesOnlyNaming, describeChanges } from "../model/edits/diff.ts";
import { gapsOf } from "../model/usage/books.ts";
import { scopeKey } from "../model/usage/scope.ts";
import { ignoreUnreadable, TransientFault } from "../store/faults.ts";
import type { Current } from "../store/license/catalogs.ts";
import { readHead } from "../store/license/heads.ts";
import { etagOf, switchTaking } from "./catalog-switch.ts";
import type { Core } from "./core.ts";
import { reviewPages, runReview } from "./enforce/reviews.ts";
import { dropLinksOfFormerConsumers } from "./links/links.ts";
import { unlistClaimedClients } from "./removal/delete.ts";

const EDIT_RACES = 8;

export interface Edit {
  source: Fields;
  by: string;
  /** Refuse unless the stored license has one of these ETags; "*" is any. */
  ifMatch: string[] | undefined;
  /** Refuse if the stored license has one of these ETags. */
  ifNoneMatch: string[] | undefined;
  dryRun: boolean;
  /** Take over clients that belong to other licenses. Without this, such an edit is refused. */
  takeClients: boolean;
  budget: Budget;
}

/** Switches a license to a new definition in one commit, then raises and lifts its blocks to match. */
export async function putLicense(core: Core, edit: Edit): Promise<Edited> {
  const faults = licenseFaults(edit.source);
  if (faults.length > 0) throw invalidLicense(faults);
  const license = compileLicense(edit.source);
  const etag = etagOf(license);
  for (let race = 0; race < EDIT_RACES; race++) {
    const { head, license: previous } = await readCurrent(core, license.id);
    const storedEtag = checkEditable(license.id, head, edit);
    const added = license.clientList.clients.filter((client) => !previous?.consumerOfClient.has(client));
    const survey = await core.clients.survey(license.id, added);
    // Try the edit without committing it, so that an edit which the usage forbids is refused before it claims a client.
    // If another edit has landed since, `previous` is out of date, and comparing with it could refuse a harmless edit.
    const tryEdit = (draft: Draft): string[] | undefined =>
      draft.head.revision > head.revision ? undefined : adoptCatalog(draft, previous);
    const notes = await core.ledger.tryOut(license.id, tryEdit, license);
    if (!notes) continue;
    const changes = describeChanges(previous, license, notes);
    const effects = new Effects();
    const unassigned = (draft: Draft): Edited["unassigned"] => {
      if (edit.dryRun) adoptCatalog(draft, previous);
      return unassignedUsage(draft);
    };
    const report = async (complete: boolean): Promise<Edited> => ({
      id: license.id,
      etag,
      changes,
      complete,
      claimed: survey.taken,
      removedClients: previous?.clientList.clients.filter((client) => !license.consumerOfClient.has(client)) ?? [],
      ...effects.lists,
      gaps: gapsBetweenQuotas(license),
      unassigned: await core.ledger.tryOut(license.id, unassigned, license),
    });
    if (edit.dryRun) return report(await preview(core, license, previous, effects, edit.budget));
    if (survey.taken.length > 0 && !edit.takeClients) {
      const claimed = claimFaults(license, survey.taken);
      throw new Refusal("client-claimed", "A client belongs to one license, so nothing was changed.", claimed);
    }
    const options = { by: edit.by, budget: edit.budget, onCommit: (draft: Draft): void => effects.note(draft) };
    const claimAndSwitch = async (): Promise<License | undefined> => {
      if (!(await core.clients.claim(survey))) return undefined;
      await dropLinksOfFormerConsumers(core, { head, license: previous }, license);
      return switchTaking(core, { license, previous, head, notes }, survey.taken, options);
    };
    const isStored = previous !== undefined && storedEtag === etag;
    const reached = isStored ? license : await claimAndSwitch();
    if (reached) {
      for (const deleted of survey.deleted) await unlistClaimedClients(core, deleted, edit.by);
      if (reached !== license) return { ...(await report(false)), etag: etagOf(reached) };
      return report(await runReview(core, license.id, WHOLE_LICENSE, options));
    }
    await backOff(core.clock, race + 2);
  }
  throw new TransientFault(`License ${license.id} or its clients are being changed by someone else.`);
}

/** Refuses the edit if its preconditions fail. Returns the stored license's ETag, if there is one. */
function checkEditable(id: string, { deleted, catalog }: Head, { ifMatch, ifNoneMatch }: Edit): string | undefined {
  if (deleted && !deleted.isDone)
    throw new Refusal("being-deleted", `License ${id} is still being deleted. Put it again when that is done.`);
  const etag = deleted ? undefined : catalog?.etag;
  const matches = (tag: string): boolean => etag !== undefined && (tag === etag || tag === "*");
  if (ifMatch && !ifMatch.some(matches))
    throw new Refusal("stale-etag", `License ${id} has changed since it was read.`);
  if (ifNoneMatch?.some(matches)) throw new Refusal("license-exists", `License ${id} exists already.`);
  return etag;
}

/** Treats a damaged definition as none, so that putting the license again can mend it. */
async function readCurrent({ catalogs, db }: Core, id: string): Promise<Current> {
  const current = await catalogs.current(id).catch(ignoreUnreadable);
  return current ?? { ...(await readHead(db, id)), license: undefined };
}

const MOST_BLOCKS_LISTED = 200;

/** Collects the blocks that an edit raises, changes and lifts. */
class Effects {
  private readonly seen = new Set<string>();
  readonly lists: Pick<Edited, "raised" | "changed" | "lifted"> = {
    raised: { count: 0, blocks: [] },
    changed: { count: 0, blocks: [] },
    lifted: { count: 0, blocks: [] },
  };

  note({ history, blockChanges }: Draft): void {
    for (const entry of history) {
      if (!("block" in entry)) continue;
      const key = scopeKey(entry.scope);
      if (isRepeat(this.seen, key)) continue;
      const old = blockChanges.get(key)?.before?.block;
      // A block that goes from monitored to enforced starts to refuse calls, so `--fail-on block` must see it as
      // raised.
      const isRaised = !old || compareForce(entry.block, old) < 0;
      const list = this.lists[entry.type === "block-lifted" ? "lifted" : isRaised ? "raised" : "changed"];
      if (++list.count <= MOST_BLOCKS_LISTED) list.blocks.push(entry.block);
    }
  }
}

/** Adds to `effects` what the edit would do to the blocks, and commits nothing. Returns false if time ran out. */
async function preview(
  core: Core,
  catalog: License,
  previous: License | undefined,
  effects: Effects,
  budget: Budget,
): Promise<boolean> {
  if (changesOnlyNaming(previous, catalog)) return true;
  const adopt = (draft: Draft): void => void adoptCatalog(draft, previous);
  for await (const { toReview, next } of reviewPages(core, {
    license: catalog.id,
    token: WHOLE_LICENSE,
    proposal: { catalog, adopt },
  })) {
    const decideAll = (draft: Draft): Draft => {
      adopt(draft);
      for (const { scope, onlyRaise } of toReview) decide(draft, scope, { onlyRaise });
      return draft;
    };
    effects.note(await core.ledger.tryOut(catalog.id, decideAll, catalog));
    if (next !== undefined && budget() <= 0) return false;
  }
  return true;
}

/** The usage that falls outside every quota of the view's catalog. */
export function unassignedUsage(view: LicenseView): Edited["unassigned"] {
  return gapsOf(view)
    .toSorted((a, b) => a.first - b.first)
    .map(({ book, first, last }) => ({
      first: iso(first),
      last: iso(last),
      used: view.totals({ license: view.license.id }, { names: [book] }),
    }));
}
