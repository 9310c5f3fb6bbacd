import { createRequire } from "node:module";
import type { Command } from "commander";
import { DEV_PORT } from "./options.ts";
import { addBalanceCommands } from "./program/balances.ts";
import { addCallCommands } from "./program/calls.ts";
import { addCatalogCommands } from "./program/catalog.ts";
import { QuotaCommand } from "./program/command.ts";
import { addGateCommand } from "./program/gate.ts";
import { addLeavingCommands } from "./program/leaving.ts";
import { addLocalCommands } from "./program/local.ts";
import { addOperationCommands } from "./program/operations.ts";
import { addStatementCommands } from "./program/statements.ts";
import { addUsageCommands } from "./program/usage.ts";
import { addWebhookCommands } from "./program/webhooks.ts";

/** Every command with its options and help. A command's code is imported only when it runs, or `--help` would be slow. */
export function createProgram(): Command {
  const quota = new QuotaCommand("quota")
    .description("Quotas for an LLM gateway: count each usage event once, and block whoever reaches a limit.")
    .version(createRequire(import.meta.url)("quota-from-queue/package.json").version)
    .option("--url <url>", `the API (default: QUOTA_URL, or a quota dev on port ${DEV_PORT})`)
    .option("--json", "print JSON")
    .addHelpText("after", "\nA FILE of - is standard input. Exit: 0 success, 1 refusal or failure, 2 wrong usage.")
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError("Add --help to see how it is used.")
    .helpCommand(false)
    .exitOverride();

  addLocalCommands(quota);
  addCatalogCommands(quota);
  addUsageCommands(quota);
  addCallCommands(quota);
  addBalanceCommands(quota);
  addStatementCommands(quota);
  addOperationCommands(quota);
  addWebhookCommands(quota);
  addLeavingCommands(quota);
  addGateCommand(quota);
  return quota;
}
