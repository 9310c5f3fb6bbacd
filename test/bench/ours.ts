import { randomUUID } from "node:crypto";
import pMap from "p-map";
import { createSteppedStack } from "../../lib/local/stepped.ts";
import { cloudWatchTelemetry } from "../../lib/platform/telemetry.ts";
import { JOURNAL_BOUNDS } from "../../lib/store/license/journal.ts";
import { messages, NOW } from "../support/samples.ts";
import { WITH_LINKS } from "../support/visitors.ts";
import { sum } from "./figures.ts";

/** Lambda's batching window. */
export const BATCH_EVERY_MS = 500;

/** The real handlers on tables of their own and a simulated clock, with `ingest`'s logs and metrics as on AWS. */
export async function startOurs(
  endpoint: string,
  licenses,
  { adapt = (_name, platform) => platform, at = NOW, STAGE = randomUUID() } = {},
) {
  const journalBounds = { ...JOURNAL_BOUNDS };
  const adaptAll = (name, platform) =>
    adapt(name, name === "ingest" ? { ...platform, journalBounds, telemetry: cloudWatchTelemetry() } : platform);
  const stack = await createSteppedStack({ endpoint, environment: { STAGE, ...WITH_LINKS }, adapt: adaptAll }, at);
  const atOnce = { concurrency: 50 };
  const add = (some) => pMap(some, (body) => stack.api.call("putLicense", { params: { id: body.id }, body }), atOnce);
  await add(licenses);
  // Refunds that add up to more than any limit bring every limit near, without changing a total.
  for (const { id, consumers } of licenses.filter(({ labels }) => labels?.near))
    for (const aToken of [0.6e14, -0.6e14, 0.5e14, -0.5e14])
      await stack.api.call("adjust", { body: { id: id + aToken, client: consumers[0].clients[0], aToken, note: "n" } });
  const take = (events: string[]) => stack.ingest(messages(events));
  const usedBy = async ({ id }) => Number((await stack.api.call("usage", { params: { id } })).quota.used);
  return {
    ...stack,
    STAGE,
    tables: [`quota-${STAGE}-ledger`, `quota-${STAGE}-blocks`],
    add,
    take,
    total: async () => sum(await pMap(licenses, usedBy, atOnce)),
    /** Takes a batch, and has `ingest` fold every license in it. */
    async takeAndFold(events: string[]) {
      journalBounds.lines = 1;
      await take(events);
      journalBounds.lines = JOURNAL_BOUNDS.lines;
    },
    /** From now on no journal is full. */
    putOffFolds: () => Object.assign(journalBounds, { lines: Infinity, pages: Infinity }),
  };
}

/** For `adapt`: puts `tap` on the clients of the two functions that count and fold. */
export const tapping = (tap) => (name, platform) =>
  name === "ingest" || name === "sweep" ? { ...platform, dynamo: tap(platform.dynamo) } : platform;
