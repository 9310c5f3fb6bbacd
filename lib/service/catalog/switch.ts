import { isDeepStrictEqual } from "node:util";
import { digest } from "../../base/digest.ts";
import { describeChanges } from "../../model/catalog/diff.ts";
import type { License } from "../../model/catalog/license.ts";
import { adoptCatalog } from "../../model/commit/adopt.ts";
import type { Draft } from "../../model/commit/draft.ts";
import type { Head } from "../../model/commit/state.ts";
import { Superseded } from "../../store/license/catalogs.ts";
import { claimAction } from "../../store/license/clients.ts";
import { commitJointly } from "../../store/license/joint-commit.ts";
import type { Transaction } from "../../store/license/transaction.ts";
import type { Core } from "../core.ts";

export interface Switch {
  license: License;
  previous: License | undefined;
  /** As it was before the clients were claimed. */
  head: Pick<Head, "revision" | "catalog">;
  /** For the history, from `adoptCatalog`. */
  notes: string[];
}

/** Another license's switch, by which it gives up these clients. */
export interface Giving extends Switch {
  clients: string[];
}

export interface SwitchOptions {
  by: string;
  onCommit: (draft: Draft) => void;
}

interface Prepared {
  transaction: Transaction<void>;
  catalog: NonNullable<Head["catalog"]>;
  replaced: Head["catalog"];
}

export function etagOf({ source }: License): string {
  return digest(JSON.stringify(source), 32);
}

/**
 * Puts a license's new definition in force, in one transaction with that of the license which gives it clients.
 * Returns where its head then stands, or undefined if another edit, or the loss of a claim, came in between.
 */
export async function switchTo(
  core: Core,
  own: Switch,
  giving: Giving | undefined,
  { by, onCommit }: SwitchOptions,
): Promise<Switch["head"] | undefined> {
  const [ours, theirs] = await Promise.all([prepare(core, own, by), giving && prepare(core, giving, by)]);
  const claims = giving?.clients.map((client) => claimAction(client, own.license.id)) ?? [];
  let isSwitched = true;
  try {
    const { draft } = theirs
      ? await commitJointly(core, ours.transaction, theirs.transaction, claims)
      : await core.ledger.transact(ours.transaction);
    onCommit(draft);
  } catch (error) {
    if (!(error instanceof Superseded)) throw error;
    isSwitched = await isInForce(core, ours);
  }
  await discardUnused(core, ours, isSwitched);
  // Our commit may have gone through and been replaced since, in one license and not in the other.
  if (theirs) await discardUnused(core, theirs, isSwitched || (await isInForce(core, theirs)));
  return isSwitched ? { revision: own.head.revision + 1, catalog: ours.catalog } : undefined;
}

async function prepare(core: Core, { license, previous, head, notes }: Switch, by: string): Promise<Prepared> {
  const catalog = await core.catalogs.save(license, etagOf(license));
  const changes = describeChanges(previous, license, notes);
  const clientsChanged = !isDeepStrictEqual(previous?.consumers, license.consumers);
  const change = (draft: Draft): void => {
    if (draft.head.revision !== head.revision) throw new Superseded();
    draft.head.revision++;
    draft.head.catalog = catalog;
    draft.head.deleted = undefined;
    draft.history.push({ type: "catalog", changes });
    adoptCatalog(draft, previous);
    draft.startLicenseReview({ clientsChanged });
    draft.list({ announceClients: clientsChanged });
  };
  const transaction = { license: license.id, author: { by, why: "catalog" }, catalog: license, change };
  return { transaction, catalog, replaced: head.catalog };
}

function isInForce({ catalogs }: Core, { transaction, catalog }: Prepared): Promise<boolean> {
  return catalogs.isInForce(transaction.license, catalog);
}

async function discardUnused({ catalogs }: Core, { catalog, replaced }: Prepared, isSwitched: boolean): Promise<void> {
  const unused = isSwitched ? replaced : catalog;
  if (unused) await catalogs.discard(unused);
}
