import * as z from "zod";
import { describeFaults } from "../base/fields.ts";
import { parseJson } from "../base/json.ts";
import { clientsUpdateSchema, configUpdateSchema } from "../contract/gate-messages.ts";
import { type Block, blockSchema, versionedBlockSchema } from "../model/blocks/block.ts";
import { type Scope, scopeSchema } from "../model/usage/scope.ts";

// The service may be newer than this Gate, so each block is read by itself, and one that cannot be read harms no other.

/** A block that this Gate does not understand, or a message of another stage. Neither is enforced. */
export interface Skipped {
  /** The block as it came, or the whole message of another stage. */
  block: unknown;
  /** Such as `scope.region: is not a known key`. */
  cause: string;
}

export interface Change {
  scope: Scope;
  version: number;
  block: Block | null;
}

export interface ParsedBlock {
  /** The change is absent if its scope has an unknown field. Ignoring that field would apply it to a wider scope. */
  change?: Change | undefined;
  skipped?: Skipped;
}

const kindSchema = z.object({ type: z.unknown().optional(), section: z.unknown().optional() });
const envelopeSchema = configUpdateSchema.extend({
  scope: z.looseObject({}),
  block: z.looseObject({}).nullable(),
});
const messageSchema = z.discriminatedUnion("type", [envelopeSchema, clientsUpdateSchema]);
export type Message = z.output<typeof messageSchema>;
const versionedScopeSchema = z.object({ scope: scopeSchema, version: z.number() });

/** A Gate has no catalog, so a group's block must carry the patterns that say which nexuses are in the group. */
const hasPatterns = ({ scope, nexuses }: Block): boolean => scope.group === undefined || nexuses !== undefined;
const NO_PATTERNS = { path: ["nexuses"], error: "is required in a group's block" };
const blockUpdateSchema = versionedScopeSchema.extend({ block: blockSchema.refine(hasPatterns, NO_PATTERNS) });
const listedBlockSchema = versionedBlockSchema.refine(hasPatterns, NO_PATTERNS);

/** Parses a message. Returns undefined if it is of a type that a Gate does not use, and throws if it is malformed. */
export function parseMessage(message: unknown): Message | undefined {
  const text = message instanceof Uint8Array ? new TextDecoder().decode(message) : message;
  const value = typeof text === "string" ? parseJson(text) : text;
  const { type, section = "nexuses" } = kindSchema.parse(value);
  const isOurs = (type === "config.update" || type === "quota.clients") && section === "nexuses";
  return isOurs ? messageSchema.parse(value) : undefined;
}

export function readUpdate(update: z.output<typeof envelopeSchema>): ParsedBlock {
  if (update.block === null) return { change: liftOf(update) };
  const { data, error } = blockUpdateSchema.safeParse(update);
  return data ? { change: data } : skip(update, update.block, error);
}

/** Reads an item of `GET /v1/blocks`. */
export function readListed(item: unknown): ParsedBlock {
  const { data, error } = listedBlockSchema.safeParse(item);
  if (!data) return skip(item, item, error);
  const { version, ...block } = data;
  return { change: { scope: block.scope, version, block } };
}

/** Reports a block as skipped, and lifts its scope's earlier block, which the service has replaced with this one. */
function skip(versionedScope: unknown, block: unknown, error: z.ZodError): ParsedBlock {
  return { change: liftOf(versionedScope), skipped: { block, cause: describeFaults(error) } };
}

function liftOf(versionedScope: unknown): Change | undefined {
  const { data } = versionedScopeSchema.safeParse(versionedScope);
  return data && { ...data, block: null };
}

// Until a snapshot names its stage, a Gate takes every message, so another stage's message may replace one of its own.
// It therefore keeps each stage's newest message about each scope and license, and can rebuild itself from those.

export interface EarlyMessages {
  /** The newest message of each stage, kept only until the Gate knows its own stage. */
  early?: Message[] | undefined;
}

export function keepEarly(holder: EarlyMessages, message: Message): void {
  const { early = [] } = holder;
  if (early.some(({ stage, version }) => stage === message.stage && version >= message.version)) return;
  holder.early = [...early.filter(({ stage }) => stage !== message.stage), message];
}

export function takeEarly(holder: EarlyMessages): Message[] {
  const { early = [] } = holder;
  holder.early = undefined;
  return early;
}

export const OTHER_STAGE = "stage: ";

/**
 * Returns the report for `onSkipped` if the message is of another stage. A message with no stage is from an older
 * service, and is taken.
 */
export function skipIfOtherStage(own: string | undefined, message: Message): Skipped | undefined {
  const { stage } = message;
  if (own === undefined || stage === undefined || stage === own) return undefined;
  return { block: message, cause: `${OTHER_STAGE}is ${stage}, but the snapshots are of ${own}` };
}
