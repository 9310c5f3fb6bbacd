import assert from "node:assert";
import { gzipSync } from "node:zlib";
import * as z from "zod";
import type { Amount } from "../../base/amount.ts";
import type { GrantNote } from "../../model/balance/grants.ts";
import type { Wallet } from "../../model/balance/wallet.ts";
import type { Draft } from "../../model/commit/draft.ts";
import type { Action } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import { billionthsSchema as amount, gzippedJson } from "../dynamo/items.ts";
import { keys } from "../dynamo/keys.ts";
import { Outdated, UnreadableState } from "../faults.ts";
import { readHeadWhere } from "./heads.ts";

// A license's wallet is one item, so that a cold decision reads it at once. The head names the version that wrote it.

const termsShape = {
  allowance: amount.optional(),
  carryOver: amount,
  overage: z.union([z.literal("unlimited"), amount]),
};
const walletSchema: z.ZodType<Wallet> = z
  .object({
    grants: z.array(
      z.object({
        id: z.string(),
        aToken: amount,
        from: z.number(),
        until: z.number().optional(),
        revokedAt: z.number().optional(),
        priority: z.number(),
      }),
    ),
    pastTerms: z.array(z.object({ quota: z.string(), editedAt: z.number(), ...termsShape })),
    overruns: z.array(z.object({ book: z.string(), lastCut: z.number() })).optional(),
    checkpoint: z
      .object({
        at: z.number(),
        account: z.object({ carriedIn: amount, used: amount, fromGrants: amount, overage: amount, unused: amount }),
        spent: z.array(z.tuple([z.int(), amount])),
      })
      .optional(),
  })
  .transform(({ checkpoint, ...wallet }) => {
    const idOf = (index: number): string => wallet.grants[index]?.id ?? assert.fail("only a grant is spent");
    return {
      ...wallet,
      checkpoint: checkpoint && {
        ...checkpoint,
        spent: checkpoint.spent.map(([index, sum]): [string, Amount] => [idOf(index), sum]),
      },
    };
  });

const storedSchema = z.object({ version: z.number(), gzip: gzippedJson(walletSchema) });

/** The wallet that the head names. */
export async function readWallet(db: Database, license: string, version: number): Promise<Wallet> {
  const at = keys.wallet(license);
  const plain = await db.read(at, storedSchema);
  const stored = plain && plain.version >= version ? plain : await db.readIsolated(at, storedSchema);
  if (stored?.version === version) return stored.gzip;
  if ((await readHeadWhere(db, license, (head) => head.wallet !== version)).head.wallet !== version)
    throw new Outdated();
  throw new UnreadableState(`The grants of license ${license} are missing.`);
}

export function walletActions({ license, head, state, wallet, grantNotes }: Draft): Action[] {
  const notes = grantNotes.map(({ id, ...note }): Action => ({ at: keys.grantNote(license.id, id), put: note }));
  if (head.wallet === state.head.wallet) return notes;
  // What a grant has spent goes by its place in the list, so that its id is stored once.
  const places = new Map(wallet.grants.map(({ id }, index) => [id, index]));
  const checkpoint = wallet.checkpoint && {
    ...wallet.checkpoint,
    spent: wallet.checkpoint.spent.map(([id, sum]) => [places.get(id), sum]),
  };
  const text = JSON.stringify({ ...wallet, checkpoint }, (_, value: unknown) =>
    typeof value === "bigint" ? String(value) : value,
  );
  return [{ at: keys.wallet(license.id), put: { version: head.wallet, gzip: gzipSync(text) } }, ...notes];
}

export const grantNoteSchema = z
  .object({ sk: z.string(), note: z.string(), by: z.string(), fingerprint: z.string() })
  .transform(({ sk, ...note }): GrantNote => ({ id: sk, ...note }));
