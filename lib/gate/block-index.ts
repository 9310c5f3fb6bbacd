import { isDeepStrictEqual } from "node:util";
import { entryOf } from "../base/collections.ts";
import type { Fields } from "../base/fields.ts";
import type { LicenseClients } from "../contract/gate-messages.ts";
import { type Block, type Candidate, candidate } from "../model/blocks/block.ts";
import { matchesGroup } from "../model/catalog/groups.ts";
import { keyValue, type Per, perId } from "../model/catalog/key.ts";
import { LICENSE_KEY, ownerKey, type Scope } from "../model/usage/scope.ts";

export interface Link<T> {
  value: T;
  next: Link<T> | undefined;
}

/**
 * A map from a name to a linked list. Nearly every list has one value, which is quicker to reach in a link than in an
 * array.
 */
class Chains<T> {
  private readonly heads = new Map<string, Link<T>>();

  first(name: string): Link<T> | undefined {
    return this.heads.get(name);
  }

  add(name: string, value: T): void {
    this.heads.set(name, { value, next: this.heads.get(name) });
  }

  remove(name: string, isUnwanted: (value: T) => boolean): void {
    const first = this.heads.get(name);
    this.heads.delete(name);
    for (let link = first; link; link = link.next) if (!isUnwanted(link.value)) this.add(name, link.value);
  }
}

/** The blocks of one owner, which is a license, a consumer or a token. */
class OwnerBlocks {
  private whole: Candidate | undefined;
  /** The blocks of single values of a field, such as one end user. The outer map is keyed by `perId`. */
  private keyed: Map<string, { per: Per; byValue: Map<string, Candidate> }> | undefined;
  private byNexus: Map<string, OwnerBlocks> | undefined;
  private byGroup: Map<string, OwnerBlocks> | undefined;

  set({ nexus, group, key }: Pick<Scope, "nexus" | "group" | "key">, block: Candidate | undefined): void {
    if (nexus !== undefined) {
      this.byNexus = setUnder(this.byNexus, nexus, key, block);
    } else if (group !== undefined) {
      this.byGroup = setUnder(this.byGroup, group, key, block);
    } else if (key) {
      this.keyed ??= new Map();
      const { byValue } = entryOf(this.keyed, perId(key), () => ({ per: key, byValue: new Map() }));
      if (block) byValue.set(key.value, block);
      else byValue.delete(key.value);
      if (byValue.size === 0) this.keyed.delete(perId(key));
    } else this.whole = block;
  }

  isEmpty(): boolean {
    return !this.whole && !this.keyed?.size && !this.byNexus && !this.byGroup;
  }

  /** Adds the blocks that bind a call to `found`. */
  collect(nexus: string | undefined, fields: Fields, found: Candidate[]): void {
    if (this.whole) found.push(this.whole);
    if (nexus !== undefined) this.byNexus?.get(nexus)?.collect(undefined, fields, found);
    if (nexus !== undefined && this.byGroup) collectOfGroups(this.byGroup, nexus, fields, found);
    if (!this.keyed) return;
    for (const { per, byValue } of this.keyed.values()) {
      const block = byValue.get(keyValue(per, fields));
      if (block) found.push(block);
    }
  }
}

/** Sets or clears a block of one nexus or group. Returns the updated map, or undefined if it is now empty. */
function setUnder(
  known: Map<string, OwnerBlocks> | undefined,
  name: string,
  key: Scope["key"],
  block: Candidate | undefined,
): Map<string, OwnerBlocks> | undefined {
  const byName = known ?? new Map<string, OwnerBlocks>();
  const blocks = entryOf(byName, name, () => new OwnerBlocks());
  blocks.set({ key }, block);
  if (blocks.isEmpty()) byName.delete(name);
  return byName.size > 0 ? byName : undefined;
}

/**
 * Matches the nexus against each block's own patterns. While a group is being edited, its blocks may differ in them.
 */
function collectOfGroups(byGroup: Map<string, OwnerBlocks>, nexus: string, fields: Fields, found: Candidate[]): void {
  const onAnyGroup: Candidate[] = [];
  for (const blocks of byGroup.values()) blocks.collect(undefined, fields, onAnyGroup);
  for (const each of onAnyGroup) if (matchesGroup(each.block.nexuses ?? [], nexus)) found.push(each);
}

/** The blocks and clients of one license. Both maps are keyed by `ownerKey`. */
interface LicenseEntry {
  /** The license's clients, or undefined until a snapshot or a message has listed them. */
  clients: string[] | undefined;
  /** The blocks that say whom they bind: those of a token, and those that list their clients. */
  named: Map<string, NamedOwner>;
  /** The license's and its consumers' blocks that list no clients. A call finds them through its `Membership`. */
  unlisted: Map<string, OwnerBlocks>;
}

/** Says that a client belongs to a license. A client that is moving between licenses may have two for a moment. */
interface Membership {
  license: LicenseEntry;
  consumerKey: string;
  masterTokens: Set<string> | undefined;
}

