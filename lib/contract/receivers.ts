import type * as z from "zod";
import { type Block, withoutNote } from "../model/blocks/block.ts";
import type { TokenStatus } from "../model/blocks/tms.ts";
import type { License } from "../model/catalog/license.ts";
import type { Warning } from "../model/commit/history.ts";
import type { Scope } from "../model/usage/scope.ts";
import type { ConfigUpdate, clientsUpdateSchema, LicenseClients } from "./gate-messages.ts";

export const RECEIVERS = ["tms", "middleware"] as const;
export type Receiver = (typeof RECEIVERS)[number];

/** TMS takes a token in a URL's path, where every parser resolves `.` and `..` away, even if they are escaped. */
export function tmsCanBeToldOf(token: string): boolean {
  return token !== "." && token !== "..";
}

/** A message to the middleware. It is published with its `type` as the routing key. */
export type MiddlewareMessage = ConfigUpdate | z.output<typeof clientsUpdateSchema> | QuotaWarning;
export type QuotaWarning = Warning & { type: "quota.warning"; stage?: string };

export function configUpdate(scope: Scope, version: number, block: Block | null): ConfigUpdate {
  return { type: "config.update", section: "nexuses", scope, version, block: block && withoutNote(block) };
}

export function quotaWarning(warning: Warning): QuotaWarning {
  return { type: "quota.warning", ...warning };
}

export function licenseClients(license: License, version: number): LicenseClients {
  const consumers = [...license.consumers.values()].map(({ id, clientList, masterTokens }) => ({
    id,
    clients: clientList.clients,
    masterTokens: [...masterTokens],
  }));
  return { license: license.id, version, consumers };
}

export function clientsUpdate(license: License, version: number): MiddlewareMessage {
  return { type: "quota.clients", ...licenseClients(license, version) };
}

/** A message, or a token's status, that a receiver has accepted. */
export type Delivery =
  { receiver: "tms"; token: string; status: TokenStatus } | { receiver: "middleware"; message: MiddlewareMessage };
