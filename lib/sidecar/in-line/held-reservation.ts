import { withDeadline } from "../../base/deadline.ts";
import { SECOND_MS } from "../../base/time.ts";
import type { ApiClient } from "../../contract/client.ts";
import { CONCURRENT } from "../../model/catalog/meter.ts";
import type { Reservation } from "../answers.ts";

/** A reservation is made, and extended, for this long. So those of a gate that dies are gone soon. */
export const RESERVED_SECONDS = 120;
/** One extension may fail and the next is still in time. */
export const EXTEND_EVERY_MS = 40 * SECOND_MS;
/** A reply's end waits no longer than this for a service that is down. */
const FINISH_DEADLINE_MS = 3 * SECOND_MS;

/** Keeps a call's reservation alive while the call runs. The call's event then ends it. */
export class HeldReservation {
  private readonly timer: NodeJS.Timeout;
  private extending: Promise<unknown> | undefined;

  constructor(
    private readonly api: ApiClient,
    readonly reservation: Reservation,
    extendEveryMs: number,
  ) {
    this.timer = setInterval(() => {
      this.extending = this.amend({ seconds: RESERVED_SECONDS }).catch(() => undefined);
    }, extendEveryMs);
  }

  /** Stops extending it, and gives up its place under any `concurrent` limit. */
  async finish(): Promise<void> {
    clearInterval(this.timer);
    if (!this.reservation.remaining.some(({ meter }) => meter === CONCURRENT)) return;
    await withDeadline("Finishing a reservation", FINISH_DEADLINE_MS, async () => {
      // While an extension is under way, the call holds two places.
      await this.extending;
      await this.amend({ finished: true });
    }).catch(() => undefined);
  }

  private amend(body: object): Promise<unknown> {
    return this.api.call("amend", { params: { id: this.reservation.id }, body });
  }
}
