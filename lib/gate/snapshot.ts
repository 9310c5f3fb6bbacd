import * as z from "zod";
import { API_DEADLINE_MS, withDeadline } from "../base/deadline.ts";
import { type LicenseClients, licenseClientsSchema, stageSchema } from "../contract/gate-messages.ts";
import { type VersionedBlock, versionedBlockSchema } from "../model/blocks/block.ts";

export interface Snapshot {
  /** The `stage` that the API's pages named. Without it, a Gate takes the messages of every stage. */
  stage?: string;
  /** Every item of `GET /v1/blocks/clients`, read before the blocks. */
  licenses: LicenseClients[];
  /** Every item of `GET /v1/blocks`. */
  blocks: VersionedBlock[];
  /** The items that `fetchSnapshot` could not read as blocks, for `load` to report. */
  unread?: unknown[];
  /** The licenses that the service could not read completely. `load` lifts none of their blocks. */
  partial?: string[];
}

const unreadableSchema = z.array(z.object({ license: z.string().nullable() })).optional();

/**
 * Reads a snapshot through `get`, which is to make a signed request for a path and return its JSON. A request is given
 * up after a minute; pass `init` on to `fetch`, and its connection is closed too.
 */
export async function fetchSnapshot(
  get: (path: string, init: { signal: AbortSignal }) => Promise<unknown>,
): Promise<Snapshot> {
  const read = (path: string): Promise<unknown> =>
    withDeadline(`GET ${path}`, API_DEADLINE_MS, async (signal) => get(path, { signal }));
  const snapshot: Snapshot = { licenses: [], blocks: [] };
  const partial = new Set<string | null>();
  // Each page is parsed as it arrives. Parsing a large snapshot all at once would hold up the gateway's calls.
  async function* pagesOf<T extends z.ZodType>(path: string, item: T): AsyncGenerator<z.output<T>[]> {
    const pageSchema = z.object({
      items: z.array(item),
      next: z.string().nullable(),
      unreadable: unreadableSchema,
      stage: stageSchema,
    });
    for (let query = ""; ; ) {
      const { items, next, unreadable = [], stage } = pageSchema.parse(await read(path + query));
      for (const { license } of unreadable) partial.add(license);
      if (stage !== undefined) snapshot.stage = stage;
      yield items;
      if (!next) return;
      query = `?cursor=${next}`;
    }
  }
  for await (const licenses of pagesOf("/v1/blocks/clients", licenseClientsSchema)) {
    for (const license of licenses) snapshot.licenses.push(license);
  }
  for await (const items of pagesOf("/v1/blocks", z.unknown())) for (const item of items) addBlock(snapshot, item);
  if (partial.size > 0) snapshot.partial = [...partial].filter((license) => license !== null);
  return snapshot;
}

function addBlock(snapshot: Snapshot, item: unknown): void {
  const block = versionedBlockSchema.safeParse(item).data;
  if (block) snapshot.blocks.push(block);
  else {
    snapshot.unread ??= [];
    snapshot.unread.push(item);
  }
}
