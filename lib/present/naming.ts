import { compareUtf8, ownValue } from "../base/collections.ts";
import type { Naming } from "../contract/reports.ts";

// A license's name and labels, as columns. A column that would be empty throughout is left out.

interface Column {
  title: string;
  cellOf(row: Naming): string | undefined;
}

export interface Columns {
  titles: string[];
  cellsOf(row: Naming): string[];
}

function nonEmptyColumns(rows: Naming[], columns: Column[]): Columns {
  const inUse = columns.filter(({ cellOf }) => rows.some(cellOf));
  return { titles: inUse.map(({ title }) => title), cellsOf: (row) => inUse.map(({ cellOf }) => cellOf(row) ?? "") };
}

export function labelPairs({ labels = {} }: Naming): string[] {
  return Object.entries(labels).map((pair) => pair.join("="));
}

export function tableNaming(rows: Naming[]): Columns {
  return nonEmptyColumns(rows, [
    { title: "Name", cellOf: ({ name }) => name },
    { title: "Labels", cellOf: (row) => labelPairs(row).join(", ") },
  ]);
}

/** Gives each label its own column, so that a spreadsheet can group by it. */
export function csvNaming(rows: Naming[]): Columns {
  const names = [...new Set(rows.flatMap(({ labels = {} }) => Object.keys(labels)))].sort(compareUtf8);
  const columnOf = (name: string): Column => ({
    title: `label:${name}`,
    cellOf: ({ labels = {} }) => ownValue(labels, name),
  });
  return nonEmptyColumns(rows, [{ title: "name", cellOf: ({ name }) => name }, ...names.map(columnOf)]);
}
