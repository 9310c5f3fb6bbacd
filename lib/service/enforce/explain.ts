import type { Fields } from "../../base/fields.ts";
import { Refusal, someOf } from "../../base/refusal.ts";
import { iso, isoOrNull } from "../../base/time.ts";
import type { Explanation, TokenState } from "../../contract/explanation.ts";
import { endOf, enforced, outrankedManual } from "../../model/blocks/block.ts";
import { mayHold } from "../../model/blocks/overlap.ts";
import { isRetryingNotFound, type TokenRecord } from "../../model/blocks/tms.ts";
import type { LicenseView } from "../../model/commit/view.ts";
import { bindingLimits, fullLimit, inFlightBlock } from "../../model/reservations/admission.ts";
import type { Call } from "../../model/usage/event.ts";
import { type Scope, scopeKey } from "../../model/usage/scope.ts";
import { hasTms } from "../../present/deployment.ts";
import { isPaused } from "../../store/delivery/outbox.ts";
import { readQueues } from "../../store/delivery/queues.ts";
import { readToken } from "../../store/delivery/tokens.ts";
import { ignoreUnreadable } from "../../store/faults.ts";
import { pageOfBlocks, readBlock, recordIfReadable } from "../../store/license/block-records.ts";
import type { Core } from "../core.ts";
import { limitsOf, quotaUse, readReserved } from "../reports/usage.ts";
import { type LicenseAndHead, licenseOfClient, scopesOfCall, verdictOf } from "./check.ts";

export function tokenState(id: string, { tms, blockedBy, wanted, unsent }: TokenRecord): TokenState {
  const { report, revoked, notFoundSince, lastDelivery, lastError } = tms;
  const isRetrying = isRetryingNotFound(tms, wanted);
  return {
    id,
    status: report?.status ?? null,
    reason: report?.reason ?? null,
    blockedByQuota: report?.blockedByQuota ?? false,
    reportedAt: isoOrNull(report?.at),
    revoked,
    blockedBy,
    wanted,
    undeliveredSince: unsent && !isRetrying ? iso(unsent.since) : null,
    notFoundSince: unsent && isRetrying && notFoundSince !== undefined ? iso(notFoundSince) : null,
    lastDelivery: lastDelivery ? { ...lastDelivery, at: iso(lastDelivery.at) } : null,
    lastError: lastError ? { ...lastError, at: iso(lastError.at) } : null,
  };
}

/**
 * Explains why a call is refused or allowed: each of its scopes with its limits and its block, and what the receivers
 * have been told.
 */
export async function explain(core: Core, call: Call & Fields): Promise<Explanation> {
  const { db, ledger, clock } = core;
  const current = await licenseOfClient(core, call.client).catch(async (error: unknown) => {
    throw error instanceof Refusal ? await withClientsOfLicense(core, call.client, error) : error;
  });
  const { license, head } = current;
  const scopes = scopesOfCall(current, call, call);
  const [records, reservedOf, withTms] = await Promise.all([
    Promise.all(scopes.map((scope) => readBlock(db, scope))),
    readReserved(core, head, scopes),
    readQueues(db).catch(ignoreUnreadable).then(hasTms),
  ]);
  const verdict = verdictOf(license, records, clock.now());
  const describe = (view: LicenseView): Pick<Explanation, "quota" | "scopes" | "inFlight"> => {
    const rows = scopes.map((scope, index): Explanation["scopes"][number] => {
      const stored = records[index];
      const block = stored?.record.block ?? null;
      const middleware = stored?.isUnsent ? "undelivered" : enforced(block) ? "told" : "nothing";
      const limits = limitsOf(view, scope, view.period, reservedOf);
      return { scope, limits, block, outrankedManual: outrankedManual(stored?.record), middleware };
    });
    const full = verdict.allowed && reservedOf ? fullLimit(bindingLimits(view, call, scopes), reservedOf) : undefined;
    return {
      quota: view.period && quotaUse(view, view.period.id, reservedOf),
      scopes: rows.filter(({ scope, limits, block }) => !scope.key || block || limits.length > 0),
      inFlight: full && reservedOf && inFlightBlock(full, reservedOf, view.now),
    };
  };
  const described = await ledger.inspect(license.id, describe, license);
  const groups = [...license.groups].filter(([name]) => scopes.some((scope) => scope.group === name));
  const token = scopes.find((scope) => scope.token !== undefined)?.token;
  return {
    verdict,
    license: license.id,
    timezone: license.timezone,
    narrower: await narrowerBlocks(core, current, call, scopes),
    ...described,
    groups: Object.fromEntries(groups),
    token: token === undefined || !withTms ? null : tokenState(token, await readToken(db, token)),
    paused: { tms: withTms && (await isPaused(db, "tms")), middleware: await isPaused(db, "middleware") },
  };
}

const MOST_RECORDS_READ = 5000;
const MOST_NARROWER = 50;

/** The blocks that would stop the call if it had a token, a nexus or a field that the question left out. */
async function narrowerBlocks(
  { db, ledger }: Core,
  { license, head }: LicenseAndHead,
  call: Call & Fields,
  scopes: Scope[],
): Promise<Explanation["narrower"]> {
  if (head.blocks === 0) return { blocks: [], more: false };
  const { items, next } = await pageOfBlocks(db, { license: license.id }, { size: MOST_RECORDS_READ });
  const asked = new Set(scopes.map(scopeKey));
  const records = items.map(recordIfReadable);
  const others = records
    .flatMap((record) => enforced(record?.block && { ...record.block, outrankedManual: outrankedManual(record) }) ?? [])
    .filter(({ scope }) => !asked.has(scopeKey(scope)));
  const found = await ledger.inspect(
    license.id,
    (view) => others.filter((block) => endOf(block) > view.now && mayHold(view, call, block.scope)),
    license,
  );
  const more = next !== null || found.length > MOST_NARROWER || records.includes(undefined);
  return { blocks: found.slice(0, MOST_NARROWER), more };
}

const CLIENTS_NAMED = 20;

/**
 * If the unknown client is really a license's id, which is an easy mistake, the refusal names that license's clients.
 */
async function withClientsOfLicense({ catalogs }: Core, id: string, refusal: Refusal): Promise<Refusal> {
  const { license } = await catalogs.current(id);
  if (!license) return refusal;
  const clients = someOf(license.clientList.clients, CLIENTS_NAMED);
  return new Refusal(refusal.code, `${refusal.message} That is a license, whose clients are: ${clients}.`);
}
