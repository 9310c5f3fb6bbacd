import pMap from "p-map";
import { isRepeat } from "../../base/collections.ts";
import { isSameEvent, type Rejection } from "../../model/usage/event.ts";
import { readFingerprint } from "../../store/license/markers.ts";
import type { Core } from "../core.ts";
import { type Entry, fail, type Outcome, undecided } from "./entries.ts";

const CONFLICT: Rejection = {
  reason: "uuid-conflict",
  detail: "this uuid was counted with another client, token, nexus or amount",
};
const READS_AT_ONCE = 1000;

/** Only the first of a batch's events under one uuid may be counted. The others wait to see what becomes of it. */
export function firstOfEachUuid(entries: Entry[]): Entry[] {
  const seen = new Set<string>();
  return entries.filter(({ event }) => !isRepeat(seen, event.uuid));
}

/** Concludes the entries that waited. If their first could not be counted after all, they are kept with it. */
export function followFirsts(entries: Entry[], firsts: Entry[]): void {
  const firstOf = new Map(firsts.map((first) => [first.event.uuid, first]));
  for (const entry of undecided(entries)) {
    const first = firstOf.get(entry.event.uuid);
    if (first?.outcome === undefined) continue;
    if (typeof first.outcome !== "string") entry.outcome = first.outcome;
    else entry.outcome = isSameEvent(first.event.fingerprint, entry.event) ? "duplicate" : CONFLICT;
  }
}

/** For an event whose uuid was counted with this fingerprint. A rival keeps any other reason to refuse it. */
export function outcomeOfKnownUuid(fingerprint: string, { event, outcome }: Entry): Outcome {
  if (isSameEvent(fingerprint, event)) return "duplicate";
  return typeof outcome === "object" ? outcome : CONFLICT;
}

/** Concludes the entries whose uuids have been counted before, and says whether there were any. */
export async function findCounted(core: Core, entries: Entry[]): Promise<boolean> {
  const check = async (entry: Entry): Promise<boolean> => {
    try {
      const fingerprint = await readFingerprint(core.db, "event", entry.event.uuid);
      if (fingerprint === undefined) return false;
      entry.outcome = outcomeOfKnownUuid(fingerprint, entry);
    } catch (error) {
      fail(core, undefined, [entry], error);
    }
    return true;
  };
  return (await pMap(entries, check, { concurrency: READS_AT_ONCE })).includes(true);
}
