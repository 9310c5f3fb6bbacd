import type { QuotaCommand } from "./command.ts";

const removal = (): Promise<typeof import("../commands/removal.ts")> => import("../commands/removal.ts");

export function addLeavingCommands(quota: QuotaCommand): void {
  quota.commandsGroup("Leaving:");
  quota
    .subcommand("erase <license>", "Remove an end user's value for good; its limits start again")
    .examples("erase acme --key user=ada@example.com")
    .runs(removal, "erase")
    .requiredOption("--key <field=value>", "the field that limits are per, and the end user's value of it")
    .option("--yes", "do not ask first");
  quota
    .subcommand("delete <license>", "Remove a license whose quotas have ended; its clients stay blocked")
    .examples("delete acme")
    .runs(removal, "deleteLicense")
    .option("--unreadable", "if its head or balances cannot be read, delete it whatever its quotas and overage")
    .option("--yes", "do not ask first");
}
