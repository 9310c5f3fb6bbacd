import { LRUCache } from "lru-cache";
import pMap from "p-map";
import * as z from "zod";
import { groupBy } from "../../base/collections.ts";
import type { License } from "../../model/catalog/license.ts";
import type { Action } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import { keys } from "../dynamo/keys.ts";
import { TRANSACTION_ACTIONS } from "../dynamo/writer.ts";
import { jobAction } from "../removal/jobs.ts";
import type { Catalogs } from "./catalogs.ts";
import { parseHead, raiseRevision, type StoredHead } from "./heads.ts";

const claimSchema = z.object({ license: z.string() });

export interface ClientsLicense extends StoredHead {
  license: License;
}

/** What a license would have to do to get some clients. `taken` lists those that another license has in its catalog. */
export interface Survey {
  taken: { client: string; license: string }[];
  /** Groups of actions that claim the rest, to be written in order. */
  claims: Action[][];
  /** The deleted licenses from which `claims` takes clients. */
  deleted: string[];
}

export function claimAction(client: string, license: string): Action {
  return { at: keys.client(client), put: { license } };
}

/**
 * Each client has a claim, an item that names its license. A license claims a client before its catalog lists it, and
 * the claim counts only while the catalog does, so a crash leaves nothing to clean up. A listed client changes license
 * only in one transaction with both licenses' catalogs.
 */
export class Clients {
  // With `max`, the cache would allocate all of its room at every cold start.
  private readonly lastKnown = new LRUCache<string, string>({ maxSize: 200_000, sizeCalculation: () => 1 });

  constructor(
    private readonly db: Database,
    private readonly catalogs: Catalogs,
  ) {}

  /**
   * The license that claims this client. The caller must check that its catalog lists the client, and ask again with
   * `fresh` if not.
   */
  async claimant(client: string, fresh: boolean): Promise<string | undefined> {
    const known = fresh ? undefined : this.lastKnown.get(client);
    if (known !== undefined) return known;
    const license = (await this.db.read(keys.client(client), claimSchema))?.license;
    this.lastKnown.set(client, license);
    return license;
  }

  /** The license that has this client now, or the tombstone of a deleted one that still blocks it. */
  async licenseOf(client: string): Promise<ClientsLicense | undefined> {
    for (let id = await this.claimant(client, true); id !== undefined; ) {
      const { tombstone, license = tombstone, ...stored } = await this.catalogs.current(id);
      if (license?.consumerOfClient.has(client)) return { ...stored, license };
      // The client may have moved between our reads. It is unknown only if neither the claim nor the catalog has
      // changed since.
      const claimant = await this.isolatedClaimant(client);
      const { head } = parseHead(await this.db.getIsolated(keys.head(id)));
      if (claimant === id && head.revision === stored.head.revision) return undefined;
      id = claimant;
    }
    return undefined;
  }

  /**
   * Finds out which of these clients `license` can claim. A tombstone gives its clients up, unless `license` is deleted
   * too (`isDeleted`).
   */
  async survey(license: string, clients: string[], { isDeleted = false } = {}): Promise<Survey> {
    // Isolated reads are needed: if another license is taking one of our claims, a plain read could still show it as
    // ours.
    const claimants = await pMap(clients, (client) => this.isolatedClaimant(client), { concurrency: 1000 });
    const claimantOf = new Map(clients.map((client, index) => [client, claimants[index]]));
    const byClaimant = groupBy(clients, (client) => claimantOf.get(client));
    byClaimant.delete(license);
    const survey: Survey = { taken: [], claims: [], deleted: [] };
    for (const [claimant, claimed] of byClaimant) {
      const other = claimant === undefined ? undefined : await this.catalogs.current(claimant);
      const holder = other?.license ?? (isDeleted ? other?.tombstone : undefined);
      const free: Action[] = [];
      for (const client of claimed) {
        if (holder?.consumerOfClient.has(client)) survey.taken.push({ client, license: holder.id });
        else free.push({ ...claimAction(client, license), when: ["license", claimant] });
      }
      const tombstone = free.length > 0 ? other?.tombstone : undefined;
      if (tombstone) survey.deleted.push(tombstone.id);
      for (let round = 0; free.length > 0; round++) {
        const group = free.splice(0, TRANSACTION_ACTIONS - 2);
        if (tombstone) group.push(jobAction(tombstone.id, { kind: "release" }, this.db.clock.now()));
        // The other license may be in an edit that is about to list these clients. Raising its revision makes that edit
        // fail.
        if (claimant !== undefined && other) {
          group.push(raiseRevision(claimant, { ...other.head, revision: other.head.revision + round }));
        }
        survey.claims.push(group);
      }
    }
    return survey;
  }

  /** Writes a survey's claims. Returns false if someone else changed one of them first. */
  async claim({ claims }: Survey): Promise<boolean> {
    for (const group of claims) if (!(await this.db.tryWrite(...group))) return false;
    return true;
  }

  private async isolatedClaimant(client: string): Promise<string | undefined> {
    return (await this.db.readIsolated(keys.client(client), claimSchema))?.license;
  }
}
