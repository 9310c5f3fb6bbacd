import assert from "node:assert";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { promisify } from "node:util";

const SECONDS = Number(process.env.WRK_SECONDS ?? 3);
const CONNECTIONS = 32;

/** wrk cannot hold a rate, so with a pause each connection waits about that many milliseconds between requests. */
const PAUSE_AND_REPORT = `
local pause = tonumber(os.getenv("PAUSE_MS"))
if pause > 0 then
  function delay() return math.floor(pause * (0.5 + math.random()) + math.random()) end
end
function done(summary, latency)
  local e = summary.errors
  print(string.format('{"requests":%d,"perSecond":%f,"refused":%f,"broken":%d,"p50":%f,"p99":%f}', summary.requests,
    summary.requests / summary.duration * 1e6, e.status / summary.requests, e.connect + e.read + e.write + e.timeout,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000))
end`;

/** Returns a function that runs wrk once, with the requests that `lua` defines. */
export function wrkWith(folder, lua: string) {
  const script = folder.save("wrk.lua", lua + PAUSE_AND_REPORT);
  return async (url: string, pauseMs = 0) => {
    const args = ["-t1", `-c${CONNECTIONS}`, `-d${SECONDS}s`, "--timeout", "10s", "-s", script, url];
    const { stdout } = await promisify(execFile)("wrk", args, { env: { ...process.env, PAUSE_MS: String(pauseMs) } });
    const result = JSON.parse(stdout.trim().split("\n").at(-1));
    assert.equal(result.broken, 0);
    return result;
  };
}

/** The pause that gives this rate. A pause is only roughly what was asked for, so a trial corrects it. */
export async function pauseFor(wrk, url: string, perSecond: number) {
  const guessMs = (1000 * CONNECTIONS) / perSecond;
  const trial = await wrk(url, guessMs);
  return Math.max(0.1, 2 * guessMs - (1000 * CONNECTIONS) / trial.perSecond);
}

/** Runs a script that makes a `server` in a process of its own, on a free port. */
export async function nodeServer(script: string) {
  const listening = `server.listen(0, "127.0.0.1", 4096, () => console.log("http://127.0.0.1:" + server.address().port));`;
  const child = spawn(process.execPath, ["--input-type=commonjs", "-e", `${script}\n${listening}`]);
  return { url: String(await once(child.stdout, "data")).trim(), pid: child.pid, stop: () => child.kill() };
}
