import * as z from "zod";
import { CALENDAR_INTERVALS, type Interval } from "../../base/calendar.ts";
import { describeScope, narrowness, type Scope, scopeKey, scopeSchema } from "../usage/scope.ts";

/** Of two blocks with the same action and end, the one whose reason comes first here wins. */
export const REASONS = ["Manual", "Denied", "Quota expired", "Quota exceeded", "Limit reached"] as const;
/** Why a call is refused when only reservations stand in its way. No block is stored or delivered for it. */
export const IN_FLIGHT = "Calls in flight";
/** The actions of a block, strongest first. */
const ACTIONS = ["block", "throttle", "monitor"] as const;

export const intervalName = z.union([z.enum(["quota", ...CALENDAR_INTERVALS]), z.number()]);

export const blockSchema = z
  .object({
    scope: scopeSchema,
    action: z.enum(ACTIONS),
    status: z.literal(429),
    reason: z.enum(REASONS),
    meter: z.string().optional(),
    interval: intervalName.optional(),
    limit: z.string().optional(),
    used: z.string().optional(),
    requestsPerMinute: z.number().optional(),
    note: z.string().optional().describe("Why it was blocked by hand. Gateways never get it."),
    since: z.iso.datetime(),
    until: z.iso.datetime().nullable(),
    message: z.string(),
    clients: z.array(z.string()).optional(),
    nexuses: z.array(z.string()).optional().describe("The patterns of the scope's group."),
  })
  .meta({ id: "Block" });

export type Block = z.output<typeof blockSchema>;

export const versionedBlockSchema = blockSchema.extend({ version: z.number() });
export type VersionedBlock = z.output<typeof versionedBlockSchema>;

export function endOf(block: Pick<Block, "until">): number {
  return block.until === null ? Number.POSITIVE_INFINITY : Date.parse(block.until);
}

/** Negative if `a` outranks `b`: it has the stronger action, or the same action and the later end. */
export function compareForce(a: Block, b: Block): number {
  const byAction = ACTIONS.indexOf(a.action) - ACTIONS.indexOf(b.action);
  return byAction || (a.until === b.until ? 0 : endOf(b) - endOf(a));
}

export function compareReason(a: Block, b: Block): number {
  return REASONS.indexOf(a.reason) - REASONS.indexOf(b.reason);
}

/** The block, or null if it only monitors. TMS and the middleware are not told of such a block. */
export function enforced<T extends Block>(block: T | null | undefined): T | null {
  return block && block.action !== "monitor" ? block : null;
}

const HOUR_SECONDS = 3600;

export function isShortWindow(interval: string | number | undefined): boolean {
  return typeof interval === "number" && interval < HOUR_SECONDS;
}

/** Whether a block or a warning is of a key, or of a window shorter than an hour. Webhooks tell of neither. */
export function isRateLimit({ scope, interval }: { scope: Scope; interval?: string | number | undefined }): boolean {
  return scope.key !== undefined || isShortWindow(interval);
}

/** Only a whole token's block with action `block` goes to TMS. */
export function concernsTms(block: Block | null | undefined): boolean {
  if (block?.action !== "block") return false;
  const { token, nexus, group, key } = block.scope;
  return token !== undefined && nexus === undefined && group === undefined && !key;
}

export function describeInterval(interval: Interval): string {
  return typeof interval === "number" ? `${interval} seconds` : interval;
}

/** How a sentence writes amounts and times. */
export interface Spelling {
  amount(decimal: string): string;
  time(at: string): string;
}

const AS_STORED: Spelling = { amount: String, time: String };

export function standardMessage(block: Omit<Block, "message">, spelling = AS_STORED): string {
  return `${block.reason}: ${describeScope(block.scope)} ${cause(block, spelling)}. ${outlook(block, spelling)}`;
}

/** Adds the message that a refused caller reads, unless an administrator has written one. */
export function withMessage(block: Omit<Block, "message"> & { message?: string | undefined }): Block {
  return { ...block, message: block.message ?? standardMessage(block) };
}

const BY_HAND = "is blocked by an administrator";

/** Removes the private note before a block goes to gateways. Up to release 0.3.0, the stored message quoted it too. */
export function withoutNote({ note, ...block }: Block): Block {
  if (note === undefined) return block;
  return { ...block, message: block.message.replaceAll(`${BY_HAND} (${note})`, BY_HAND) };
}

