import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { PUBLIC_KEY_ID, startDynamoDbLocal } from "../../lib/local/dynamodb-local.ts";
import { monthlyBill } from "./bill.ts";
import { checkRate } from "./check-rate.ts";
import { coldStart } from "./cold.ts";
import { backfill, scaling, startUp } from "./commands.ts";
import { consoleAtSize, consoleViews, customerPage } from "./console.ts";
import { changedPlan, groupUnits, longContract } from "./contracts.ts";
import { wholeHour } from "./cycles.ts";
import { gate } from "./gate.ts";
import { growth } from "./growth.ts";
import { inLineCalls, inLineReservation, inLineStreams } from "./in-line.ts";
import { correctCalls, listCalls } from "./kept-calls.ts";
import { linkFlood } from "./link-flood.ts";
import { latency, renewal } from "./live.ts";
import { hideLogs } from "./logs.ts";
import { checkReads, namingEdit, nexusDays, sizes, sweepReads } from "./reads.ts";
import { monthEnd, monthReport, overview } from "./reports.ts";
import { reservationRate } from "./reservation-rate.ts";
import { warmReservation } from "./reservations.ts";
import { sidecar } from "./sidecar.ts";
import { manyTokens, parkedFlood } from "./throttled.ts";
import { throughput, unitsOnly, warmUp } from "./throughput.ts";
import { renewalMessages, WEBHOOK } from "./webhooks.ts";
import { WORKLOADS } from "./workloads.ts";

// npm run bench -- [NAME...] [--seed N]

const forEachWorkload = (prefix: string, run) =>
  Object.fromEntries(
    Object.keys(WORKLOADS).map((name) => [prefix + name, (endpoint, seed) => run(endpoint, name, seed)]),
  );

/** These share one DynamoDB Local. It slows each write to a stream by the records of earlier streams, and they leave few. */
const SHARING = {
  ...forEachWorkload("", (...args) => throughput(...args, false)),
  ...forEachWorkload("delayed-", (...args) => throughput(...args, true)),
  ...forEachWorkload("units-", unitsOnly),
  bill: monthlyBill,
  tokens: manyTokens,
  flood: parkedFlood,
  cold: coldStart,
  contract: longContract,
  "units-groups": groupUnits,
};
const BENCHMARKS = {
  ...SHARING,
  "steady-hour": wholeHour,
  report: monthReport,
  licenses: overview,
  close: monthEnd,
  nexuses: nexusDays,
  naming: namingEdit,
  console: consoleViews,
  "console-large": consoleAtSize,
  customer: customerPage,
  "latency-hot": latency(WORKLOADS.hot),
  "latency-mixed": latency(WORKLOADS.mixed),
  plan: changedPlan,
  renewal,
  "webhook-latency": latency(WORKLOADS.mixed, WEBHOOK),
  "webhook-renewal": renewalMessages,
  sweep: sweepReads,
  check: checkReads,
  gate,
  sidecar,
  "in-line": inLineCalls,
  "in-line-streams": inLineStreams,
  "in-line-reserve": inLineReservation,
  reserve: warmReservation,
  "reserve-rate": reservationRate(0),
  "reserve-behind": reservationRate(120_000),
  "check-rate": checkRate,
  "link-flood": linkFlood,
  sizes,
  growth,
  scaling,
  startup: startUp,
  backfill,
  calls: listCalls,
  correct: correctCalls,
};
/** They time nothing, or nothing on DynamoDB Local. */
const needsNoWarmUp = (name: string) =>
  /^(units-|calls|reserve-|check-rate|link-flood|growth|nexuses|naming|steady-hour|webhook-renewal|sweep|gate|sidecar|in-line|startup)/.test(
    name,
  );
/** What runs when no name is given. */
const USUAL =
  "hot mixed rich single steady bill tokens flood cold wide report licenses latency-mixed gate sidecar in-line reserve reserve-rate reserve-behind check-rate".split(
    " ",
  );

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seed: { type: "string", default: "1" } },
});
const names = positionals.length > 0 ? positionals : USUAL;
if (names.some((name) => !BENCHMARKS[name]))
  throw new Error(`The benchmarks are: ${Object.keys(BENCHMARKS).join(", ")}`);

hideLogs();
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";

console.log(
  `DynamoDB Local, Node ${process.version}, ${cpus().length} × ${cpus()[0].model}. Figures in threes are ours / A / B.`,
);
const groups = [names.filter((name) => SHARING[name]), ...names.filter((name) => !SHARING[name]).map((name) => [name])];
for (const group of groups.filter(({ length }) => length > 0)) {
  const dynamo = await startDynamoDbLocal(PUBLIC_KEY_ID);
  if (!group.every(needsNoWarmUp)) await warmUp(dynamo.endpoint);
  for (const name of group) {
    const start = performance.now();
    const result = await BENCHMARKS[name](dynamo.endpoint, Number(values.seed));
    console.log(`${name} [${((performance.now() - start) / 1000).toFixed(0)} s]: ${result}`);
  }
  await dynamo.stop();
}
