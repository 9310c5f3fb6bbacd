import { ALARMS } from "../../infra/alarms.ts";
import { FUNCTIONS } from "../../infra/functions.ts";
import { metricsIn } from "../../infra/metrics.ts";
import { DAY_MS, SECOND_MS } from "../../lib/base/time.ts";
import { SWEEP_PERIOD_MS } from "../../lib/handlers/sweep.ts";
import { lambdaContext } from "../../lib/local/invoke.ts";
import { eventSettings } from "../../lib/platform/settings.ts";
import { cloudWatchTelemetry, METRICS } from "../../lib/platform/telemetry.ts";
import { itemBytes } from "../support/item-size.ts";
import { range } from "../support/random.ts";
import { NOW } from "../support/samples.ts";
import { SimulatedClock } from "../support/simulated-clock.ts";
import { addedDelayMs, awsDelayMs, Recorder } from "./calls.ts";
import {
  actionsIn,
  Biller,
  BYTES_ADDED_TO_ITEM,
  dollarsOf,
  PRICES,
  purposeOf,
  weightedSum,
  writeUnitsOf,
} from "./cost.ts";
import { cycleCosts, describeUnits } from "./cycles.ts";
import { sum, timed } from "./figures.ts";
import { logged } from "./logs.ts";
import { BATCH_EVERY_MS, startOurs, tapping } from "./ours.ts";
import { eventSource, licenseOf, licensesOf, oneEach, WORKLOADS } from "./workloads.ts";

const EVENTS_A_SECOND = [10, 100, 1000];
/** So many warm up, and so many are measured. */
const RESERVATIONS = 100;
const MONTH_MS = 30 * DAY_MS;
const GB = 2 ** 30;
const { DEDUPE_DAYS } = eventSettings.parse({});
/** As in serverless.yml. */
const LOG_RETENTION_DAYS = 90;
/** What AWS adds: to each line of a log, and in Lambda's own three lines for an invocation. */
const ADDED_BYTES = { logLine: 26, invocation: 400 };

const shapeAt = (rate: number) => ({ ...WORKLOADS.steady, batch: (rate * BATCH_EVERY_MS) / SECOND_MS });

/** What one invocation takes and logs. */
async function invocation(work: () => Promise<unknown>) {
  const before = { ...logged };
  const ms = await timed(work);
  const [bytes, lines] = [logged.bytes - before.bytes, logged.lines - before.lines];
  return { ms, logBytes: bytes + lines * ADDED_BYTES.logLine + ADDED_BYTES.invocation };
}

/** The mean batch at each rate, with AWS's delays and without folds. */
async function measureIngest(endpoint: string, seed: number) {
  const recorder = new Recorder();
  const { steady } = WORKLOADS;
  const ours = await startOurs(endpoint, licensesOf(steady), { adapt: tapping(recorder.tap) });
  const nextEvent = eventSource(steady, seed, { now: ours.now });
  await ours.takeAndFold(oneEach(steady, ours.now()));
  await ours.take(oneEach(steady, ours.now() + 1));
  ours.putOffFolds();
  recorder.isDelayed = true;
  const batches = new Map();
  for (const rate of EVENTS_A_SECOND) {
    const runs = [];
    for (const _ of range(rate < 1000 ? 30 : 10)) {
      const batch = range(shapeAt(rate).batch).map(nextEvent);
      runs.push(await invocation(() => ours.take(batch)));
    }
    const mean = (figure: string) => sum(runs.map((run) => run[figure])) / runs.length;
    batches.set(rate, { ms: mean("ms"), logBytes: mean("logBytes") });
  }
  await ours.close();
  const written = recorder.take().slice(-100).flatMap(actionsIn);
  return { batches, markerBytes: itemBytes(written.find((action) => purposeOf(action) === "markers").item) };
}

/** One scheduled run with nothing to do. Folds are done within that time, and their units are among the events'. */
async function measureSweep(endpoint: string) {
  const [recorder, clock] = [new Recorder(), new SimulatedClock(NOW)];
  const adapt = (name, platform) =>
    name === "sweep"
      ? clock.drive(
          { ...platform, dynamo: recorder.tap(platform.dynamo), telemetry: cloudWatchTelemetry() },
          awsDelayMs,
        )
      : platform;
  const ours = await startOurs(endpoint, [], { adapt });
  const { logBytes } = await invocation(() => clock.run(ours.scheduledSweep(lambdaContext("sweep"))));
  await ours.close();
  return { ms: clock.now() - NOW, logBytes, units: new Biller().bill(recorder.take()) };
}

