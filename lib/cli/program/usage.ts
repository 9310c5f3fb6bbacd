import { Option } from "commander";
import { collect, labelOption, nameOption, type QuotaCommand } from "./command.ts";

const inspect = (): Promise<typeof import("../commands/inspect.ts")> => import("../commands/inspect.ts");
const byHand = (): Promise<typeof import("../commands/by-hand.ts")> => import("../commands/by-hand.ts");

function withScopeOptions(command: QuotaCommand): QuotaCommand {
  return command
    .addOption(new Option("--consumer <id>", "only this consumer").conflicts("token"))
    .option("--token <id>", "only this token")
    .option("--nexus <id>", "only on this nexus")
    .addOption(new Option("--group <name>", "only on this group of nexuses").conflicts("nexus"))
    .option("--key <field=value>", "only this value of a field that a `per` names");
}

export function addUsageCommands(quota: QuotaCommand): void {
  quota.commandsGroup("Usage and blocks:");
  quota
    .subcommand("usage <license>", "Show a license's usage against its limits")
    .examples("usage acme", "usage acme --quota 2027-q1", "usage acme --quota monthly/2027-01-17")
    .runs(inspect, "usage")
    .option("--quota <id>", "another quota or period than the active one, or none")
    .addOption(
      new Option("--only <scopes>", "only these scopes")
        .choices(["license", "consumers", "blocked"])
        .conflicts("search"),
    )
    .option("--search <text>", "only this token, or else the scopes that hold this text");
  quota
    .subcommand("report [license]", "Show usage over a month or a range of days; by default this month's, by license")
    .examples(
      "report",
      "report --month 2027-01 --by consumer,nexus --csv > january.csv",
      "report acme --from 2027-01-04 --until 2027-01-05 --by token --top 10",
      "report --label region=emea",
    )
    .runs(() => import("../commands/report.ts"), "report")
    .addOption(nameOption)
    .addOption(labelOption)
    .addOption(new Option("--month <month>", "such as 2027-01").conflicts(["from", "until"]))
    .option("--from <date>", "the first day, on each license's calendar")
    .option("--until <date>", "the day after the last (default: up to now)")
    .option(
      "--by <list>",
      "any of consumer, token, nexus, day or month, hour and field:NAME, with commas between",
      collect,
    )
    .option("--top <count>", "only this many rows, those with the most aToken")
    .option("--csv", "print CSV for a spreadsheet");
  quota
    .subcommand("licenses", "Show each license's use, what is left, and the day it runs out")
    .examples("licenses", "licenses --runs-out-within 7", "licenses --label region=emea --csv")
    .runs(inspect, "licenses")
    .addOption(nameOption)
    .addOption(labelOption)
    .option("--runs-out-within <days>", "only those that run out or end within this many days, or already have")
    .option("--csv", "print CSV for a spreadsheet");
  quota
    .subcommand("blocks", "List the standing blocks")
    .examples("blocks --license acme")
    .runs(inspect, "blocks")
    .option("--license <id>", "only this license's");
  quota
    .subcommand("history <license>", "Show what happened to a license, newest first")
    .examples("history acme --limit 20")
    .runs(inspect, "history")
    .option("--limit <count>", "at most this many entries", "100");
  quota
    .subcommand("search <text>", "Find the license and client of a token, a client or a company's name")
    .examples("search t-1", 'search "acme ltd"')
    .runs(inspect, "search");
  quota
    .subcommand("check <client>", "Say why a call is refused (exit 1) or allowed, scope by scope")
    .examples("check acme-bot --token t-1 --nexus gpt-4o", "check acme-bot --field ip=192.0.2.7")
    .runs(inspect, "check")
    .option("--token <id>", "the call's token")
    .option("--nexus <id>", "the call's nexus")
    .option("--field <name=value>", "a field that a `per` names; may be repeated", collect);
  withScopeOptions(quota.subcommand("block <license>", "Block a license, or a part of it, by hand"))
    .examples('block acme --token t-1 --note "leaked" --until 2030-01-01')
    .runs(byHand, "block")
    .requiredOption("--note <text>", "why; only administrators and readers see it")
    .option("--message <text>", "what the refused caller reads, in place of the standard sentence")
    .option("--until <time>", "lift it at this time (UTC unless it has an offset)")
    .option("--shorten", "replace a manual block even if that would have lasted longer");
  withScopeOptions(quota.subcommand("unblock <license>", "Remove a manual block"))
    .examples("unblock acme --token t-1")
    .runs(byHand, "unblock")
    .option("--note <text>", "why; it is kept in the history")
    .option("--if-note <text>", "only if this is still the block's note");
  quota
    .subcommand("adjust <client> [aToken]", "Add a signed amount to a client's totals, once per id")
    .examples(
      'adjust acme-bot -500 --id refund-17 --token t-1 --note "failed calls"',
      'adjust acme-bot --meter requests=-12 --field user=ann --id refund-18 --note "our retries"',
    )
    .runs(byHand, "adjust")
    .requiredOption("--id <id>", "names the adjustment, so that repeating the command is safe")
    .requiredOption("--note <text>", "why")
    .option("--token <id>", "also this token's totals")
    .option("--nexus <id>", "also this nexus's totals")
    .option("--meter <name=amount>", "adjust this meter; may be repeated", collect)
    .option("--field <name=value>", "also the keys of this `per` field; may be repeated", collect)
    .option("--timestamp <time>", "count it as of this time (UTC unless it has an offset)");
}
