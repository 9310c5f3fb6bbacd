import { isDeepStrictEqual } from "node:util";
import { type Budget, backOff } from "../base/clock.ts";
import { groupBy, isRepeat } from "../base/collections.ts";
import { digest } from "../base/digest.ts";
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
import { withoutClients } from "../model/edits/moves.ts";
import { gapsOf } from "../model/usage/books.ts";
import { scopeKey } from "../model/usage/scope.ts";
import { ignoreUnreadable, TransientFault } from "../store/faults.ts";
import { type CatalogSwitch, type Current, Superseded } from "../store/license/catalogs.ts";
import { claimAction, type Survey } from "../store/license/clients.ts";
import type { Transaction } from "../store/license/commit.ts";
import { readHead } from "../store/license/heads.ts";
import { commitJointly } from "../store/license/ledger.ts";
import { type Core, tryOrReport } from "./core.ts";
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

export interface Switch {
  license: License;
  previous: License | undefined;
  /** The head as it was before the edit claimed its clients. The switch fails if the revision has changed since. */
  head: Pick<Head, "revision" | "catalog">;
  /** What `adoptCatalog` says that the edit does to the usage. It goes into the history. */
  notes: string[];
}

/** The switch by which another license gives up `clients` to the edited one. */
export interface Giving extends Switch {
  clients: string[];
}

export interface SwitchOptions {
  by: string;
  onCommit: (draft: Draft) => void;
}

type Prepared = CatalogSwitch & { transaction: Transaction<void> };

function etagOf({ source }: License): string {
  return digest(JSON.stringify(source), 32);
}

/**
 * Puts a license's new definition in force. If `giving` is set, that license loses its clients in the same transaction.
 * Returns the new revision, or undefined if another edit came first or took one of the claimed clients.
 */
async function switchTo(
  core: Core,
  own: Switch,
  giving: Giving | undefined,
  { by, onCommit }: SwitchOptions,
): Promise<Switch["head"] | undefined> {
  const [ours, theirs] = await Promise.all([prepare(core, own, by), giving && prepare(core, giving, by)]);
  const claims = giving?.clients.map((client) => claimAction(client, own.license.id)) ?? [];
  let isCommitted = true;
  try {
    const { draft } = theirs
      ? await commitJointly(core, ours.transaction, theirs.transaction, claims)
      : await core.ledger.transact(ours.transaction);
    onCommit(draft);
  } catch (error) {
    if (!(error instanceof Superseded)) throw error;
    isCommitted = false;
  }
  const isSwitched = await core.catalogs.settleSwitch(ours, isCommitted);
  // Each license is checked by itself: the commit may have succeeded, and a later edit have replaced only one of the
  // two.
  if (theirs) await core.catalogs.settleSwitch(theirs, isSwitched);
  return isSwitched ? { revision: own.head.revision + 1, catalog: ours.catalog } : undefined;
}

async function prepare(core: Core, { license, previous, head, notes }: Switch, by: string): Promise<Prepared> {
  const catalog = await core.catalogs.save(license, etagOf(license));
  const changes = describeChanges(previous, license, notes);
  const clientsChanged = !isDeepStrictEqual(previous?.consumers, license.consumers);
  const needsReview = !changesOnlyNaming(previous, license);
  const change = (draft: Draft): void => {
    if (draft.head.revision !== head.revision) throw new Superseded();
    draft.head.revision++;
    draft.head.catalog = catalog;
    draft.head.deleted = undefined;
    draft.history.push({ type: "catalog", changes });
    adoptCatalog(draft, previous);
    if (needsReview) draft.startLicenseReview({ clientsChanged });
    draft.list({ announceClients: clientsChanged });
  };
  const transaction = { license: license.id, author: { by, why: "catalog" }, catalog: license, change };
  return { transaction, license: license.id, catalog, replaced: head.catalog };
}

/** Each client is one of a transaction's 100 items, and each of the two licenses' commits takes up to a dozen. */
const CLIENTS_PER_STEP = 70;

/**
 * Switches a license to a definition that takes clients from others, in steps that each leave every client in one
 * license. Returns the definition that it reached before time ran out or another edit came in between, or undefined
 * if it has changed nothing.
 */
async function switchTaking(
  core: Core,
  whole: Switch,
  taken: Survey["taken"],
  options: SwitchOptions & { budget: Budget },
): Promise<License | undefined> {
  if (taken.length === 0) return (await switchTo(core, whole, undefined, options)) && whole.license;
  const { budget } = options;
  const awaited = new Set(taken.map(({ client }) => client));
  let step = whole;
  let reached: License | undefined;
  for (const [giver, claims] of groupBy(taken, ({ license }) => license)) {
    while (claims.length > 0) {
      const clients = claims.splice(0, CLIENTS_PER_STEP).map(({ client }) => client);
      for (const client of clients) awaited.delete(client);
      const license = withoutClients(whole.license, awaited);
      const giving = await readGiving(core, giver, clients);
      const head = giving && (await switchTo(core, { ...step, license }, giving, options));
      if (!head) return reached;
      reached = license;
      if (budget() <= 0) return reached;
      step = { license, previous: license, head, notes: [] };
    }
    // The giver's blocks still list the clients that have left. They have moved already, so a failure here is only
    // reported.
    await tryOrReport(core, giver, () => runReview(core, giver, WHOLE_LICENSE, { budget }));
  }
  return reached;
}

/** Returns undefined if the giver no longer has all of these clients. */
async function readGiving({ catalogs }: Core, giver: string, clients: string[]): Promise<Giving | undefined> {
  const { head, license: previous } = await catalogs.current(giver);
  if (!previous || !clients.every((client) => previous.consumerOfClient.has(client))) return undefined;
  return { license: withoutClients(previous, new Set(clients)), previous, head, notes: [], clients };
}
