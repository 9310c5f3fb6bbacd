import type { Draft } from "../../model/commit/draft.ts";
import type { Head } from "../../model/commit/state.ts";
import { announceRemains, markDeleted, remainsOf } from "../../model/leaving/remains.ts";
import { TransientFault } from "../../store/faults.ts";
import { endJob, readJob } from "../../store/leaving/jobs.ts";
import { Superseded } from "../../store/license/catalogs.ts";
import type { Core } from "../core.ts";

interface NewRemains {
  license: string;
  clients: string[];
  /** The switch is made only from this revision. */
  replaces: NonNullable<Head["catalog"]>;
  by: string;
  /** The license is not deleted yet. */
  deletes: boolean;
}

/** Makes a license's catalog the remains that block these clients. False if someone else changed it first. */
export async function switchToRemains(
  core: Core,
  { license, clients, replaces, by, deletes }: NewRemains,
): Promise<boolean> {
  const remains = remainsOf(license, clients);
  const catalog = await core.catalogs.save(remains, "deleted");
  const change = (draft: Draft): void => {
    // Returning would not do: the journal would still be dropped.
    if (draft.head.catalog?.blob !== replaces.blob) throw new Superseded();
    draft.head.revision++;
    draft.head.catalog = catalog;
    if (deletes) markDeleted(draft);
    announceRemains(draft);
  };
  try {
    const foldStep = deletes ? "drop" : undefined;
    await core.ledger.transact({ license, author: { by, why: "deletion" }, catalog: remains, foldStep, change });
  } catch (error) {
    if (!(error instanceof Superseded)) throw error;
  }
  const switched = await core.catalogs.isInForce(license, catalog);
  await core.catalogs.discard(switched ? replaces : catalog);
  return switched;
}

const RELEASE_RACES = 8;

/**
 * Takes the clients that other licenses now list off a deleted license's block. With `reclaim`, it also takes back the
 * claims of edits that never came to list theirs.
 */
export async function releaseClients(core: Core, license: string, by: string, { reclaim = false } = {}): Promise<void> {
  const { db, catalogs, clients } = core;
  for (let race = 0; race < RELEASE_RACES; race++) {
    // Read first: a claim that comes after it writes the job anew, and so is not forgotten.
    const stored = await readJob(db, license, "release");
    if (!stored) return;
    const { head, remains } = await catalogs.current(license);
    if (remains && head.catalog) {
      const survey = await clients.survey(license, remains.audience.clients, { isDeleted: true });
      const taken = new Set(survey.taken.map(({ client }) => client));
      const left = remains.audience.clients.filter((client) => !taken.has(client));
      const change = { license, clients: left, replaces: head.catalog, by, deletes: false };
      if (taken.size > 0 && !(await switchToRemains(core, change))) continue;
      if (survey.claims.length > 0 && !reclaim) return;
      if (!(await clients.claim(survey))) continue;
    }
    return endJob(db, license, stored.job, stored.turn);
  }
  throw new TransientFault(`The clients of deleted license ${license} are being claimed by someone else.`);
}
