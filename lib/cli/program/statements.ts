import { Option } from "commander";
import { labelOption, nameOption, type QuotaCommand } from "./command.ts";

const statements = (): Promise<typeof import("../commands/statements.ts")> => import("../commands/statements.ts");

function withSelection(command: QuotaCommand): QuotaCommand {
  return command
    .addOption(new Option("--month <month>", "such as 2027-01").conflicts(["from", "until"]))
    .option("--from <date>", "the first day")
    .option("--until <date>", "the day after the last")
    .addOption(nameOption)
    .addOption(labelOption);
}

export function addStatementCommands(quota: QuotaCommand): void {
  quota.commandsGroup("Billing:");
  withSelection(quota.subcommand("close [license]", "Issue a statement for each period that has ended in a range"))
    .examples(
      "close --month 2027-01 --dry-run",
      "close --month 2027-01",
      "close acme --from 2027-01-01 --until 2027-04-01",
    )
    .runs(statements, "close")
    .option("--dry-run", "show what would be issued");
  withSelection(quota.subcommand("statements [license]", "List the statements by their date, with their corrections"))
    .examples("statements acme", "statements --month 2027-01 --csv > january.csv")
    .runs(statements, "statements")
    .option("--csv", "print CSV, with a row for each statement and each correction");
}
