import type { Budget } from "../../base/clock.ts";
import { Refusal } from "../../base/refusal.ts";
import type { Deleted } from "../../contract/license-changes.ts";
import type { License } from "../../model/catalog/license.ts";
import type { Draft } from "../../model/commit/draft.ts";
import type { Head } from "../../model/commit/state.ts";
import type { LicenseView } from "../../model/commit/view.ts";
import {
  announceTombstone,
  checkDeletable,
  liftForGood,
  markDeleted,
  tombstoneOf,
} from "../../model/removal/tombstone.ts";
import { checkOverageStated } from "../../model/statements/stated.ts";
import { clientOf } from "../../model/usage/event.ts";
import { narrowness } from "../../model/usage/scope.ts";
import { ignoreUnreadable, TransientFault, UnreadableState } from "../../store/faults.ts";
import { type Current, loadCatalog, Superseded, UnknownLicense } from "../../store/license/catalogs.ts";
import { raiseBarrier } from "../../store/license/folds.ts";
import {
  type Deletion,
  deleteBookList,
  deleteCounters,
  deleteOwnItems,
  readBrokenHead,
  readDeletion,
  replaceForDeletion,
} from "../../store/removal/deletion.ts";
import { deleteHistory, dropLastLifts, pageOfRecords } from "../../store/removal/erasure.ts";
import { endJob, type JobOf, readJob } from "../../store/removal/jobs.ts";
import type { Core } from "../core.ts";
import { inCommits } from "../enforce/in-commits.ts";
import { rewriteParked } from "../parked.ts";
import { type Run, runStages, type Step } from "./stages.ts";

const MOST_RACES = 8;

export interface DeletionRequest {
  id: string;
  /** Delete it even if its head or its balances cannot be read, and so it cannot be ended or closed. */
  unreadable: boolean;
  by: string;
  budget: Budget;
}

/** Deletes a license, or resumes a deletion that was begun earlier. */
export async function deleteLicense(core: Core, request: DeletionRequest): Promise<Deleted> {
  const { id, by, budget } = request;
  await replaceBrokenHead(core, request);
  const stored = await readJob(core.db, id, "delete");
  const { head, license, tombstone } = await readDeletable(core, id);
  const clients = (license ?? tombstone)?.clientList.clients;
  if (!clients || !head.catalog) throw new UnknownLicense(id);
  const isAgreed = stored?.job.kind === "delete" && stored.job.catalog.blob === head.catalog.blob;
  if (license && !isAgreed) {
    checkDeletable(license, Math.max(core.clock.now(), head.at));
    await checkStatements(core, license, head, request);
  }
  const asked: JobOf<"delete"> = { kind: "delete", catalog: head.catalog, by };
  // If the license still exists, a stored job has either not begun or belongs to an earlier license of this id, so
  // start afresh.
  const job = !license && stored?.job.kind === "delete" ? stored.job : asked;
  const isOver = head.deleted?.isDone && !stored;
  const complete = isOver || (await runDeletion(core, { license: id, job, lease: stored?.lease, budget }));
  return { id, complete, blockedClients: clients };
}

/**
 * Replaces a damaged head with an empty one, since a deletion's commits need a readable head. An intact catalog is
 * kept, because it lists the clients to block.
 */
async function replaceBrokenHead({ catalogs, db }: Core, { id, unreadable, by }: DeletionRequest): Promise<void> {
  const broken = await readBrokenHead(db, id);
  if (!broken) return;
  if (!unreadable) {
    throw new Refusal(
      "not-deletable",
      `The head of license ${id} cannot be read, so its quotas may not be over. Restore it from a backup, or delete it whatever its quotas with --unreadable (?unreadable=true).`,
    );
  }
  const isIntact = broken.catalog && (await loadCatalog(db, id, broken.catalog).catch(ignoreUnreadable));
  const kept = isIntact ? broken.catalog : undefined;
  const catalog = kept ?? (await catalogs.save(tombstoneOf(id, []), "unreadable"));
  if (!(await replaceForDeletion(db, id, broken, { kind: "delete", catalog, by })))
    throw new TransientFault(`License ${id} is being changed by someone else.`);
  if (broken.catalog && !kept) await catalogs.discard(broken.catalog);
}

