import pMap from "p-map";
import * as z from "zod";
import { entryOf, takeFitting } from "../../base/collections.ts";
import { DAY_MS } from "../../base/time.ts";
import { storedMeterNames } from "../../model/edits/meters.ts";
import type { Book } from "../../model/usage/books.ts";
import type { Cell, TokenConsumer } from "../../model/usage/journal.ts";
import { keyPart, splitNexus } from "../../model/usage/scope.ts";
import { type BookSums, Sums } from "../../model/usage/tally.ts";
import { type Action, type Address, binaryBytes } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import { timeToLive } from "../dynamo/items.ts";
import { keys } from "../dynamo/keys.ts";
import { TRANSACTION_ACTIONS, TRANSACTION_BYTES } from "../dynamo/writer.ts";
import { Outdated } from "../faults.ts";
import type { Store } from "../store.ts";
import { callActions } from "./calls.ts";
import type { Committed } from "./commit.ts";
import {
  additionAction,
  type Counter,
  readCounter,
  sharedCells,
  tokenConsumerAction,
  tokenConsumerSchema,
  unlistedBooks,
} from "./counters.ts";
import { deleteFoldedPages, type FoldStep } from "./journal.ts";
import { readUnfoldedPages } from "./totals.ts";

const OWNERS_AT_ONCE = 5000;

/**
 * Adds a license's journal to its counters and its calls if that is due, or finishes a fold that is under way. It is
 * safe to run twice at once, and again after a crash: the head first records which pages the fold takes, and each
 * counter records the last page in it (its mark).
 */
export async function fold(
  { db, ledger, dedupe }: Store,
  license: string,
  start: "start" | "start-now" = "start",
): Promise<void> {
  const step = (foldStep: FoldStep): Promise<Committed<void>> =>
    ledger.transact({ license, author: { by: "", why: "fold" }, foldStep, change() {} });
  const { stored, draft } = await step(start);
  const { folded, folding } = stored.journal;
  if (folding === folded) return;
  try {
    const sums = new Sums();
    const pages = await readUnfoldedPages(db, license, folded, folding);
    for (const line of pages.flat()) sums.add(line);
    const newItems = callActions({ license, pages, folded, expiresAt: draft.now + dedupe.rememberMs });
    const meters = storedMeterNames(draft);
    await addToCounters({ db, license, mark: folding, meters, newItems }, sums, stored.head.at);
  } catch (error) {
    if (error instanceof Outdated) return;
    throw error;
  }
  await step({ finish: folding });
  await deleteFoldedPages(db, license, folding);
}

interface Folding {
  db: Database;
  license: string;
  mark: number;
  meters: Set<string>;
  /** The writes that would create an item. They are made last, through `writeUnlessBarred`. */
  newItems: Action[];
}

/**
 * Writes at once to an item that has a mark. An item without one may have been erased while this fold stalled, so that
 * write is put off until it can be checked against the barrier.
 */
async function write(
  { db, newItems }: Folding,
  action: Action,
  before: { mark?: number | undefined } | undefined,
): Promise<void> {
  if (before?.mark === undefined) newItems.push(action);
  else await db.write([action]);
}

async function addToCounters(folding: Folding, sums: Sums, now: number): Promise<void> {
  // No later decision is made as of a time before the head's, so a window that had closed by then needs no counters.
  const books = [...sums.books.values()].filter(({ endsAt }) => endsAt === undefined || endsAt > now);
  const tasks: (() => Promise<void>)[] = [];
  for (const book of books) {
    for (const [owner, cells] of cellsByOwner(book)) tasks.push(() => addToOwner(folding, book, owner, cells));
  }
  for (const [token, tokenConsumer] of sums.tokenConsumers)
    tasks.push(() => foldTokenConsumer(folding, token, tokenConsumer));
  const { db, license, mark, newItems } = folding;
  const [listings] = await Promise.all([
    unlistedBooks(db, license, books),
    pMap(tasks, (task) => task(), { concurrency: OWNERS_AT_ONCE }),
  ]);
  await writeUnlessBarred(db, { license, mark }, newItems, listings);
}

/** Groups a book's cells by their owner's key, and then by nexus. */
export function cellsByOwner({ cells }: BookSums): Map<string, Map<string, Cell>> {
  const owners = new Map<string, Map<string, Cell>>();
  for (const [key, cell] of cells) {
    const [owner, nexus] = splitNexus(key);
    entryOf(owners, owner, () => new Map()).set(nexus, cell);
  }
  return owners;
}

