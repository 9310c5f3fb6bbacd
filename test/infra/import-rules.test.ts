import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, relative } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { scratchFolder } from "../support/scratch.ts";

const BIOME = createRequire(import.meta.url).resolve("@biomejs/biome/bin/biome");

// Each row is a file, and the one file or package that it imports.
const FORBIDDEN = [
  ["lib/base/a.ts", "lib/model/usage/x.ts"],
  ["lib/model/usage/a.ts", "lib/contract/x.ts"],
  ["lib/model/usage/b.ts", "lib/store/license/x.ts"],
  ["lib/model/usage/c.ts", "@aws-sdk/client-dynamodb"],
  ["lib/contract/a.ts", "lib/service/x.ts"],
  ["lib/contract/b.ts", "lib/store/x.ts"],
  ["lib/gate/a.ts", "lib/platform/x.ts"],
  ["lib/gate/b.ts", "@aws-lambda-powertools/parameters/secrets"],
  ["lib/gate/c.ts", "aws4fetch"],
  ["lib/store/license/a.ts", "lib/service/x.ts"],
  ["lib/store/license/b.ts", "lib/receivers/x.ts"],
  ["lib/receivers/a.ts", "lib/store/x.ts"],
  ["lib/service/ingest/a.ts", "lib/store/dynamo/x.ts"],
  ["lib/service/ingest/b.ts", "lib/api/x.ts"],
  ["lib/api/a.ts", "lib/store/dynamo/x.ts"],
  ["lib/handlers/a.ts", "lib/local/x.ts"],
  ["lib/local/a.ts", "lib/store/dynamo/x.ts"],
  ["lib/local/b.ts", "test/support/x.ts"],
  ["lib/cli/a.ts", "lib/service/x.ts"],
  ["lib/cli/b.ts", "lib/local/x.ts"],
  ["lib/cli/local-stack/a.ts", "lib/store/x.ts"],
];
const ALLOWED = [
  ["lib/base/ok.ts", "lib/base/x.ts"],
  ["lib/model/usage/ok.ts", "lib/base/x.ts"],
  ["lib/gate/ok.ts", "lib/contract/x.ts"],
  ["lib/store/license/ok.ts", "lib/store/dynamo/x.ts"],
  ["lib/service/ingest/ok.ts", "lib/store/license/x.ts"],
  ["lib/cli/local-stack/ok.ts", "lib/local/x.ts"],
];
const CYCLE = [
  ["lib/cli/hen.ts", "lib/cli/egg.ts"],
  ["lib/cli/egg.ts", "lib/cli/hen.ts"],
];

let findings: string[];
const rulesBrokenBy = (file) =>
  findings.filter((line) => line.includes(`${file},`)).map((line) => /title=([^,]+)/.exec(line)?.[1]);

beforeAll(() => {
  const root = scratchFolder();
  root.save("biome.json", readFileSync("biome.json"));
  for (const [file, target] of [...FORBIDDEN, ...ALLOWED, ...CYCLE]) {
    const from = target.endsWith(".ts") ? relative(dirname(file), target).replace(/^(?!\.)/, "./") : target;
    root.save(file, `import { value as theirs } from "${from}";\nexport const value = theirs;\n`);
  }
  const options = ["lint", "--vcs-enabled=false", "--reporter=github", "--max-diagnostics=none"];
  findings = spawnSync(process.execPath, [BIOME, ...options], { cwd: root.path, encoding: "utf8" }).stdout.split("\n");
  root.remove();
});

test.each(FORBIDDEN)("the linter rejects %s importing %s", (file) => {
  expect(rulesBrokenBy(file)).toEqual(["lint/style/noRestrictedImports"]);
});

test.each(ALLOWED)("the linter lets %s import %s", (file) => {
  expect(rulesBrokenBy(file)).toEqual([]);
});

test("the linter rejects two files that import each other", () => {
  expect(CYCLE.flatMap(([file]) => rulesBrokenBy(file))).toEqual(Array(2).fill("lint/suspicious/noImportCycles"));
});
