import type { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import type { Clock } from "../base/clock.ts";
import { DEFAULT_DEDUPE_DAYS } from "../base/time.ts";
import { Database } from "./dynamo/database.ts";
import { keys } from "./dynamo/keys.ts";
import { Catalogs } from "./license/catalogs.ts";
import { Clients } from "./license/clients.ts";
import { DedupeWindow } from "./license/dedupe.ts";
import { JOURNAL_BOUNDS, type JournalBounds } from "./license/journal.ts";
import { type CommitListener, Ledger } from "./license/ledger.ts";
import type { Tables } from "./schema.ts";

/** What the rest of the code uses of the store. It only passes `db` on to the store's functions, and never calls it. */
export interface Store {
  db: Database;
  catalogs: Catalogs;
  clients: Clients;
  ledger: Ledger;
  dedupe: DedupeWindow;
}

export interface StoreOptions {
  dynamo: DynamoDBClient;
  tables: Tables;
  clock: Clock;
  dedupeDays?: number;
  journalBounds?: JournalBounds | undefined;
  onCommit?: CommitListener;
}

export function openStore({
  dynamo,
  tables,
  clock,
  dedupeDays = DEFAULT_DEDUPE_DAYS,
  journalBounds = JOURNAL_BOUNDS,
  onCommit = () => {},
}: StoreOptions): Store {
  const db = new Database(dynamo, tables, clock);
  const catalogs = new Catalogs(db);
  return {
    db,
    catalogs,
    clients: new Clients(db, catalogs),
    ledger: new Ledger(db, catalogs, journalBounds, onCommit),
    dedupe: new DedupeWindow(db, dedupeDays),
  };
}

/** Throws unless both tables answer. */
export async function probe(db: Database): Promise<void> {
  await Promise.all([db.get(keys.dedupe()), db.get(keys.queues())]);
}
