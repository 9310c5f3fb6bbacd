import { iso } from "../../base/time.ts";
import { startConsole } from "../../console/server/console.ts";
import type { Delivery } from "../../contract/receivers.ts";
import type { WebhookBody } from "../../contract/webhooks.ts";
import { startDemo } from "../../local/demo/demo.ts";
import { type Dev, type DevOptions as DevSettings, startDev } from "../../local/dev.ts";
import { formatTime } from "../../present/words.ts";
import { option, portSchema } from "../arguments.ts";
import { readCatalog } from "../catalog/read.ts";
import { transportTo } from "../connect.ts";
import { type InLineArguments, readInLineOptions } from "../gate/in-line-options.ts";
import { DEV_PORT, GATE_PORT, type GlobalOptions, HOSTED_CONSOLE_PORT, WrongUsage } from "../options.ts";
import { print, withProgress } from "../output.ts";
import { describeDelivery, describeWebhook } from "../views.ts";
import { DevGate } from "./dev-gate.ts";

/** Any of these would send the demo's made-up data to the user's own broker, TMS or tables. */
const SETTINGS_OF_REAL_SYSTEMS = ["AMQP_URL", "TMS_URL", "AWS_ENDPOINT_URL_DYNAMODB"];

interface DevOptions extends GlobalOptions, InLineArguments {
  catalog?: string;
  demo?: boolean;
  port: string;
  data?: string;
  gatePort?: string;
  consolePort?: string;
}

function refuseClashesWithDemo({ catalog, data }: DevOptions): void {
  if (catalog !== undefined) throw new WrongUsage("--demo makes its own catalog, so it does not go with --catalog.");
  if (data !== undefined) throw new WrongUsage("--demo keeps nothing, so it does not go with --data.");
  const set = SETTINGS_OF_REAL_SYSTEMS.filter((name) => process.env[name]);
  if (set.length === 0) return;
  throw new WrongUsage(`--demo keeps its made-up data out of your broker, TMS and tables. Unset ${set.join(", ")}.`);
}

export async function dev(options: DevOptions): Promise<void> {
  const { data } = options;
  const { AMQP_URL, TMS_URL, AWS_ENDPOINT_URL_DYNAMODB } = process.env;
  if (options.demo) refuseClashesWithDemo(options);
  if (data !== undefined && AWS_ENDPOINT_URL_DYNAMODB)
    throw new WrongUsage("AWS_ENDPOINT_URL_DYNAMODB says where the tables are, so it does not go with --data.");
  const port = option("--port", portSchema, options.port);
  const gatePort = option("--gate-port", portSchema, options.gatePort ?? (port === 0 ? 0 : GATE_PORT));
  const usualConsolePort = port === 0 || options.demo ? 0 : HOSTED_CONSOLE_PORT;
  const consolePort = option("--console-port", portSchema, options.consolePort ?? usualConsolePort);
  const inLine = await readInLineOptions(options, { "--gate-port": options.gatePort });
  const gate = inLine && new DevGate(inLine, gatePort, data);
  const licenses = options.catalog === undefined ? [] : (await readCatalog(options.catalog)).licenses;
  const onDelivery = (delivery: Delivery): void => {
    gate?.onDelivery(delivery);
    const [at, line] = [iso(Date.now()), describeDelivery(delivery)];
    if (line) print(options.json ? JSON.stringify({ at, ...delivery }) : `${formatTime(at)}  ${line}`);
  };
  const onWebhook = (message: WebhookBody): void => {
    const at = message.timestamp;
    print(
      options.json
        ? JSON.stringify({ at, receiver: "webhook", message })
        : `${formatTime(at)}  webhook     ${describeWebhook(message)}`,
    );
  };
  const start: (settings: DevSettings) => Promise<Dev & { link?: string }> = options.demo ? startDemo : startDev;
  const settings = { environment: process.env, port, consolePort, licenses, data, onDelivery, onWebhook };
  const service = await withProgress(options.demo ? "Making 60 days of usage" : "Starting", () => start(settings));
  const { url, signInAddress, link } = service;
  const gateUrl = await gate?.start(service).catch(async (error) => {
    await service.stop();
    throw error;
  });
  const { address } = await startConsole(0, transportTo({ url }));
  if (options.json) return print(JSON.stringify({ url, console: address, signIn: signInAddress, link, gate: gateUrl }));
  print(
    `The API is at ${url}, with ${AMQP_URL ? "RabbitMQ" : "an in-process queue"} and ${TMS_URL ? "your TMS" : "a stand-in TMS"}.`,
    "bold",
  );
  print(`The console is at ${address}`, "bold");
  if (signInAddress) print(`Staff sign in at ${signInAddress}`, "bold");
  if (link) print(`A customer's link is ${link}`, "bold");
  if (gateUrl) print(`The gate is at ${gateUrl}, in front of ${options.upstream}`, "bold");
  if (data !== undefined) print(`The tables are kept in ${data}.`);
  else if (!options.demo && !AWS_ENDPOINT_URL_DYNAMODB)
    print("It keeps nothing after it stops. To keep the tables, give --data FOLDER.", "yellow");
  const client = licenses[0]?.clientList.clients[0] ?? "a-client";
  if (options.demo)
    print(
      "Its licenses and traffic are made up, and it keeps nothing. See them in the console, or with:  quota licenses",
    );
  else if (gateUrl) print(`Give a client the base URL ${gateUrl}/v1, and the header  x-quota-client: ${client}`);
  else print(`Send an event:  curl ${url}/dev/events -d '{"uuid":"1","client":"${client}","aToken":5}'`);
  if (port !== DEV_PORT) print(`For the other commands:  export QUOTA_URL=${url}`);
  print("Ctrl-C stops it.");
}
