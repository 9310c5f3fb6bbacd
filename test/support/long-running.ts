import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

/** Starts a command that serves until it is stopped, on a free port, and gives the addresses that it prints. */
export async function startCommand(main: string, args: string[]) {
  const child = spawn(process.execPath, [main, ...args, "--port", "0", "--json"], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const closed = once(child, "close");
  const addresses = await new Promise((resolve, reject) => {
    closed.then(([code]) => reject(new Error(`quota ${args[0]} ended with ${code}.`)));
    createInterface(child.stdout).on("line", (line) => line.startsWith('{"url"') && resolve(JSON.parse(line)));
  });
  const stop = async () => {
    child.kill();
    await closed;
  };
  return { ...addresses, stop };
}
