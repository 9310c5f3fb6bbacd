import pMap, { pMapSkip } from "p-map";
import type { Fields } from "../base/fields.ts";
import { type Fault, Refusal } from "../base/refusal.ts";
import { claimFaults } from "../model/catalog/faults.ts";
import { compileLicense, type License } from "../model/catalog/license.ts";
import { keepingClients } from "../model/catalog/moves.ts";
import { type ApiClient, ApiError } from "./client.ts";
import type { Edited } from "./views.ts";

const LICENSES_AT_ONCE = 32;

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
  const trials = await askEach(licenses, ({ id, source }) => put(api, id, source, { dryRun: true }));
  const claimed = new Map(trials.map((trial) => [trial.id, trial.claimed]));
  const inFile = new Set(licenses.map(({ id }) => id));
  refuseIfAny(
    licenses.flatMap((license, index) => {
      const fromOthers = claimed.get(license.id)?.filter((claim) => !inFile.has(claim.license)) ?? [];
      return claimFaults(license, fromOthers).map((fault) => ({ ...fault, path: ["licenses", index, ...fault.path] }));
    }),
  );
  if (dryRun) return trials;

  const results = await moveClients(api, licenses, claimed);
  let done = 0;
  const finish = async ({ id, source }: License): Promise<void> => {
    results.set(id, joined(results.get(id), await putWhole(api, id, source)));
    onProgress?.(++done);
  };
  await pMap(licenses, finish, { concurrency: LICENSES_AT_ONCE });
  // A move changes a license in several steps, some of them by another license's request. Its trial has the sum.
  const givers = new Set([...claimed.values()].flat().map(({ license }) => license));
  return trials.flatMap(({ id, changes, removedClients, claimed: gains }) => {
    const result = results.get(id);
    return result && (givers.has(id) || gains.length > 0) ? { ...result, changes, removedClients } : (result ?? []);
  });
}

/** Puts each license that takes clients from others. Until its own have been taken in turn, it keeps them. */
async function moveClients(
  api: ApiClient,
  licenses: License[],
  claimed: Map<string, Edited["claimed"]>,
): Promise<Map<string, Edited>> {
  const results = new Map<string, Edited>();
  const waiting = new Set([...claimed.values()].flat());
  for (const license of licenses) {
    const { id } = license;
    const gains = claimed.get(id) ?? [];
    if (gains.length === 0) continue;
    const leaving = new Set([...waiting].filter((claim) => claim.license === id).map(({ client }) => client));
    const stored = leaving.size > 0 && compileLicense(await api.call("getLicense", { params: { id } }));
    const body = stored ? keepingClients(license, stored, leaving) : license.source;
    results.set(id, await putWhole(api, id, body, { takeClients: true }));
    for (const claim of gains) waiting.delete(claim);
  }
  return results;
}

interface PutFlags {
  dryRun?: boolean;
  takeClients?: boolean;
}

function put(api: ApiClient, id: string, body: Fields, flags: PutFlags): Promise<Edited> {
  return api.call("putLicense", { params: { id, dryRun: false, ...flags }, body });
}

/** Putting the same body again carries on with the clients and blocks that there was no time for. */
async function putWhole(api: ApiClient, id: string, body: Fields, flags: PutFlags = {}): Promise<Edited> {
  let result = await put(api, id, body, flags);
  while (!result.complete) result = joined(result, await put(api, id, body, flags));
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
