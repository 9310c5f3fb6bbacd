import { narrowness, scopeKey } from "../usage/scope.ts";
import { type Block, compareForce, compareReason, endOf } from "./block.ts";

export type Verdict = { allowed: true; throttle?: Block } | { allowed: false; block: Block };

/** A block with what a verdict needs of it at hand. */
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
  // Between two keys of one scope, any fixed order makes every asker agree.
  return order === 0 ? scopeKey(a.scope) < scopeKey(b.scope) : order < 0;
}

/** The value of `Retry-After` for a block that has an end. */
export function retryAfterSeconds(block: Pick<Block, "until">, now: number): number | undefined {
  return block.until === null ? undefined : Math.max(1, Math.ceil((endOf(block) - now) / 1000));
}
