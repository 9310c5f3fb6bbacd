import type { QuotaCommand } from "./command.ts";

const balances = (): Promise<typeof import("../commands/balances.ts")> => import("../commands/balances.ts");

export function addBalanceCommands(quota: QuotaCommand): void {
  quota.commandsGroup("Periods and grants:");
  quota
    .subcommand("balance <license>", "Show each period with who paid for its usage, and the grants")
    .examples("balance acme", "balance acme --csv > periods.csv", "balance acme --grants --csv > grants.csv")
    .runs(balances, "balance")
    .option("--grants", "only the grants")
    .option("--csv", "print the periods as CSV, or with --grants the grants");
  quota
    .subcommand("grant <license> <aToken>", "Make a top-up or credit, once per id")
    .examples(
      'grant acme 500000 --id order-1042 --note "top-up"',
      'grant acme 20000 --id trial --note "trial" --until 2030-01-01 --priority -1',
    )
    .runs(balances, "grant")
    .requiredOption("--id <id>", "names the grant, so that repeating the command is safe")
    .requiredOption("--note <text>", "why")
    .option("--from <date>", "when it starts, in the license's time zone (default: now)")
    .option("--until <date>", "when it ends, in the license's time zone (default: never)")
    .option("--priority <number>", "the lowest pays first (default: 0, as the allowance has)");
  quota
    .subcommand("revoke <license> <grant>", "Stop a grant paying from now")
    .examples("revoke acme order-1042")
    .runs(balances, "revoke")
    .option("--note <text>", "why; it is kept in the history");
}
