import { BOUNDS } from "../../base/bounds.ts";
import type { Budget } from "../../base/clock.ts";
import { messageOf, Refusal } from "../../base/refusal.ts";
import type { Erased } from "../../contract/license-changes.ts";
import type { Draft } from "../../model/commit/draft.ts";
import type { Author } from "../../model/commit/history.ts";
import { Erasure, eraseFromRow } from "../../model/removal/erasure.ts";
import { clientOf } from "../../model/usage/event.ts";
import { TransientFault, UnreadableState } from "../../store/faults.ts";
import {
  dropLastLifts,
  eraseCounters,
  eraseFromCalls,
  eraseFromGrantNotes,
  eraseFromHistory,
  foldForGood,
  pageOfRecords,
  reviewsUnderWay,
  type Stepped,
} from "../../store/removal/erasure.ts";
import { type JobOf, jobName, readJob } from "../../store/removal/jobs.ts";
import { eraseFromMessages } from "../../store/webhooks/outbox.ts";
import { type Core, tryOrReport } from "../core.ts";
import { inCommits } from "../enforce/in-commits.ts";
import { runReview } from "../enforce/reviews.ts";
import { rewriteParked } from "../parked.ts";
import { readLicense } from "../reports/lists.ts";
import { type Run, runStages } from "./stages.ts";

export interface EraseRequest {
  license: string;
  field: string;
  value: string;
  by: string;
  budget: Budget;
}

/** Removes an end user's value from a license, or resumes an erasure that was begun earlier. */
export async function erase(core: Core, { license, field, value, by, budget }: EraseRequest): Promise<Erased> {
  const { pers, keep } = (await readLicense(core, license)).license;
  const erased = { counters: 0, calls: 0, blocks: 0, historyEntries: 0, parkedRows: 0, malformed: [], quoting: [] };
  const asked: JobOf<"erase"> = { kind: "erase", field, value, by, erased };
  const stored = await readJob(core.db, license, jobName(asked));
  const job = stored?.job.kind === "erase" ? stored.job : asked;
  const complete = await runErasure(core, { license, job, lease: stored?.lease, budget });
  const notice =
    keep.includes(field) || pers.some((per) => per.field === field)
      ? undefined
      : `No limit of license ${license} is per ${field} now.`;
  return { license, field, complete, ...job.erased, notice };
}

export async function runErasure(core: Core, run: Run<JobOf<"erase">>): Promise<boolean> {
  const { db, ledger } = core;
  const { license, job, budget } = run;
  const erasure = new Erasure(job.field, job.value);
  const author = { by: job.by, why: "erasure" };
  const counting = async (
    name: keyof Omit<typeof job.erased, "malformed" | "quoting">,
    step: Promise<Stepped>,
  ): Promise<string | null> => {
    const { count, next } = await step;
    job.erased[name] += count;
    return next;
  };
  const foldLatest = (): Promise<void> =>
    ledger.update(license, author, noteRemoval).then(() => foldForGood(core, license));
  try {
    return await runStages(core, run, {
      journal: () => foldForGood(core, license),
      calls: async (cursor) =>
        counting("calls", eraseFromCalls(db, (await readLicense(core, license)).license, erasure, cursor)),
      // A correction that read a call before the value left it would bring the key's counter back. This makes it read
      // again, or folds what it has committed.
      corrections: foldLatest,
      counters: async (cursor) => {
        // An erasure that an earlier release began resumes here, before anything has moved the license's counters.
        await ledger.inspect(license, () => undefined);
        return counting("counters", eraseCounters(db, license, erasure, cursor));
      },
      grants: () => eraseFromGrantNotes(db, license, erasure),
      // A review that read a counter before it went may have warned of the key, and noted that in the journal. The next
      // fold would make a counter of that note, so it is folded and deleted now. With no usage, no new note can follow.
      warnings: foldLatest,
      notesOfWarnings: async (cursor) => (await eraseCounters(db, license, erasure, cursor)).next,
      caches: () =>
        ledger.update(license, author, (draft) => {
          noteRemoval(draft);
          draft.history.push({ type: "erasure", field: job.field });
        }),
      blocks: (cursor) => counting("blocks", eraseFromBlocks(core, { license, author, erasure }, cursor)),
      // A half-done review's stored cursor may contain the end user's value, so such reviews are finished.
      reviews: async () => ((await finishReviews(core, license, budget)) ? null : "unfinished"),
      history: (cursor) => counting("historyEntries", eraseFromHistory(db, license, erasure, cursor)),
      messages: (cursor) => eraseFromMessages(db, license, erasure, cursor),
      parked: (cursor) => counting("parkedRows", eraseFromParked(core, run, erasure, cursor)),
    });
  } catch (error) {
    if (error instanceof Refusal) throw error;
    // The error will be logged, and its message may quote an item's key that contains the value.
    throw new (error instanceof TransientFault ? TransientFault : UnreadableState)(
      erasure.takenOutOf(messageOf(error)),
    );
  }
}

function noteRemoval({ head }: Draft): void {
  head.removals = (head.removals ?? 0) + 1;
}

async function eraseFromBlocks(
  core: Core,
  { license, author, erasure }: { license: string; author: Author; erasure: Erasure },
  cursor: string | undefined,
): Promise<Stepped> {
  const { items, next } = await pageOfRecords(core.db, license, cursor);
  const scopes = items
    .filter(({ scope, record }) => erasure.isKeyOf(scope) || erasure.isQuotedInManual(record?.manual ?? {}))
    .map(({ scope }) => scope);
  if (scopes.length === 0) return { count: 0, next };
  await inCommits(core, {
    license,
    author,
    items: scopes,
    step(draft, some) {
      for (const scope of some) erasure.eraseFromBlock(draft, scope);
    },
  });
  await dropLastLifts(core.db, scopes);
  return { count: scopes.length, next };
}

async function finishReviews(core: Core, license: string, budget: Budget): Promise<boolean> {
  for (const token of await reviewsUnderWay(core.db, license)) {
    if (!(await runReview(core, license, token, { budget }))) return false;
  }
  return true;
}

async function eraseFromParked(
  core: Core,
  run: Run<JobOf<"erase">>,
  erasure: Erasure,
  cursor?: string,
): Promise<Stepped> {
  const { license, job } = run;
  const { pers } = (await readLicense(core, license)).license;
  // The same value under another license is another end user's, and stays. A row whose client no license lists may be
  // anyone's, and is erased from.
  const isAnothers = async (client: string | undefined): Promise<boolean> => {
    if (client === undefined) return false;
    const ownerOf = async (): Promise<string> => (await core.clients.licenseOf(client))?.license.id ?? license;
    return (await tryOrReport(core, undefined, ownerOf)) !== license;
  };
  return rewriteParked(core, cursor, {
    async row(row, { id, source }) {
      const { bytes, holds } = eraseFromRow(erasure, row, pers);
      const isUntouched = bytes === row && !holds;
      if (isUntouched || source !== "usage" || (await isAnothers(clientOf(row)))) return row;
      const list = holds && job.erased[holds];
      if (list && list.length < BOUNDS.rowsListedByErasure && !list.includes(id)) list.push(id);
      return bytes;
    },
    // Only the detail of an internal fault can quote an item's key, and with it the value.
    detail: ({ reason, detail }) => (reason === "internal" ? erasure.takenOutOf(detail) : detail),
  });
}
