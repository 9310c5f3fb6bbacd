import assert from "node:assert";
import pMap from "p-map";
import { formatAmount } from "../../base/amount.ts";
import type { Budget } from "../../base/clock.ts";
import { entryOf, groupBy } from "../../base/collections.ts";
import { iso } from "../../base/time.ts";
import type { Backfill, Backfilled } from "../../contract/rows.ts";
import type { License } from "../../model/catalog/license.ts";
import { eventReader, isRejection, type Rejection, type TimeFormat } from "../../model/usage/event.ts";
import { type Environment, eventSettings, readSettings } from "../../platform/settings.ts";
import { TransientFault } from "../../store/faults.ts";
import type { Core } from "../core.ts";
import { endNamed } from "../reservations/endings.ts";
import { commitByLicense } from "./commits.ts";
import {
  type Counted,
  conclude,
  type Entry,
  fail,
  findCounted,
  firstOfEachUuid,
  followFirsts,
  inspectCounted,
  outcomeOfKnownUuid,
  type Rejected,
  type Row,
  summarize,
  undecided,
} from "./entries.ts";

export interface CountOptions {
  by: string;
  budget: Budget;
  time?: Partial<TimeFormat>;
  /**
   * Set if some rows have probably been counted. Markers are then read before writing, since a cancelled transaction is
   * billed.
   */
  expectRepeats?: boolean;
  isFirstArrival?: boolean;
  dryRun?: boolean;
}

/**
 * Repeats come in runs, so after one, markers are read before writing until this many events have passed without
 * another.
 */
const EVENTS_CHECKED_AFTER_REPEAT = 2000;
const ROUTING_ROUNDS = 4;

/**
 * Counts rows from the queue, from files and from replays alike: parse, route, dedupe, count. The caller parks what is
 * rejected.
 */
export class Counting {
  readonly time: Omit<TimeFormat, "required">;
  private eventsToCheck = 0;

  constructor(
    private readonly core: Core,
    environment: Environment,
  ) {
    const settings = readSettings(eventSettings, environment);
    this.time = { field: settings.EVENT_TIME_FIELD, zone: settings.EVENT_TIMEZONE };
  }

  /**
   * Throws only transient faults. Each event is then counted wholly or not at all, so it is safe to pass the same rows
   * again.
   */
  async count(rows: Row[], options: CountOptions): Promise<Counted[]> {
    const { field = this.time.field, zone = this.time.zone, required = false } = options.time ?? {};
    const read = eventReader({ field, zone, required });
    const parsed = rows.map((row): { row: Row; entry: Entry | Rejection } => {
      const event = read(row.bytes, row.arrivedAt);
      return { row, entry: isRejection(event) ? event : { event } };
    });
    const entries = parsed.flatMap(({ entry }) => (isRejection(entry) ? [] : entry));
    if (entries.length > 0) await this.runStages(entries, options);
    const results = parsed.map(({ row, entry }): Counted => {
      if (isRejection(entry)) return { row, event: undefined, outcome: entry };
      return { row, ...entry, outcome: entry.outcome ?? assert.fail("every event gets an outcome") };
    });
    if (!options.dryRun) await endNamed(this.core, results);
    return results;
  }

  private async runStages(entries: Entry[], options: CountOptions): Promise<void> {
    const { core } = this;
    const { by, budget, isFirstArrival = false, dryRun } = options;
    const terms = { by, budget, isFirstArrival };
    const expectsRepeats = options.expectRepeats || dryRun || this.eventsToCheck > 0;
    let metRepeat = false;
    await this.rejectTooOld(entries);
    // There is another round only if an edit has moved a client meanwhile.
    for (let round = 0; undecided(entries).length > 0; round++) {
      if (round === ROUTING_ROUNDS) throw new TransientFault("The catalog keeps changing under this batch.");
      await route(core, undecided(entries), round === 0 && !dryRun);
      const firsts = firstOfEachUuid(undecided(entries));
      if (expectsRepeats) await findCounted(core, firsts);
      if (dryRun) conclude(undecided(firsts), "counted");
      else await commitByLicense(core, undecided(firsts), { ...terms, rememberMs: core.dedupe.rememberMs });
      followFirsts(entries, firsts);
      metRepeat ||= firsts.some(({ outcome }) => outcome === "duplicate");
    }
    // A rejected event that was counted before is a repeat and must not be parked, even if its client has been removed
    // since.
    await findCounted(
      core,
      entries.filter(({ outcome }) => typeof outcome === "object"),
    );
    this.eventsToCheck = metRepeat ? EVENTS_CHECKED_AFTER_REPEAT : this.eventsToCheck - entries.length;
  }

