import type { Budget } from "../../base/clock.ts";
import { messageOf } from "../../base/refusal.ts";
import { DAY_MS, iso, MINUTE_MS, SECOND_MS } from "../../base/time.ts";
import type { Endpoint } from "../../model/webhooks/endpoint.ts";
import { messageId } from "../../model/webhooks/message.ts";
import type { ChangeRef } from "../../store/delivery/outbox.ts";
import { TransientFault } from "../../store/faults.ts";
import { changeEndpoint, readEndpoint, readEndpoints } from "../../store/webhooks/endpoints.ts";
import {
  claim,
  dropBacklog,
  dueDeliveries,
  endDelivery,
  newMessages,
  queueDeliveries,
  RETRIED_MS,
  readMessage,
  reschedule,
} from "../../store/webhooks/outbox.ts";
import { type Core, reportFailure } from "../core.ts";
import { type Fetch, post, retryTimeOf, WEBHOOK_TIMEOUT_MS } from "./post.ts";

/** How often the indexes are asked for new work. It is about half of a message's way to its endpoint. */
const LOOK_AGAIN_MS = 250;
const COMMITS_PER_LOOK = 200;
/** Slack takes about one message a second, and people read them in the order in which they come. */
const AT_ONCE: Record<Endpoint["format"], number> = { standard: 16, slack: 1 };
const CLAIMED_MS = 2 * WEBHOOK_TIMEOUT_MS;
/** A message waits this long after its first failure, and twice as long after each of the next. */
const FIRST_RETRY_MS = 2 * SECOND_MS;
const LONGEST_RETRY_MS = 10 * MINUTE_MS;
/** Without a bound, one wrong header could silence an endpoint for good. */
const LONGEST_RETRY_AFTER_MS = DAY_MS;

export interface Run {
  core: Core;
  fetch: Fetch;
  /** When to stop looking for new work. */
  until: number;
  budget: Budget;
}

/**
 * Sends webhooks as they fall due. Each endpoint has a worker of its own, so one that hangs delays no other. With no
 * endpoint it returns at once, so that a stack without webhooks does not pay for a function that is always running.
 */
export async function sendWebhooks(run: Run): Promise<void> {
  const { core, until, budget } = run;
  const { db, clock } = core;
  const atStart = await readEndpoints(db, (fault) => reportFailure(core, undefined, fault));
  const workers = new Map<string, Promise<void>>();
  const look = async (): Promise<void> => {
    for (const endpoint of await queueNewMessages(core)) {
      const { queue, retryAt } = endpoint;
      if (workers.has(queue) || retryAt > clock.now()) continue;
      const worker = surviving(core, () => sendQueue(run, endpoint)).finally(() => workers.delete(queue));
      workers.set(queue, worker);
    }
  };
  const tidying = atStart.map((endpoint) => surviving(core, () => dropExpired(run, endpoint)));
  for (;;) {
    await surviving(core, look);
    if (atStart.length === 0 || clock.now() >= until || budget() <= 0) break;
    await clock.sleep(LOOK_AGAIN_MS);
  }
  await Promise.all([...tidying, ...workers.values()]);
}

/** One endpoint's or one moment's fault must not end the run, or every endpoint would wait for the next. */
async function surviving(core: Core, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (error instanceof TransientFault) core.log.warn("Webhooks will be tried again", { cause: messageOf(error) });
    else reportFailure(core, undefined, error);
  }
}

/** Puts the messages of recent commits in their endpoints' queues, and returns all of the endpoints. */
async function queueNewMessages(core: Core): Promise<Endpoint[]> {
  const commits = await newMessages(core.db, COMMITS_PER_LOOK);
  // The endpoints are read after the messages. Otherwise a new endpoint could pass for one that has been removed.
  const endpoints = await readEndpoints(core.db);
  await Promise.all(commits.map(({ change }) => surviving(core, () => queueDeliveries(core.db, change, endpoints))));
  return endpoints;
}

