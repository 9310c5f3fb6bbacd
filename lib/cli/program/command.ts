import { Command, Option } from "commander";
import { WrongUsage } from "../options.ts";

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

  /** The command will import a module, and call its function `name` with all the options and then the arguments. */
  runs<K extends string>(load: () => Promise<Record<K, Handler>>, name: K): this {
    return this.action(async () => {
      const options = this.optsWithGlobals();
      if (options.csv && options.json) throw new WrongUsage("Give --csv or --json, not both.");
      await Reflect.apply((await load())[name], undefined, [options, ...this.processedArgs]);
    });
  }
}

/** Gathers the values of an option that may be repeated. */
export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export const nameOption = new Option("--name <text>", "only licenses whose name holds this, in any letter case");
export const labelOption = new Option(
  "--label <name=value>",
  "only licenses with this label; may be repeated",
).argParser(collect);
