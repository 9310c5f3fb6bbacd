import { DAY_MS } from "../../base/time.ts";
import { applyCatalog } from "../../contract/apply.ts";
import { compileLicense } from "../../model/catalog/license.ts";
import type { StackOptions } from "../stack.ts";
import { createSteppedStack } from "../stepped.ts";
import { DAYS_OF_HISTORY } from "./calendar.ts";
import { pastCalls } from "./calls.ts";
import { type Customer, licenseOf } from "./customers.ts";
import { asMessages, EPISODES } from "./story.ts";

/** Usage is counted in one batch before each of the story's days, since every stop costs a commit and a fold a license. */
const STOPS = [...new Set(EPISODES.flatMap(({ daysAgo }) => daysAgo ?? []))].sort((a, b) => b - a);

/** Plays the customers' past through the real handlers, on a clock that ends at `now`. */
export async function playPast(
  options: Pick<StackOptions, "endpoint" | "environment">,
  customers: Customer[],
  now: number,
): Promise<void> {
  const stack = await createSteppedStack(options, now - (DAYS_OF_HISTORY + 1) * DAY_MS);
  const playEpisodes = async (daysAgo: number | undefined): Promise<void> => {
    for (const episode of EPISODES) if (episode.daysAgo === daysAgo) await episode.play(stack, stack.now());
    await stack.settle();
  };
  try {
    await applyCatalog(stack.api, customers.map(licenseOf).map(compileLicense), { dryRun: false });
    await playEpisodes(undefined);
    const calls = customers.flatMap((customer) => pastCalls(customer, now));
    for (const daysAgo of STOPS) {
      const [from, until] = [stack.now(), now - daysAgo * DAY_MS];
      const due = calls.filter(({ timestamp }) => from <= Date.parse(timestamp) && Date.parse(timestamp) < until);
      await stack.runTo(until);
      await stack.ingest(asMessages(due));
      await playEpisodes(daysAgo);
    }
  } finally {
    await stack.close();
  }
}
