import { Refusal } from "../../base/refusal.ts";
import { giveBack } from "../../store/reservations/holdings.ts";
import { deleteReservation, isReservationId, type StoredReservation } from "../../store/reservations/records.ts";
import type { Core } from "../core.ts";

/** Says whether the reservation still stood. */
export async function release(core: Core, id: string): Promise<boolean> {
  if (!isReservationId(id)) throw new Refusal("not-found", "That is not the id of a reservation.");
  const reservation = await deleteReservation(core.db, id);
  return (await giveBackLive(core, reservation ? [reservation] : [])) > 0;
}

/** Returns how many had not expired. The others hold nothing any longer. */
export async function giveBackLive(core: Core, deleted: StoredReservation[], countedIn?: number): Promise<number> {
  const live = deleted.filter(({ expiresAt }) => expiresAt > core.clock.now());
  await giveBack(
    core.db,
    live.flatMap(({ holds }) => holds),
    countedIn,
  );
  core.metric("ReservationsEnded", live.length);
  return live.length;
}
