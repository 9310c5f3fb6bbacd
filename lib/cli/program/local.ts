import { CONSOLE_PORT, DEV_PORT, GATE_PORT, HOSTED_CONSOLE_PORT } from "../options.ts";
import type { QuotaCommand } from "./command.ts";
import { withInLineOptions } from "./gate.ts";

export function addLocalCommands(quota: QuotaCommand): void {
  quota.commandsGroup("On this machine:");
  quota
    .subcommand("simulate <catalog> <events>", "Replay a log through the real handlers on a throwaway stack")
    .examples(
      "simulate catalog.yaml events.jsonl --until 2027-03-02",
      "simulate catalog.yaml events.jsonl --grants grants.jsonl",
    )
    .runs(() => import("../local-stack/simulate.ts"), "simulate")
    .option("--grants <file>", "make these grants when the clock starts: one a line, each with its license")
    .option("--until <time>", "run the clock on to this time")
    .option("--step <seconds>", "events within one step form a batch", "1")
    .convertsLogs();
  const dev = quota
    .subcommand("dev", "Run the whole service on this machine until stopped")
    .examples(
      "dev --demo",
      "dev --catalog catalog.yaml",
      "dev --catalog catalog.yaml --data quota-data --upstream http://127.0.0.1:8000",
    )
    .runs(() => import("../local-stack/dev.ts"), "dev")
    .option("--demo", "start with made-up licenses, 60 days of usage, and traffic that goes on")
    .option("--catalog <file>", "apply this catalog, a file or a folder, at the start")
    .option("--port <port>", "the API's port on 127.0.0.1; 0 takes a free one", String(DEV_PORT))
    .option("--data <folder>", "keep the tables in this folder, from one run to the next")
    .option(
      "--console-port <port>",
      `the port of sign-in and links (default: ${HOSTED_CONSOLE_PORT}, or a free one with --port 0 or --demo)`,
    );
  withInLineOptions(dev).option(
    "--gate-port <port>",
    `the in-line gate's port (default: ${GATE_PORT}, or a free one with --port 0)`,
  );
  quota
    .subcommand("console", "Serve a web page of licenses, reports and health, which calls the API as you")
    .examples("console")
    .runs(() => import("../commands/console.ts"), "serveConsole")
    .option("--port <port>", "the page's port on 127.0.0.1; 0 takes a free one", String(CONSOLE_PORT));
}
