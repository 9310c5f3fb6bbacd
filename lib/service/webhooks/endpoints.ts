import { randomBytes } from "node:crypto";
import { BOUNDS } from "../../base/bounds.ts";
import type { Budget } from "../../base/clock.ts";
import { isLoopback } from "../../base/network.ts";
import { Refusal } from "../../base/refusal.ts";
import { iso, isoOrNull, MINUTE_MS } from "../../base/time.ts";
import type { WebhookRequest, WebhookView } from "../../contract/webhooks.ts";
import type { Endpoint } from "../../model/webhooks/endpoint.ts";
import { TransientFault } from "../../store/faults.ts";
import {
  changeEndpoint,
  createEndpoint,
  deleteEndpoint,
  readEndpoint,
  readEndpoints,
} from "../../store/webhooks/endpoints.ts";
import { backlogOf, dropBacklog, newMessages } from "../../store/webhooks/outbox.ts";
import { type Core, reportFailure } from "../core.ts";

/** A backlog is not counted past this number, so that reading it costs no more during an outage. */
const MOST_COUNTED = 1000;
/** The sender takes a message up within a second, or a minute after the first endpoint is added. */
const STALLED_MS = 2 * MINUTE_MS;

export interface Addition extends WebhookRequest {
  id: string;
  by: string;
  /** Whether an http URL of this machine is taken too. */
  allowsLoopback: boolean;
}

/** Adds an endpoint, or changes one. A change keeps the secret and the backlog, so it can mend a wrong URL. */
export async function putWebhook(core: Core, addition: Addition): Promise<WebhookView & { secret?: string }> {
  const { db, log } = core;
  const { id, by, format, labels } = addition;
  const settings = { url: checkedUrl(addition), format, labels, types: [...new Set(addition.types)], retryAt: 0 };
  const endpoints = await readEndpoints(db);
  const known = endpoints.find((each) => each.id === id);
  if (!known && endpoints.length >= BOUNDS.webhooks)
    throw new Refusal(
      "invalid-request",
      `The limit of ${BOUNDS.webhooks} webhooks has been reached. Remove one first.`,
    );
  const identity = { id, queue: randomBytes(8).toString("hex"), secret: `whsec_${randomBytes(32).toString("base64")}` };
  const endpoint = { ...identity, ...known, ...settings };
  const isWritten = await (known ? changeEndpoint(db, known, settings) : createEndpoint(db, endpoint));
  if (!isWritten) throw new TransientFault(`Webhook ${id} is being changed by someone else, or is damaged.`);
  log.info(known ? "Changed a webhook" : "Added a webhook", { webhook: id, host: hostOf(endpoint), by });
  // Nothing is read after a new endpoint is written, since a failure then would lose its secret.
  return known ? describeEndpoint(core, endpoint) : { ...viewOf(endpoint, []), secret: endpoint.secret };
}

/** No refusal quotes the URL, since its path or query may be a secret. */
function checkedUrl({ url: text, allowsLoopback }: Addition): string {
  const refuse = (message: string): never => {
    throw new Refusal("invalid-request", `url: ${message}`, [{ path: ["url"], message }]);
  };
  const url = URL.parse(text) ?? refuse("must be a whole URL, such as https://example.com/hooks/quota");
  const isLocal = allowsLoopback && url.protocol === "http:" && isLoopback(url.href);
  if (url.protocol !== "https:" && !isLocal) refuse(`must be https${allowsLoopback ? ", or http on loopback" : ""}`);
  if (url.username || url.password) refuse("must hold no login: the endpoint should verify the signature instead");
  return url.href;
}

const noSuchWebhook = (id: string): Refusal => new Refusal("not-found", `There is no webhook ${id}.`);

export async function findEndpoint({ db }: Core, id: string): Promise<Endpoint> {
  const endpoint = await readEndpoint(db, id);
  if (!endpoint) throw noSuchWebhook(id);
  return endpoint;
}

/** What is left of the backlog when time runs out is never sent either, and expires by itself. */
export async function removeWebhook({ db, log }: Core, id: string, by: string, budget: Budget): Promise<void> {
  const queue = await deleteEndpoint(db, id);
  if (queue === undefined) throw noSuchWebhook(id);
  log.info("Removed a webhook", { webhook: id, by });
  await dropBacklog(db, queue, Number.POSITIVE_INFINITY, budget);
}

export async function listWebhooks(core: Core): Promise<WebhookView[]> {
  const endpoints = await readEndpoints(core.db, (fault) => reportFailure(core, undefined, fault));
  return Promise.all(endpoints.map((endpoint) => describeEndpoint(core, endpoint)));
}

export async function describeEndpoint({ db }: Core, endpoint: Endpoint): Promise<WebhookView> {
  return viewOf(endpoint, await backlogOf(db, endpoint.queue, MOST_COUNTED));
}

const hostOf = ({ url }: Endpoint): string => new URL(url).host;

function viewOf(endpoint: Endpoint, backlog: { since: number }[]): WebhookView {
  const { id, format, types, labels, failingSince, lastError } = endpoint;
  return {
    id,
    host: hostOf(endpoint),
    format,
    types,
    labels,
    undelivered: { count: backlog.length, more: backlog.length === MOST_COUNTED },
    oldest: isoOrNull(backlog[0]?.since),
    failingSince: isoOrNull(failingSince),
    lastError: lastError ? { at: iso(lastError.at), message: lastError.message } : null,
  };
}

/** The time of the oldest message that the sender has not taken up, if it should have by now. */
export async function stalledSince({ db, clock }: Core): Promise<string | null> {
  const [oldest] = await newMessages(db, 1);
  return oldest && clock.now() - oldest.since > STALLED_MS ? iso(oldest.since) : null;
}
