import { execFileSync } from "node:child_process";
import { TABLES } from "./tables.ts";

const REGION = /(<!-- npm run schemas: (\w+)[^>]*-->\n).*?(<!-- end -->)/gs;

export const regionsOf = (text) => [...text.matchAll(REGION)].map((match) => match[2]);

/** The last cell of the row that starts with `key`. It is written by hand, so a new row has to be given one. */
function noteIn(region, key) {
  const rows = region.split("\n").map((line) => line.split(/(?<!\\)\|/).map((cell) => cell.trim()));
  return rows.find((cells) => cells[1] === key)?.at(-2) ?? "TO WRITE";
}

/** The page with each marked region written anew, as the formatter would leave it. */
export function regenerated(page, text) {
  const input = text.replace(
    REGION,
    (region, start, name, end) => `${start}\n${TABLES[name]((key) => noteIn(region, key))}\n\n${end}`,
  );
  return execFileSync("node_modules/.bin/biome", ["format", `--stdin-file-path=${page}`], { input, encoding: "utf8" });
}
