import pMap from "p-map";
import { formatAmount } from "../../base/amount.ts";
import type { Budget } from "../../base/clock.ts";
import { entryOf, groupBy } from "../../base/collections.ts";
import { iso } from "../../base/time.ts";
import type { Corrected } from "../../contract/calls.ts";
import {
  applyCorrections,
  type Change,
  type Correction,
  type CorrectionFault,
  type CorrectionOutcome,
  isChange,
  outcomeOfRepeat,
} from "../../model/calls/correct.ts";
import { type CorrectionRow, readCorrection } from "../../model/calls/correction-row.ts";
import { isCall } from "../../model/calls/kept.ts";
import type { Head } from "../../model/commit/state.ts";
import { isRejection } from "../../model/usage/event.ts";
import { finishAll } from "../../store/faults.ts";
import { type CallPlace, nameOfPlace } from "../../store/license/calls.ts";
import { UnknownLicense } from "../../store/license/catalogs.ts";
import { USUAL_BATCH_SIZE } from "../../store/license/commit.ts";
import { fold } from "../../store/license/folds.ts";
import { JOURNALS_AT_ONCE } from "../../store/license/journal.ts";
import { readMarker } from "../../store/license/markers.ts";
import type { Core } from "../core.ts";

export interface CorrectionRequest {
  rows: string[];
  note: string;
  by: string;
  timeField: string;
  dryRun: boolean;
  budget: Budget;
}

/** One row on its way. It has no outcome at the end if time ran out. */
interface Entry {
  row?: CorrectionRow;
  license?: string;
  outcome?: CorrectionOutcome;
}

/** An entry whose marker says where its call is. */
type Placed = Entry & { row: CorrectionRow; license: string; place: CallPlace };
type Found = Correction & { entry: Entry };

const PLACES_AT_ONCE = 8;
/** No more calls are read once the request has only this long left, so that there is time to correct those it has. */
const COMMITTING_MS = 10_000;
const MOST_RACES = 8;

const NOT_KEPT: CorrectionFault = { reason: "not-kept", detail: "no call with this uuid is kept" };

/** Corrects the call that each row names, in whichever license it was counted. */
export async function correctCalls(core: Core, request: CorrectionRequest): Promise<Corrected> {
  const firsts = new Map<string, CorrectionRow>();
  const entries = await Promise.all(
    request.rows.map(async (text): Promise<Entry | Placed> => {
      const row = readCorrection(Buffer.from(text), request.timeField);
      if (isRejection(row)) return { outcome: { ...row, reason: row.reason === "malformed" ? row.reason : "invalid" } };
      const first = entryOf(firsts, row.uuid, () => row);
      if (first !== row) return { outcome: outcomeOfRepeat(first.aToken === row.aToken) };
      const place = (await readMarker(core.db, "event", row.uuid))?.call;
      return place ? { row, license: place.license, place } : { outcome: NOT_KEPT };
    }),
  );
  const byLicense = groupBy(
    entries.filter((entry) => "place" in entry),
    ({ license }) => license,
  );
  let begun = 0;
  const correctOwn = async ([license, own]: [string, Placed[]]): Promise<void> => {
    if (begun++ === 0 || request.budget() > 0) await correctLicense(core, license, own, request);
  };
  await finishAll(byLicense, correctOwn, JOURNALS_AT_ONCE);
  return summarize(entries);
}

async function correctLicense(
  core: Core,
  license: string,
  entries: Placed[],
  request: CorrectionRequest,
): Promise<void> {
  const open = (): Placed[] => entries.filter(({ outcome }) => !outcome);
  for (let race = 0; race < MOST_RACES; race++) {
    try {
      const { found, readIn } = await findCalls(core, license, open(), request.budget);
      if (!request.dryRun) return await commitAll(core, license, { found, readIn }, request);
      const tryOut = core.ledger.browse(license, (reader) =>
        reader.tryOut((draft) => applyCorrections(draft, found, request.note)),
      );
      return conclude(found, await tryOut);
    } catch (error) {
      if (error instanceof UnknownLicense) {
        for (const entry of open()) entry.outcome = NOT_KEPT;
        return;
      }
      if (!(error instanceof CallsChanged)) throw error;
    }
  }
  // The rows that are left are reported as unfinished, and come again.
}

