import * as z from "zod";
import { parseJson } from "../../../base/json.ts";

// A grant that got no answer may have been made. It is kept in session storage, so that sending it again, even after a
// reload, uses the same id and cannot grant twice.

const sentSchema = z.object({
  id: z.string(),
  aToken: z.string(),
  /** All that the request holds but its id, as JSON. Another grant must not take the id. */
  terms: z.string(),
});
export type SentGrant = z.output<typeof sentSchema>;

const keyOf = (license: string): string => `unanswered grant ${license}`;

export function unansweredGrant(license: string): SentGrant | undefined {
  return sentSchema.safeParse(parseJson(sessionStorage.getItem(keyOf(license)) ?? "")).data;
}

export function setUnansweredGrant(license: string, grant: SentGrant | undefined): void {
  if (grant) sessionStorage.setItem(keyOf(license), JSON.stringify(grant));
  else sessionStorage.removeItem(keyOf(license));
}
