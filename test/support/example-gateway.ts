import { spawn } from "node:child_process";
import { once } from "node:events";
import { onTestFinished } from "vitest";

/** Runs docs/examples/gateway.mjs until the test ends, and returns its URL. */
export async function exampleGateway(env) {
  const gateway = spawn(process.execPath, ["docs/examples/gateway.mjs"], {
    env: { ...env, PORT: "0" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void gateway.kill());
  return String(await once(gateway.stdout, "data")).trim();
}