/**
 * Refuses if the catalog is damaged: without it, we know neither that the quotas are over nor which clients to block.
 */
async function readDeletable({ catalogs }: Core, id: string): Promise<Current> {
  try {
    return await catalogs.current(id);
  } catch (error) {
    if (!(error instanceof UnreadableState)) throw error;
    throw new Refusal("not-deletable", `${error.message} Put it again with its clients and no quota, then delete it.`);
  }
}

/** Refuses if the license has overage that its statements lack. Returns the version at which it had none. */
async function checkStatements(
  { ledger }: Core,
  license: License,
  head: Head,
  { unreadable }: Pick<DeletionRequest, "unreadable">,
): Promise<number> {
  if (head.statements === undefined) return head.version;
  const check = (view: LicenseView): number => {
    checkOverageStated(view);
    return view.head.version;
  };
  try {
    return await ledger.inspect(license.id, check, license);
  } catch (error) {
    if (!(error instanceof UnreadableState)) throw error;
    if (unreadable) return head.version;
    throw new Refusal(
      "not-deletable",
      `${error.message} So it may have overage that no statement has. Restore it from a backup, or delete it all the same with --unreadable (?unreadable=true).`,
    );
  }
}

export function runDeletion(core: Core, run: Run<JobOf<"delete">>): Promise<boolean> {
  const { db } = core;
  const { license, job } = run;
  const whileUnderWay =
    (step: (deletion: Deletion, cursor: string | undefined) => Promise<unknown>): Step =>
    async (cursor) => {
      const deletion = await readDeletion(db, license);
      return deletion && step(deletion, cursor);
    };
  return runStages(core, run, {
    close: () => leaveTombstone(core, license, job),
    // The first stage has dropped the journal. A fold that is still running would bring counters back, so it is barred
    // from writing.
    folds: whileUnderWay(({ mark }) => raiseBarrier(db, { license, mark: mark - 1 })),
    blocks: whileUnderWay((deletion, cursor) => liftBlocks(core, deletion, job.by, cursor)),
    items: whileUnderWay((deletion, cursor) => deleteOwnItems(db, deletion, cursor)),
    history: whileUnderWay((deletion, cursor) => deleteHistory(db, deletion, cursor)),
    counters: whileUnderWay((deletion, cursor) => deleteCounters(db, deletion, cursor)),
    books: whileUnderWay((deletion, cursor) => deleteBookList(db, deletion, cursor)),
    parked: whileUnderWay((deletion, cursor) => deleteParked(core, deletion, cursor)),
    finish: whileUnderWay((deletion) => finish(core, deletion, job.by)),
  });
}

/**
 * Replaces the license's catalog with a tombstone. From that commit on, the license no longer exists for any reader.
 */
async function leaveTombstone(core: Core, id: string, job: JobOf<"delete">, race = 0): Promise<void> {
  const { catalog, by } = job;
  const { head, license } = await core.catalogs.current(id);
  if (license && head.catalog?.blob === catalog.blob) {
    if (race === MOST_RACES) throw new TransientFault(`License ${id} is being changed by someone else.`);
    // A late event may have come since the deletion was agreed to. Damage was refused or allowed then.
    const checkedVersion = await checkStatements(core, license, head, { unreadable: true });
    const { clients } = license.clientList;
    await switchToTombstone(core, { license: id, clients, replaced: catalog, by, deletes: true, checkedVersion });
    return leaveTombstone(core, id, job, race + 1);
  }
  if (license)
    throw new Refusal("not-deletable", `License ${id} was changed as it was about to be deleted, and is kept.`);
  // An earlier run may have crashed after the commit and before it discarded the old catalog.
  if (head.catalog?.blob !== catalog.blob) await core.catalogs.discard(catalog);
}

async function liftBlocks(core: Core, { license, at }: Deletion, by: string, cursor?: string): Promise<string | null> {
  const { items, next } = await pageOfRecords(core.db, license, cursor);
  const others = items.filter(({ scope }) => narrowness(scope) > 0);
  await inCommits(core, {
    license,
    author: { by, why: "deletion" },
    evenIfDeleted: true,
    items: others,
    step(draft, some) {
      const { deleted } = draft.head;
      if (deleted?.at !== at || deleted.isDone) return false;
      for (const { scope, record } of some) liftForGood(draft, scope, record);
      return true;
    },
  });
  await dropLastLifts(
    core.db,
    others.map(({ scope }) => scope),
  );
  return next;
}

