import type { Command } from "commander";
import { define } from "./define.ts";

const leaving = (): Promise<typeof import("../commands/leaving.ts")> => import("../commands/leaving.ts");

export function addLeavingCommands(quota: Command): void {
  quota.commandsGroup("Leaving:");
  define(
    quota,
    ["erase <license>", "Remove an end user's value for good; its limits start again"],
    [leaving, "erase"],
    "erase acme --key user=ada@example.com",
  )
    .requiredOption("--key <field=value>", "the field that limits are per, and the end user's value of it")
    .option("--yes", "do not ask first");
  define(
    quota,
    ["delete <license>", "Remove a license whose quotas have ended; its clients stay blocked"],
    [leaving, "deleteLicense"],
    "delete acme",
  )
    .option("--unreadable", "if its head cannot be read, delete it whatever its quotas")
    .option("--yes", "do not ask first");
}
