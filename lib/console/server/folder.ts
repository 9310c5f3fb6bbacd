import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const packageFolder = dirname(createRequire(import.meta.url).resolve("quota-from-queue/package.json"));

/** Where `npm run build` puts the pages' files. */
export const PAGE_FOLDER = join(packageFolder, "dist/lib/console/page");
