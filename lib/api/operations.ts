import assert from "node:assert";
import type * as z from "zod";
import type { Budget } from "../base/clock.ts";
import { idText } from "../base/fields.ts";
import { Refusal } from "../base/refusal.ts";
import { iso } from "../base/time.ts";
import type { Role } from "../contract/access.ts";
import { linkAddress } from "../contract/console.ts";
import { licenseClients } from "../contract/receivers.ts";
import type { Reserved } from "../contract/reservations.ts";
import { LINKS_ARE_OFF } from "../contract/routes/links.ts";
import type { ResponseOf, RouteName, Routes } from "../contract/routes.ts";
import { retryAfterSeconds, type Verdict } from "../model/blocks/block.ts";
import type { Link } from "../model/links/link.ts";
import { type Environment, eventSettings, linkSettings, readSettings, webhookSettings } from "../platform/settings.ts";
import { grant, listGrants, listPeriods, revoke } from "../service/balances.ts";
import { correctCalls } from "../service/calls/correct.ts";
import { listCalls } from "../service/calls/list.ts";
import { report } from "../service/calls/report.ts";
import { putLicense } from "../service/catalog.ts";
import type { Core } from "../service/core.ts";
import { resync } from "../service/delivery/resync.ts";
import { recordReports } from "../service/delivery/tms.ts";
import { adjust, removeManual, setManual } from "../service/enforce/by-hand.ts";
import { Checker } from "../service/enforce/check.ts";
import { explain, tokenState } from "../service/enforce/explain.ts";
import { backfill, Counting, rejectedOf } from "../service/ingest/counting.ts";
import {
  listCustomerBlocks,
  listCustomerCalls,
  listCustomerDays,
  listCustomerLimits,
  listCustomerStatements,
  readCustomer,
} from "../service/links/customer.ts";
import { listLinks, makeLink, revokeLink } from "../service/links/links.ts";
import { findParked, listParked, parkedRow, replayParked, showParked } from "../service/parked.ts";
import { deleteLicense } from "../service/removal/delete.ts";
import { erase } from "../service/removal/erase.ts";
import {
  listBlocks,
  listBlocksWithNotes,
  listHistory,
  listLicenses,
  readLicense,
  readOutlook,
  readOverview,
} from "../service/reports/lists.ts";
import { search } from "../service/reports/search.ts";
import { readStatus } from "../service/reports/status.ts";
import { readUsage } from "../service/reports/usage.ts";
import { amend, release, reserve } from "../service/reservations/reserve.ts";
import { close, listStatements } from "../service/statements.ts";
import {
  describeEndpoint,
  findEndpoint,
  listWebhooks,
  putWebhook,
  removeWebhook,
} from "../service/webhooks/endpoints.ts";
import { testWebhook } from "../service/webhooks/sample.ts";
import { setPaused } from "../store/delivery/outbox.ts";
import { readToken } from "../store/delivery/tokens.ts";
import { unpark } from "../store/parked/rows.ts";
import { probe } from "../store/store.ts";

export interface Identity {
  /** The name that the history records. */
  by: string;
  role: Role;
  /** Set if the role is a link's. */
  link?: Link;
}

interface Caller extends Identity {
  budget: Budget;
  /** The request's headers, with their names in lower case. */
  headers: Record<string, string>;
}

/** The response's status and headers, which an operation may change. */
export interface Reply {
  status: number;
  headers: Record<string, string>;
}

export type Operations = {
  [N in RouteName]: (
    request: Caller & { params: z.output<Routes[N]["params"]>; body: z.output<Routes[N]["body"]> },
    reply: Reply,
  ) => Promise<ResponseOf<N>>;
};

function acceptedUnlessComplete<T extends { complete: boolean }>(reply: Reply, result: T): T {
  if (!result.complete) reply.status = 202;
  return result;
}

/** Sets status 429 and `Retry-After` if the answer refuses the call. */
function withRetryAfter<T extends Verdict | Reserved>(reply: Reply, answer: T, now: number): T {
  if (answer.allowed) return answer;
  const seconds = retryAfterSeconds(answer.block, now);
  reply.status = 429;
  if (seconds !== undefined) reply.headers["retry-after"] = String(seconds);
  return answer;
}

