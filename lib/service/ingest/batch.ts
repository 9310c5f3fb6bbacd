import type { Core } from "../core.ts";
import { parkRows } from "../parked/parking.ts";
import type { Counting, CountOptions } from "./counting.ts";
import { type Counted, type Entry, type Row, summarize } from "./entries.ts";
import { route } from "./route.ts";

/**
 * Counts a batch from the queue, and parks the rest. `apply` replays the rows of a client that it has moved, but
 * cannot see those that we park after that. So once they are parked, we look for their clients again.
 */
export async function countOrPark(
  core: Core,
  counting: Counting,
  rows: Row[],
  options: CountOptions,
): Promise<Counted[]> {
  const results = await counting.count(rows, options);
  await parkRows(core, "usage", summarize(results).rejected);
  const strangers = results.flatMap(({ row, event, outcome }): (Entry & { row: Row })[] =>
    event && typeof outcome === "object" && outcome.reason === "unknown-client" ? [{ row, event }] : [],
  );
  await route(core, strangers, false);
  const listedSince = strangers.filter(({ license }) => license).map(({ row }) => row);
  if (listedSince.length === 0) return results;
  // A parked row leaves the list by itself once its event is counted.
  const again = await counting.count(listedSince, { ...options, expectRepeats: true });
  const resultOf = new Map(again.map((result) => [result.row, result]));
  return results.map((result) => resultOf.get(result.row) ?? result);
}