async function dropExpired({ core, budget }: Run, { id, queue }: Endpoint): Promise<void> {
  const before = core.clock.now() - RETRIED_MS;
  const count = await dropBacklog(core.db, queue, before, budget);
  if (count > 0) core.log.error("Gave up on webhooks", { webhook: id, count, before: iso(before) });
  core.metric("WebhooksExpired", count);
}

/**
 * Sends what is due to one endpoint, until nothing is or it fails. A failing endpoint gets one message at a time, so an
 * outage costs the same whatever the backlog. That is the latest one, so messages that it always refuses hold up no
 * new one.
 */
async function sendQueue(run: Run, { id, queue, format, failingSince }: Endpoint): Promise<void> {
  const { db, clock } = run.core;
  for (let isFailing = failingSince !== undefined; run.budget() > 0; isFailing = false) {
    const due = await dueDeliveries(db, queue, { most: isFailing ? 1 : AT_ONCE[format], latestFirst: isFailing });
    // It is read again, since it may have been changed or removed, or have asked another run for a pause.
    const endpoint = due.length > 0 ? await readEndpoint(db, id) : undefined;
    if (endpoint?.queue !== queue || endpoint.retryAt > clock.now()) return;
    const tries: Try[] = [];
    const tryOne = (at: ChangeRef): Promise<void> => surviving(run.core, () => sendOne(run, endpoint, at, tries));
    await Promise.all(due.map(tryOne));
    if (!(await noteHealth(run.core, endpoint, tries))) return;
  }
}

/** `retryAt` is what the endpoint asked for, or 0. */
type Try = { error?: undefined } | { error: string; retryAt: number };

/** Tries one delivery, and adds the outcome to `tries` before it writes that down, which may fail. */
async function sendOne({ core, fetch }: Run, endpoint: Endpoint, at: ChangeRef, tries: Try[]): Promise<void> {
  const { db, clock, log, metric } = core;
  const delivery = await claim(db, at, clock.now() + CLAIMED_MS);
  if (!delivery) return;
  const message = await readMessage(db, delivery);
  if (!message) return endDelivery(db, at);
  const answer = await post(fetch, endpoint, message, clock.now());
  const response = typeof answer === "string" ? undefined : answer;
  // Only the status counts, so a body that never ends holds nothing up.
  response?.body?.cancel().catch(() => undefined);
  if (response?.ok) {
    tries.push({});
    metric("WebhooksDelivered", 1);
    return endDelivery(db, at);
  }
  const now = clock.now();
  const error = typeof answer === "string" ? answer : `Answered ${answer.status}`;
  const retryAt = response ? Math.min(retryTimeOf(response, now), now + LONGEST_RETRY_AFTER_MS) : 0;
  tries.push({ error, retryAt });
  metric("WebhookFailures", 1);
  log.warn("A webhook was not delivered", { webhook: endpoint.id, id: messageId(message), cause: error });
  const backOffMs = Math.min(FIRST_RETRY_MS * 2 ** (delivery.revision - 1), LONGEST_RETRY_MS);
  await reschedule(db, delivery, Math.max(retryAt, now + backOffMs));
}

/** Stores what some tries have shown of an endpoint. Returns whether it took a message, and so should get the next. */
async function noteHealth({ db, clock }: Core, endpoint: Endpoint, tries: Try[]): Promise<boolean> {
  const now = clock.now();
  const failures = tries.filter((each) => each.error !== undefined);
  const isUp = failures.length < tries.length;
  const [failure] = failures;
  if (failure) {
    await changeEndpoint(db, endpoint, {
      failingSince: isUp ? undefined : (endpoint.failingSince ?? now),
      lastError: { at: now, message: failure.error },
      retryAt: Math.max(isUp ? 0 : now + FIRST_RETRY_MS, ...failures.map(({ retryAt }) => retryAt)),
    });
  } else if (isUp && endpoint.failingSince !== undefined) {
    await changeEndpoint(db, endpoint, { failingSince: undefined });
  }
  return isUp;
}
