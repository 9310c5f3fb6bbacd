import { pipeline } from "node:stream/promises";
import { stringify } from "csv-stringify";
import { type Cell, FOR_SPREADSHEETS } from "../present/csv.ts";
import { printable } from "../present/printable.ts";
import { WrongUsage } from "./failure.ts";
import type { GlobalOptions } from "./options.ts";

export type CsvOptions = GlobalOptions & { csv?: boolean };

export function refuseTwoFormats({ csv, json }: CsvOptions): void {
  if (csv && json) throw new WrongUsage("Give --csv or --json, not both.");
}

/** Writes each record as it comes. The first is the header. */
export async function printCsv(records: Iterable<Cell[]> | AsyncIterable<Cell[]>): Promise<void> {
  const cast = { ...FOR_SPREADSHEETS.cast, string: (name: string) => (process.stdout.isTTY ? printable(name) : name) };
  await pipeline(records, stringify({ ...FOR_SPREADSHEETS, cast }), process.stdout, { end: false });
}
