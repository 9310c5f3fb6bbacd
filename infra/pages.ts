import { rm } from "node:fs/promises";
import { build, type Plugin } from "esbuild";
import { PAGES } from "../lib/console/server/pages.ts";

/** The contract's schemas share files with code that only the service runs. That code is dropped, and these with it. */
const SERVICE_ONLY = /^(node:|lru-cache$|ipaddr\.js$)/;

const dropUnusedImports: Plugin = {
  name: "drop-unused-imports",
  setup: ({ onResolve }) => onResolve({ filter: SERVICE_ONLY }, () => ({ external: true, sideEffects: false })),
};

/** Bundles the scripts, the style sheet and the icon of the console's pages into a folder. */
export async function buildPages(outdir: string): Promise<void> {
  // The parts of the scripts are named by their content, so those of an earlier build would stay.
  await rm(outdir, { recursive: true, force: true });
  const files = [...Object.keys(PAGES).map((page) => `${page}.tsx`), "styles.css", "icon.svg"];
  const { metafile } = await build({
    entryPoints: files.map((name) => `lib/console/page/${name}`),
    loader: { ".svg": "copy" },
    outdir,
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
  if (needed.length > 0) throw new Error(`The console's pages use code that needs ${needed.join(", ")}.`);
}
