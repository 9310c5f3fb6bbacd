import pLimit, { type LimitFunction } from "p-limit";
import pMap from "p-map";
import { entryOf } from "../../base/collections.ts";
import { messageOf } from "../../base/refusal.ts";
import type { Draft } from "../../model/commit/draft.ts";
import { expectsReservations, keysDigest } from "../../model/reservations/lifetime.ts";
import { type FinishedCall, Pairing } from "../../model/reservations/pairing.ts";
import type { UsageEvent } from "../../model/usage/event.ts";
import { WRITES_AT_ONCE } from "../../store/reservations/holdings.ts";
import {
  callerOf,
  deleteReservation,
  isReservationOf,
  reservationsOf,
  type StoredReservation,
} from "../../store/reservations/records.ts";
import type { Core } from "../core.ts";
import { giveBackLive } from "./release.ts";

const CALLERS_AT_ONCE = 200;
/** How many expired ones a look reads past, and how many of those it deletes. The table's TTL takes days. */
const EXPIRED = { passed: 20_000, cleared: 1000 };
const SPARE_PER_READ = 100;
/** An event whose reservation another has just ended looks again. */
const MOST_LOOKS = 3;

/** The events of one license that have been counted from the queue, and are each to end a reservation. */
export class Endings {
  /** The ids that events gave. */
  private named: string[] = [];
  /** The events that gave none. */
  private byCaller = new Map<string, FinishedCall[]>();
  /** The version of the license that counted the last of them. */
  private countedIn = 0;

  constructor(private readonly core: Core) {}

  add({ license, head, now }: Draft, entries: { event: UsageEvent }[]): void {
    if (!expectsReservations(head, now)) return;
    this.countedIn = head.version;
    for (const { event } of entries) {
      const { reservationId } = event.fields;
      if (isReservationOf(license.id, reservationId)) {
        this.named.push(reservationId);
        continue;
      }
      const call = { at: event.at, keys: keysDigest(license, event.fields) };
      entryOf(this.byCaller, callerOf(license.id, event), () => []).push(call);
    }
  }

  /** Never fails the batch, whose events would come again as repeats and end none. What is left runs to its time. */
  async flush(): Promise<void> {
    const { core, named, byCaller } = this;
    if (named.length + byCaller.size === 0) return;
    this.named = [];
    this.byCaller = new Map();
    const deletions: Deletions = { limit: pLimit(WRITES_AT_ONCE), deleted: [], faults: [] };
    const note = (fault: unknown): unknown => deletions.faults.push(fault);
    await deletions.limit.map(named, (id) => remove(core, id, deletions));
    await pMap(byCaller, ([caller, calls]) => deleteFor(core, caller, calls, deletions).catch(note), {
      concurrency: CALLERS_AT_ONCE,
    });
    await giveBackLive(core, deletions.deleted, this.countedIn).catch(note);
    const [fault] = deletions.faults;
    if (fault) core.log.warn("Some reservations will run to their time", { cause: messageOf(fault) });
  }
}

/** Shared by all callers of one flush. */
interface Deletions {
  limit: LimitFunction;
  deleted: StoredReservation[];
  faults: unknown[];
}

/** Deletes the reservations that one caller's events end, and the expired ones that lie among them. */
async function deleteFor(core: Core, caller: string, calls: FinishedCall[], deletions: Deletions): Promise<void> {
  let waiting = calls;
  for (let look = 0; look < MOST_LOOKS && waiting.length > 0; look++) {
    const { pairs, expired } = await pairUp(core, caller, waiting);
    const unserved: FinishedCall[] = [];
    await deletions.limit.map([...pairs.keys(), ...expired], async (reservation) => {
      const call = pairs.get(reservation);
      if ((await remove(core, reservation.id, deletions)) === "gone" && call) unserved.push(call);
    });
    waiting = unserved;
  }
}

/** After a fault it may have been deleted, so its event must not end another. */
async function remove({ db }: Core, id: string, deletions: Deletions): Promise<"deleted" | "gone" | "unknown"> {
  try {
    const reservation = await deleteReservation(db, id);
    if (reservation) deletions.deleted.push(reservation);
    return reservation ? "deleted" : "gone";
  } catch (fault) {
    deletions.faults.push(fault);
    return "unknown";
  }
}

async function pairUp(
  { db, clock }: Core,
  caller: string,
  calls: FinishedCall[],
): Promise<{ pairs: Map<StoredReservation, FinishedCall>; expired: StoredReservation[] }> {
  const pairing = new Pairing<StoredReservation>(calls);
  const expired: StoredReservation[] = [];
  for await (const reservation of reservationsOf(db, caller, calls.length + SPARE_PER_READ)) {
    if (reservation.expiresAt > clock.now()) pairing.offer(reservation);
    else expired.push(reservation);
    if (pairing.isComplete || expired.length === EXPIRED.passed) break;
  }
  return { pairs: pairing.finish(), expired: expired.slice(0, EXPIRED.cleared) };
}
