import pMap, { pMapSkip } from "p-map";
import * as z from "zod";
import { BOUNDS } from "../base/bounds.ts";
import type { Fields } from "../base/fields.ts";
import { type Fault, Refusal } from "../base/refusal.ts";
import { SECOND_MS } from "../base/time.ts";
import { claimFaults } from "../model/catalog/faults.ts";
import type { License } from "../model/catalog/license.ts";
import { type ApiClient, ApiError } from "./client.ts";
import type { Edited } from "./views.ts";

const LICENSES_AT_ONCE = 32;
/** A row arrives when its batch does, which may be this long before it is found to have no license. */
const LONGEST_BATCH_SECONDS = 300;

export interface ApplyOptions {
  dryRun: boolean;
  onProgress?: (done: number) => void;
}

/** Puts each license of a catalog that has no faults of its own. A refusal comes before any change. */
export async function applyCatalog(
  api: ApiClient,
  licenses: License[],
  { dryRun, onProgress }: ApplyOptions,
): Promise<Edited[]> {
  // A single license is refused whole by the server, so only several need a trial first.
  const [only, second] = licenses;
  if (only && !second && !dryRun) return askEach([only], () => putWhole(api, only.id, only.source));
  const trials = await askEach(licenses, ({ id, source }) => put(api, id, source, true));
  const claimed = new Map(trials.map((trial) => [trial.id, trial.claimed]));
  const inFile = new Set(licenses.map(({ id }) => id));
  refuseIfAny(
    licenses.flatMap((license, index) => {
      const fromOthers = claimed.get(license.id)?.filter((claim) => !inFile.has(claim.license)) ?? [];
      return claimFaults(license, fromOthers).map((fault) => ({ ...fault, path: ["licenses", index, ...fault.path] }));
    }),
  );
  if (dryRun) return trials;

  const startedAt = Date.now();
  const results = new Map<string, Edited>();
  const putAll = (some: License[], bodyOf: (license: License) => Fields): Promise<unknown> =>
    pMap(
      some,
      async (license) => {
        results.set(license.id, joined(results.get(license.id), await putWhole(api, license.id, bodyOf(license))));
        onProgress?.(results.size);
      },
      { concurrency: LICENSES_AT_ONCE },
    );
  // A client that moves must leave its license before it can join the next, even when two licenses swap.
  const gainsOf = ({ id }: License): Set<string> => new Set(claimed.get(id)?.map(({ client }) => client));
  const givers = new Set([...claimed.values()].flat().map(({ license }) => license));
  await putAll(
    licenses.filter((each) => gainsOf(each).size === 0 || givers.has(each.id)),
    (each) => without(each, gainsOf(each)),
  );
  await putAll(
    licenses.filter((each) => gainsOf(each).size > 0),
    ({ source }) => source,
  );
  await replayMoved(
    api,
    licenses.flatMap((each) => [...gainsOf(each)]),
    startedAt,
  );
  return licenses.flatMap(({ id }) => results.get(id) ?? []);
}

/** Counts the events that were parked while their clients had left one license and not yet joined the next. */
async function replayMoved(api: ApiClient, moved: string[], startedAt: number): Promise<void> {
  for (let first = 0; first < moved.length; first += BOUNDS.clientsPerReplay) {
    const clients = moved.slice(first, first + BOUNDS.clientsPerReplay);
    for (let cursor: string | null | undefined; cursor !== null; ) {
      const withinSeconds = (Date.now() - startedAt) / SECOND_MS + LONGEST_BATCH_SECONDS;
      const body = { reason: "unknown-client", clients, withinSeconds };
      ({ next: cursor } = await api.call("replay", { body, cursor }));
    }
  }
}

function put(api: ApiClient, id: string, body: Fields, dryRun: boolean): Promise<Edited> {
  return api.call("putLicense", { params: { id, dryRun }, body });
}

/** Putting the same body again carries on with blocks that there was no time for. */
async function putWhole(api: ApiClient, id: string, body: Fields): Promise<Edited> {
  let result = await put(api, id, body, false);
  while (!result.complete) result = joined(result, await put(api, id, body, false));
  return result;
}

/** Some faults show only against what is stored. Those of all the licenses are refused at once. */
async function askEach(licenses: License[], ask: (license: License) => Promise<Edited>): Promise<Edited[]> {
  const faults: Fault[] = [];
  const askOne = (license: License, index: number): Promise<Edited | typeof pMapSkip> =>
    ask(license).catch((error) => {
      if (!(error instanceof ApiError && error.problem.faults?.length)) throw error;
      for (const fault of error.problem.faults) faults.push({ ...fault, path: ["licenses", index, ...fault.path] });
      return pMapSkip;
    });
  const answers = await pMap(licenses, askOne, { concurrency: LICENSES_AT_ONCE });
  refuseIfAny(faults);
  return answers;
}

function refuseIfAny(faults: Fault[]): void {
  if (faults.length > 0)
    throw new Refusal("invalid-catalog", "The catalog has faults, and nothing was changed.", faults);
}

function without({ source, consumers }: License, clients: Set<string>): Fields {
  if (clients.size === 0) return source;
  const written = z.array(z.looseObject({})).parse(source.consumers);
  const kept = [...consumers.values()].map(({ audience }) => audience.clients.filter((client) => !clients.has(client)));
  return { ...source, consumers: written.map((consumer, index) => ({ ...consumer, clients: kept[index] })) };
}

function joined(earlier: Edited | undefined, later: Edited): Edited {
  if (!earlier) return later;
  const both = (list: "raised" | "lifted"): Edited["raised"] => ({
    count: earlier[list].count + later[list].count,
    blocks: [...earlier[list].blocks, ...later[list].blocks],
  });
  return {
    ...later,
    changes: [...earlier.changes, ...later.changes],
    removedClients: [...earlier.removedClients, ...later.removedClients],
    raised: both("raised"),
    lifted: both("lifted"),
  };
}
