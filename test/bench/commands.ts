import assert from "node:assert";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import pMap from "p-map";
import { iso } from "../../lib/base/time.ts";
import { connect } from "../../lib/cli/connect.ts";
import { quota, quotaDev } from "../support/cli.ts";
import { range } from "../support/random.ts";
import { acme, CENTURY, event, jsonLines, NOW, perToken } from "../support/samples.ts";
import { scratchFolder } from "../support/scratch.ts";
import { median, sum, timed } from "./figures.ts";
import { startOurs } from "./ours.ts";
import { eventSource, licensesOf, WORKLOADS } from "./workloads.ts";

/** Arguments for Node that make it print its peak memory, in kilobytes, to standard error. */
export const PRINT_MEMORY = [
  "--import",
  'data:text/javascript,process.on("exit", () => console.error(process.resourceUsage().maxRSS))',
];

export async function withDev(endpoint: string, work) {
  const folder = scratchFolder();
  const dev = await quotaDev({ AWS_ENDPOINT_URL_DYNAMODB: endpoint, STAGE: randomUUID() });
  async function run(args, options) {
    const result = await quota(args, { env: { QUOTA_URL: dev.url }, ...options });
    assert.equal(result.code, 0, result.stderr);
    return result;
  }
  try {
    return await work({ file: folder.save, run, url: dev.url });
  } finally {
    await dev.stop();
    folder.remove();
  }
}

export async function backfill(endpoint: string, seed: number) {
  const [LINES, { hot }] = [1_000_000, WORKLOADS];
  const nextEvent = eventSource(hot, seed);
  async function handlerRate() {
    const handler = await startOurs(endpoint, licensesOf(hot), { at: Date.now() });
    const batches = range(60).map(() => range(1000).map(nextEvent));
    const times = await pMap(batches, (batch) => timed(() => handler.take(batch)), { concurrency: 1 });
    await handler.close();
    return 40_000_000 / sum(times.slice(20));
  }
  const before = await handlerRate();
  const { ms, megabytes } = await withDev(endpoint, async ({ file, run }) => {
    await run(["apply", file("catalog.json", JSON.stringify({ licenses: licensesOf(hot) }))]);
    const log = file("log.jsonl", "");
    for (const _ of range(LINES / 10_000)) appendFileSync(log, `${range(10_000).map(nextEvent).join("\n")}\n`);
    const start = performance.now();
    const { stdout, stderr } = await run(["ingest", log, "--json"], { nodeArgs: PRINT_MEMORY });
    assert.equal(JSON.parse(stdout).counted, LINES);
    return { ms: performance.now() - start, megabytes: Number(stderr) / 1024 };
  });
  const [rate, handler] = [(LINES / ms) * 1000, (before + (await handlerRate())) / 2];
  return `quota ingest of ${LINES} lines: ${rate.toFixed(0)} a second, ${(rate / handler).toFixed(2)} of the handler's ${handler.toFixed(0)} (goal 0.7), in ${megabytes.toFixed(0)} MB (goal 256)`;
}

export async function scaling(endpoint: string) {
  const timesAt = (size: number) =>
    withDev(endpoint, async ({ file, run, url }) => {
      const catalog = (consumers) => {
        const rules = range(4 * size).map((n) => ({ ...perToken({ aToken: 1 }), token: `t${n}` }));
        return file(
          "catalog.json",
          JSON.stringify({ licenses: [acme({ quotas: [CENTURY], consumers, rules })] }, null, 1),
        );
      };
      const consumers = range(size).map((n) => ({ id: `c${n}` }));
      const events = range(size).map((n) =>
        event({ client: `c${n}`, tokenId: `t${n}`, nexus: "n", timestamp: iso(NOW + n * 100) }),
      );
      const api = connect({ url });
      for (const receiver of ["tms", "middleware"])
        await api.call("setDelivery", { params: { receiver }, body: { paused: true } });
      await fetch(`${url}/dev/events`, { method: "POST", body: jsonLines(events) });
      await fetch(`${url}/dev/events`, { method: "POST", body: "the last row" });
      while ((await api.call("status")).parked.count === 0) await setTimeout(200);
      await setTimeout(1000 + size);
      const [catalogFile, log] = [catalog(consumers), file("log.jsonl", jsonLines(events))];
      const commands = {
        apply: ["apply", catalogFile],
        "parked replay": ["parked", "replay"],
        usage: ["usage", "acme"],
        blocks: ["blocks"],
        simulate: ["simulate", catalogFile, log],
      };
      const times = await pMap(Object.entries(commands), async ([name, args]) => [name, await timed(() => run(args))], {
        concurrency: 1,
      });
      assert.equal(JSON.parse((await run(["blocks", "--json"])).stdout).items.length, size);
      return Object.fromEntries(times);
    });
  const [small, large] = [await timesAt(500), await timesAt(5000)];
  const lines = Object.keys(small).map(
    (name) =>
      `  ${name}: ${(small[name] / 1000).toFixed(1)} s, ${(large[name] / 1000).toFixed(1)} s, ×${(large[name] / small[name]).toFixed(1)}`,
  );
  return ["500 and 5000 consumers, tokens, blocks and events, with four rules each (goal: at most ×12)", ...lines].join(
    "\n",
  );
}

export async function startUp() {
  const load = 'const start = performance.now(); require("./build/ingest.cjs"); console.log(performance.now() - start)';
  const env = {
    LEDGER_TABLE: "a",
    BLOCKS_TABLE: "b",
    AWS_REGION: "us-east-1",
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
  };
  const bundle = median(range(11).map(() => Number(execFileSync(process.execPath, ["-e", load], { env }))));
  const help = median(await pMap(range(11), () => timed(() => quota(["--help"])), { concurrency: 1 }));
  return `loading the ingest bundle: ${bundle.toFixed(0)} ms; quota --help: ${help.toFixed(0)} ms (goal 250 each)`;
}
