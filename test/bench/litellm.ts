import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { freePort } from "../../lib/local/dynamodb-local.ts";
import { findProgram } from "../support/proxies.ts";

/** With these it fetches nothing. */
const OFFLINE = {
  LITELLM_LOCAL_MODEL_COST_MAP: "True",
  LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS: "True",
  LITELLM_LOCAL_BLOG_POSTS: "True",
};

/** LiteLLM's proxy with one worker and no database, from `LITELLM` or the PATH. Undefined if it is not installed. */
export async function startLiteLlm(folder, upstream: string) {
  const program = process.env.LITELLM || findProgram("litellm");
  if (!program) return undefined;
  const litellm_params = { model: "openai/gpt-4o", api_base: `${upstream}/v1`, api_key: "none" };
  const config = folder.save(
    "litellm.yaml",
    JSON.stringify({ model_list: [{ model_name: "gpt-4o", litellm_params }] }),
  );
  const port = await freePort();
  const args = ["--config", config, "--host", "127.0.0.1", "--port", port, "--telemetry", "False"];
  const env = { ...OFFLINE, PATH: process.env.PATH, HOME: folder.path, LITELLM_LOG: "ERROR" };
  const child = spawn(program, args, { env, cwd: folder.path, stdio: ["ignore", "ignore", "pipe"] });
  const errors = text(child.stderr);
  const url = `http://127.0.0.1:${port}`;
  while (!(await fetch(`${url}/health/liveliness`).catch(() => undefined))?.ok) {
    if (child.exitCode !== null) throw new Error(`LiteLLM did not start.\n${await errors}`);
    await setTimeout(250);
  }
  return { url, stop: () => child.kill() && once(child, "close") };
}