async function addToOwner(
  folding: Folding,
  { name, endsAt }: Book,
  owner: string,
  cells: Map<string, Cell>,
): Promise<void> {
  const { db, license, mark, meters } = folding;
  // If the write's condition fails, another fold of the same pages has added these cells already.
  const add = async (
    at: Address,
    before: Counter | undefined,
    own: Map<string, Cell>,
    spills = false,
  ): Promise<void> => {
    if ((before?.mark ?? 0) >= mark) return;
    await write(folding, additionAction(at, before, { cells: own, spills, mark, endsAt, meters }), before);
  };
  const ownerAt = keys.counter(license, name, owner);
  const counter = await readCounter(db, ownerAt);
  const shared = sharedCells(counter, cells);
  const spilled = [...cells].filter(([nexus]) => !shared.has(nexus));
  const addSpilled = async ([nexus, cell]: [string, Cell]): Promise<void> => {
    const at = keys.counter(license, name, owner + keyPart("n", nexus));
    await add(at, await readCounter(db, at), new Map([["", cell]]));
  };
  await Promise.all([add(ownerAt, counter, shared, spilled.length > 0), ...spilled.map(addSpilled)]);
}

async function foldTokenConsumer(folding: Folding, token: string, tokenConsumer: TokenConsumer): Promise<void> {
  const { db, license, mark } = folding;
  const at = keys.tokenConsumer(license, token);
  const before = await db.read(at, tokenConsumerSchema);
  if ((before?.mark ?? 0) < mark) await write(folding, tokenConsumerAction(at, before, tokenConsumer, mark), before);
}

// A fold or a deletion can stall, and wake after its items have been erased or its license has been created anew. An
// item that is gone cannot refuse a write. So such writes also check the license's barrier: an item that names the
// highest mark whose work is over. Only erasures and deletions raise the barrier.

/**
 * Transactions that check the same item conflict, so the barrier has one copy for each transaction that may run at
 * once.
 */
const BARRIER_COPIES = Array.from({ length: 16 }, (_, copy) => copy);
const ACTIONS_PER_CHECK = TRANSACTION_ACTIONS - 1;
/** A barrier need only outlive stalled workers, and this is far longer than any function can run. */
const BARRIER_KEPT_MS = DAY_MS;

const barrierSchema = z.object({ mark: z.number() });

/**
 * A fold or a deletion. A fold's `mark` is its last journal page, and a deletion's is a page number that it skipped for
 * this purpose.
 */
export interface MarkedWork {
  license: string;
  mark: number;
}

/** Once this returns, work with this mark or an earlier one can write nothing through `writeUnlessBarred`. */
export async function raiseBarrier(db: Database, { license, mark }: MarkedWork): Promise<void> {
  const put = { mark, ttl: timeToLive(db.clock.now() + BARRIER_KEPT_MS) };
  await pMap(BARRIER_COPIES, async (copy) => {
    const at = keys.barrier(license, copy);
    for (let isSet = false; !isSet; ) {
      const before = (await db.read(at, barrierSchema))?.mark;
      isSet = (before ?? 0) >= mark || (await db.tryWrite({ at, put, when: ["mark", before] }));
    }
  });
}

/**
 * Applies each action whose own condition holds. No action is applied before all of `first` are. Throws `Outdated` if
 * the barrier has reached the work's mark.
 */
export async function writeUnlessBarred(
  db: Database,
  work: MarkedWork,
  actions: Action[],
  first: Action[] = [],
): Promise<void> {
  const pending = [...first, ...actions];
  const drain = (queue: Action[]): Promise<unknown> =>
    pMap(BARRIER_COPIES, async (copy) => {
      while (queue.length > 0) await writeChecked(db, work, copy, takeTransaction(queue));
    });
  // If `first` leaves room in its transaction, other actions fill it. They are applied at the same instant, so the
  // order holds, and a transaction is saved.
  if (first.length > 0) await drain(pending.splice(0, Math.max(first.length, ACTIONS_PER_CHECK)));
  await drain(pending);
}

/** Removes from the start of a queue as many actions as fit one transaction with a check. */
function takeTransaction(queue: Action[]): Action[] {
  return takeFitting(queue, { items: ACTIONS_PER_CHECK, bytes: TRANSACTION_BYTES }, binaryBytes);
}

async function writeChecked(
  db: Database,
  { license, mark }: MarkedWork,
  copy: number,
  actions: Action[],
): Promise<void> {
  const at = keys.barrier(license, copy);
  // There is nearly never a barrier, so assume none, and read it only if the check fails.
  let barrier: number | undefined;
  for (let pending = actions; pending.length > 0; ) {
    const check: Action = { at, check: true, when: ["mark", barrier] };
    const failed = await db.write([check, ...pending]);
    if (failed.includes(check)) barrier = (await db.read(at, barrierSchema))?.mark;
    if (barrier !== undefined && barrier >= mark) throw new Outdated();
    pending = failed.length > 0 ? pending.filter((action) => !failed.includes(action)) : [];
  }
}
