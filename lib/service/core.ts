import type { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import type { Clock } from "../base/clock.ts";
import { messageOf } from "../base/refusal.ts";
import type { Unreadable } from "../contract/lists.ts";
import { NO_QUOTA } from "../model/catalog/schema.ts";
import type { Draft } from "../model/commit/draft.ts";
import { coreSettings, type Environment, eventSettings, readSettings } from "../platform/settings.ts";
import type { Telemetry } from "../platform/telemetry.ts";
import { TransientFault } from "../store/faults.ts";
import { UnknownLicense } from "../store/license/catalogs.ts";
import type { JournalBounds } from "../store/license/journal.ts";
import type { CommitListener } from "../store/license/ledger.ts";
import { openStore, type Store } from "../store/store.ts";

/** What a function gets from outside. The local stack and the tests bring their own. */
export interface Platform {
  environment: Environment;
  dynamo: DynamoDBClient;
  clock: Clock;
  telemetry: Telemetry;
  /** Lets a test make folds come sooner. */
  journalBounds?: JournalBounds;
  /** Lets the local stack show the webhooks that a commit causes, with no endpoint to send them to. */
  onCommit?: ((draft: Draft) => void) | undefined;
}

/** What every use case works with. It lives as long as its function stays warm. */
export interface Core extends Telemetry, Store {
  clock: Clock;
  stage: string;
}

export function createCore(platform: Platform): Core {
  const { environment, dynamo, clock, telemetry, journalBounds } = platform;
  const settings = readSettings(coreSettings.extend({ DEDUPE_DAYS: eventSettings.shape.DEDUPE_DAYS }), environment);
  const tables = { ledger: settings.LEDGER_TABLE, blocks: settings.BLOCKS_TABLE };
  const onCommit: CommitListener = (draft, totals) => {
    reportCommit(telemetry, draft, totals);
    platform.onCommit?.(draft);
  };
  return {
    ...telemetry,
    clock,
    stage: settings.STAGE,
    ...openStore({ dynamo, tables, clock, dedupeDays: settings.DEDUPE_DAYS, journalBounds, onCommit }),
  };
}

function reportCommit({ log, metric }: Telemetry, draft: Draft, totals: Record<string, string>): void {
  const count = (type: string): number => draft.history.filter((entry) => entry.type === type).length;
  const [raised, lifted] = [count("block-raised"), count("block-lifted")];
  metric("BlocksRaised", raised);
  metric("BlocksLifted", lifted);
  log.info("Committed", {
    license: draft.license.id,
    version: draft.head.version,
    why: draft.author.why,
    counted: draft.markers.length,
    raised,
    lifted,
    quota: draft.period?.id ?? NO_QUOTA,
    totals,
  });
}

/** Logs one license's failure and counts it for the alarm, so that the caller can go on with other licenses. */
export function reportFailure({ log, metric }: Telemetry, license: string | undefined, error: unknown): void {
  // A license that was deleted after its work was queued is no failure.
  if (error instanceof UnknownLicense) return;
  metric("LicenseFailures", 1);
  log.error("Work on a license failed", { license, cause: messageOf(error) });
}

/**
 * Reports a failure that will last, and returns its cause. A transient fault is thrown, so that the work is retried.
 */
export function reportUnlessTransient(telemetry: Telemetry, license: string | undefined, error: unknown): string {
  if (error instanceof TransientFault) throw error;
  reportFailure(telemetry, license, error);
  return messageOf(error);
}

/** Returns the work's result. If the work fails for good, it reports that and returns undefined. */
export function tryOrReport<T>(
  telemetry: Telemetry,
  license: string | undefined,
  work: () => Promise<T>,
): Promise<T | undefined> {
  return new Skipped(telemetry).attempt(license, work);
}

/** Lets work on many licenses go on past those that cannot be read, and remembers them for the answer. */
export class Skipped {
  private readonly byCause = new Map<string, Unreadable>();

  constructor(private readonly telemetry: Telemetry) {}

  async attempt<T>(license: string | undefined, work: () => Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      const detail = reportUnlessTransient(this.telemetry, license, error);
      this.byCause.set(license ?? detail, { license: license ?? null, detail });
      return undefined;
    }
  }

  /** What was skipped and why, or undefined if nothing was. */
  get unreadable(): Unreadable[] | undefined {
    return this.byCause.size > 0 ? [...this.byCause.values()] : undefined;
  }
}