function cause(block: Omit<Block, "message">, spelling: Spelling): string {
  const { reason } = block;
  if (reason === "Manual") return BY_HAND;
  if (reason === "Denied") return "is not allowed by the license";
  if (reason === "Quota expired") return "has no active quota";
  return describeUse(block, spelling);
}

export function describeUse(
  use: Pick<Block, "used" | "limit" | "meter" | "interval">,
  { amount }: Pick<Spelling, "amount"> = AS_STORED,
): string {
  const { used = "0", limit = "0", meter, interval = "quota" } = use;
  return `used ${amount(used)} of ${amount(limit)} ${meter} per ${describeInterval(interval)}`;
}

function outlook({ action, reason, until, requestsPerMinute }: Omit<Block, "message">, { time }: Spelling): string {
  if (action === "monitor") return "Calls are still accepted: the license is only monitored.";
  if (reason === "Denied") return "Such calls are never accepted.";
  const renewed = `when the quota is renewed${reason === "Quota exceeded" ? " or topped up" : ""}`;
  const when = until ? `at ${time(until)}` : reason === "Manual" ? "when it is lifted" : renewed;
  if (action === "block") return `Calls are accepted again ${when}.`;
  return `Calls are held to ${requestsPerMinute} a minute, and accepted in full again ${when}.`;
}

export type Verdict = { allowed: true; throttle?: Block } | { allowed: false; block: Block };

/** A block with its end already parsed, so that checking a call parses no dates. */
export interface Candidate {
  block: Block;
  action: Block["action"];
  endsAt: number;
}

export function candidate(block: Block): Candidate {
  return { block, action: block.action, endsAt: endOf(block) };
}

/** The answer to a call, given the blocks of its scopes. A block past its end no longer refuses. */
export function verdict(candidates: Candidate[], now: number): Verdict {
  let best: Candidate | undefined;
  for (const each of candidates) {
    if (each.action !== "monitor" && each.endsAt > now && (!best || outranks(each.block, best.block))) best = each;
  }
  if (!best) return { allowed: true };
  return best.action === "block" ? { allowed: false, block: best.block } : { allowed: true, throttle: best.block };
}

function outranks(a: Block, b: Block): boolean {
  const order = compareForce(a, b) || compareReason(a, b) || narrowness(a.scope) - narrowness(b.scope);
  // Two keys of one scope can tie. A fixed order then makes the API and every gateway report the same block.
  return order === 0 ? scopeKey(a.scope) < scopeKey(b.scope) : order < 0;
}

/** The value of `Retry-After` for a block that has an end. */
export function retryAfterSeconds(block: Pick<Block, "until">, now: number): number | undefined {
  return block.until === null ? undefined : Math.max(1, Math.ceil((endOf(block) - now) / 1000));
}

export const manualSchema = z.object({
  note: z.string(),
  message: z.string().optional(),
  until: z.string().nullable(),
});
export type Manual = z.output<typeof manualSchema>;

/** What is stored about one scope's block. The record outlives the block, so that the lift can be delivered. */
export const blockRecordSchema = z.object({
  scope: scopeSchema,
  block: blockSchema.nullable(),
  /** The manual block. It is kept until it ends, even while another block outranks it. */
  manual: manualSchema.optional(),
  /**
   * Set if `block` is a rate limit and outranks a block that is not. Without it, webhooks would have that one lifted
   * and raised again with every short window.
   */
  lasting: blockSchema.optional(),
  /** A digest of the block's client list. The list itself may be too large for an item. */
  audience: z.string().optional(),
  /**
   * Set if the token is another consumer's master token. TMS is not told, since it would refuse that consumer's calls
   * too.
   */
  sparedAtTms: z.literal(true).optional(),
  /** Set if the record is to be deleted as soon as this lift has been delivered. */
  isLast: z.literal(true).optional(),
});
export type BlockRecord = z.output<typeof blockRecordSchema>;

/** The record's manual block, if another block outranks it. */
export function outrankedManual(record: BlockRecord | undefined): Manual | undefined {
  return record?.block?.reason === "Manual" ? undefined : record?.manual;
}

/** The record's strongest block that is not a rate limit. */
export function lastingBlock(record: BlockRecord | undefined): Block | undefined {
  return record?.block && !isRateLimit(record.block) ? record.block : record?.lasting;
}

export function isBlockedAtTms(record: BlockRecord | undefined): boolean {
  return concernsTms(record?.block) && !record?.sparedAtTms;
}
