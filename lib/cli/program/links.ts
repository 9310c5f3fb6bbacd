import type { QuotaCommand } from "./command.ts";

const commands = (): Promise<typeof import("../commands/links.ts")> => import("../commands/links.ts");

export function addLinkCommands(quota: QuotaCommand): void {
  quota.commandsGroup("Customers' links:");
  quota
    .subcommand("link <license>", "Make a link at which a customer sees their own usage")
    .examples("link acme", "link acme --consumer support-bot --days 7")
    .runs(commands, "link")
    .option("--consumer <id>", "show only this consumer")
    .option("--days <days>", "how long it works (default: 30)");
  quota.subcommand("links <license>", "List the links that still work").examples("links acme").runs(commands, "links");
  quota
    .subcommand("unlink <license> <link>", "Revoke a link, by its id")
    .examples("unlink acme 3f9c2a7be01d4c58")
    .runs(commands, "unlink");
}
