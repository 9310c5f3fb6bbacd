import * as z from "zod";
import type { Action, Address } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import type { Item } from "../dynamo/formats.ts";
import { ranges } from "../dynamo/keys.ts";
import { DUE_INDEX } from "../schema.ts";

/**
 * The due index's partitions, besides the webhooks' queues. `sweep` holds work for the sweep: a block that ends, a
 * review, a fold, a removal, or a grant that starts or ends. `uncovered` holds the time at which a license runs out of
 * quotas.
 */
export type DueKind = "sweep" | "uncovered";

/** The attributes that put an item in the index of what is due, or take it out. */
export function dueAttributes(kind: DueKind, license: string, at: number | undefined): Item {
  const isDue = at !== undefined && Number.isFinite(at);
  return { license, due: isDue ? kind : undefined, dueAt: isDue ? at : undefined };
}

/** Writes an item whose only purpose is to make the sweep visit a license at `dueAt`. With no time, deletes it. */
export function reminderAction(at: Address, license: string, dueAt: number | undefined): Action {
  return dueAt === undefined ? { at, delete: true } : { at, put: dueAttributes("sweep", license, dueAt) };
}

const entrySchema = z.object({ pk: z.string(), sk: z.string(), license: z.string(), dueAt: z.number() });

/**
 * What an entry asks of the sweep. For every entry, the sweep decides the license's own block again, and `other` (a
 * grant that starts or ends, or a renewal) needs no more. Work that only a later release knows is `other` too.
 */
type DueWork =
  | { kind: "block"; scopeKey: string }
  | { kind: "review"; token: string }
  | { kind: "fold" }
  | { kind: "removal"; job: string }
  | { kind: "other" };

export interface Due {
  license: string;
  dueAt: number;
  work: DueWork;
}

function workOf({ pk, sk, license }: z.output<typeof entrySchema>): DueWork {
  const [kind] = pk.split("#");
  if (kind === "blocks") return { kind: "block", scopeKey: sk.slice(ranges.blockRecords(license).prefix.length) };
  if (kind === "leaving") return { kind: "removal", job: sk };
  if (kind === "pass") return { kind: "review", token: sk.slice(1) };
  return { kind: kind === "fold" ? kind : "other" };
}

export interface DueQuery {
  /** The span includes both `from` and `until`. */
  from?: number;
  until: number;
  pageSize?: number;
}

/** Yields what is due, earliest first. The index may lag, so the caller must read the item itself before acting. */
export async function* dueEntries(db: Database, kind: DueKind, query: DueQuery): AsyncGenerator<Due> {
  const { from = Number.MIN_SAFE_INTEGER, until, pageSize } = query;
  if (from > until) return;
  const rows = db.query("blocks", {
    IndexName: DUE_INDEX,
    KeyConditionExpression: "due = :kind AND dueAt BETWEEN :from AND :until",
    ExpressionAttributeValues: { ":kind": kind, ":from": from, ":until": until },
    Limit: pageSize,
  });
  for await (const row of rows) {
    const entry = entrySchema.parse(row);
    yield { license: entry.license, dueAt: entry.dueAt, work: workOf(entry) };
  }
}

/** The first moment in the query's span at which the sweep has work. */
export async function firstDue(db: Database, query: DueQuery): Promise<number | undefined> {
  for await (const { dueAt } of dueEntries(db, "sweep", { ...query, pageSize: 1 })) return dueAt;
  return undefined;
}
