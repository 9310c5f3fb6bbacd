import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { PAGES } from "./pages.ts";

const prose = (page) => readFileSync(page, "utf8").replace(/^ *```.*?^ *```/gms, "");
const found = (page, pattern) => [...prose(page).matchAll(pattern)].map((match) => match[1]);

/** As GitHub makes them. */
const anchorsOf = (page) =>
  found(page, /^#+ (.+)$/gm).map((title) =>
    title
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );

function leadsSomewhere(page, link) {
  const [path, anchor] = link.split("#");
  const target = path ? join(dirname(page), path) : page;
  return existsSync(target) && (anchor === undefined || anchorsOf(target).includes(anchor));
}

test.each(PAGES)("every link, anchor and source path in %s exists", (page) => {
  const links = found(page, /\]\((?!https?:)([^)]+)\)/g).filter((link) => !leadsSomewhere(page, link));
  const paths = found(page, /`((?:lib|infra|functions|test|docs)\/[\w./-]*)`/g).filter((path) => !existsSync(path));
  expect([...links, ...paths]).toEqual([]);
});

test("the README links to every page", () => {
  expect(PAGES.filter((page) => page !== "README.md" && !prose("README.md").includes(`](${page})`))).toEqual([]);
});
