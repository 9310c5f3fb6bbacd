import { unescape as decodeLeniently } from "node:querystring";
import { shortened } from "../../base/refusal.ts";
import { DAY_MS, iso } from "../../base/time.ts";
import type { WebhookTest } from "../../contract/webhooks.ts";
import type { Endpoint } from "../../model/webhooks/endpoint.ts";
import type { Message } from "../../model/webhooks/message.ts";
import type { Core } from "../core.ts";
import { findEndpoint } from "./endpoints.ts";
import { post } from "./post.ts";

const SHOWN_CHARACTERS = 500;
/** It is far more than is shown, so that a secret which starts in the shown part is read whole, and can be hidden. */
const READ_BYTES = 16_000;
/** A shorter part of a URL is no secret, and hiding it would garble the answer. */
const SHORTEST_SECRET = 6;

/** Sends an endpoint a made-up warning, at once and only once. */
export async function testWebhook(core: Core, id: string): Promise<WebhookTest> {
  const endpoint = await findEndpoint(core, id);
  const now = core.clock.now();
  const answer = await post(fetch, endpoint, sampleFor(endpoint, now), now);
  if (typeof answer === "string") return { id, delivered: false, status: null, answer };
  const text = withoutSecrets(await startOf(answer), endpoint);
  return { id, delivered: answer.ok, status: answer.status, answer: shortened(text.trim(), SHOWN_CHARACTERS) };
}

function sampleFor({ labels }: Endpoint, now: number): Message {
  const license = "sample";
  const use = { meter: "aToken", interval: "quota", percent: 80, limit: "1000", used: "800" } as const;
  const warning = { id: "sample", scope: { license }, ...use, period: "sample", resetsAt: iso(now + DAY_MS) };
  const about = { license, name: "A test of this webhook", labels, timezone: "UTC", version: now, at: now };
  return { ...about, type: "quota.warning", items: [warning] };
}

async function startOf({ body }: Response): Promise<string> {
  let start = Buffer.alloc(0);
  try {
    for await (const chunk of body ?? []) {
      start = Buffer.concat([start, chunk]);
      if (start.length >= READ_BYTES) break;
    }
  } catch {
    // The body broke off or stalled. The status has come, and is shown with what there is.
  }
  return start.toString();
}

/** An error page often quotes the path that it did not find. */
function withoutSecrets(text: string, { url, secret }: Endpoint): string {
  const { pathname, search } = new URL(url);
  const parts = [pathname, ...(pathname + search).split(/[/?&=]/), secret.replace("whsec_", "")];
  return [...parts, ...parts.map((part) => decodeLeniently(part))]
    .filter((part) => part.length >= SHORTEST_SECRET)
    .reduce((rest, part) => rest.replaceAll(part, "[…]"), text);
}
