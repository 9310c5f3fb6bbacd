import { iso } from "../../base/time.ts";
import { startConsole } from "../../console/server/console.ts";
import type { Delivery } from "../../contract/receivers.ts";
import type { WebhookBody } from "../../contract/webhooks.ts";
import { startDemo } from "../../local/demo/demo.ts";
import { startDev } from "../../local/dev.ts";
import { formatTime } from "../../present/words.ts";
import { option, portSchema } from "../arguments.ts";
import { readCatalog } from "../catalog/read.ts";
import { transportTo } from "../connect.ts";
import { DEV_PORT, type GlobalOptions, WrongUsage } from "../options.ts";
import { print, withProgress } from "../output.ts";
import { describeDelivery, describeWebhook } from "../views.ts";

/** Any of these would send the demo's made-up data to the user's own broker, TMS or tables. */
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
  const start = options.demo ? startDemo : startDev;
  const settings = { environment: process.env, port, licenses, onDelivery, onWebhook };
  const { url } = await withProgress(options.demo ? "Making 60 days of usage" : "Starting", () => start(settings));
  const { address } = await startConsole(0, transportTo({ url }));
  if (options.json) return print(JSON.stringify({ url, console: address }));
  const { AMQP_URL, TMS_URL } = process.env;
  print(
    `The API is at ${url}, with ${AMQP_URL ? "RabbitMQ" : "an in-process queue"} and ${TMS_URL ? "your TMS" : "a stand-in TMS"}.`,
    "bold",
  );
  print(`The console is at ${address}`, "bold");
  const client = licenses[0]?.clientList.clients[0] ?? "a-client";
  print(
    options.demo
      ? "Its licenses and traffic are made up. See them in the console, or with:  quota licenses"
      : `Send an event:  curl ${url}/dev/events -d '{"uuid":"1","client":"${client}","aToken":5}'`,
  );
  if (port !== DEV_PORT) print(`For the other commands:  export QUOTA_URL=${url}`);
  print("Ctrl-C stops it.");
}
