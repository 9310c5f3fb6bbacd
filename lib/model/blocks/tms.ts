import * as z from "zod";
import { HOUR_MS, SECOND_MS } from "../../base/time.ts";

const LONGEST_BACKOFF_MS = 60 * SECOND_MS;

/** How often a change has been sent in vain, and when to send it again. */
export interface Retry {
  attempts: number;
  retryAt: number;
}

export function nextRetry(attempts: number, now: number): Retry {
  return { attempts, retryAt: now + Math.min(LONGEST_BACKOFF_MS, SECOND_MS * 2 ** (attempts - 1)) };
}

export const tokenStatusSchema = z.enum(["ACTIVE", "BLOCKED"]);
export type TokenStatus = z.output<typeof tokenStatusSchema>;

/** What TMS says of a token, and what that means to us. */
export interface TokenReport {
  token: string;
  status: string;
  reason: string | null;
  meaning: "active" | "reinstated" | "blocked-for-quota" | "revoked" | "other";
}

/** What we know of one token's status at TMS, and of our requests to change it. */
export const tmsStateSchema = z.object({
  /** What TMS holds, as far as we can be sure. */
  held: z.enum(["ACTIVE", "BLOCKED", "unknown"]).default("ACTIVE"),
  revoked: z.boolean().default(false),
  report: z
    .object({ status: z.string(), reason: z.string().nullable(), blockedByQuota: z.boolean(), at: z.number() })
    .optional(),
  /** A request in flight. Two at once could be applied in either order, so nobody sends another before `until`. */
  sending: z
    .object({ id: z.string(), status: tokenStatusSchema, until: z.number(), contradicted: z.boolean() })
    .optional(),
  /** Until this time, a request that got no answer may still reach TMS and overwrite a later one. */
  doubtUntil: z.number().default(0),
  /** When TMS began to answer the last delivery with 404. It is cleared when we stop retrying. */
  notFoundSince: z.number().optional(),
  lastDelivery: z.object({ status: tokenStatusSchema, at: z.number(), found: z.boolean() }).optional(),
  lastError: z.object({ message: z.string(), at: z.number() }).optional(),
});
export type TmsState = z.output<typeof tmsStateSchema>;

export type SendResult =
  { outcome: "applied" | "not-found" } | { outcome: "refused" | "unanswered" | "unsendable"; message: string };

const LATE_REQUEST_MS = 60_000;
/** A 404 may come from something in front of TMS, so it is believed only after this long. */
const NOT_FOUND_RETRIED_MS = HOUR_MS;

/** `blockedBy` lists the licenses that now block the whole token. */
export function wantedStatus(blockedBy: string[]): TokenStatus {
  return blockedBy.length > 0 ? "BLOCKED" : "ACTIVE";
}

export function needsSending(state: TmsState, wanted: TokenStatus): boolean {
  return !state.revoked && state.held !== wanted;
}

export function isRetryingNotFound(state: TmsState, wanted: TokenStatus): boolean {
  return state.notFoundSince !== undefined && state.lastDelivery?.status === wanted;
}

/** TMS's reports come late and out of order, so a report can put `held` in doubt, but never confirms it. */
export function afterReport(state: TmsState, { status, reason, meaning }: TokenReport, now: number): TmsState {
  const blockedByQuota = meaning === "blocked-for-quota";
  const revoked = meaning === "revoked" || (state.revoked && meaning !== "reinstated");
  const recorded = { ...state, revoked, report: { status, reason, blockedByQuota, at: now } };
  if (meaning === "revoked" || meaning === "other") return recorded;
  const reported: TokenStatus = blockedByQuota ? "BLOCKED" : "ACTIVE";
  const { held, sending } = state;
  return {
    ...recorded,
    held: held === reported ? held : "unknown",
    sending: sending && { ...sending, contradicted: sending.contradicted || sending.status !== reported },
  };
}

/** The state to store before a request is sent. If we crash after that, TMS may or may not have applied it. */
export function beforeSend(state: TmsState, { id, status, until }: Send): TmsState {
  const abandoned = state.sending;
  const doubtUntil = abandoned ? abandoned.until + LATE_REQUEST_MS : state.doubtUntil;
  return { ...state, held: "unknown", sending: { id, status, until, contradicted: false }, doubtUntil };
}

