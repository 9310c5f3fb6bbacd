import * as z from "zod";
import { blockSchema } from "../model/blocks/block.ts";
import { scopeSchema } from "../model/usage/scope.ts";

// The messages that a `Gate` reads. Only `config.update` and `nexuses` are known to match the real middleware.
// The published Gate's types import this file, so it must import nothing whose types need Node's.

/** Stages may share an exchange and license ids, so messages name their stage. Those of releases up to 0.3.0 do not. */
export const stageSchema = z.string().optional().describe("The deployment that this comes from.");

export const configUpdateSchema = z.object({
  type: z.literal("config.update"),
  section: z.literal("nexuses"),
  stage: stageSchema,
  scope: scopeSchema,
  version: z.number(),
  block: blockSchema.nullable(),
});
export type ConfigUpdate = z.output<typeof configUpdateSchema>;

/** Lists each consumer's clients. A gateway needs it to tell which calls are bound by a block that lists no clients. */
export const licenseClientsSchema = z.object({
  license: z.string(),
  version: z.number(),
  consumers: z.array(z.object({ id: z.string(), clients: z.array(z.string()), masterTokens: z.array(z.string()) })),
});
export type LicenseClients = z.output<typeof licenseClientsSchema>;

export const clientsUpdateSchema = licenseClientsSchema.extend({
  type: z.literal("quota.clients"),
  stage: stageSchema,
});
