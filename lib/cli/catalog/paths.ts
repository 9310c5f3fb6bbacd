import { readdir, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { isRepeat } from "../../base/collections.ts";

const CATALOG_FILE = /\.(ya?ml|json)$/i;

/** The files that these files and folders stand for, each once. */
export async function catalogFilesAt(paths: string[]): Promise<string[]> {
  const lists: string[][] = [];
  for (const path of paths) {
    const files = (await isFolder(path)) ? await filesUnder(path) : [path];
    if (files.length === 0) throw new Error(`The folder ${path} has no .yaml, .yml or .json file.`);
    lists.push(files);
  }
  const seen = new Set<string>();
  return lists.flat().filter((file) => !isRepeat(seen, resolve(file)));
}

/** A path that cannot be read is no folder: opening it then says what is wrong. */
async function isFolder(path: string): Promise<boolean> {
  return (
    path !== "-" &&
    stat(path).then(
      (found) => found.isDirectory(),
      () => false,
    )
  );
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
