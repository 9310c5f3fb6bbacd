import { Option } from "commander";
import { labelOption, type QuotaCommand } from "./command.ts";

const commands = (): Promise<typeof import("../commands/webhooks.ts")> => import("../commands/webhooks.ts");

export function addWebhookCommands(quota: QuotaCommand): void {
  const webhook = quota.subcommand("webhook", "Tell an endpoint or Slack of warnings, blocks, lifts and statements");
  webhook
    .subcommand(
      "add <id> <url>",
      "Add an endpoint and print its secret, or change one; a URL of - is read from standard input",
    )
    .examples(
      "webhook add billing https://billing.example.com/hooks/quota --types statement.issued",
      "webhook add emea - --format slack --label region=emea < slack-url.txt",
    )
    .runs(commands, "add")
    .addOption(new Option("--format <format>", "the body").choices(["standard", "slack"]).default("standard"))
    .option("--types <types...>", "only these types, apart by commas or spaces (default: all)")
    .addOption(labelOption);
  webhook
    .subcommand("list", "List them, each with its host and its backlog")
    .examples("webhook list")
    .runs(commands, "list");
  webhook
    .subcommand("test <id>", "Send one a sample, and print its answer")
    .examples("webhook test billing")
    .runs(commands, "test");
  webhook
    .subcommand("remove <id>", "Remove one, and drop its backlog")
    .examples("webhook remove billing")
    .runs(commands, "remove");
}
