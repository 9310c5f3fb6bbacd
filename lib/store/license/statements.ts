import * as z from "zod";
import { compareUtf8 } from "../../base/collections.ts";
import type { Draft } from "../../model/commit/draft.ts";
import { figuresFrom, type Issued, statementSchema } from "../../model/statements/statement.ts";
import type { Action } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import { billionthsSchema, gzipJson, gzippedJson, readItem } from "../dynamo/items.ts";
import { keys, ranges } from "../dynamo/keys.ts";
import { Outdated, UnreadableState } from "../faults.ts";
import { parseHead } from "./heads.ts";

// The statements of one commit share an item, which is never rewritten. Its key starts with the latest of their dates,
// so that a list of recent statements reads no old ones.

const partSchema = z.object({ from: z.number(), books: z.array(z.string()), ...figuresFrom(() => billionthsSchema) });
const itemSchema = z.object({
  gzip: gzippedJson(z.array(z.object({ statement: statementSchema, parts: z.array(partSchema) }))),
});

export function statementActions({ license, head, issued }: Draft): Action[] {
  const dates = issued.map(({ statement }) => statement.date);
  const latest = dates.sort(compareUtf8).at(-1);
  return latest ? [{ at: keys.statements(license.id, latest, head.version), put: { gzip: gzipJson(issued) } }] : [];
}

/** Every statement that is dated `from` or later, and some earlier ones, in the order of their numbers. */
export async function statementsFrom(db: Database, license: string, from?: string): Promise<Issued[]> {
  const found: Issued[] = [];
  for await (const item of db.itemsOf(ranges.statements(license), { after: from }))
    found.push(...readItem(itemSchema, item).gzip);
  return found.sort((a, b) => a.statement.number - b.statement.number);
}

/** Exactly the `count` statements that a head counts. With one of them missing, its period would be billed again. */
export async function readStatements(db: Database, license: string, count: number): Promise<Issued[]> {
  for (let attempt = 0; attempt < 2; attempt++) {
    const counted = (await statementsFrom(db, license)).filter(({ statement }) => statement.number <= count);
    if (counted.length === count) return counted;
    // A query can miss an item whose transaction is half applied. An isolated read of the head waits for that to end.
    if (parseHead(await db.getIsolated(keys.head(license))).head.statements !== count) throw new Outdated();
  }
  throw new UnreadableState(`A statement of license ${license} is missing.`);
}
