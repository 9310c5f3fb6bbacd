import * as z from "zod";
import { DAY_MS, HOUR_MS } from "../../base/time.ts";
import { STAMP_LEAD_MS } from "../../model/usage/count.ts";
import type { Database } from "../dynamo/database.ts";
import { keys } from "../dynamo/keys.ts";

const settingsUsedSchema = z.object({ pk: z.string(), sk: z.string() }).catchall(z.number());

/**
 * Knows how far back repeats can be recognised: the markers of older events may have expired. One item records until
 * when each value of `DEDUPE_DAYS` was in use, because raising the setting does not prolong markers that were written
 * before.
 */
export class DedupeWindow {
  private settingsUsed: [days: number, lastUsedAt: number][] = [];
  private checkedAt = Number.NEGATIVE_INFINITY;
  private recordedAt = Number.NEGATIVE_INFINITY;
  readonly rememberMs: number;

  constructor(
    private readonly db: Database,
    private readonly days: number,
  ) {
    this.rememberMs = days * DAY_MS;
  }

  /** It writes nothing, so a function whose role only reads may call it. */
  async startAt(now: number): Promise<number> {
    if (now - this.checkedAt > HOUR_MS) await this.refresh(now);
    return Math.max(
      now - this.rememberMs,
      ...this.settingsUsed.map(([days, last]) => Math.min(last, now - days * DAY_MS)),
    );
  }

  /** Whoever writes markers calls this instead of `startAt`, or a later setting would be trusted to cover them. */
  async startForWriting(now: number): Promise<number> {
    const start = await this.startAt(now);
    if (now - this.recordedAt > HOUR_MS) await this.recordUse(now);
    return start;
  }

  private async refresh(now: number): Promise<void> {
    const { pk, sk, f, ...stored } = (await this.db.read(keys.dedupe(), settingsUsedSchema)) ?? {
      pk: "",
      sk: "",
      f: 0,
    };
    this.settingsUsed = Object.entries(stored).map(([days, lastUsedAt]) => [Number(days), lastUsedAt]);
    this.checkedAt = now;
  }

  private async recordUse(now: number): Promise<void> {
    const ours = this.settingsUsed.find(([days]) => days === this.days)?.[1] ?? 0;
    // An event with a time in the future gets its marker under the current setting, so the setting is recorded as in
    // use that far ahead.
    const needed = now + STAMP_LEAD_MS + 2 * HOUR_MS;
    if (ours < needed) await this.db.write([{ at: keys.dedupe(), edit: { set: { [this.days]: needed + DAY_MS } } }]);
    this.recordedAt = now;
  }
}
