import assert from "node:assert";
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";
import { listen } from "../../lib/base/network.ts";
import { LOCAL_BROKER, ownTopology } from "../support/broker.ts";
import { quotaGate } from "../support/cli.ts";
import { range } from "../support/random.ts";
import { scratchFolder } from "../support/scratch.ts";
import { atLeast, atMost, median } from "./figures.ts";
import { manyBlocks } from "./gate.ts";
import { nodeServer, pauseFor, wrkWith } from "./wrk.ts";

const ROUNDS = 3;
const PAGE_ITEMS = 1000;
const BARE_SERVER = `const server = require("node:http").createServer((_, response) => response.end());`;

const askingAbout = (callsFile: string) => `
local requests, at = {}, 0
function init()
  for line in io.lines(${JSON.stringify(callsFile)}) do
    local client, token, nexus = line:match("(%S+) (%S+) (%S+)")
    local headers = { ["x-quota-client"] = client, ["x-quota-token"] = token, ["x-quota-nexus"] = nexus }
    requests[#requests + 1] = wrk.format("GET", "/", headers)
  end
end
function request()
  at = at % #requests + 1
  return requests[at]
end`;

export function snapshotServer({ licenses, blocks, stage }) {
  return createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://127.0.0.1");
    const [items, from] = [pathname === "/v1/blocks" ? blocks : licenses, Number(searchParams.get("cursor"))];
    const to = from + PAGE_ITEMS;
    response.end(JSON.stringify({ stage, items: items.slice(from, to), next: to < items.length ? String(to) : null }));
  });
}

async function compare(wrk, gateUrl: string, bareUrl: string) {
  for (const url of [gateUrl, bareUrl]) await wrk(url);
  const rounds = [];
  for (const _ of range(ROUNDS)) rounds.push({ gate: await wrk(gateUrl), bare: await wrk(bareUrl) });
  assert(rounds.every(({ gate }) => Math.abs(gate.refused - 0.5) < 0.05));
  const [ours, bare] = ["gate", "bare"].map((name) => median(rounds.map((round) => round[name].perSecond)));
  const pauseMs = await pauseFor(wrk, gateUrl, ours / 2);
  const [half, bareAtHalf] = [await wrk(gateUrl, pauseMs), await wrk(bareUrl, pauseMs)];
  return (
    `quota gate with 100000 blocks, half of the calls refused: ${ours.toFixed(0)} a second against a bare server's ${bare.toFixed(0)}, ` +
    `${atLeast(ours / bare, 0.7)}; at ${half.perSecond.toFixed(0)} a second, p99 ${atMost(half.p99, 2)} ms against ${bareAtHalf.p99.toFixed(2)}`
  );
}

export async function sidecar(_endpoint: string, seed: number) {
  const { calls, ...snapshot } = manyBlocks(seed);
  const broker = await ownTopology(LOCAL_BROKER);
  const api = snapshotServer(snapshot);
  const gate = await quotaGate({ ...broker.env, QUOTA_URL: await listen(api, 0) });
  const bare = await nodeServer(BARE_SERVER);
  const folder = scratchFolder();
  try {
    while (!(await fetch(`${gate.url}/health`)).ok) await setTimeout(100);
    const lines = calls.map(({ client, tokenId, nexus }) => `${client} ${tokenId} ${nexus}\n`);
    return await compare(wrkWith(folder, askingAbout(folder.save("calls", lines.join("")))), gate.url, bare.url);
  } finally {
    bare.stop();
    await gate.stop();
    api.close().closeAllConnections();
    await broker.remove();
    folder.remove();
  }
}
