import { LRUCache } from "lru-cache";
import { BOUNDS } from "../../base/bounds.ts";
import { Refusal } from "../../base/refusal.ts";
import { compileLicense, type License } from "../../model/catalog/license.ts";
import type { Head } from "../../model/commit/state.ts";
import { type BlobRef, deleteBlob, getBlob, putBlob } from "../dynamo/blobs.ts";
import type { Database } from "../dynamo/database.ts";
import { ranges } from "../dynamo/keys.ts";
import { TransientFault, UnreadableState } from "../faults.ts";
import { type PageOptions, readPage, type StoredPage } from "../paging.ts";
import { readHeadWhere, type StoredHead } from "./heads.ts";

export interface Current extends StoredHead {
  /** The catalog, or undefined if the license does not exist or has been deleted. */
  license: License | undefined;
  /** What is left of a deleted license: the clients that it still blocks. */
  tombstone?: License | undefined;
}

/** Reads a license's catalog, or its tombstone if it has been deleted, as of `version` or later. */
export type LicenseReader = (id: string, version: number) => Promise<License>;

export class UnknownLicense extends Refusal {
  constructor(id: string) {
    super("not-found", `There is no license ${id}.`);
  }
}

export interface CatalogSwitch {
  license: string;
  catalog: NonNullable<Head["catalog"]>;
  replaced: Head["catalog"];
}

/** Thrown from a commit that was to replace a revision which is no longer in force. */
export class Superseded extends Error {}

/** Reads and stores licenses' definitions. A revision never changes, so each is read and compiled only once. */
export class Catalogs {
  private readonly compiled = new LRUCache<string, License, BlobRef & { id: string }>({
    maxSize: 10 * (BOUNDS.rules + BOUNDS.clients),
    sizeCalculation: (license) => 20 + license.rules.size + license.consumers.size + license.consumerOfClient.size,
    fetchMethod: (_blob, _stale, { context }) => loadCatalog(this.db, context.id, context),
    ignoreFetchAbort: true,
  });

  constructor(private readonly db: Database) {}

  /** Reads a license's head and catalog, as of `version` or later. */
  async current(id: string, version = 0): Promise<Current> {
    for (let missing: string | undefined; ; ) {
      // The license's listing, or a block, may be seen before the head that was written with it.
      const stored = await readHeadWhere(this.db, id, (head) => head.catalog !== undefined && head.version >= version);
      const { catalog } = stored.head;
      if (!catalog) return { ...stored, license: undefined };
      const license = await this.compiled.fetch(catalog.blob, { context: { ...catalog, id } });
      if (license)
        return stored.head.deleted ? { ...stored, license: undefined, tombstone: license } : { ...stored, license };
      // An edit may just have deleted this revision, so read the head again. If it still names the same one, that is
      // really lost.
      if (missing === catalog.blob) throw new UnreadableState(`The catalog of license ${id} is missing.`);
      missing = catalog.blob;
    }
  }

  /**
   * Makes a reader for one batch of items. It reads each license once, and again only for an item with a newer version.
   */
  reader(): LicenseReader {
    const reads = new Map<string, Promise<Current>>();
    const read = (id: string, version: number): Promise<Current> => {
      const current = this.current(id, version);
      reads.set(id, current);
      return current;
    };
    return async (id, version) => {
      const known = await (reads.get(id) ?? read(id, version));
      const { tombstone, license = tombstone } = known.head.version >= version ? known : await read(id, version);
      if (!license) throw new UnknownLicense(id);
      return license;
    };
  }

  async save(license: License, etag: string): Promise<NonNullable<Head["catalog"]>> {
    const ref = await putBlob(this.db, Buffer.from(JSON.stringify(license.source)));
    this.compiled.set(ref.blob, license);
    return { ...ref, etag };
  }

  /**
   * After an attempt to switch to `catalog`, discards whichever revision is not in force, and says whether the switch
   * was made. A commit that seemed to fail may only have lost its reply, so the head is read unless `isCommitted`.
   */
  async settleSwitch({ license, catalog, replaced }: CatalogSwitch, isCommitted = false): Promise<boolean> {
    const namesIt = (head: Head): boolean => head.catalog?.blob === catalog.blob;
    const isSwitched = isCommitted || namesIt((await readHeadWhere(this.db, license, namesIt)).head);
    const unused = isSwitched ? replaced : catalog;
    if (unused) await this.discard(unused);
    return isSwitched;
  }

  /** Deletes a revision that was replaced, or never came into force. */
  discard(catalog: BlobRef): Promise<void> {
    return deleteBlob(this.db, catalog);
  }
}

/** Returns undefined if the revision has been deleted. */
export async function loadCatalog(db: Database, id: string, ref: BlobRef): Promise<License | undefined> {
  try {
    const content = await getBlob(db, ref);
    return content && compileLicense(JSON.parse(content.toString()));
  } catch (cause) {
    if (cause instanceof TransientFault) throw cause;
    throw new UnreadableState(`The catalog of license ${id} cannot be read.`, { cause });
  }
}

/** A page of the licenses, in the order of their ids. */
export function pageOfLicenses(
  db: Database,
  options: PageOptions,
): Promise<StoredPage<{ id: string; isDeleted: boolean }>> {
  return readPage(db, [ranges.listings()], options, ({ sk, isDeleted }) => ({
    id: String(sk),
    isDeleted: Boolean(isDeleted),
  }));
}

const LICENSES_PER_READ = 500;

/** The ids of the licenses in their order: all of them, or `first` and those after it. */
export async function* licensesFrom(db: Database, first: string | undefined): AsyncGenerator<string> {
  if (first !== undefined) yield first;
  for await (const { sk, isDeleted } of db.itemsOf(ranges.listings(), { after: first, size: LICENSES_PER_READ }))
    if (!isDeleted) yield String(sk);
}
