import { Argument, type Command } from "commander";
import { define } from "./define.ts";

const parked = (): Promise<typeof import("../commands/parked.ts")> => import("../commands/parked.ts");
const operations = (): Promise<typeof import("../commands/operations.ts")> => import("../commands/operations.ts");

export function addOperationCommands(quota: Command): void {
  quota.commandsGroup("Operations:");
  define(
    quota,
    ["ingest <file>", "Count a log beside the live traffic; a repeat changes nothing"],
    [() => import("../commands/ingest.ts"), "ingest"],
    "ingest export.jsonl --time-field created_at --timezone Europe/Moscow",
    "ingest export.jsonl --dry-run",
  )
    .option("--dry-run", "audit: show the log's time range and what is missing")
    .option("--time-field <name>", "the field that holds the time (default: the service's)")
    .option("--timezone <zone>", "the zone of times with no offset (default: the service's)");
  const rows = quota.command("parked").description("Rows that could not be counted");
  define(rows, ["list", "List them"], [parked, "list"], "parked list");
  define(
    rows,
    ["show <id>", "Show one, with the values of other fields hidden"],
    [parked, "showRow"],
    "parked show 5d41402abc4b2a76b9719d91",
  ).option("--reveal", "print the whole row, which may hold a prompt");
  define(
    rows,
    ["replay [ids...]", "Try them again, each as of its first arrival"],
    [parked, "replay"],
    "parked replay",
    "parked replay --reason unknown-client",
  ).option("--reason <reason>", "only those parked for this reason");
  define(
    rows,
    ["discard [ids...]", "Delete them for good"],
    [parked, "discard"],
    "parked discard 5d41402abc4b2a76b9719d91",
    "parked discard --reason malformed",
  ).option("--reason <reason>", "all that are parked for this reason");
  const tokens = quota.command("tokens").description("What TMS has told us");
  define(
    tokens,
    ["import <file>", "Take TMS reports, one per line, from before we listened"],
    [() => import("../commands/tokens.ts"), "importTokens"],
    "tokens import tokens.jsonl",
  );
  define(
    quota,
    ["status", "Show the backlog, parked rows, undelivered changes and the switches"],
    [operations, "status"],
    "status",
  );
  define(
    quota,
    ["canary", "Follow a made-up token through a live stack, and name the first step that fails"],
    [() => import("../canary/command.ts"), "canary"],
    "canary",
    "canary --through-exchange --timeout 120",
  )
    .option("--through-exchange", "publish as Proxy does; every consumer of usage events gets a copy")
    .option("--timeout <seconds>", "how long each step may wait", "60");
  const delivery = quota.command("delivery").description("Delivery to TMS and the middleware");
  for (const [verb, summary] of [
    ["pause", "Stop sending; nothing is lifted or lost"],
    ["resume", "Send what is waiting, and go on sending"],
    ["resync", "Send everything again"],
  ] as const) {
    define(delivery, [verb, summary], [operations, verb], `delivery ${verb}`, `delivery ${verb} tms`).addArgument(
      new Argument("[receiver]", "default: both").choices(["tms", "middleware"]),
    );
  }
  const broker = quota.command("broker").description("Our queues on the broker at AMQP_URL");
  for (const [verb, summary] of [
    ["setup", "Declare our queues, with no redelivery limit, and bind them"],
    ["unbind", "Stop new messages from reaching our queues"],
  ] as const) {
    define(
      broker,
      [verb, summary],
      [() => import("../commands/broker.ts"), verb],
      `broker ${verb} --stage prod`,
    ).option("--stage <name>", "the stage in the queues' names (default: STAGE, or dev)");
  }
}
