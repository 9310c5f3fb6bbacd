import { randomBytes } from "node:crypto";
import { BOUNDS } from "../base/bounds.ts";
import { digest } from "../base/digest.ts";
import { SECOND_MS } from "../base/time.ts";
import { type Link, linkSchema } from "../model/links/link.ts";
import { type Action, deleteAction } from "./dynamo/actions.ts";
import type { Database } from "./dynamo/database.ts";
import { readItem, timeToLive } from "./dynamo/items.ts";
import { keys, type Range, ranges } from "./dynamo/keys.ts";
import type { Journal } from "./license/journal.ts";
import { type Page, readPage } from "./paging.ts";

// A secret is a hash of its license's id, and then 32 random bytes. The first part names the partition of the license's
// links, and the start of the secret's own hash is the link's id. So a link is found with one read, and no index.

const PREFIX_LENGTH = 24;
const SECRET = /^[\da-f]{24}[\w-]{43}$/;
const PAGE_LINKS = 1000;

const prefixOf = (license: string): string => digest(license, PREFIX_LENGTH);

function namesOf(secret: string): Pick<Link, "id" | "hash"> {
  const hash = digest(secret, 64);
  return { id: hash.slice(0, 16), hash };
}

export function newSecret(license: string): { secret: string } & Pick<Link, "id" | "hash" | "cursorKey"> {
  const secret = prefixOf(license) + randomBytes(32).toString("base64url");
  return { secret, ...namesOf(secret), cursorKey: randomBytes(32) };
}

export async function findLink(db: Database, secret: string): Promise<Link | undefined> {
  if (!SECRET.test(secret)) return undefined;
  const { id, hash } = namesOf(secret);
  const link = await db.read(keys.link(secret.slice(0, PREFIX_LENGTH), id), linkSchema);
  return link?.hash === hash ? link : undefined;
}

export async function hasLink(db: Database, license: string, id: string): Promise<boolean> {
  return (await db.get(keys.link(prefixOf(license), id))) !== undefined;
}

export const rangeOfLinks = (license: string): Range => ranges.links(prefixOf(license));

export function pageOfLinks(db: Database, license: string, cursor: string | undefined): Promise<Page<Link>> {
  return readPage(db, [rangeOfLinks(license)], { cursor, size: PAGE_LINKS }, (item) => readItem(linkSchema, item));
}

export function putLinkAction(link: Link): Action {
  return { at: keys.link(prefixOf(link.license), link.id), put: { ...link, ttl: timeToLive(link.expiresAt) } };
}

export function deleteLinkAction(license: string, id: string): Action {
  return deleteAction(keys.link(prefixOf(license), id));
}

export async function deleteLinksWhere(
  db: Database,
  license: string,
  isUnwanted: (link: Link) => boolean,
): Promise<void> {
  for await (const item of db.itemsOf(rangeOfLinks(license))) {
    const link = readItem(linkSchema, item);
    if (isUnwanted(link)) await db.write([deleteLinkAction(license, link.id)]);
  }
}

export const LINK_WINDOW_MS = 10 * SECOND_MS;
/** About what a page of block records takes. Besides the journal, no request reads more where counting does. */
const UNITS_PER_VISIT = 50;
/** A page of the journal takes one unit, unless a large batch has filled it. */
const LINES_PER_UNIT = 25;

/** Counts a request under a link. Returns false if the link has used up the requests of this window. */
export function countVisit(db: Database, { id }: Link): Promise<boolean> {
  return addToWindow(db, id, 1, { most: BOUNDS.linkRequests, windowMs: LINK_WINDOW_MS });
}

/**
 * Counts the read units that a request may take, which include the whole journal. Returns false if the license's links
 * have used up those of this second.
 */
export function countReads(db: Database, { license }: Link, { sealed, folded, lines }: Journal): Promise<boolean> {
  const units = UNITS_PER_VISIT + Math.max(sealed - folded, Math.ceil(lines / LINES_PER_UNIT));
  return addToWindow(db, prefixOf(license), units, { most: BOUNDS.linkReadUnits, windowMs: SECOND_MS });
}

async function addToWindow(
  db: Database,
  owner: string,
  amount: number,
  { most, windowMs }: { most: number; windowMs: number },
): Promise<boolean> {
  const window = Math.floor(db.clock.now() / windowMs);
  const edit = {
    add: { visits: amount },
    set: { ttl: timeToLive((window + 1) * windowMs) },
    guards: [{ attribute: "visits", below: most }],
  };
  return (await db.writeOnce({ at: keys.visits(owner, window), edit })) !== undefined;
}
