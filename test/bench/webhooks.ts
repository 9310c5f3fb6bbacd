import assert from "node:assert";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { chunks } from "../../lib/base/collections.ts";
import { listen } from "../../lib/base/network.ts";
import { iso } from "../../lib/base/time.ts";
import { applyCatalog } from "../../lib/contract/apply.ts";
import { compileLicense } from "../../lib/model/catalog/license.ts";
import { range } from "../support/random.ts";
import { acme, CENTURY, event, NOW, perToken } from "../support/samples.ts";
import { atMost, timed } from "./figures.ts";
import { startOurs } from "./ours.ts";

/** The endpoint `answering` notes each item and when it came, and `hanging` never answers. */
async function addEndpoints(api, ids: string[]) {
  const [bodies, heard] = [[], []];
  const server = createServer(async (request, response) => {
    if (request.url === "/hanging") return;
    const body = await json(request);
    bodies.push(body);
    for (const { scope } of body.data.items) heard.push({ scope, heardAt: performance.now() });
    response.end();
  });
  const url = await listen(server, 0);
  for (const id of ids) await api.call("putWebhook", { params: { id }, body: { url: `${url}/${id}` } });
  return { bodies, heard, close: () => server.close().closeAllConnections() };
}

/** For `latency`. */
export const WEBHOOK = {
  name: "a webhook's endpoint, beside one that hangs,",
  goalMs: 2000,
  listen: ({ api }) => addEndpoints(api, ["answering", "hanging"]),
};

export async function renewalMessages(endpoint: string) {
  const TOKENS = 10_000;
  const license = acme({ quotas: [CENTURY], rules: [perToken({ aToken: 1 })] });
  const ours = await startOurs(endpoint, [license]);
  for (const batch of chunks(range(TOKENS), 1000)) await ours.take(batch.map((n) => event({ tokenId: `token-${n}` })));
  const { bodies, heard, close } = await addEndpoints(ours.api, ["answering"]);
  const quotas = [
    { ...CENTURY, until: iso(NOW + 1) },
    { ...CENTURY, id: "renewed", from: iso(NOW + 1) },
  ];
  await ours.runTo(NOW + 1);
  await applyCatalog(ours.api, [compileLicense({ ...license, quotas })], { dryRun: false });
  const ms = await timed(async () => {
    for (let before = -1; heard.length > before; await ours.sendWebhooks()) before = heard.length;
  });
  close();
  await ours.close();
  assert.equal(new Set(heard.map(({ scope }) => scope.token)).size, TOKENS);
  return `a renewal that lifts ${TOKENS} token blocks: ${atMost(bodies.length, 300, 0)} messages, sent in ${(ms / 1000).toFixed(1)} s`;
}
