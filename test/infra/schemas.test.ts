import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import * as z from "zod";
import { openApiDescription } from "../../lib/contract/openapi.ts";
import { catalogSchema } from "../../lib/model/catalog/schema.ts";
import { PAGES } from "../docs/pages.ts";
import { regenerated, regionsOf } from "../docs/regions.ts";
import { TABLES } from "../docs/tables.ts";

// `npm run schemas` writes what these tests compare.

const text = (value) => `${JSON.stringify(value, null, 2)}\n`;

test("docs/openapi.json is what the contract says", async () => {
  await expect(text(openApiDescription(JSON.parse(readFileSync("package.json")).version))).toMatchFileSnapshot(
    "../../docs/openapi.json",
  );
});

test("docs/catalog.schema.json is what the catalog's schema says", async () => {
  await expect(text(z.toJSONSchema(catalogSchema, { io: "input", target: "draft-7" }))).toMatchFileSnapshot(
    "../../docs/catalog.schema.json",
  );
});

const marked = PAGES.map((page) => [page, readFileSync(page, "utf8")]).filter(([, text]) => regionsOf(text).length > 0);

test.each(marked)("the generated parts of %s are what the code says", async (page, text) => {
  const fresh = regenerated(page, text);
  await expect(fresh).toMatchFileSnapshot(`../../${page}`);
  expect(fresh).not.toContain("TO WRITE");
});

test("each generated table is on one page", () => {
  expect(marked.flatMap(([, text]) => regionsOf(text)).sort()).toEqual(Object.keys(TABLES).sort());
});
