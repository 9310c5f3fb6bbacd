import assert from "node:assert";
import { groupBy } from "../../lib/base/collections.ts";
import { kindOf } from "../../lib/store/dynamo/formats.ts";
import { readHead } from "../../lib/store/license/heads.ts";
import { JOURNAL_BOUNDS } from "../../lib/store/license/journal.ts";
import { range } from "../support/random.ts";
import { SimulatedClock } from "../support/simulated-clock.ts";
import { intercept } from "../support/wire.ts";
import { keysAskedFor } from "./calls.ts";
import { atMost, timed } from "./figures.ts";
import { startOurs } from "./ours.ts";
import { eventSource, everyCall, licenseOf, WORKLOADS } from "./workloads.ts";

/** Of `rich`, this many make a page of nearly 40 lines, so the journal nears both of its bounds together. */
const EVENTS_PER_PAGE = 15;

/** A new `ingest` counts one event, on a clock that ticks once for each request in a chain. */
export async function coldStart(endpoint: string, seed: number) {
  const { rich } = WORKLOADS;
  const license = licenseOf(rich, 0);
  const warm = await startOurs(endpoint, [license]);
  const nextEvent = eventSource(rich, seed, { now: warm.now, license: 0 });
  await warm.takeAndFold(everyCall(rich, 0, warm.now()));
  const journal = async () => (await readHead(warm.db, license.id)).journal;
  const hasRoom = ({ lines, sealed, folded }) =>
    lines < JOURNAL_BOUNDS.lines - 4 * EVENTS_PER_PAGE && sealed - folded < JOURNAL_BOUNDS.pages - 2;
  while (hasRoom(await journal())) await warm.take(range(EVENTS_PER_PAGE).map(nextEvent));
  const { lines, sealed, folded } = await journal();

  const clock = new SimulatedClock(warm.now());
  const reads = [];
  const note = ({ operation, body }, send) => {
    if (operation !== "TransactWriteItems")
      reads.push(...keysAskedFor(body).map(({ pk }) => ({ round: clock.now(), kind: kindOf(pk.S) })));
    return send();
  };
  const adapt = (name, platform) =>
    name === "ingest" ? clock.drive({ ...platform, dynamo: intercept(platform.dynamo, note) }, () => 1) : platform;
  const cold = await startOurs(endpoint, [], { adapt, STAGE: warm.STAGE });
  const ms = await timed(async () => assert.equal((await clock.run(cold.take([nextEvent()]))).counted, 1));
  await Promise.all([warm.close(), cold.close()]);

  const rounds = [...groupBy(reads, ({ round }) => round).values()].map((own) => groupBy(own, ({ kind }) => kind));
  const beforeHead = rounds.findIndex((kinds) => kinds.has("license"));
  const listed = rounds.map((kinds) => [...kinds].map(([kind, own]) => `${own.length} ${kind}`).join(" + "));
  return [
    `with ${lines} lines in ${sealed - folded} pages, rounds of reads from the head on: ${atMost(rounds.length - beforeHead, 3, 0)}, and ${beforeHead} before it; ${ms.toFixed(0)} ms in all`,
    `  ${listed.join(", then ")}`,
  ].join("\n");
}
