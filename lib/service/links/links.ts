import assert from "node:assert";
import { BOUNDS } from "../../base/bounds.ts";
import { Refusal } from "../../base/refusal.ts";
import { iso, SECOND_MS } from "../../base/time.ts";
import { DEFAULT_LINK_DAYS, type LinkRequest, type LinkView } from "../../contract/routes/links.ts";
import type { License } from "../../model/catalog/license.ts";
import { addLink, hasSubject, isCurrent, type Link } from "../../model/links/link.ts";
import { type Current, UnknownLicense } from "../../store/license/catalogs.ts";
import {
  countReads,
  countVisit,
  deleteLinkAction,
  deleteLinksWhere,
  findLink,
  hasLink,
  LINK_WINDOW_MS,
  newSecret,
  pageOfLinks,
  putLinkAction,
} from "../../store/links.ts";
import type { Page } from "../../store/paging.ts";
import type { Core } from "../core.ts";

/** The link is written in a commit, so that it cannot be made after its license's deletion has begun. */
export async function makeLink(
  { db, ledger }: Core,
  license: string,
  { consumer, days = DEFAULT_LINK_DAYS }: LinkRequest,
  by: string,
): Promise<{ link: Link; secret: string }> {
  const { secret, ...own } = newSecret(license);
  let decided: Link | undefined;
  const { result } = await ledger.transact(
    { license, author: { by, why: "link" }, change: (draft) => (decided = addLink(draft, { ...own, consumer }, days)) },
    (actions) => db.write([...actions, putLinkAction(decided ?? assert.fail("a commit is decided before its write"))]),
  );
  return { link: result, secret };
}

export async function revokeLink({ db, ledger }: Core, license: string, id: string, by: string): Promise<void> {
  if (!(await hasLink(db, license, id))) throw new Refusal("not-found", `License ${license} has no link ${id}.`);
  await ledger.transact(
    { license, author: { by, why: "link" }, change: ({ history }) => history.push({ type: "link-revoked", id }) },
    (actions) => db.write([...actions, deleteLinkAction(license, id)]),
  );
}

export async function listLinks({ db, catalogs, clock }: Core, id: string, cursor?: string): Promise<Page<LinkView>> {
  const { license, head } = await catalogs.current(id);
  if (!license) throw new UnknownLicense(id);
  const { items, next } = await pageOfLinks(db, id, cursor);
  const views = items
    .filter((link) => isCurrent(link, head, clock.now()) && hasSubject(link, license))
    .map(({ id, consumer = null, createdAt, expiresAt, by }) => ({
      id,
      consumer,
      createdAt: iso(createdAt),
      expiresAt: iso(expiresAt),
      by,
    }));
  return { items: views, next };
}

/**
 * Runs before an edit. A consumer that it adds may have the id of one that left, whose links would then work again and
 * show the newcomer's usage.
 */
export async function dropLinksOfFormerConsumers(
  { db }: Core,
  { head, license }: Pick<Current, "head" | "license">,
  edited: License,
): Promise<void> {
  if (head.firstLink === undefined || !license) return;
  const added = new Set([...edited.consumers.keys()].filter((id) => !license.consumers.has(id)));
  // A link that is newer than `head` is of a consumer that another edit has added since.
  const isOfFormer = ({ consumer = "", version }: Link): boolean => added.has(consumer) && version <= head.version;
  if (added.size > 0) await deleteLinksWhere(db, license.id, isOfFormer);
}

/**
 * Returns the link that has this secret, or refuses. Nothing is cached, so that a link stops working at once. Every
 * cause gives the same refusal, which tells a stranger nothing.
 */
export async function openLink({ db, catalogs, clock }: Core, secret: string): Promise<Link> {
  const invalid = new Refusal("invalid-link", "This link is incomplete, has expired or has been withdrawn.");
  const link = await findLink(db, secret);
  if (!link || link.expiresAt <= clock.now()) throw invalid;
  // This comes before any read of the license, or a flood could use up the capacity that its counting needs.
  if (!(await countVisit(db, link))) {
    const rate = `${BOUNDS.linkRequests} requests in ${LINK_WINDOW_MS / SECOND_MS} seconds`;
    throw new Refusal("too-many-requests", `A link takes at most ${rate}.`);
  }
  const { license, head, journal } = await catalogs.current(link.license, link.version);
  if (!isCurrent(link, head, clock.now()) || !hasSubject(link, license)) throw invalid;
  // A few links could otherwise throttle the journal's partition, and with it the license's reservations.
  if (!(await countReads(db, link, journal)))
    throw new Refusal("too-many-requests", "Too many people are looking at this usage. Try again in a moment.");
  return link;
}
