import assert from "node:assert";
import type { Action } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import type { Refused } from "../dynamo/writer.ts";
import type { Ledger, Write } from "./ledger.ts";
import type { Committed, Transaction } from "./transaction.ts";

/** The first of the two licenses has lost a race. Nothing was written. */
class FirstRefused extends Error {
  constructor(readonly refused: Refused) {
    super();
  }
}

/**
 * Commits to two licenses, behind both fences, and writes `alongside`: all or nothing. Each must change something.
 * The second's whole commit stands in for the first's write, so each is decided again when it loses a race.
 */
export async function commitJointly<T>(
  { db, ledger }: { db: Database; ledger: Ledger },
  own: Transaction<T>,
  other: Transaction<T>,
  alongside: Action[],
): Promise<Committed<T>> {
  // Always in one order, so that two such commits do not wait for each other.
  const [first, second] = own.license < other.license ? [own, other] : [other, own];
  let ofSecond: Committed<T> | undefined;
  const ofFirst = await ledger.transact(first, async (firsts) => {
    const writeAll: Write = async (seconds) => {
      const refused = await db.write([...firsts, ...seconds, ...alongside]);
      if (refused.some((action) => firsts.includes(action))) throw new FirstRefused(refused);
      return refused;
    };
    try {
      ofSecond = await ledger.transact(second, writeAll);
      return [];
    } catch (error) {
      if (error instanceof FirstRefused) return error.refused;
      throw error;
    }
  });
  assert(ofSecond, "the first license had something to write");
  return first === own ? ofFirst : ofSecond;
}
