import assert from "node:assert";
import { readdir, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import * as z from "zod";
import { BOUNDS } from "../../base/bounds.ts";
import { groupBy, isRepeat } from "../../base/collections.ts";
import { idSchema } from "../../base/fields.ts";
import type { Fault } from "../../base/refusal.ts";
import { catalogFaults, type FileFault, licensesOf, placeFault } from "../../model/catalog/files.ts";
import { compileLicense, type License } from "../../model/catalog/license.ts";
import { FileFaults, type LocatedFault } from "../failure.ts";
import { nameOf, openInput } from "../input.ts";
import { offsetOf, parseBounded, plainValue, textOf, tooLong } from "./yaml.ts";

export interface Catalog {
  /** What messages call the catalog: its file's name, or "The catalog of 3 files". */
  name: string;
  /** Each license holds a copy of its plan. */
  licenses: License[];
  /** Every plan in the files as it was written, by id, including plans that no license here uses. */
  plans: Map<string, unknown>;
  /** Adds file and line to faults from the API. Each path must start with "licenses" and an index into `licenses`. */
  locate(faults: Fault[]): FileFaults;
}

export interface NamedBytes {
  name: string;
  bytes: Buffer;
}

interface ParsedFile {
  name: string;
  text: string;
  value: unknown;
  repeatedKeys: LocatedFault[];
}

const withPlans = z.object({ plans: z.array(z.record(z.string(), z.unknown())).default([]) });

/** Reads files and folders as one catalog. */
export async function readCatalog(...paths: string[]): Promise<Catalog> {
  const files: NamedBytes[] = [];
  let total = 0;
  for (const file of await catalogFilesAt(paths)) {
    const chunks: Buffer[] = [];
    for await (const chunk of await openInput(file)) {
      chunks.push(chunk);
      total += chunk.length;
      if (total <= BOUNDS.catalogFileBytes) continue;
      throw tooLong(files.length > 0 ? "The catalog" : nameOf(file), BOUNDS.catalogFileBytes, "bytes");
    }
    files.push({ name: nameOf(file), bytes: Buffer.concat(chunks) });
  }
  return parseCatalog(files);
}

/** Parses YAML or JSON files as one catalog. Throws `FileFaults` if it is not valid. */
export function parseCatalog(inputs: NamedBytes[]): Catalog {
  const files = inputs.map(parseFile);
  const [first, second] = files;
  const name = first && !second ? first.name : `The catalog of ${files.length} files`;
  const values = files.map(({ value }) => value);
  const faults = [...withLines(files, catalogFaults(values)), ...files.flatMap((file) => file.repeatedKeys)];
  if (faults.length > 0) throw new FileFaults(name, faults);
  const written = licensesOf(values);
  const placed = ({ path: [, index, ...path], message }: Fault): FileFault =>
    placeFault(written[Number(index)] ?? assert.fail("a fault names its license"), { path, message });
  return {
    name,
    licenses: written.map(({ source }) => compileLicense(source)),
    plans: new Map(
      values.flatMap((value) => withPlans.parse(value).plans).map((plan) => [idSchema.parse(plan.id), plan]),
    ),
    locate: (refused) => new FileFaults(name, withLines(files, refused.map(placed))),
  };
}

function parseFile({ name, bytes }: NamedBytes): ParsedFile {
  const text = textOf(name, bytes);
  if (!/(licenses|plans)["']?\s*:/i.test(text))
    throw new Error(`${name} is not a catalog: that is YAML or JSON with a \`licenses\` or \`plans\` list.`);
  const { document, repeatedKeys } = parseBounded(name, text);
  const value = plainValue(name, document);
  return { name, text, value, repeatedKeys };
}

/**
 * Finds each fault's line by parsing its file again. Keeping every syntax tree would take 100 times the files' size.
 */
function withLines(files: ParsedFile[], faults: FileFault[]): LocatedFault[] {
  return [...groupBy(faults, (fault) => fault.file)].flatMap(([index, inFile]) => {
    const { name, text } = files[index] ?? assert.fail("a fault names its file");
    const { document, lineAt } = parseBounded(name, text);
    return inFile.map((fault) => ({ ...fault, file: name, line: lineAt(offsetOf(document, fault.path)) }));
  });
}

const CATALOG_FILE = /\.(ya?ml|json)$/i;

/** Expands folders into the catalog files under them. A file that is named twice is listed once. */
async function catalogFilesAt(paths: string[]): Promise<string[]> {
  const lists: string[][] = [];
  for (const path of paths) {
    // A path that cannot be read is taken for a file, so that opening it gives the error.
    const found = path === "-" ? undefined : await stat(path).catch(() => undefined);
    const files = found?.isDirectory() ? await filesUnder(path) : [path];
    if (files.length === 0) throw new Error(`The folder ${path} has no .yaml, .yml or .json file.`);
    lists.push(files);
  }
  const seen = new Set<string>();
  return lists.flat().filter((file) => !isRepeat(seen, resolve(file)));
}

/** Hidden entries are skipped, such as .github and an editor's backups. */
async function filesUnder(folder: string): Promise<string[]> {
  const entries = (await readdir(folder, { withFileTypes: true })).filter(({ name }) => !name.startsWith("."));
  const lists = entries.map((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return filesUnder(path);
    return CATALOG_FILE.test(entry.name) ? [path] : [];
  });
  return (await Promise.all(lists)).flat().sort();
}
