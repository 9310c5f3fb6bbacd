import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Hono } from "hono";

const packageFolder = dirname(createRequire(import.meta.url).resolve("quota-from-queue/package.json"));

/** Where `npm run build` puts the page. */
export const PAGE_FOLDER = join(packageFolder, "dist/lib/console/page");

const TYPES = {
  "index.html": "text/html; charset=utf-8",
  "main.js": "text/javascript; charset=utf-8",
  "main.css": "text/css; charset=utf-8",
  "icon.svg": "image/svg+xml",
};

/** They hold no data, so they need no secret. Any other address is a view of the page. */
export function pageFiles(): Hono {
  const app = new Hono();
  const file = async (name: string, type: string): Promise<Response> =>
    new Response(await readFile(join(PAGE_FOLDER, name)), { headers: { "content-type": type } });
  for (const [name, type] of Object.entries(TYPES)) app.get(`/${name}`, () => file(name, type));
  return app
    .get("*", () => file("index.html", TYPES["index.html"]))
    .onError((error, c) => c.text(`Cannot read the console's page. Run npm run build. ${error.message}`, 500));
}
