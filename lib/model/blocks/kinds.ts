import type { Head } from "../commit/state.ts";
import { narrowness, type Scope } from "../usage/scope.ts";

const EVERY_KIND = -1;

/** A scope's bit in `blockedKinds`. */
export function kindOfScope(scope: Scope): number {
  return 1 << narrowness(scope);
}

/** The kinds of scope that may have a block. A check need not read the records of the others. */
export function blockedKinds({ blocks, blockKinds = EVERY_KIND }: Head): number {
  return blocks === 0 ? 0 : blockKinds;
}

export function mayBeBlocked(head: Head, scope: Scope): boolean {
  return (blockedKinds(head) & kindOfScope(scope)) !== 0;
}
