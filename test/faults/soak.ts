import { parseArgs } from "node:util";
import { startDynamoDbLocal } from "../../lib/local/dynamodb-local.ts";
import { simulateReservations } from "./reservations/simulation.ts";
import { simulateSeed } from "./simulation.ts";

// npm run soak -- [--from SEED] [--seeds COUNT] [--reservations]

const { values } = parseArgs({
  options: {
    from: { type: "string", default: "1" },
    seeds: { type: "string", default: "1000" },
    reservations: { type: "boolean" },
  },
});
const [from, seeds] = [Number(values.from), Number(values.seeds)];
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
// Each DynamoDB Local lives too briefly for Java's optimising compiler to pay off.
process.env.JAVA_TOOL_OPTIONS ??= "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";
let dynamo = await startDynamoDbLocal();
const [totals, struck] = [{}, {}];
const addTo = (sums, counts) => {
  for (const [name, count] of Object.entries(counts)) sums[name] = (sums[name] ?? 0) + count;
};
const play = (seed: number) =>
  values.reservations
    ? simulateReservations(dynamo.endpoint, seed)
    : simulateSeed(dynamo.endpoint, seed, {
        phases: seed % 13 === 0 ? 3 : seed % 6 === 5 ? 2 : 1,
        hasContracts: seed % 8 >= 4,
        erases: seed % 7 === 0,
        deletes: seed % 9 === 0,
        closes: seed % 5 !== 4,
        hasWebhooks: seed % 11 !== 0,
      });
let failed = 0;
for (let seed = from; seed < from + seeds; seed++) {
  try {
    const { struck: faults, ...counts } = await play(seed);
    addTo(totals, counts);
    addTo(struck, faults);
  } catch (error) {
    failed++;
    console.error(
      `Seed ${seed} failed. Repeat it with: npm run soak -- --from ${seed} --seeds 1${values.reservations ? " --reservations" : ""}\n`,
      error,
    );
  }
  // DynamoDB Local slows each write to a stream by the records of earlier streams.
  if ((seed - from) % 25 === 24) dynamo = await dynamo.stop().then(startDynamoDbLocal);
  if ((seed - from) % 100 === 99) console.log(`${seed - from + 1} seeds done`);
}
await dynamo.stop();
const faults = Object.values(struck).reduce((sum, count) => sum + count, 0);
console.log(totals, `${faults} faults:`, struck);
console.log(`${seeds - failed} passed, ${failed} failed`);
process.exit(failed > 0 ? 1 : 0);
