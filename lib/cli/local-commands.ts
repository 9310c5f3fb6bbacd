import * as z from "zod";
import { iso, SECOND_MS, timeSchema } from "../base/time.ts";
import { startConsole } from "../console/server/console.ts";
import { startDemo } from "../local/demo/demo.ts";
import { startDev } from "../local/dev.ts";
import { startDynamoDbLocal } from "../local/dynamodb-local.ts";
import { GrantsRefused, simulate as runSimulation } from "../local/simulate.ts";
import type { Delivery } from "../local/stack.ts";
import { eventSettings, readSettings } from "../platform/settings.ts";
import { counted, moment } from "../present/words.ts";
import { readCatalog } from "./catalog-file.ts";
import { transportTo } from "./connect.ts";
import { FileFaults, option, portSchema, WrongUsage } from "./failure.ts";
import { nameOf } from "./input.ts";
import { readGrants } from "./logs/grants-file.ts";
import { type LogRow, usageLog } from "./logs/kinds.ts";
import { readLog } from "./logs/log-file.ts";
import { DEV_PORT, type GlobalOptions } from "./options.ts";
import { print, show, withProgress } from "./output.ts";
import { describeDelivery, printStory } from "./story.ts";

export async function simulate(
  options: GlobalOptions & { until?: string; step: string; grants?: string },
  catalog: string,
  events: string,
): Promise<void> {
  if ([catalog, events, options.grants].filter((file) => file === "-").length > 1) {
    throw new WrongUsage("Only one of the files can be standard input.");
  }
  const { EVENT_TIME_FIELD, EVENT_TIMEZONE } = readSettings(eventSettings);
  const until = option("--until", timeSchema(EVENT_TIMEZONE).optional(), options.until);
  const stepMs = option("--step", z.coerce.number("must be a number").min(0.001), options.step) * SECOND_MS;
  const { licenses } = await readCatalog(catalog);
  const grants = options.grants === undefined ? [] : await readGrants(options.grants, licenses);
  const kind = usageLog(async () => ({ licenses, timeField: EVENT_TIME_FIELD }));
  const log = readLog(events, kind);
  // A wrong file is refused before Java is started.
  const first = await log.next();
  async function* rows(): AsyncGenerator<LogRow> {
    if (!first.done) yield first.value;
    yield* log;
  }
  const result = await withProgress("Starting DynamoDB Local", async (update) => {
    const { endpoint, stop } = await startDynamoDbLocal();
    const environment = { ...process.env, LOG_LEVEL: "SILENT" };
    const onProgress = (count: number): void => update(`Replayed ${counted(count, "row")}`);
    return runSimulation({ endpoint, environment, licenses, grants, rows: rows(), until, stepMs, onProgress }).finally(
      stop,
    );
  }).catch((error: unknown) => {
    if (!(error instanceof GrantsRefused) || options.grants === undefined) throw error;
    throw new FileFaults(
      nameOf(options.grants),
      error.faults.map((fault) => ({ ...fault, path: [] })),
    );
  });
  show(options, result, printStory);
}

/** Each would lead the demo's made-up data to something of the user's. */
const SETTINGS_OF_REAL_SYSTEMS = ["AMQP_URL", "TMS_URL", "AWS_ENDPOINT_URL_DYNAMODB"];

function refuseClashesWithDemo(catalog: string | undefined): void {
  if (catalog !== undefined) throw new WrongUsage("--demo makes its own catalog, so it does not go with --catalog.");
  const set = SETTINGS_OF_REAL_SYSTEMS.filter((name) => process.env[name]);
  if (set.length === 0) return;
  throw new WrongUsage(`--demo keeps its made-up data out of your broker, TMS and tables. Unset ${set.join(", ")}.`);
}

export async function dev(options: GlobalOptions & { catalog?: string; demo?: boolean; port: string }): Promise<void> {
  if (options.demo) refuseClashesWithDemo(options.catalog);
  const port = option("--port", portSchema, options.port);
  const licenses = options.catalog === undefined ? [] : (await readCatalog(options.catalog)).licenses;
  const onDelivery = (delivery: Delivery): void => {
    const [at, line] = [iso(Date.now()), describeDelivery(delivery)];
    if (line) print(options.json ? JSON.stringify({ at, ...delivery }) : `${moment(at)}  ${line}`);
  };
  const start = options.demo ? startDemo : startDev;
  const settings = { environment: process.env, port, licenses, onDelivery };
  const { url } = await withProgress(options.demo ? "Making 60 days of usage" : "Starting", () => start(settings));
  const { address } = await startConsole(0, () => transportTo({ url }));
  if (options.json) return print(JSON.stringify({ url, console: address }));
  const { AMQP_URL, TMS_URL } = process.env;
  print(
    `The API is at ${url}, with ${AMQP_URL ? "RabbitMQ" : "an in-process queue"} and ${TMS_URL ? "your TMS" : "a stand-in TMS"}.`,
    "bold",
  );
  print(`The console is at ${address}`, "bold");
  const client = licenses[0]?.audience.clients[0] ?? "a-client";
  print(
    options.demo
      ? "Its licenses and traffic are made up. See them in the console, or with:  quota licenses"
      : `Send an event:  curl ${url}/dev/events -d '{"uuid":"1","client":"${client}","aToken":5}'`,
  );
  if (port !== DEV_PORT) print(`For the other commands:  export QUOTA_URL=${url}`);
  print("Ctrl-C stops it.");
}
