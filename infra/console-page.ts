import { rm } from "node:fs/promises";
import { build, type Plugin } from "esbuild";
import { PAGE_FOLDER } from "../lib/console/server/console.ts";

// Bundles the console's page. `npm run build` runs it.

/** The contract's schemas share files with code that only the service runs. That code is dropped, and these with it. */
const SERVICE_ONLY = /^(node:|lru-cache$|ipaddr\.js$)/;

const dropUnusedImports: Plugin = {
  name: "drop-unused-imports",
  setup: ({ onResolve }) => onResolve({ filter: SERVICE_ONLY }, () => ({ external: true, sideEffects: false })),
};

// The parts of the script are named by their content, so those of an earlier build would stay.
await rm(PAGE_FOLDER, { recursive: true, force: true });

const { metafile } = await build({
  entryPoints: ["main.tsx", "index.html", "icon.svg"].map((name) => `lib/console/page/${name}`),
  loader: { ".html": "copy", ".svg": "copy" },
  outdir: PAGE_FOLDER,
  bundle: true,
  splitting: true,
  minify: true,
  format: "esm",
  target: "es2023",
  metafile: true,
  plugins: [dropUnusedImports],
});

const imports = Object.values(metafile.outputs).flatMap((output) => output.imports);
const needed = imports.filter(({ external }) => external).map(({ path }) => path);
if (needed.length > 0) throw new Error(`The console's page uses code that needs ${needed.join(", ")}.`);
