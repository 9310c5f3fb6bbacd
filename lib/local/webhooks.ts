import type { Clock } from "../base/clock.ts";
import { SECOND_MS } from "../base/time.ts";
import type { WebhookBody } from "../contract/webhooks.ts";
import type { Draft } from "../model/commit/draft.ts";
import { isSentWhilePaused, messagesOf } from "../model/webhooks/message.ts";
import { webhookBody } from "../present/webhooks.ts";
import { isPaused } from "../store/delivery/outbox.ts";
import { readEndpoints } from "../store/webhooks/endpoints.ts";
import type { Stack } from "./stack.ts";
import { runSchedule } from "./triggers.ts";

/** Reports what a commit would send to an endpoint that takes everything. Nobody waits for it, so it never throws. */
export async function reportWebhooks({ db }: Stack, draft: Draft, report?: (body: WebhookBody) => void): Promise<void> {
  const messages = messagesOf(draft);
  if (!report || messages.length === 0) return;
  const isSilenced = await isPaused(db, "middleware").catch(() => false);
  for (const message of isSilenced ? messages.filter(isSentWhilePaused) : messages) report(webhookBody(message));
}

/** Starts the sender's schedule as soon as there is an endpoint. On AWS, the first waits up to a minute for a run. */
export async function runWebhookSchedule(stack: Stack, clock: Clock, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    const endpoints = await readEndpoints(stack.db).catch(() => []);
    if (endpoints.length > 0) return runSchedule("webhooks", stack.scheduledWebhooks, clock, signal);
    await clock.sleep(SECOND_MS);
  }
}
