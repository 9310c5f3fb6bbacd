import { readdirSync, readFileSync } from "node:fs";
import { defineConfig } from "vitest/config";

/** Whole files that `npm test` leaves to `npm run test:slow`. Single tests are left by the tag `slow`. */
const SLOW_FILES = [
  "test/process/*.test.ts",
  "test/browser/*.test.ts",
  "test/faults/{simulation,flood}.test.ts",
  "test/faults/reservations/*.test.ts",
  "test/broker/canary.test.ts",
  "test/infra/alarms.test.ts",
  "test/cli/{commands,plans,recipes,logs}.test.ts",
  "test/integration/{hostile-input,gate-sizes,payload-sizes}.test.ts",
];

const filesWithSlowTests = readdirSync("test", { recursive: true })
  .map((name) => `test/${name}`)
  .filter((path) => path.endsWith(".test.ts") && readFileSync(path, "utf8").includes('tags: ["slow"]'));

export default defineConfig(({ mode }) => ({
  test: {
    include: mode === "slow" ? [...SLOW_FILES, ...filesWithSlowTests] : ["test/**/*.test.ts"],
    exclude: mode === "quick" ? SLOW_FILES : [],
    tags: [{ name: "slow", skip: mode === "quick", timeout: 600_000 }],
    // A worker mostly waits for its DynamoDB Local, so there can be one for each core.
    maxWorkers: "100%",
    globalSetup: "test/support/global-setup.ts",
    testTimeout: 180_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 60_000, interval: 100 } },
    env: {
      // Each test file's DynamoDB Local lives for seconds, and Java's optimising compiler would double its cost.
      JAVA_TOOL_OPTIONS: "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
      AWS_ACCESS_KEY_ID: "local",
      AWS_SECRET_ACCESS_KEY: "local",
      AWS_REGION: "us-east-1",
      AWS_ENDPOINT_URL: "http://127.0.0.1:9",
      AWS_EC2_METADATA_DISABLED: "true",
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
    },
  },
}));
