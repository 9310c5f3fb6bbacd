import type { Command } from "commander";
import { CONSOLE_PORT, DEV_PORT } from "../options.ts";
import { define } from "./define.ts";

export function addLocalCommands(quota: Command): void {
  quota.commandsGroup("On this machine:");
  define(
    quota,
    ["simulate <catalog> <events>", "Replay a log through the real handlers on a throwaway stack"],
    [() => import("../local-stack/simulate.ts"), "simulate"],
    "simulate catalog.yaml events.jsonl --until 2027-03-02",
    "simulate catalog.yaml events.jsonl --grants grants.jsonl",
  )
    .option("--grants <file>", "make these grants when the clock starts: one a line, each with its license")
    .option("--until <time>", "run the clock on to this time")
    .option("--step <seconds>", "events within one step form a batch", "1");
  define(
    quota,
    ["dev", "Run the whole service on this machine until stopped"],
    [() => import("../local-stack/dev.ts"), "dev"],
    "dev --demo",
    "dev --catalog catalog.yaml",
  )
    .option("--demo", "start with made-up licenses, 60 days of usage, and traffic that goes on")
    .option("--catalog <file>", "apply this catalog, a file or a folder, at the start")
    .option("--port <port>", "the API's port on 127.0.0.1; 0 takes a free one", String(DEV_PORT));
  define(
    quota,
    ["console", "Serve a web page of licenses, reports and health, which calls the API as you"],
    [() => import("../commands/console.ts"), "serveConsole"],
    "console",
  ).option("--port <port>", "the page's port on 127.0.0.1; 0 takes a free one", String(CONSOLE_PORT));
}
