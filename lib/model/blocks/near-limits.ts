import { memoize } from "../../base/memoize.ts";
import type { Limit } from "../catalog/rules.ts";
import type { LicenseView } from "../commit/view.ts";
import { percentsReached } from "./decide.ts";
import { isReached, windowOf } from "./limits.ts";

/** The name under which a book's total of the license notes how much of a meter has been refunded. */
export function refundsNote({ tally }: LicenseView, meter: string): string {
  return `${tally.storedName(meter)}%refunds`;
}

/**
 * Returns a test of whether any scope could have reached a limit, or one of its warnings. No scope has used more than
 * the whole license had before its refunds. While that is below a limit, the scopes' own counters need not be read.
 */
export function nearLimits(view: LicenseView): (limit: Limit) => boolean {
  const { license, head, tally, period } = view;
  return memoize(({ interval, max: maxima }: Limit): boolean => {
    const window = windowOf(view, interval, period);
    if (!window) return false;
    // The releases that kept no calls noted no refunds either.
    if (window.from <= (head.callsKeptAfter ?? Number.NEGATIVE_INFINITY)) return true;
    const usedOf = tally.usedIn({ license: license.id }, window.books);
    for (const [meter, max] of maxima) {
      // One call resets the license's streak and leaves another token's as it is.
      if (license.meters.get(meter)?.streak) return true;
      const used = usedOf(meter) + usedOf(refundsNote(view, meter));
      if (isReached({ max, used }) || percentsReached(view, used, max).length > 0) return true;
    }
    return false;
  });
}