/** Another correction, an erasure or a deletion has changed the license's calls since they were read. */
class CallsChanged extends Error {}

/** Changes with each commit that changes a kept call. */
const stateOfCalls = ({ corrected, removals }: Head): string => `${corrected} ${removals}`;

interface FoundCalls {
  found: Found[];
  readIn: ReturnType<typeof stateOfCalls>;
}

async function findCalls(core: Core, license: string, entries: Placed[], budget: Budget): Promise<FoundCalls> {
  const keptSince = await core.dedupe.startForWriting(core.clock.now());
  const expired: CorrectionFault = { ...NOT_KEPT, detail: `calls are kept only from ${iso(keptSince)} on` };
  return core.ledger.browse(license, async (reader) => {
    const readIn = await reader.ask(({ head }) => stateOfCalls(head));
    const calls = await reader.openCalls();
    const findIn = async (own: Placed[], index: number): Promise<Found[]> => {
      const place = own[0]?.place;
      if (!place || (index > 0 && budget() < COMMITTING_MS)) return [];
      const byUuid = new Map((await calls.at(place)).filter(isCall).map((kept) => [kept.call.uuid, kept]));
      return own.flatMap((entry) => {
        const kept = byUuid.get(entry.row.uuid);
        if (kept && kept.call.at >= keptSince) return { entry, row: entry.row, kept, segment: place.segment };
        entry.outcome = kept ? expired : NOT_KEPT;
        return [];
      });
    };
    const places = groupBy(entries, ({ place }) => nameOfPlace(place)).values();
    const found = (await pMap(places, findIn, { concurrency: PLACES_AT_ONCE })).flat();
    // Whether a total would fall below 0 depends on the rows before, so they are put back in their order.
    const order = new Map<Entry, number>(entries.map((entry, index) => [entry, index]));
    return { found: found.sort((a, b) => (order.get(a.entry) ?? 0) - (order.get(b.entry) ?? 0)), readIn };
  });
}

async function commitAll(
  core: Core,
  license: string,
  { found, readIn }: FoundCalls,
  { note, by, budget }: CorrectionRequest,
): Promise<void> {
  let expected = readIn;
  let batchSize = USUAL_BATCH_SIZE;
  for (let done = 0; done < found.length && (done === 0 || budget() > 0); ) {
    const { draft, result, count, nextCount, isJournalFull } = await core.ledger.transact({
      license,
      author: { by, why: "correction" },
      fromCache: done > 0,
      batchSize: Math.min(batchSize, found.length - done),
      change(draft, count) {
        if (stateOfCalls(draft.head) !== expected) throw new CallsChanged();
        return applyCorrections(draft, found.slice(done, done + count), note);
      },
    });
    conclude(found.slice(done, done + count), result);
    expected = stateOfCalls(draft.head);
    done += count;
    batchSize = nextCount;
    if (isJournalFull) await fold(core, license);
  }
}

function conclude(found: Found[], outcomes: CorrectionOutcome[]): void {
  for (const [index, { entry }] of found.entries()) entry.outcome = outcomes[index];
}

function summarize(entries: Entry[]): Corrected {
  const changes = entries.flatMap(({ license = "", outcome }) => (isChange(outcome) ? { license, ...outcome } : []));
  const total = (own: Change[], side: "before" | "after"): string =>
    formatAmount(own.reduce((sum, change) => sum + change[side], 0n));
  return {
    corrected: changes.length,
    unchanged: entries.filter(({ outcome }) => outcome === "unchanged").length,
    rejected: entries.flatMap(({ outcome }, index) =>
      typeof outcome === "object" && !isChange(outcome) ? { index, ...outcome } : [],
    ),
    changes: [...groupBy(changes, ({ license }) => license)].flatMap(([license, ofLicense]) =>
      [...groupBy(ofLicense, ({ period }) => period)].map(([period, own]) => ({
        license,
        period,
        calls: own.length,
        before: total(own, "before"),
        after: total(own, "after"),
      })),
    ),
    unfinished: entries.flatMap(({ outcome }, index) => (outcome ? [] : index)),
  };
}
