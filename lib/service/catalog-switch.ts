import { isDeepStrictEqual } from "node:util";
import type { Budget } from "../base/clock.ts";
import { groupBy } from "../base/collections.ts";
import { digest } from "../base/digest.ts";
import type { License } from "../model/catalog/license.ts";
import type { Draft } from "../model/commit/draft.ts";
import { type Head, WHOLE_LICENSE } from "../model/commit/state.ts";
import { adoptCatalog } from "../model/edits/adopt.ts";
import { changesOnlyNaming, describeChanges } from "../model/edits/diff.ts";
import { withoutClients } from "../model/edits/moves.ts";
import { type CatalogSwitch, Superseded } from "../store/license/catalogs.ts";
import { claimAction, type Survey } from "../store/license/clients.ts";
import type { Transaction } from "../store/license/commit.ts";
import { commitJointly } from "../store/license/ledger.ts";
import { type Core, tryOrReport } from "./core.ts";
import { runReview } from "./enforce/reviews.ts";

interface Switch {
  license: License;
  previous: License | undefined;
  /** The head as it was before the edit claimed its clients. The switch fails if the revision has changed since. */
  head: Pick<Head, "revision" | "catalog">;
  /** What `adoptCatalog` says that the edit does to the usage. It goes into the history. */
  notes: string[];
}

/** The switch by which another license gives up `clients` to the edited one. */
interface Giving extends Switch {
  clients: string[];
}

interface SwitchOptions {
  by: string;
  onCommit: (draft: Draft) => void;
}

type Prepared = CatalogSwitch & { transaction: Transaction<void> };

export function etagOf({ source }: License): string {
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
export async function switchTaking(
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
