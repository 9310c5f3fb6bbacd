import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { type BuildOptions, build } from "esbuild";
import { zipSync } from "fflate";
import type { Features } from "./functions.ts";
import { buildPages } from "./pages.ts";
import { stackResources, stackSettings } from "./stack.ts";

const BUNDLE: BuildOptions = {
  bundle: true,
  platform: "node",
  format: "cjs",
  // The SDK's ES modules can be shaken down to what we call. Names stay, for stack traces.
  mainFields: ["module", "main"],
  minifyWhitespace: true,
  minifySyntax: true,
  legalComments: "eof",
};

/** Writes `quota gate` as one file, which needs only Node. */
export async function buildGate(outfile = "build/quota-gate.cjs"): Promise<void> {
  await build({ ...BUNDLE, entryPoints: ["lib/cli/gate/main.ts"], outfile, target: "node20" });
}

async function writeZip(bundle: string, otherFiles: string[]): Promise<void> {
  const files = await Promise.all([bundle, ...otherFiles].map(async (name) => [name, await readFile(`build/${name}`)]));
  // A fixed time makes the same code the same zip, so a deploy skips what has not changed.
  const zip = zipSync(Object.fromEntries(files), { mtime: "2000-01-01", os: 3, attrs: 0o644 << 16 });
  await writeFile(`build/${bundle.replace(/\.cjs$/, ".zip")}`, zip);
}

/** Writes what serverless.yml reads from build/: a zip per handler, and the stack's definition. */
export async function buildStack(features: Features): Promise<void> {
  await rm("build", { recursive: true, force: true });
  await mkdir("build");
  await build({
    ...BUNDLE,
    entryPoints: ["functions/*.ts"],
    outdir: "build",
    outExtension: { ".js": ".cjs" },
    target: "node24",
  });
  const bundles = await readdir("build");
  await buildPages("build/page");
  const pageFiles = (await readdir("build/page")).map((name) => `page/${name}`);
  for (const bundle of bundles) await writeZip(bundle, bundle === "console.cjs" ? pageFiles : []);
  await writeFile("build/stack.json", JSON.stringify(stackSettings(features), null, 2));
  await writeFile("build/resources.json", JSON.stringify(stackResources(features), null, 2));
}
