import type { Amount } from "../../base/amount.ts";
import type { Grant } from "./wallet.ts";

export const GRANT_STATES = ["revoked", "spent", "ended", "to come", "valid"] as const;
export type GrantState = (typeof GRANT_STATES)[number];

export function stateOfGrant({ aToken, from, until, revokedAt }: Grant, spent: Amount, now: number): GrantState {
  if (revokedAt !== undefined) return "revoked";
  if (spent === aToken) return "spent";
  if (until !== undefined && until <= now) return "ended";
  return from > now ? "to come" : "valid";
}
