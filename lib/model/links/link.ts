import * as z from "zod";
import { Refusal } from "../../base/refusal.ts";
import { DAY_MS, iso } from "../../base/time.ts";
import type { License } from "../catalog/license.ts";
import type { Draft } from "../commit/draft.ts";
import type { Head } from "../commit/state.ts";

/** A customer's link, as it is stored. Its secret is not. */
export const linkSchema = z.object({
  id: z.string(),
  license: z.string(),
  /** Set if it shows only this consumer. */
  consumer: z.string().optional(),
  /** The SHA-256 of its secret. */
  hash: z.string(),
  /** Encrypts the cursors that its holder is given. It must not follow from the secret, which the holder knows. */
  cursorKey: z.instanceof(Uint8Array),
  /** The version of the commit that made it. */
  version: z.number(),
  createdAt: z.number(),
  expiresAt: z.number(),
  by: z.string(),
});
export type Link = z.output<typeof linkSchema>;

export function addLink(draft: Draft, own: Pick<Link, "id" | "consumer" | "hash" | "cursorKey">, days: number): Link {
  const { license, head, now, author } = draft;
  const { id, consumer } = own;
  if (consumer !== undefined && !license.consumers.has(consumer))
    throw new Refusal("not-found", `License ${license.id} has no consumer ${consumer}.`);
  const expiresAt = now + days * DAY_MS;
  head.firstLink ??= head.version;
  draft.history.push({ type: "link", id, consumer, expiresAt: iso(expiresAt) });
  return { ...own, license: license.id, version: head.version, createdAt: now, expiresAt, by: author.by };
}

/** Whether a stored link is unexpired, and was made for the license that has its id now. */
export function isCurrent(link: Link, { firstLink }: Head, now: number): boolean {
  return now < link.expiresAt && firstLink !== undefined && link.version >= firstLink;
}

/** A consumer's link shows nothing while the consumer is not in the catalog. */
export function hasSubject({ consumer }: Link, license: License | undefined): boolean {
  return license !== undefined && (consumer === undefined || license.consumers.has(consumer));
}
