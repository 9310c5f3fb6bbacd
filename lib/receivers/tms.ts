import * as z from "zod";
import { BOUNDS } from "../base/bounds.ts";
import { intactIdSchema, orNone, textSchema } from "../base/fields.ts";
import { failureCode } from "../base/network.ts";
import { tmsCanBeToldOf } from "../contract/receivers.ts";
import type { SendResult, TokenReport, TokenStatus } from "../model/blocks/tms.ts";
import { invalid, MALFORMED, type Rejection, readFields } from "../model/usage/event.ts";

// TMS's wire format. The endpoint, `BLOCKED` and `Quota` are the real service's; the rest is our choice.

const QUOTA = "Quota";

const reportSchema = z.object({
  uuid: intactIdSchema,
  status: textSchema(BOUNDS.idBytes).transform((status) => status.trim().toUpperCase()),
  reason: orNone(z.string().transform((reason) => reason.slice(0, BOUNDS.noteBytes).toWellFormed())),
});

export function readReport(row: Buffer): TokenReport | Rejection {
  const fields = readFields(row);
  if (!fields) return MALFORMED;
  const parsed = reportSchema.safeParse(fields);
  if (!parsed.success) return invalid(parsed.error);
  const { uuid, status, reason = null } = parsed.data;
  return { token: uuid, status, reason, meaning: meaningOf(status, reason) };
}

function meaningOf(status: string, reason: string | null): TokenReport["meaning"] {
  const isForQuota = reason?.trim().toLowerCase() === QUOTA.toLowerCase();
  if (status === "ACTIVE") return isForQuota ? "active" : "reinstated";
  if (!isForQuota) return "revoked";
  return status === "BLOCKED" ? "blocked-for-quota" : "other";
}

export interface Tms {
  timeoutMs: number;
  /**
   * Fetches the API key and returns a function that sends. Fetching it later would widen the gap in which a token can
   * be revoked unseen.
   */
  open(): Promise<(token: string, status: TokenStatus) => Promise<SendResult>>;
}

/** `apiKey` is asked for a fresh key after TMS has refused the last one. */
export function httpTms(baseUrl: string, timeoutMs: number, apiKey: (fresh: boolean) => Promise<string>): Tms {
  let keyRefused = false;
  async function send(key: string, token: string, status: TokenStatus): Promise<SendResult> {
    if (!tmsCanBeToldOf(token))
      return { outcome: "unsendable", message: "no URL can name this token, so TMS cannot be told of it" };
    try {
      const response = await fetch(`${baseUrl.replace(/\/+$/, "")}/token/${encodeURIComponent(token)}/update`, {
        method: "PATCH",
        headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
        body: JSON.stringify({ status, reason: QUOTA }),
        redirect: "manual",
        signal: AbortSignal.timeout(timeoutMs),
      });
      await response.arrayBuffer();
      if (response.ok) return { outcome: "applied" };
      if (response.status === 404) return { outcome: "not-found" };
      keyRefused ||= response.status === 401 || response.status === 403;
      // A 5xx may come from a proxy that timed out, and TMS may still apply the change.
      const outcome = response.status >= 500 ? "unanswered" : "refused";
      return { outcome, message: `TMS answered ${response.status}` };
    } catch (error) {
      return { outcome: "unanswered", message: `No answer from TMS: ${failureCode(error)}` };
    }
  }
  return {
    timeoutMs,
    async open() {
      const key = await apiKey(keyRefused);
      keyRefused = false;
      return (token, status) => send(key, token, status);
    },
  };
}