export interface Send {
  id: string;
  status: TokenStatus;
  startedAt: number;
  until: number;
}

export function afterSend(state: TmsState, send: Send, result: SendResult, now: number): TmsState {
  const { status } = send;
  // If we were so slow that another sender took over, our request may have landed on top of theirs.
  const overtaken = state.sending?.id !== send.id;
  const sending = overtaken && state.sending ? { ...state.sending, contradicted: true } : undefined;
  const unsure: TmsState = { ...state, held: "unknown", sending, notFoundSince: undefined };
  if ("message" in result) {
    const doubtUntil = result.outcome === "unanswered" ? now + LATE_REQUEST_MS : state.doubtUntil;
    const held = result.outcome === "unsendable" ? status : "unknown";
    return { ...unsure, held, doubtUntil, lastError: { message: result.message, at: now } };
  }
  const found = result.outcome === "applied";
  const answered = { ...unsure, lastDelivery: { status, at: now, found }, lastError: undefined };
  const notFoundSince = isRetryingNotFound(state, status) ? (state.notFoundSince ?? now) : now;
  if (!found && now - notFoundSince < NOT_FOUND_RETRIED_MS) return { ...answered, notFoundSince };
  const isSure = !overtaken && !state.sending?.contradicted && (!found || send.startedAt >= state.doubtUntil);
  return isSure ? { ...answered, held: status } : answered;
}

// The functions below give the update of a token's record for each step of a delivery to TMS.

export interface TokenRecord {
  /** Grows with every write; 0 if there is no record. */
  revision: number;
  /** TMS knows a token by its id alone, and the same id can be blocked in several licenses. */
  blockedBy: string[];
  wanted: TokenStatus;
  tms: TmsState;
  /** Set while something is waiting to be sent. */
  unsent: (Retry & { since: number }) | undefined;
}

export interface TokenUpdate {
  tms: TmsState;
  /**
   * When to try again, if the status still needs sending. Without this, it is sent as a new change, with no backoff.
   */
  retry?: Retry | undefined;
}

/** Claims the token for one request. Returns undefined if nothing is waiting, or if another sender has claimed it. */
export function claimToSend({ tms, wanted, unsent }: TokenRecord, send: Send): TokenUpdate | undefined {
  if (!unsent) return undefined;
  if (!needsSending(tms, wanted)) return { tms };
  if (tms.sending && tms.sending.until > send.startedAt) return undefined;
  return { tms: beforeSend(tms, send), retry: { attempts: unsent.attempts + 1, retryAt: send.until } };
}

export function settleSend(record: TokenRecord, send: Send, result: SendResult, now: number): TokenUpdate {
  const tms = afterSend(record.tms, send, result, now);
  const attempts = Math.max(1, record.unsent?.attempts ?? 0);
  if (record.wanted !== send.status) return { tms };
  if (result.outcome !== "applied") return { tms, retry: nextRetry(attempts, now) };
  // An unanswered earlier request may still overwrite this one, so send the status again once that is impossible.
  return { tms, retry: send.startedAt < tms.doubtUntil ? { attempts, retryAt: tms.doubtUntil } : undefined };
}

/**
 * Applies TMS's reports to a record. `crossed` is true if one shows that a lift of ours reactivated a revoked token.
 */
export function afterReports(
  record: TokenRecord,
  reports: TokenReport[],
  now: number,
): TokenUpdate & { crossed: boolean } {
  let { tms } = record;
  let crossed = false;
  for (const report of reports) {
    crossed ||= tms.revoked && report.meaning === "active";
    tms = afterReport(tms, report, now);
  }
  // TMS reports our own requests back to us. If that ended the backoff, each request would at once cause the next.
  const isEcho = reports.every((report) => report.status === record.wanted);
  return { tms, crossed, retry: isEcho ? record.unsent : undefined };
}

/**
 * Forgets what TMS holds, so that the token's status is sent again. A revoked token is left alone, and so is one that
 * we do not block and have never sent.
 */
export function distrust({ tms, wanted }: TokenRecord): TokenUpdate | undefined {
  const concernsUs = wanted === "BLOCKED" || tms.lastDelivery !== undefined;
  return concernsUs && !tms.revoked ? { tms: { ...tms, held: "unknown" } } : undefined;
}
