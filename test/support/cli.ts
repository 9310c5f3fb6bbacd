import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

const MAIN = "dist/lib/cli/main.js";

/** Settings of the caller's shell must not reach the command. */
const environmentWith = (env) => ({
  PATH: process.env.PATH,
  JAVA_TOOL_OPTIONS: process.env.JAVA_TOOL_OPTIONS,
  AWS_EC2_METADATA_DISABLED: "true",
  ...env,
});

/** Runs the built command to its end. */
export async function quota(args: string[], { env = {}, input = "", nodeArgs = [] } = {}) {
  const child = spawn(process.execPath, [...nodeArgs, MAIN, ...args], { env: environmentWith(env) });
  child.stdin.on("error", () => undefined).end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { code, stdout, stderr };
}

export const quotaDev = (env, ...args) => quotaServer(["dev", ...args], env);
export const quotaConsole = (env, ...args) => quotaServer(["console", ...args], env);
export const quotaGate = (env, ...args) => quotaServer(["gate", ...args], env);
/** Runs the gate that `buildGate` has written to `file`. */
export const bundledGate = (file, env, ...args) => quotaServer([undefined, ...args], env, [file]);

/** Starts a command that serves, by default on a free port, and collects what it delivers and logs. */
async function quotaServer([command, ...args], env, program = [MAIN, command]) {
  const child = spawn(process.execPath, [...program, "--port", "0", "--json", ...args], {
    env: environmentWith(env),
  });
  const closed = once(child, "close");
  const [deliveries, logs] = [[], []];
  createInterface(child.stderr).on("line", (line) => logs.push(line));
  const {
    url,
    console: consoleAddress,
    ...addresses
  } = await new Promise((resolve, reject) => {
    closed.then(() => reject(new Error(logs.join("\n"))));
    createInterface(child.stdout).on("line", (line) => {
      const value = JSON.parse(line);
      if (value.url) resolve(value);
      else if (value.receiver) deliveries.push(value);
      else logs.push(line);
    });
  });
  const stop = async (signal = "SIGTERM") => {
    child.kill(signal);
    const [code] = await closed;
    return code;
  };
  return { ...addresses, url, pid: child.pid, consoleAddress, deliveries, logs, stop };
}