  private async rejectTooOld(entries: Entry[]): Promise<void> {
    const start = await this.core.dedupe.startForWriting(this.core.clock.now());
    const tooOld = entries.filter(({ event }) => event.at < start);
    conclude(tooOld, { reason: "too-old", detail: `repeats can be told only from ${iso(start)} on` });
  }
}

const UNKNOWN_CLIENT: Rejection = { reason: "unknown-client", detail: "no license lists this client" };
const CLIENTS_AT_ONCE = 1000;

/**
 * Gives each entry its client's license, or rejects it. A stale answer from the cache is safe, since the commit checks
 * the license's version.
 */
async function route(core: Core, entries: Entry[], mayUseCache: boolean): Promise<void> {
  for (const entry of entries) entry.license = undefined;
  if (mayUseCache) await findLicenses(core, entries, false);
  // The cache may be stale, so a client is called unknown only after the table has been read.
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
      // The cache never stores "no claim", so this answer came from the table.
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

/** Looks again for a client that the claiming license does not list: it may have moved since its claim was read. */
async function licenseAfterMove({ clients }: Core, client: string): Promise<License | undefined> {
  const found = await clients.licenseOf(client);
  return found?.head.deleted ? undefined : found?.license;
}

export function rejectedOf(rejected: Rejected[]): Backfilled["rejected"] {
  return rejected.map(({ index, rejection }) => ({ index, ...rejection }));
}

/**
 * Counts rows of a log beside the live traffic. Bad rows are returned and not parked, since the caller still has the
 * file.
 */
export async function backfill(
  core: Core,
  counting: Counting,
  { rows, missingBefore }: Backfill,
  options: CountOptions,
): Promise<Backfilled> {
  const arrivedAt = core.clock.now();
  const results = await counting.count(
    rows.map((row) => ({ bytes: Buffer.from(row), arrivedAt })),
    options,
  );
  if (options.dryRun) takeAsCounted(results, missingBefore);
  const times = results.flatMap(({ event }) => event?.stampedAt ?? []);
  const summary = summarize(results);
  const counted = summary.counted.flatMap(({ event }) => event ?? []);
  return {
    counted: counted.length,
    missing: options.dryRun ? fingerprintsOfCounted(results) : [],
    duplicates: summary.duplicates,
    rejected: rejectedOf(summary.rejected),
    licenses: [...new Set(results.flatMap(({ license, keptIn }) => [license?.id ?? [], keptIn ?? []].flat()))],
    inFuture: times.filter((at) => at > arrivedAt).length,
    first: times.length > 0 ? iso(Math.min(...times)) : null,
    last: times.length > 0 ? iso(Math.max(...times)) : null,
    countedByClient: [...groupBy(counted, (event) => event.client)].map(([client, events]) => ({
      client,
      events: events.length,
      aToken: formatAmount(events.reduce((sum, event) => sum + event.aToken, 0n)),
    })),
    notices: inspectCounted(results).notices.all(),
    timeField: options.time?.field ?? counting.time.field,
    timezone: options.time?.zone ?? counting.time.zone,
  };
}

/**
 * A dry run writes no markers, so it cannot see repeats of its earlier requests. The caller names those in
 * `missingBefore`.
 */
function takeAsCounted(results: Counted[], missingBefore: Backfill["missingBefore"]): void {
  for (const { index, fingerprint } of missingBefore) {
    const result = results[index];
    if (result?.event) result.outcome = outcomeOfKnownUuid([fingerprint], { ...result, event: result.event });
  }
}

function fingerprintsOfCounted(results: Counted[]): Backfilled["missing"] {
  return results.flatMap(({ event, outcome }, index) =>
    event && outcome === "counted" ? { index, fingerprint: event.fingerprint } : [],
  );
}
