import { createRequire } from "node:module";
import type { Command } from "commander";
import { addBalanceCommands } from "./program/balances.ts";
import { addCallCommands } from "./program/calls.ts";
import { addCatalogCommands } from "./program/catalog.ts";
import { rootCommand } from "./program/command.ts";
import { addGateCommand } from "./program/gate.ts";
import { addLeavingCommands } from "./program/leaving.ts";
import { addLinkCommands } from "./program/links.ts";
import { addLocalCommands } from "./program/local.ts";
import { addOperationCommands } from "./program/operations.ts";
import { addStatementCommands } from "./program/statements.ts";
import { addUsageCommands } from "./program/usage.ts";
import { addWebhookCommands } from "./program/webhooks.ts";

/** Every command with its options and help. A command's code is imported only when it runs, or `--help` would be slow. */
export function createProgram(): Command {
  const quota = rootCommand().version(createRequire(import.meta.url)("quota-from-queue/package.json").version);

  addLocalCommands(quota);
  addCatalogCommands(quota);
  addUsageCommands(quota);
  addCallCommands(quota);
  addBalanceCommands(quota);
  addStatementCommands(quota);
  addLinkCommands(quota);
  addOperationCommands(quota);
  addWebhookCommands(quota);
  addLeavingCommands(quota);
  addGateCommand(quota);
  return quota;
}
