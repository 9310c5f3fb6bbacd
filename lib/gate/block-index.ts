import { isDeepStrictEqual } from "node:util";
import { type Block, endOf } from "../model/block.ts";
import type { Fields } from "../model/fields.ts";
import { keyValue, type Per, perId } from "../model/key.ts";
import { keyPart, ownerKey, type Scope } from "../model/scope.ts";

/** The blocks of one owner on one nexus, or on all. */
interface Slot {
  whole?: Block | undefined;
  /** By `perId`. */
  keyed?: Map<string, { per: Per; byValue: Map<string, Block> }>;
}

/** A license, consumer or token that has blocks. */
interface Owner {
  license: string;
  /** By nexus, or "" for all. */
  slots: Map<string, Slot>;
  /** What it is found by: its token, or the clients of its newest block. */
  names: string[];
  version: number;
}

/** Blocks, arranged so that finding a call's takes a few map look-ups however many there are. */
export class BlockIndex {
  private readonly owners = new Map<string, Owner>();
  private readonly byClient = new Map<string, Owner[]>();
  private readonly byToken = new Map<string, Owner[]>();
  private readonly ends = new WeakMap<Block, number>();

  readonly endOf = (block: Block): number => this.ends.get(block) ?? endOf(block);

  set(scope: Scope, block: Block | null, version = 0): void {
    const name = keyPart("l", scope.license) + ownerKey(scope);
    const owner = this.owners.get(name) ?? { license: scope.license, slots: new Map(), names: [], version: -1 };
    const [lookup, names] =
      scope.token === undefined ? [this.byClient, block?.clients ?? []] : [this.byToken, [scope.token]];
    if (block && version > owner.version) {
      owner.version = version;
      relist(lookup, owner, names);
    }
    // A license's many keyed blocks share one list of its clients.
    const kept =
      block?.clients && isDeepStrictEqual(block.clients, owner.names) ? { ...block, clients: owner.names } : block;
    if (kept) this.ends.set(kept, endOf(kept));
    store(owner, scope, kept ?? undefined);
    if (owner.slots.size > 0) this.owners.set(name, owner);
    else if (this.owners.delete(name)) relist(lookup, owner, []);
  }

  /** `usesToken` says whether the call's token counts in a license. */
  find(
    { client, token, nexus }: { client: string; token: string | undefined; nexus: string | undefined },
    fields: Fields,
    usesToken: (license: string) => boolean,
  ): Block[] {
    const found: Block[] = [];
    for (const owner of this.byClient.get(client) ?? []) collect(owner, nexus, fields, found);
    if (token === undefined) return found;
    for (const owner of this.byToken.get(token) ?? [])
      if (usesToken(owner.license)) collect(owner, nexus, fields, found);
    return found;
  }
}

function relist(lookup: Map<string, Owner[]>, owner: Owner, names: string[]): void {
  if (isDeepStrictEqual(owner.names, names)) return;
  for (const name of owner.names) {
    const others = lookup.get(name)?.filter((each) => each !== owner) ?? [];
    if (others.length > 0) lookup.set(name, others);
    else lookup.delete(name);
  }
  for (const name of names) lookup.set(name, [...(lookup.get(name) ?? []), owner]);
  owner.names = names;
}

function store({ slots }: Owner, { nexus = "", key }: Scope, block: Block | undefined): void {
  const slot = slots.get(nexus) ?? {};
  if (key) {
    slot.keyed ??= new Map();
    const group = slot.keyed.get(perId(key)) ?? { per: key, byValue: new Map<string, Block>() };
    if (block) group.byValue.set(key.value, block);
    else group.byValue.delete(key.value);
    if (group.byValue.size > 0) slot.keyed.set(perId(key), group);
    else slot.keyed.delete(perId(key));
  } else slot.whole = block;
  if (slot.whole || slot.keyed?.size) slots.set(nexus, slot);
  else slots.delete(nexus);
}

function collect({ slots }: Owner, nexus: string | undefined, fields: Fields, found: Block[]): void {
  for (const slot of [slots.get(""), nexus === undefined ? undefined : slots.get(nexus)]) {
    if (slot?.whole) found.push(slot.whole);
    if (!slot?.keyed) continue;
    for (const { per, byValue } of slot.keyed.values()) {
      const block = byValue.get(keyValue(per, fields));
      if (block) found.push(block);
    }
  }
}