async function deleteParked(core: Core, { license, at }: Deletion, cursor?: string): Promise<string | null> {
  const { tombstone } = await core.catalogs.current(license);
  const { next } = await rewriteParked(core, cursor, {
    async row(row, { source, arrivedAt }) {
      const isOurs = source === "usage" && arrivedAt <= at && tombstone?.consumerOfClient.has(clientOf(row) ?? "");
      return isOurs ? undefined : row;
    },
  });
  return next;
}

/**
 * Marks the deletion as done, so that the id can be used again. The barrier comes first, or a stalled deletion could
 * remove the new license's items.
 */
async function finish({ db, ledger }: Core, deletion: Deletion, by: string): Promise<void> {
  await raiseBarrier(db, deletion);
  await ledger.transact({
    license: deletion.license,
    author: { by, why: "deletion" },
    evenIfDeleted: true,
    change({ head }) {
      if (head.deleted?.at === deletion.at) head.deleted = { ...head.deleted, isDone: true };
    },
  });
}

interface NewTombstone {
  license: string;
  clients: string[];
  /** The catalog revision to replace. If another is in force by now, nothing is changed. */
  replaced: NonNullable<Head["catalog"]>;
  by: string;
  /** True if this switch deletes the license, and false if it only shortens an existing tombstone. */
  deletes: boolean;
  /** A license that has statements is deleted only at this version, at which they had all of its overage. */
  checkedVersion?: number;
}

/**
 * Replaces a license's catalog with a tombstone, which keeps these clients blocked. Returns false if someone else
 * changed the catalog first.
 */
async function switchToTombstone(
  core: Core,
  { license, clients, replaced, by, deletes, checkedVersion }: NewTombstone,
): Promise<boolean> {
  const tombstone = tombstoneOf(license, clients);
  const catalog = await core.catalogs.save(tombstone, "deleted");
  const change = (draft: Draft): void => {
    // This must throw: if it only returned, the commit would still drop the journal.
    if (draft.head.catalog?.blob !== replaced.blob) throw new Superseded();
    const { statements, version } = draft.state.head;
    if (statements !== undefined && version !== checkedVersion) throw new Superseded();
    draft.head.revision++;
    draft.head.catalog = catalog;
    if (deletes) markDeleted(draft);
    announceTombstone(draft);
  };
  try {
    const foldStep = deletes ? "drop" : undefined;
    await core.ledger.transact({ license, author: { by, why: "deletion" }, catalog: tombstone, foldStep, change });
  } catch (error) {
    if (!(error instanceof Superseded)) throw error;
  }
  return core.catalogs.settleSwitch({ license, catalog, replaced });
}

/**
 * Takes the clients that other licenses now list off a deleted license's block. With `reclaim`, the tombstone also
 * takes back clients that an edit claimed but never listed, as after a crash.
 */
export async function unlistClaimedClients(
  core: Core,
  license: string,
  by: string,
  { reclaim = false } = {},
): Promise<void> {
  const { db, catalogs, clients } = core;
  for (let race = 0; race < MOST_RACES; race++) {
    // Read the job before the claims. A later claim rewrites the job, so `endJob` then fails and that claim is not
    // forgotten.
    const stored = await readJob(db, license, "release");
    if (!stored) return;
    const { head, tombstone } = await catalogs.current(license);
    if (tombstone && head.catalog) {
      const survey = await clients.survey(license, tombstone.clientList.clients, { isDeleted: true });
      const taken = new Set(survey.taken.map(({ client }) => client));
      const left = tombstone.clientList.clients.filter((client) => !taken.has(client));
      const change = { license, clients: left, replaced: head.catalog, by, deletes: false };
      if (taken.size > 0 && !(await switchToTombstone(core, change))) continue;
      if (survey.claims.length > 0 && !reclaim) return;
      if (!(await clients.claim(survey))) continue;
    }
    return endJob(db, license, stored.job, stored.lease);
  }
  throw new TransientFault(`The clients of deleted license ${license} are being claimed by someone else.`);
}
