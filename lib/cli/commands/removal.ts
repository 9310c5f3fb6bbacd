import { createInterface } from "node:readline";
import { BOUNDS } from "../../base/bounds.ts";
import { someOf } from "../../base/refusal.ts";
import { erasureSchema } from "../../contract/license-changes.ts";
import { printable } from "../../present/printable.ts";
import { pluralize } from "../../present/words.ts";
import { nameAndValue, option } from "../arguments.ts";
import { connect } from "../connect.ts";
import type { GlobalOptions } from "../options.ts";
import { print, show, warn, withProgress } from "../output.ts";

type Options = GlobalOptions & { yes?: boolean };

const CLIENTS_NAMED = 20;

/** Asks for a yes on standard input, unless --yes was given. Any other answer, or none, throws. */
async function confirm({ yes }: Options, question: string): Promise<void> {
  if (yes) return;
  process.stderr.write(`${printable(question)} This cannot be undone. [y/N] `);
  const lines = createInterface({ input: process.stdin });
  const { value: answer = "" } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (!process.stdin.isTTY) warn("");
  if (!/^y(es)?$/i.test(String(answer).trim())) throw new Error("Nothing was changed. Answer y, or give --yes.");
}

/** Repeats a request until the API reports that the work is complete, since one request may run out of time. */
function untilComplete<T extends { complete: boolean }>(text: string, request: () => Promise<T>): Promise<T> {
  return withProgress(text, async () => {
    for (;;) {
      const result = await request();
      if (result.complete) return result;
    }
  });
}

export async function erase(options: Options & { key: string }, id: string): Promise<void> {
  const [field, value] = nameAndValue("--key", options.key);
  const body = option("--key", erasureSchema, { field, value });
  await confirm(options, `Erase this value of ${field} from license ${id}, and start its limits again?`);
  const api = connect(options);
  const result = await untilComplete("Erasing", () => api.call("erase", { params: { id }, body }));
  show(options, result, ({ counters, calls, blocks, historyEntries, parkedRows, malformed, quoting, notice }) => {
    if (notice) warn(notice);
    print(
      `Erased from ${pluralize(counters, "counter")}, ${pluralize(calls, "call")}, ${pluralize(blocks, "block")}, ${pluralize(historyEntries, "line")} of history and ${pluralize(parkedRows, "parked row")}.`,
    );
    if (blocks > 0) print("A block's record goes once its lift has been delivered.");
    printRows(malformed, "These parked rows are malformed, and hold the value");
    printRows(quoting, "These parked rows quote the value in another field");
  });
}

function printRows(ids: string[], what: string): void {
  if (ids.length === 0) return;
  print(`${what}. \`quota parked discard ID\` deletes one:`);
  for (const id of ids) print(` ${id}`);
  if (ids.length === BOUNDS.rowsListedByErasure) print("There may be more: discard these, and erase again.");
}

export async function deleteLicense(options: Options & { unreadable?: boolean }, id: string): Promise<void> {
  await confirm(options, `Delete license ${id}, with all its usage, statements and history?`);
  const api = connect(options);
  const params = { id, unreadable: options.unreadable };
  const result = await untilComplete("Deleting", () => api.call("deleteLicense", { params }));
  show(options, result, ({ blockedClients }) => {
    print(`Deleted license ${id}.`);
    if (blockedClients.length > 0)
      print(`Its clients stay blocked until another license claims them: ${someOf(blockedClients, CLIENTS_NAMED)}.`);
    else if (options.unreadable)
      print("None of its clients is known. To block them, put it again with its clients and no quota.", "yellow");
  });
}