function etagsIn(header: string | undefined): string[] | undefined {
  return header?.split(",").map((tag) => tag.trim().replace(/^(W\/)?"(.*)"$/, "$2"));
}

function linkOf({ link }: Caller): Link {
  return link ?? assert.fail("the route table opens this route only to links");
}

export function createOperations(core: Core, environment: Environment): Operations {
  const { db, clock, stage } = core;
  const checker = new Checker(core);
  const counting = new Counting(core, environment);
  const { EVENT_TIME_FIELD } = readSettings(eventSettings, environment);
  const allowsLoopback = readSettings(webhookSettings, environment).WEBHOOKS_ON_LOOPBACK;
  const { CUSTOMER_LINKS, CONSOLE_ORIGIN } = readSettings(linkSettings, environment);
  return {
    caller: async ({ by, role }) => ({ name: by, role }),
    async health() {
      await probe(db);
      return { status: "ok" };
    },
    check: async ({ body }, reply) => withRetryAfter(reply, await checker.check(body, body), clock.now()),
    async reserve({ params: { anyCase }, body, by }, reply) {
      const reserved = await reserve(core, checker, { call: body, anyCase, by });
      core.metric(reserved.allowed ? "ReservationsMade" : "ReservationsRefused", 1);
      reply.status = 201;
      return withRetryAfter(reply, reserved, clock.now());
    },
    amend: ({ params: { id }, body }) => amend(core, id, body),
    release: async ({ params: { id } }) => ({ id, released: await release(core, id) }),
    explain: ({ body }) => explain(core, body),
    search: ({ params }) => search(core, params.text, params.cursor),
    listBlocks: async ({ params }) => ({ stage, ...(await listBlocks(core, params.license, params.cursor)) }),
    listBlocksWithNotes: ({ params }) => listBlocksWithNotes(core, params.license, params.cursor),
    async listClients({ params }) {
      const page = await listLicenses(core, params.cursor, (license, head) => licenseClients(license, head.version), {
        evenIfDeleted: true,
      });
      return { stage, ...page };
    },
    block: ({ body, by }) => setManual(core, body.scope, body, by),
    unblock: ({ body, by }) => removeManual(core, body.scope, body, by),
    listLicenses: ({ params }) => listLicenses(core, params.cursor, (license) => license.source, params),
    async getLicense({ params }, reply) {
      const { license, etag } = await readLicense(core, params.id);
      reply.headers.etag = `"${etag}"`;
      return license.source;
    },
    async putLicense({ params: { id, ...flags }, body, by, budget, headers }, reply) {
      if (body.id !== undefined && idText(body.id) !== id) {
        throw new Refusal("invalid-request", "id: must be the same as in the path");
      }
      const conditions = { ifMatch: etagsIn(headers["if-match"]), ifNoneMatch: etagsIn(headers["if-none-match"]) };
      const edited = await putLicense(core, { source: { id, ...body }, by, budget, ...flags, ...conditions });
      if (!flags.dryRun) reply.headers.etag = `"${edited.etag}"`;
      return edited;
    },
    deleteLicense: async ({ params, by, budget }, reply) =>
      acceptedUnlessComplete(reply, await deleteLicense(core, { ...params, by, budget })),
    erase: async ({ params, body, by, budget }, reply) =>
      acceptedUnlessComplete(reply, await erase(core, { license: params.id, ...body, by, budget })),
    usage: ({ params }) => readUsage(core, params),
    periods: ({ params }) => listPeriods(core, params.id, params.cursor),
    listGrants: ({ params }) => listGrants(core, params.id, params.cursor),
    grant: ({ params, body, by }) => grant(core, params.id, body, by),
    revoke: ({ params, body, by }) => revoke(core, params.id, { id: params.grant, ...body }, by),
    close: ({ params: { id, dryRun }, body, by }) => close(core, { license: id, ...body, dryRun, by }),
    listStatements: ({ params, budget }) => listStatements(core, params, budget),
    report: ({ params, budget }) => report(core, params, budget),
    listCalls: ({ params, budget }) => listCalls(core, params, budget),
    correct: ({ params: { dryRun, timeField = EVENT_TIME_FIELD }, body, by, budget }) =>
      correctCalls(core, { ...body, dryRun, timeField, by, budget }),
    overview: ({ params }) => readOverview(core, params),
    outlook: ({ params }) => readOutlook(core, params.id, params.days),
    history: ({ params }) => listHistory(core, params.id, params.cursor),
    adjust: async ({ body, by }) => ({ id: body.id, ...(await adjust(core, body, by)) }),
    ingest: ({ params: { dryRun, timeField, timezone }, body, by, budget }) =>
      backfill(core, counting, body, {
        by,
        budget,
        dryRun,
        time: { field: timeField, zone: timezone, required: true },
      }),
    async listParked({ params }) {
      const { items, next } = await listParked(core, params.cursor);
      return { items: items.map(parkedRow), next };
    },
    replay: ({ params, body, by, budget }) => replayParked(core, counting, { ...body, ...params }, { by, budget }),
    showParked: ({ params }) => showParked(core, { ...params, timeField: EVENT_TIME_FIELD }),
    async discard({ params, by }) {
      const parked = await findParked(core, params.id);
      await unpark(db, parked);
      core.log.info("Discarded a parked row", { id: parked.id, reason: parked.reason, by });
      return params;
    },
    async token({ params: { id } }) {
      const record = await readToken(db, id);
      if (record.revision === 0) throw new Refusal("not-found", `Token ${id} has never been blocked or reported.`);
      return tokenState(id, record);
    },
    async importTokens({ body }) {
      const rows = body.rows.map((row) => ({ bytes: Buffer.from(row), arrivedAt: clock.now() }));
      const rejected = rejectedOf(await recordReports(core, rows));
      return { recorded: body.rows.length - rejected.length, rejected };
    },
    status: () => readStatus(core),
    async setDelivery({ params: { receiver }, body: { paused }, by }) {
      await setPaused(db, receiver, paused, by);
      core.log.info(paused ? "Paused delivery" : "Resumed delivery", { receiver, by });
      return { receiver, paused };
    },
    resync: ({ params, by }) => resync(core, params.receiver, params.cursor, by),
    listWebhooks: async () => ({ items: await listWebhooks(core), next: null }),
    getWebhook: async ({ params }) => describeEndpoint(core, await findEndpoint(core, params.id)),
    putWebhook: ({ params, body, by }) => putWebhook(core, { ...params, ...body, by, allowsLoopback }),
    deleteWebhook: ({ params, by, budget }) => removeWebhook(core, params.id, by, budget).then(() => params),
    testWebhook: ({ params }) => testWebhook(core, params.id),
    async link({ params, body, by }) {
      if (!CUSTOMER_LINKS || !CONSOLE_ORIGIN) throw new Refusal("links-off", LINKS_ARE_OFF);
      const { link, secret } = await makeLink(core, params.id, body, by);
      return { id: link.id, url: linkAddress(CONSOLE_ORIGIN, secret), expiresAt: iso(link.expiresAt) };
    },
    listLinks: async ({ params }) => ({
      ...(await listLinks(core, params.id, params.cursor)),
      enabled: CUSTOMER_LINKS,
    }),
    unlink: ({ params, by }) => revokeLink(core, params.id, params.link, by).then(() => ({ id: params.link })),
    customer: (caller) => readCustomer(core, linkOf(caller)),
    customerDays: (caller) => listCustomerDays(core, linkOf(caller), caller.params),
    customerLimits: (caller) => listCustomerLimits(core, linkOf(caller), caller.params),
    customerBlocks: (caller) => listCustomerBlocks(core, linkOf(caller), caller.params),
    customerCalls: (caller) => listCustomerCalls(core, linkOf(caller), caller.params, caller.budget),
    customerStatements: (caller) => listCustomerStatements(core, linkOf(caller)),
  };
}
