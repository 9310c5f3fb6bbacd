import { messageOf } from "../base/refusal.ts";
import type { Unreadable } from "../contract/views.ts";
import type { Telemetry } from "../platform/telemetry.ts";
import { TransientFault } from "../store/faults.ts";
import { UnknownLicense } from "../store/license/catalogs.ts";

/** One license's trouble is alarmed, and stops no other. */
export function reportFailure({ log, metric }: Telemetry, license: string | undefined, error: unknown): void {
  // It has been deleted since the work was found.
  if (error instanceof UnknownLicense) return;
  metric("LicenseFailures", 1);
  log.error("Work on a license failed", { license, cause: messageOf(error) });
}

/** Reports a failure that will last, and returns its cause. A transient fault is thrown, so that the work is retried. */
export function reportUnlessTransient(telemetry: Telemetry, license: string | undefined, error: unknown): string {
  if (error instanceof TransientFault) throw error;
  reportFailure(telemetry, license, error);
  return messageOf(error);
}

/** The work's result or, if it failed for good, the cause. A transient fault is thrown. */
export async function unlessUnreadable<T>(
  telemetry: Telemetry,
  license: string | undefined,
  work: () => Promise<T>,
): Promise<{ value: T } | { unreadable: Unreadable }> {
  try {
    return { value: await work() };
  } catch (error) {
    return { unreadable: { license: license ?? null, detail: reportUnlessTransient(telemetry, license, error) } };
  }
}

/** For work on many licenses: it goes on past those that cannot be read, and names them. */
export class Skipped {
  private readonly byCause = new Map<string, Unreadable>();

  constructor(private readonly telemetry: Telemetry) {}

  async attempt<T>(license: string | undefined, work: () => Promise<T>): Promise<T | undefined> {
    const outcome = await unlessUnreadable(this.telemetry, license, work);
    if ("value" in outcome) return outcome.value;
    this.byCause.set(license ?? outcome.unreadable.detail, outcome.unreadable);
    return undefined;
  }

  /** Undefined if nothing was skipped. */
  get unreadable(): Unreadable[] | undefined {
    return this.byCause.size > 0 ? [...this.byCause.values()] : undefined;
  }
}
