import { type Command, Option } from "commander";
import { define } from "./define.ts";

const catalog = (): Promise<typeof import("../catalog/commands.ts")> => import("../catalog/commands.ts");

export function addCatalogCommands(quota: Command): void {
  quota.commandsGroup("The catalog:");
  define(
    quota,
    ["validate <files...>", "List every fault of a catalog, with its line"],
    [catalog, "validate"],
    "validate catalog.yaml",
    "validate plans.yaml licenses/",
  );
  define(
    quota,
    ["apply <files...>", "Put the licenses of these files and folders, and leave the others alone"],
    [catalog, "apply"],
    "apply catalog.yaml --dry-run",
    "apply catalog.yaml",
    "apply catalog/ --dry-run --fail-on block",
  )
    .option("--dry-run", "show the changes and the blocks they would raise and lift")
    .addOption(
      new Option("--fail-on <what>", "in a dry run, exit 1 if anything would change, or a block be raised").choices([
        "change",
        "block",
      ]),
    );
  define(quota, ["export", "Print the stored catalog"], [catalog, "exportCatalog"], "export > catalog.yaml");
}
