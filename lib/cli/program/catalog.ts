import { Option } from "commander";
import type { QuotaCommand } from "./command.ts";

const catalog = (): Promise<typeof import("../catalog/commands.ts")> => import("../catalog/commands.ts");

export function addCatalogCommands(quota: QuotaCommand): void {
  quota.commandsGroup("The catalog:");
  quota
    .subcommand("validate <files...>", "List every fault of a catalog, with its line")
    .examples("validate catalog.yaml", "validate plans.yaml licenses/")
    .runs(catalog, "validate");
  quota
    .subcommand("apply <files...>", "Put the licenses of these files and folders, and leave the others alone")
    .examples("apply catalog.yaml --dry-run", "apply catalog.yaml", "apply catalog/ --dry-run --fail-on block")
    .runs(catalog, "apply")
    .option("--dry-run", "show the changes and the blocks they would raise and lift")
    .addOption(
      new Option("--fail-on <what>", "in a dry run, exit 1 if anything would change, or a block be raised").choices([
        "change",
        "block",
      ]),
    );
  quota
    .subcommand("export", "Print the stored catalog")
    .examples("export > catalog.yaml")
    .runs(catalog, "exportCatalog");
}