/** One reservation on a warm `api`, and its end by an event that names none and shares its writes with no other. */
async function measureReservation(endpoint: string, seed: number) {
  const { steady } = WORKLOADS;
  const [recorder, biller] = [new Recorder(), new Biller()];
  const adapt = (_, platform) => ({ ...platform, dynamo: recorder.tap(platform.dynamo) });
  const ours = await startOurs(endpoint, [licenseOf(steady, 0)], { adapt });
  const nextEvent = eventSource(steady, seed, { now: ours.now, license: 0 });
  const isOfEnding = ({ body }) => /"(holds|reservations)#/.test(body);
  const costs = [];
  for (const _ of range(2 * RESERVATIONS)) {
    await ours.runTo(ours.now() + SECOND_MS);
    const event = nextEvent();
    const before = process.cpuUsage();
    const { logBytes } = await invocation(() => ours.api.call("reserve", { body: JSON.parse(event) }));
    const cpuMs = sum(Object.values(process.cpuUsage(before))) / 1000;
    const reserving = recorder.take();
    await ours.take([event]);
    const units = biller.bill([...reserving, ...recorder.take().filter(isOfEnding)]);
    costs.push({ units, ms: cpuMs + addedDelayMs(reserving), logBytes });
  }
  await ours.close();
  const warm = costs.slice(RESERVATIONS);
  const mean = (figure: string) => sum(warm.map((cost) => cost[figure])) / RESERVATIONS;
  const units = weightedSum(warm.map(({ units }) => [units, 1 / RESERVATIONS]));
  const dollars =
    dollarsOf(units) + PRICES.httpApiRequest + lambdaDollars("api", 1, mean("ms")) + logDollars(mean("logBytes") / GB);
  return { dollars, units, ms: mean("ms") };
}

const logDollars = (gb: number) => gb * (PRICES.logGb + ((LOG_RETENTION_DAYS * DAY_MS) / MONTH_MS) * PRICES.logGbMonth);

const lambdaDollars = (name: "ingest" | "sweep" | "api", invocations: number, ms: number) =>
  invocations * (PRICES.lambdaRequest + (ms / SECOND_MS) * (FUNCTIONS[name].memoryMb / 1024) * PRICES.lambdaGbSecond);

/** Dollars a month, once markers and logs expire as fast as they are made. */
function monthAt(rate: number, { units, batch, markerBytes, callBytes, sweep }) {
  const events = (rate * MONTH_MS) / SECOND_MS;
  const [batches, sweeps] = [MONTH_MS / BATCH_EVERY_MS, MONTH_MS / SWEEP_PERIOD_MS];
  const keptGb = (bytes: number) => (((rate * DEDUPE_DAYS * DAY_MS) / SECOND_MS) * bytes) / GB;
  const [markersGb, callsGb] = [keptGb(markerBytes + BYTES_ADDED_TO_ITEM), keptGb(callBytes)];
  const logsGb = (batches * batch.logBytes + sweeps * sweep.logBytes) / GB;
  const alarmMetrics = ALARMS.flatMap(({ watches }) => metricsIn(watches)).length;
  return {
    Writes: (events * writeUnitsOf(units) + sweeps * writeUnitsOf(sweep.units)) * PRICES.writeUnit,
    Reads: (events * units.reads + sweeps * sweep.units.reads) * PRICES.readUnit,
    "Storage of markers": markersGb * PRICES.tableGbMonth,
    "Storage of calls": callsGb * PRICES.tableGbMonth,
    "Point-in-time recovery": (markersGb + callsGb) * PRICES.recoveryGbMonth,
    // One invocation runs at a time.
    "Lambda: ingest": lambdaDollars("ingest", batches, Math.min(batch.ms, BATCH_EVERY_MS)),
    "Lambda: sweep": lambdaDollars("sweep", sweeps, sweep.ms),
    Logs: logDollars(logsGb),
    "Custom metrics": Object.keys(METRICS).length * PRICES.metricMonth,
    "Alarms and dashboard": alarmMetrics * PRICES.alarmMetricMonth + PRICES.dashboardMonth,
  };
}

/** `steady` at three rates, as a table for docs/performance.md. */
export async function monthlyBill(endpoint: string, seed: number) {
  const [{ batches, markerBytes }, sweep] = [await measureIngest(endpoint, seed), await measureSweep(endpoint)];
  const reservation = await measureReservation(endpoint, seed);
  const months = [];
  const notes = [
    `a marker has ${markerBytes} bytes; a sweep lasts ${sweep.ms} ms and reads ${sweep.units.reads} units`,
    `a reservation: ${reservation.ms.toFixed(0)} ms, ${writeUnitsOf(reservation.units).toFixed(1)} write and ${reservation.units.reads.toFixed(1)} read units, $${(1e6 * reservation.dollars).toFixed(2)} per million`,
  ];
  for (const rate of EVENTS_A_SECOND) {
    const shape = shapeAt(rate);
    const { units, callBytes, foldMs, foldDelayMs } = await cycleCosts(endpoint, shape, seed);
    const { ms, logBytes } = batches.get(rate);
    const batch = { ms: ms + shape.batch * (foldMs + foldDelayMs), logBytes };
    const month = monthAt(rate, { units, batch, markerBytes, callBytes, sweep });
    const total = sum(Object.values(month));
    const events = (rate * MONTH_MS) / SECOND_MS;
    months.push({
      ...month,
      Total: total,
      "Per million events": (total * 1e6) / events,
      "Extra, if every call is reserved": events * reservation.dollars,
    });
    notes.push(
      `at ${rate}: ${batch.ms.toFixed(0)} ms a batch, ${(logBytes / shape.batch).toFixed(0)} bytes of log an event, ${callBytes.toFixed(0)} a call, ${describeUnits(units)}`,
    );
  }
  const rows = Object.keys(months[0]).map((line) => [line, ...months.map((month) => month[line].toFixed(2))]);
  const table = [["Events a second", ...EVENTS_A_SECOND], ...rows].map((cells) => `| ${cells.join(" | ")} |`);
  return ["dollars a month", ...table, ...notes].join("\n  ");
}
