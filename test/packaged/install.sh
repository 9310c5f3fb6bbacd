#!/usr/bin/env bash
# Installs the package into an empty folder, from its tarball and from git, and uses it as a stranger would.
set -euo pipefail
project="$(cd "$(dirname "$0")/../.." && pwd)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
promised="$(grep -oP 'With Node \K\d+' "$project/README.md")"
if [[ "$(node --version)" != "v$promised."* ]]; then echo "Run this on Node $promised, which the README names." && exit 1; fi
(cd "$project" && npm pack --silent --pack-destination "$scratch")

for source in "$scratch"/*.tgz "git+file://$project"; do
  cd "$(mktemp -d -p "$scratch")"
  echo '{"type":"module"}' > package.json
  npm install --loglevel=error --engine-strict "$source"
  # A range would let in the SDK's next release, which needs a later Node.
  npm query '[name^="@aws-sdk/"], [name^="@smithy/"]' | node "$project/test/packaged/locked-versions.mjs"
  examples=node_modules/quota-from-queue/docs/examples
  npx quota simulate "$examples/catalog.yaml" "$examples/events.jsonl" > story.txt
  grep -q "token t-1 is BLOCKED" story.txt
  "$project/node_modules/.bin/tsx" "$project/test/packaged/console.ts"
  cat > use.ts <<'TS'
import { Gate, type Verdict } from "quota-from-queue/gate";
const verdict: Verdict = new Gate().check({ client: "c" });
// @ts-expect-error A call needs a client, so the types are really there.
new Gate().check({});
if (!verdict.allowed) throw new Error(verdict.block.message);
TS
  "$project/node_modules/.bin/tsc" --strict --module nodenext use.ts
  node use.js
  "$project/node_modules/.bin/esbuild" use.js --bundle --platform=node --log-level=error --outfile=bundle.js
  if grep -qE "node_modules/@(aws|smithy)" bundle.js; then echo "Gate pulls in AWS code." && exit 1; fi
  echo "Installed from $source: simulate runs, the console opens, and Gate imports with its types and no AWS code."
done
