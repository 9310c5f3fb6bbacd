import { Command, Option } from "commander";
import { DEV_PORT, WrongUsage } from "../options.ts";

type Handler = (...args: never[]) => Promise<void>;

export class QuotaCommand extends Command {
  override createCommand(name?: string): QuotaCommand {
    return new QuotaCommand(name);
  }

  subcommand(usage: string, description: string): QuotaCommand {
    return this.command(usage).description(description);
  }

  examples(...lines: string[]): this {
    return this.addHelpText("after", `\nExamples:\n${lines.map((line) => `  quota ${line}`).join("\n")}`);
  }

  /** Adds the options of a command that reads a usage log. */
  convertsLogs(): this {
    return this.option(
      "--map <field=path>",
      "read a field from another name or dotted path; may be repeated",
      collect,
    ).option("--prices <file>", "work aToken out from each row's nexus, time and token counts, at these prices");
  }

  /** The command will import a module, and call its function `name` with all the options and then the arguments. */
  runs<K extends string>(load: () => Promise<Record<K, Handler>>, name: K): this {
    return this.action(async () => {
      const options = this.optsWithGlobals();
      if (options.csv && options.json) throw new WrongUsage("Give --csv or --json, not both.");
      await Reflect.apply((await load())[name], undefined, [options, ...this.processedArgs]);
    });
  }
}

/** `quota` with its global options, and no commands yet. */
export function rootCommand(): QuotaCommand {
  return new QuotaCommand("quota")
    .description("Quotas for an LLM gateway: count each usage event once, and block whoever reaches a limit.")
    .option("--url <url>", `the API (default: QUOTA_URL, or a quota dev on port ${DEV_PORT})`)
    .option("--json", "print JSON")
    .addHelpText("after", "\nA FILE of - is standard input. Exit: 0 success, 1 refusal or failure, 2 wrong usage.")
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError("Add --help to see how it is used.")
    .helpCommand(false)
    .exitOverride();
}

/** Gathers the values of an option that may be repeated. */
export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export const nameOption = new Option("--name <text>", "only licenses whose name holds this, in any letter case");
export const labelOption = new Option(
  "--label <name=value>",
  "only licenses with this label; may be repeated",
).argParser(collect);
