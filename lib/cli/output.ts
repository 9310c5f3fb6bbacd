import { once } from "node:events";
import { styleText } from "node:util";
import { Table } from "console-table-printer";
import { stringify } from "csv-stringify/sync";
import yoctoSpinner from "yocto-spinner";
import { allItems } from "../contract/client.ts";
import type { Unreadable } from "../contract/lists.ts";
import { type Cell, FOR_SPREADSHEETS } from "../present/csv.ts";
import { LeftOut } from "../present/left-out.ts";
import { printable } from "../present/printable.ts";
import type { GlobalOptions } from "./options.ts";

type Style = Parameters<typeof styleText>[0];

export function print(line = "", style?: Style): void {
  const text = printable(line);
  process.stdout.write(
    `${style && process.stdout.isTTY ? styleText(style, text, { stream: process.stdout }) : text}\n`,
  );
}

export function warn(line: string): void {
  process.stderr.write(`${printable(line)}\n`);
}

export function printJson(value: unknown): void {
  process.stdout.write(`${printable(JSON.stringify(value, null, 2), "\n")}\n`);
}

/** Prints a command's result as JSON or, for people, through `describe`. */
export function show<T>({ json }: GlobalOptions, result: T, describe: (result: T) => void): void {
  if (json) printJson(result);
  else describe(result);
}

const BORDER = { left: "", mid: "", right: "", other: "" };

/** A column whose name ends in ">" is aligned right. With no rows, it prints only the text `whenEmpty`. */
export function printTable(columns: string[], rows: string[][], whenEmpty = ""): void {
  if (rows.length === 0) {
    print(whenEmpty);
    return;
  }
  const table = new Table({
    shouldDisableColors: true,
    style: { headerTop: BORDER, headerBottom: BORDER, tableBottom: BORDER, vertical: "" },
    columns: columns.map((title, index) => ({
      name: String(index),
      title: title.replace(/>$/, ""),
      alignment: title.endsWith(">") ? "right" : "left",
    })),
  });
  table.addRows(rows.map((row) => ({ ...row.map((cell) => printable(cell)) })));
  const lines = table
    .render()
    .split("\n")
    .filter((line) => line.trim());
  for (const [index, line] of lines.entries()) print(line.trimEnd(), index === 0 ? "bold" : undefined);
}

/** Shows a spinner on standard error while `work` runs, unless the output is piped. */
export async function withProgress<T>(text: string, work: (update: (text: string) => void) => Promise<T>): Promise<T> {
  const spinner = process.stderr.isTTY && process.stdout.isTTY ? yoctoSpinner({ text }).start() : undefined;
  try {
    return await work((next) => {
      if (spinner) spinner.text = printable(next);
    });
  } finally {
    spinner?.stop();
  }
}

/** Reads every page of a list behind a spinner. `unreadable` has the licenses that the API had to leave out. */
export async function readAll<T>(
  pages: AsyncIterable<{ items: T[]; unreadable?: Unreadable[] | undefined }>,
): Promise<{ items: T[]; unreadable: Unreadable[] | undefined }> {
  const leftOut = new LeftOut();
  const items = await withProgress("Reading", () => allItems(leftOut.watch(pages)));
  return { items, unreadable: leftOut.unreadable };
}

export function printCsv(records: Iterable<Cell[]>): Promise<void> {
  return printCsvPages([[...records]]);
}

/**
 * Writes pages of records to standard output as CSV, as they come. Text is escaped only for a terminal, so a saved file
 * has the exact ids.
 */
export async function printCsvPages(pages: Cell[][][] | AsyncIterable<Cell[][]>): Promise<void> {
  const cast = { ...FOR_SPREADSHEETS.cast, ...(process.stdout.isTTY && { string: (name: string) => printable(name) }) };
  let bom = true;
  for await (const records of pages) {
    await write(stringify(records, { ...FOR_SPREADSHEETS, cast, bom }));
    bom = false;
  }
}

/** Waits for a slow reader, or a long output would pile up in memory. */
export async function write(text: string): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, "drain");
}

const MOST_LINES = 40;

/** Prints the start of a list that may be long, and says how many items were left out. */
export function printSome<T>(items: T[], printAll: (some: T[]) => void): void {
  printAll(items.slice(0, MOST_LINES));
  if (items.length > MOST_LINES) print(` and ${items.length - MOST_LINES} more; --json has them all`);
}