/** An owner's blocks, with the names that they are indexed under: the token, or the clients of the newest block. */
class NamedOwner extends OwnerBlocks {
  names: string[] = [];
  version = -1;

  constructor(readonly license: LicenseEntry) {
    super();
  }
}

/** An index that finds a call's blocks in a few look-ups, however many blocks there are. */
export class BlockIndex {
  private readonly licenses = new Map<string, LicenseEntry>();
  /** The licenses that have `unlisted` blocks. The set is usually empty, and then each call skips a look-up. */
  private readonly withUnlisted = new Set<LicenseEntry>();
  private readonly memberships = new Chains<Membership>();
  private readonly byClient = new Chains<NamedOwner>();
  private readonly byToken = new Chains<NamedOwner>();

  set(scope: Scope, block: Block | null, version = 0): void {
    const license = this.license(scope.license);
    // A scope's new block may list its clients when the old one did not, or the reverse, so both maps are updated.
    const isNamed = scope.token !== undefined || block?.clients !== undefined;
    this.setNamed(license, scope, isNamed ? block : null, version);
    this.setUnlisted(license, scope, isNamed ? null : block);
  }

  setConsumers(id: string, consumers: LicenseClients["consumers"]): void {
    const license = this.license(id);
    for (const client of license.clients ?? []) this.memberships.remove(client, (each) => each.license === license);
    license.clients = consumers.flatMap((consumer) => consumer.clients);
    for (const { id: consumer, clients, masterTokens } of consumers) {
      const masters = masterTokens.length > 0 ? new Set(masterTokens) : undefined;
      const membership = { license, consumerKey: ownerKey({ consumer }), masterTokens: masters };
      for (const client of clients) this.memberships.add(client, membership);
    }
  }

  knows(client: string): boolean {
    return this.memberships.first(client) !== undefined;
  }

  find(client: string, token: string | undefined, nexus: string | undefined, fields: Fields): Candidate[] {
    const found: Candidate[] = [];
    for (let link = this.byClient.first(client); link; link = link.next) link.value.collect(nexus, fields, found);
    if (this.withUnlisted.size > 0) this.collectUnlisted(client, nexus, fields, found);
    if (token === undefined) return found;
    for (let link = this.byToken.first(token); link; link = link.next) {
      if (this.counts(link.value.license, client, token)) link.value.collect(nexus, fields, found);
    }
    return found;
  }

  private collectUnlisted(client: string, nexus: string | undefined, fields: Fields, found: Candidate[]): void {
    for (let link = this.memberships.first(client); link; link = link.next) {
      const { license, consumerKey } = link.value;
      license.unlisted.get(LICENSE_KEY)?.collect(nexus, fields, found);
      license.unlisted.get(consumerKey)?.collect(nexus, fields, found);
    }
  }

  /** Whether a license's blocks of a token bind this client. They do until the license's clients are known. */
  private counts(license: LicenseEntry, client: string, token: string): boolean {
    for (let link = this.memberships.first(client); link; link = link.next) {
      if (link.value.license === license) return !link.value.masterTokens?.has(token);
    }
    return license.clients === undefined;
  }

  private license(id: string): LicenseEntry {
    return entryOf(this.licenses, id, () => ({ clients: undefined, named: new Map(), unlisted: new Map() }));
  }

  private setNamed(license: LicenseEntry, scope: Scope, block: Block | null, version: number): void {
    const owner = entryOf(license.named, ownerKey(scope), () => new NamedOwner(license));
    const lookup = scope.token === undefined ? this.byClient : this.byToken;
    if (block && version > owner.version) {
      owner.version = version;
      relist(lookup, owner, scope.token === undefined ? (block.clients ?? []) : [scope.token]);
    }
    // An owner's blocks share one array of clients. With a copy each, thousands of blocks would fill the memory.
    const kept =
      block?.clients && isDeepStrictEqual(block.clients, owner.names) ? { ...block, clients: owner.names } : block;
    owner.set(scope, kept ? candidate(kept) : undefined);
    if (!owner.isEmpty()) return;
    license.named.delete(ownerKey(scope));
    relist(lookup, owner, []);
  }

  private setUnlisted(license: LicenseEntry, scope: Scope, block: Block | null): void {
    if (scope.token !== undefined) return;
    const owner = entryOf(license.unlisted, ownerKey(scope), () => new OwnerBlocks());
    owner.set(scope, block ? candidate(block) : undefined);
    if (owner.isEmpty()) license.unlisted.delete(ownerKey(scope));
    if (license.unlisted.size > 0) this.withUnlisted.add(license);
    else this.withUnlisted.delete(license);
  }
}

function relist(lookup: Chains<NamedOwner>, owner: NamedOwner, names: string[]): void {
  if (isDeepStrictEqual(owner.names, names)) return;
  for (const name of owner.names) lookup.remove(name, (each) => each === owner);
  for (const name of names) lookup.add(name, owner);
  owner.names = names;
}
