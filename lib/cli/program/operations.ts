import { Argument } from "commander";
import type { QuotaCommand } from "./command.ts";

const operations = (): Promise<typeof import("../commands/operations.ts")> => import("../commands/operations.ts");

export function addOperationCommands(quota: QuotaCommand): void {
  quota.commandsGroup("Operations:");
  quota
    .subcommand("ingest <file>", "Count a log beside the live traffic; a repeat changes nothing")
    .examples("ingest export.jsonl --time-field created_at --timezone Europe/Moscow", "ingest export.jsonl --dry-run")
    .runs(() => import("../commands/ingest.ts"), "ingest")
    .option("--dry-run", "audit: show what is missing, what has another amount, and what the log lacks")
    .option("--time-field <name>", "the field that holds the time (default: the service's)")
    .option("--timezone <zone>", "the zone of times with no offset (default: the service's)")
    .convertsLogs();
  const rows = quota.subcommand("parked", "Rows that could not be counted");
  rows.subcommand("list", "List them").examples("parked list").runs(operations, "list");
  rows
    .subcommand("show <id>", "Show one, with the values of other fields hidden")
    .examples("parked show 5d41402abc4b2a76b9719d91")
    .runs(operations, "showRow")
    .option("--reveal", "print the whole row, which may hold a prompt");
  rows
    .subcommand("replay [ids...]", "Try them again, each as of its first arrival")
    .examples("parked replay", "parked replay --reason unknown-client")
    .runs(operations, "replay")
    .option("--reason <reason>", "only those parked for this reason");
  rows
    .subcommand("discard [ids...]", "Delete them for good")
    .examples("parked discard 5d41402abc4b2a76b9719d91", "parked discard --reason malformed")
    .runs(operations, "discard")
    .option("--reason <reason>", "all that are parked for this reason");
  const tokens = quota.subcommand("tokens", "What TMS has told us");
  tokens
    .subcommand("import <file>", "Take TMS reports, one per line, from before we listened")
    .examples("tokens import tokens.jsonl")
    .runs(() => import("../commands/ingest.ts"), "importTokens");
  quota
    .subcommand("status", "Show the backlog, parked rows, undelivered changes and the switches")
    .examples("status")
    .runs(operations, "status");
  quota
    .subcommand("canary", "Follow a made-up token through a live stack, and name the first step that fails")
    .examples("canary", "canary --through-exchange --timeout 120")
    .runs(() => import("../canary/command.ts"), "canary")
    .option("--through-exchange", "publish as Proxy does; every consumer of usage events gets a copy")
    .option("--timeout <seconds>", "how long each step may wait", "60");
  const delivery = quota.subcommand("delivery", "Delivery to TMS and the middleware");
  for (const [verb, summary] of [
    ["pause", "Stop sending; nothing is lifted or lost"],
    ["resume", "Send what is waiting, and go on sending"],
    ["resync", "Send everything again"],
  ] as const) {
    delivery
      .subcommand(verb, summary)
      .examples(`delivery ${verb}`, `delivery ${verb} tms`)
      .runs(operations, verb)
      .addArgument(new Argument("[receiver]", "default: both").choices(["tms", "middleware"]));
  }
  const broker = quota.subcommand("broker", "Our queues on the broker at AMQP_URL");
  for (const [verb, summary] of [
    ["setup", "Declare our queues, with no redelivery limit, and bind them"],
    ["unbind", "Stop new messages from reaching our queues"],
  ] as const) {
    broker
      .subcommand(verb, summary)
      .examples(`broker ${verb} --stage prod`)
      .runs(() => import("../commands/broker.ts"), verb)
      .option("--stage <name>", "the stage in the queues' names (default: STAGE, or dev)");
  }
}
