import { PAGE_FOLDER } from "../lib/console/server/folder.ts";
import { buildPages } from "./pages.ts";

// `npm run build` runs this.
await buildPages(PAGE_FOLDER);
