import { rootCommand } from "../program/command.ts";
import { addGateCommand } from "../program/gate.ts";
import { run } from "../run.ts";

// `quota gate` alone, which `npm run bundle` makes into one file.

const quota = rootCommand();
addGateCommand(quota);
void run(quota, ["gate", ...process.argv.slice(2)]);
