import { Webhook } from "standardwebhooks";
import { failureCode } from "../../base/network.ts";
import { SECOND_MS } from "../../base/time.ts";
import type { Endpoint } from "../../model/webhooks/endpoint.ts";
import { type Message, messageId } from "../../model/webhooks/message.ts";
import { slackBody, webhookBody } from "../../present/webhooks.ts";

/** For the whole request, from the name's look-up to the end of the answer. */
export const WEBHOOK_TIMEOUT_MS = 15 * SECOND_MS;

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

/** An endpoint's answer, whose body the caller must read or cancel, or else why there is none. */
export type Answer = Response | string;

/** Signs and sends a message. A redirect is not followed, since it would take the message where nobody has sent it. */
export async function post(fetch: Fetch, endpoint: Endpoint, message: Message, now: number): Promise<Answer> {
  const id = messageId(message);
  const body = JSON.stringify(endpoint.format === "slack" ? slackBody(message) : webhookBody(message));
  const headers = {
    "content-type": "application/json",
    "user-agent": "quota-from-queue",
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(now / SECOND_MS)),
    "webhook-signature": new Webhook(endpoint.secret).sign(id, new Date(now), body),
  };
  const signal = AbortSignal.timeout(WEBHOOK_TIMEOUT_MS);
  return fetch(endpoint.url, { method: "POST", headers, body, redirect: "manual", signal }).catch(
    (error: unknown) => `No answer: ${failureCode(error)}`,
  );
}

/** The time that an answer's `Retry-After` names, in seconds or as a date. It is 0 if there is none. */
export function retryTimeOf({ headers }: Response, now: number): number {
  const value = headers.get("retry-after") ?? "";
  return (/^\d+$/.test(value) ? now + Number(value) * SECOND_MS : Date.parse(value)) || 0;
}
