import * as z from "zod";
import type { GrantNote } from "../balance/grants.ts";
import type { Grant, Wallet } from "../balance/wallet.ts";
import type { BlockRecord } from "../blocks/block.ts";
import { keyLineageSchema } from "../catalog/key.ts";
import type { MeterDefinition } from "../edits/meters.ts";
import type { Issued } from "../statements/statement.ts";
import { type Gap, gapSchema } from "../usage/books.ts";
import type { Cell, TokenConsumer } from "../usage/journal.ts";
import type { Scope } from "../usage/scope.ts";
import { authorSchema } from "./history.ts";

/** The head is the one item of a license that every commit rewrites, on condition that its version has not changed. */
export const headSchema = z.object({
  /**
   * Grows with each commit. It is never below the time in milliseconds, so it does not go back after a table restore.
   */
  version: z.number().default(0),
  /** The time of the last commit. No writer decides as of an earlier one, whatever its own clock says. */
  at: z.number().default(0),
  /** Grows whenever the catalog changes or one of the license's client claims is taken away. */
  revision: z.number().default(0),
  catalog: z.object({ blob: z.string(), parts: z.number(), etag: z.string() }).optional(),
  /** Set once the license is deleted. Its catalog then lists only the clients that it still blocks. */
  deleted: z.object({ at: z.number(), isDone: z.boolean() }).optional(),
  /** How often an erasure or deletion has removed counters. When this grows, cached totals must be read again. */
  removals: z.number().optional(),
  /** The version that last corrected a call. A correction is worked out again if this changes after its call is read. */
  corrected: z.number().optional(),
  gap: gapSchema.optional(),
  /** The version that last wrote the license's lineage, if it has one. */
  lineage: z.number().optional(),
  keyLineages: z.array(keyLineageSchema).optional(),
  /** The latest arrival of any event that has been counted. */
  arrivedAt: z.number().default(0),
  /** The earliest day that has usage. */
  firstDay: z.string().optional(),
  /** Set if the license had usage before daily totals were kept. They are complete only after this time. */
  daysKeptAfter: z.number().optional(),
  /** Set if the license had usage before calls were kept. They are complete only after this time. */
  callsKeptAfter: z.number().optional(),
  /** The version that last wrote the license's wallet, if it has one. */
  wallet: z.number().optional(),
  /** How many statements the license has, if it has any. */
  statements: z.number().optional(),
  /** The version that made the license's first link. An older link is of a deleted license that had the same id. */
  firstLink: z.number().optional(),
  /** When one of the license's grants next starts or ends. */
  nextCut: z.number().optional(),
  /** Every reservation of the license has expired by this time. After it, or if it is unset, nobody reads them. */
  reservedUntil: z.number().optional(),
  /** When a block was last raised. */
  raisedAt: z.number().optional(),
  /** How many blocks the license has. Null if the number is unknown, because they were not counted from the start. */
  blocks: z.number().nullable().default(0),
  /**
   * A bit (see `kindOfScope`) for each kind of scope that has been blocked since the license last had no block. Absent
   * if that is not known.
   */
  blockKinds: z.number().optional(),
});
export type Head = z.output<typeof headSchema>;

/** A record of past edits, which lets totals follow a period or a meter when it is renamed or redefined. */
export interface Lineage {
  /** The books of each period that has other than its usual one: it was renamed, or it has taken over a gap's usage. */
  books: Map<string, string[]>;
  /** How releases up to 0.3.0 named the books of a renewing quota that had changed its id. */
  renames: { quota: string; books: string }[];
  gaps: Gap[];
  /** The meters' definitions, oldest first. A meter that no edit has added or changed has no entry. */
  meters: MeterDefinition[];
}

export const EMPTY_LINEAGE: Lineage = { books: new Map(), renames: [], gaps: [], meters: [] };

/** A walk over a license's scopes, or one token's, that brings their blocks up to date a page at a time. */
export const reviewSchema = z.object({
  /** The version of the commit that started the review. A later cause replaces it with a new review. */
  id: z.number(),
  /** Once the review is done, the blocks are right as of this time. */
  asOf: z.number(),
  dueAt: z.number(),
  cursor: z.string().optional(),
  /**
   * Set if the license's clients changed while an earlier review was unfinished. A block is sent with the clients of
   * that moment, so it may have gone out with the wrong ones even if its stored digest matches again.
   */
  resendClients: z.boolean().optional(),
  /** Set if a block was raised so shortly before the review began that a query of the blocks may not show it yet. */
  mayMissBlocks: z.boolean().optional(),
  author: authorSchema,
});
export type Review = z.output<typeof reviewSchema>;

/** Stands in place of a token's id, to name the review of the whole license. */
export const WHOLE_LICENSE = "";

/** A license's stored state at one version. */
export interface LicenseState {
  head: Head;
  /** The cells whose sum is one total in one book. `key` is a `scopeKey`, a `dayKey` or the key of a piece. */
  cells(book: string, key: string): (Cell | undefined)[];
  lineage: Lineage;
  wallet: Wallet;
  grantPage(page: number): Grant[] | undefined;
  grantNote(id: string): GrantNote | undefined;
  /** In the order of their numbers. */
  statements(): Issued[];
  /** With `since`, one that an earlier event set may be left out, which can save a read. */
  tokenConsumer(token: string, since?: number): TokenConsumer | undefined;
  blockRecord(scope: Scope): BlockRecord | undefined;
  review(token: string): Review | undefined;
}
