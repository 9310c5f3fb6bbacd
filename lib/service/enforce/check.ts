import { LRUCache } from "lru-cache";
import { distinctBy } from "../../base/collections.ts";
import type { Fields } from "../../base/fields.ts";
import { Refusal } from "../../base/refusal.ts";
import { type Block, candidate, type Verdict, verdict, withoutNote } from "../../model/blocks/block.ts";
import { blockedKinds, mayBeBlocked } from "../../model/blocks/kinds.ts";
import { keyedScope } from "../../model/catalog/key.ts";
import { type License, place, withClients } from "../../model/catalog/license.ts";
import type { Head } from "../../model/commit/state.ts";
import type { Call } from "../../model/usage/event.ts";
import { type Scope, scopeKey } from "../../model/usage/scope.ts";
import { readBlock, type StoredBlock } from "../../store/license/block-records.ts";
import type { ClientsLicense } from "../../store/license/clients.ts";
import type { Core } from "../core.ts";

export type LicenseAndHead = Pick<ClientsLicense, "license" | "head">;

export async function licenseOfClient({ clients }: Core, client: string): Promise<ClientsLicense> {
  const found = await clients.licenseOf(client);
  if (!found) throw new Refusal("unknown-client", `No license lists client ${client}.`);
  return found;
}

/**
 * Answers whether a call may go ahead. In a warm function that takes one round of reads: the license's head and the
 * call's blocks.
 */
export class Checker {
  private readonly lastKnown = new LRUCache<string, { license: WeakRef<License>; head: Head }>({ max: 200_000 });

  constructor(private readonly core: Core) {}

  async check(call: Call, fields: Fields): Promise<Verdict> {
    const { read } = await this.alongsideHead(call.client, (current) =>
      readVerdict(this.core, current, scopesOfCall(current, call, fields)),
    );
    return read;
  }

  /**
   * Runs `readBy` on the client's last known license while the head is read, which saves a round trip. It runs again if
   * the head shows a new catalog, or a kind of block that the first run did not look for.
   */
  async alongsideHead<T>(
    client: string,
    readBy: (known: LicenseAndHead) => Promise<T>,
  ): Promise<{ current: ClientsLicense; read: T }> {
    const { core } = this;
    const known = this.lastKnown.get(client);
    const license = known?.license.deref();
    if (known && license) {
      const [read, current] = await Promise.all([
        readBy({ license, head: known.head }),
        core.catalogs.current(license.id),
      ]);
      const hasNewKinds = (blockedKinds(current.head) & ~blockedKinds(known.head)) !== 0;
      this.lastKnown.set(client, { ...known, head: current.head });
      if (current.license === license && !hasNewKinds) return { current: { ...current, license }, read };
    }
    const current = await licenseOfClient(core, client);
    this.lastKnown.set(client, { license: new WeakRef(current.license), head: current.head });
    return { current, read: await readBy(current) };
  }
}

/** The scopes that a call counts in, each also with the key (such as the user) of every `per` limit of the license. */
export function scopesOfCall({ license, head }: LicenseAndHead, call: Call, fields: Fields): Scope[] {
  const candidates = place(license, call).scopes.flatMap((scope) => [
    scope,
    ...license.pers.map((per) => keyedScope(head.keyLineages, scope, per, fields)),
  ]);
  // Two limits can share a key.
  return distinctBy(candidates, scopeKey);
}

export async function readVerdict(
  { db, clock }: Core,
  { license, head }: LicenseAndHead,
  scopes: Scope[],
): Promise<Verdict> {
  const toRead = scopes.filter((scope) => mayBeBlocked(head, scope));
  return verdictOf(license, await Promise.all(toRead.map((scope) => readBlock(db, scope))), clock.now());
}

export function verdictOf(license: License, records: (StoredBlock | undefined)[], now: number): Verdict {
  const blocks = records.flatMap((stored): Block[] =>
    stored?.record.block ? [withClients(withoutNote(stored.record.block), license)] : [],
  );
  return verdict(blocks.map(candidate), now);
}
