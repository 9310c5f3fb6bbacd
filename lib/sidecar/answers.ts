import { shortened } from "../base/refusal.ts";
import { SECOND_MS } from "../base/time.ts";
import type { Reserved } from "../contract/reservations.ts";
import { type CallError, httpRefusal, type RefusedCall } from "../gate/http-refusal.ts";
import { unicodeEscape } from "../present/printable.ts";

export interface Answer {
  status: number;
  headers: Record<string, string>;
  /** The body holds only ASCII, so its length is also its size in bytes. */
  body: string;
  /** Set if the request is refused. */
  error?: CallError;
}

export type Reservation = Extract<Reserved, { allowed: true }>;

export const ALLOWED: Answer = { status: 200, headers: { "content-length": "0" }, body: "" };

/**
 * A message in a header is cut here. Even at six bytes for each escaped character, the headers fit nginx's default 4
 * KB.
 */
const HEADER_MESSAGE_CHARACTERS = 500;

/** Says what a reservation has left. The `-tokens` headers are for the first of `tokenMeters` that binds the call. */
export function rateLimitHeaders({ remaining }: Reservation, tokenMeters: string[]): Answer["headers"] {
  const headers: Answer["headers"] = {};
  const limitOn = (name: string): Reservation["remaining"][number] | undefined =>
    remaining.find(({ meter }) => meter === name);
  const [aToken, tokens, requests] = [limitOn("aToken"), tokenMeters.map(limitOn).find(Boolean), limitOn("requests")];
  if (aToken) headers["x-quota-remaining"] = aToken.remaining;
  for (const [unit, tightest] of Object.entries({ tokens, requests })) {
    // A limit below 1 would be rounded down to 0 although calls still pass, so it gets no headers.
    if (!tightest || wholePart(tightest.limit) === "0") continue;
    headers[`x-ratelimit-limit-${unit}`] = wholePart(tightest.limit);
    headers[`x-ratelimit-remaining-${unit}`] = wholePart(tightest.remaining);
    headers[`x-ratelimit-reset-${unit}`] = duration(Date.parse(tightest.resetsAt) - Date.now());
  }
  return headers;
}

export function forbidden(code: string, message: string): Answer {
  return errorAnswer(403, { message, type: "permission_error", code });
}

export function unavailable(code: string, message: string): Answer {
  return errorAnswer(503, { message, type: "server_error", code }, { "retry-after": "1" });
}

export const NO_CLIENT = forbidden("no_client", "The call names no client.");
export const UNKNOWN_CLIENT = forbidden("unknown_client", "No license lists this client.");

/** A request that is refused for what it holds. */
export class BadRequest extends Error {
  constructor(
    private readonly code: string,
    message: string,
    private readonly status = 400,
  ) {
    super(message);
  }

  answer(): Answer {
    return errorAnswer(this.status, { message: this.message, type: "invalid_request_error", code: this.code });
  }
}

export function refusalAnswer(refused: RefusedCall): Answer {
  const { headers, body } = httpRefusal(refused);
  return errorAnswer(429, body.error, headers);
}

/** nginx passes on neither the status nor the body of a refusal, so both are in headers as well. */
export function errorAnswer(status: number, error: CallError, more: Answer["headers"] = {}): Answer {
  const body = asciiJson({ error });
  const message = shortened(error.message, HEADER_MESSAGE_CHARACTERS);
  const inHeader = message === error.message ? body : asciiJson({ error: { ...error, message } });
  const headers = {
    "content-type": "application/json",
    "content-length": String(body.length),
    "x-quota-status": String(status),
    "x-quota-error": inHeader,
  };
  return { status, headers: Object.assign(headers, more), body, error };
}

export function jsonAnswer(status: number, value: unknown): Answer {
  return { status, headers: { "content-type": "application/json" }, body: asciiJson(value) };
}

/** Safe in a header, whatever text it holds. */
function asciiJson(value: unknown): string {
  return JSON.stringify(value).replace(/[^ -~]/g, unicodeEscape);
}

/** Clients parse OpenAI's rate-limit headers as integers, so the fraction is dropped. */
function wholePart(amount: string): string {
  return amount.replace(/\..*/, "");
}

/** A duration in the format of OpenAI's headers: `17s`, `6m0s`, `30h0m5s`. */
function duration(ms: number): string {
  const seconds = Math.max(0, Math.ceil(ms / SECOND_MS));
  const hours = seconds >= 3600 ? `${Math.floor(seconds / 3600)}h` : "";
  const minutes = seconds >= 60 ? `${Math.floor(seconds / 60) % 60}m` : "";
  return `${hours}${minutes}${seconds % 60}s`;
}
