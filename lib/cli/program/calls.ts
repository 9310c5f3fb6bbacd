import { collect, type QuotaCommand } from "./command.ts";

export function addCallCommands(quota: QuotaCommand): void {
  quota.commandsGroup("Calls:");
  quota
    .subcommand("calls <license>", "List a license's calls, day by day; with --json, one a line")
    .examples(
      "calls acme --from 2027-01-04 --until 2027-01-05 --csv > calls.csv",
      "calls acme --from 2027-01-04T09:00 --until 2027-01-04T11:00 --token t-1 --top 10",
      "calls acme --uuid 0d6f1c2e-7b1a-4c55-9e0b-3a8f5d2c4e71",
    )
    .runs(() => import("../commands/calls.ts"), "calls")
    .option("--from <date>", "the first day or a time, in the license's time zone")
    .option("--until <date>", "the day after the last, or a time that is excluded (default: up to now)")
    .option("--consumer <id>", "only this consumer's")
    .option("--token <id>", "only this token's")
    .option("--nexus <id>", "only on this nexus")
    .option("--uuid <uuid>", "only this call; it needs no --from")
    .option("--field <name=value>", "only with this value of a kept field; may be repeated", collect)
    .option("--top <count>", "only this many, those with the most aToken")
    .option("--csv", "print CSV for a spreadsheet");
  quota
    .subcommand("correct <file>", "Give calls the amounts in a log; a repeat changes nothing")
    .examples('correct right.jsonl --note "billed tenfold" --dry-run', 'correct right.csv --note "billed tenfold"')
    .runs(() => import("../commands/correct.ts"), "correct")
    .requiredOption("--note <text>", "why; it is kept with each call, and in the history")
    .option("--dry-run", "show what would change")
    .option("--time-field <name>", "the field that holds the time (default: the service's, or timestamp)")
    .convertsLogs();
}
