import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { freePort } from "../../lib/local/dynamodb-local.ts";
import { scratchFolder } from "./scratch.ts";

/** `reserving` is the edit that an example's comment asks for, to switch reservations on. */
export const PROXIES = {
  nginx: {
    files: ["nginx.conf"],
    args: (home) => ["-p", home, "-c", "nginx.conf"],
    reserving: (estimate) => ({ '(\\?|$)" "";': `(\\?|$)" ${estimate};` }),
    install: "Install it with apt install nginx.",
  },
  caddy: {
    files: ["Caddyfile"],
    args: () => ["run", "--config", "Caddyfile"],
    reserving: (estimate) => ({ 'quota_estimate ""': `quota_estimate "${estimate}"` }),
    install: "Install it with apt install caddy.",
  },
  traefik: {
    files: ["traefik.yaml", "traefik-routes.yaml"],
    args: () => ["--configFile", "traefik.yaml"],
    reserving: (estimate) => ({
      'of "".\n          X-Quota-Reserve: ""': `\n          X-Quota-Reserve: "${estimate}"`,
    }),
    install: "Install it with micromamba create -p ~/.cache/quota-from-queue/traefik -c conda-forge traefik.",
  },
};

/** On the PATH, or where Debian or .ci/run puts it. */
export function findProgram(name: string) {
  const tools = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "quota-from-queue");
  const folders = [...process.env.PATH.split(delimiter), "/usr/sbin", join(tools, name, "bin")];
  return folders.map((folder) => join(folder, name)).find(existsSync);
}

/** Runs a proxy on its files in `folder`, with each key of `changes` replaced by its value. */
export async function startProxy(name: string, changes: Record<string, string>, folder = "docs/examples") {
  const { path: home, save, remove } = scratchFolder();
  // Under root, nginx's workers run as another user.
  chmodSync(home, 0o755);
  const port = await freePort();
  const replacements = Object.entries({ ...changes, ":8080": `:${port}` });
  for (const file of PROXIES[name].files) {
    const example = readFileSync(join(folder, file), "utf8");
    save(
      file,
      replacements.reduce((text, [from, to]) => text.replaceAll(from, to), example),
    );
  }
  const child = spawn(findProgram(name), PROXIES[name].args(home), { cwd: home, env: { HOME: home } });
  const closed = once(child, "close");
  const log = [];
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => log.push(chunk));
  async function stop() {
    child.kill();
    await closed;
    remove();
  }
  const url = `http://127.0.0.1:${port}`;
  // Traefik answers 404 until it has read its routes.
  const isServing = () =>
    fetch(`${url}/v1/models`, { headers: { connection: "close" } }).then(
      ({ status }) => status !== 404,
      () => false,
    );
  for (let tries = 0; !(await isServing()); tries++) {
    if (child.exitCode !== null || tries === 600) {
      await stop();
      throw new Error(`${name} did not start:\n${log.join("")}`);
    }
    await setTimeout(100);
  }
  return { url, stop };
}
