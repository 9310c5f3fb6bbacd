import pMap from "p-map";
import { entryOf, groupBy } from "../../base/collections.ts";
import type { License } from "../../model/catalog/license.ts";
import type { Rejection } from "../../model/usage/event.ts";
import { TransientFault } from "../../store/faults.ts";
import type { Core } from "../core.ts";
import { conclude, type Entry, fail, undecided } from "./entries.ts";

const UNKNOWN_CLIENT: Rejection = { reason: "unknown-client", detail: "no license lists this client" };
const CLIENTS_AT_ONCE = 1000;

/** Gives each entry its client's license, or rejects it. The commit's fence catches a stale answer from the cache. */
export async function route(core: Core, entries: Entry[], mayUseCache: boolean): Promise<void> {
  for (const entry of entries) entry.license = undefined;
  if (mayUseCache) await findLicenses(core, entries, false);
  // Only the table can say that a client is unknown.
  const unrouted = (): Entry[] => undecided(entries).filter(({ license }) => !license);
  await findLicenses(core, unrouted(), true);
  conclude(unrouted(), UNKNOWN_CLIENT);
}

async function findLicenses(core: Core, entries: Entry[], fresh: boolean): Promise<void> {
  const licenses = new Map<string, Promise<License | undefined>>();
  const readOnce = (id: string): Promise<License | undefined> =>
    entryOf(licenses, id, () => core.ledger.license(id, fresh));
  const find = async ([client, own]: [string, Entry[]]): Promise<void> => {
    let claimant: string | undefined;
    try {
      claimant = await core.clients.claimant(client, fresh);
      // A client with no claim is never cached, so this answer was the table's.
      if (claimant === undefined) return conclude(own, UNKNOWN_CLIENT);
      let license = await readOnce(claimant);
      if (!license?.consumerOfClient.has(client)) license = fresh ? await licenseAfterMove(core, client) : undefined;
      for (const entry of own) entry.license = license;
    } catch (error) {
      if (fresh || error instanceof TransientFault) fail(core, claimant, own, error);
    }
  };
  await pMap(
    groupBy(entries, ({ event }) => event.client),
    find,
    { concurrency: CLIENTS_AT_ONCE },
  );
}

/** A client that its claimant does not list may have moved since the claim was read. */
async function licenseAfterMove({ clients }: Core, client: string): Promise<License | undefined> {
  const found = await clients.licenseOf(client);
  return found?.head.deleted ? undefined : found?.license;
}
