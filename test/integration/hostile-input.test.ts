import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { FUNCTIONS } from "../../infra/functions.ts";
import { rabbitMqEvent } from "../../lib/local/invoke.ts";
import { endpoint } from "../support/dynamo.ts";
import { range } from "../support/random.ts";
import { acme, event, messages } from "../support/samples.ts";
import { stackWith } from "../support/stack.ts";

// The deployed entry point, in a process of its own, so that its memory can be read.
const INVOKE = `
  import { json } from "node:stream/consumers";
  import { handler } from "./dist/functions/ingest.js";
  import { lambdaContext } from "./dist/lib/local/invoke.js";
  const result = await handler(await json(process.stdin), lambdaContext("ingest"));
  console.log(JSON.stringify({ result, megabytes: process.resourceUsage().maxRSS / 1024 }));`;

const PROMPT = "a-private-prompt";
const BYTES = 4_400_000;

test.each([
  ["a 6 MB batch", () => range(1000).map(() => event({ prompt: PROMPT.repeat(265) })), { counted: 1000 }],
  ["a 4 MB bad row", () => [`{"prompt":"${PROMPT}${randomBytes(3_000_000).toString("base64")}`], { parked: 1 }],
  [
    "10,000 unknown clients",
    () => range(10_000).map((client) => event({ client, prompt: PROMPT })),
    { parked: 10_000 },
  ],
  [
    "nesting two million deep",
    () => [`{"uuid":"u","client":"bot","aToken":1,"${PROMPT}":${"[".repeat(2e6)}${"]".repeat(2e6)}}`],
    { counted: 1 },
  ],
  ["two million rows of one byte", () => [`[${"1,".repeat(BYTES / 2)}"${PROMPT}"]`], { parked: 2 }],
  ["a million empty objects", () => ["{}\n".repeat(1e6)], { parked: 1 }],
  [
    "400,000 different bad rows",
    () => [
      range(400_000)
        .map((n) => `{"${n.toString(36)}":1}`)
        .join("\n"),
    ],
    { parked: 400_000 },
  ],
  ["lines that never close", () => [`[${"{".repeat(2e6)}\n${"{".repeat(2e6)}`], { parked: 2 }],
  [
    "a number of four million digits",
    () => [`{"uuid":"u","client":"bot","aToken":0.${"1".repeat(4e6)}}`],
    { counted: 1 },
  ],
])("%s ends counted or parked, within the function's memory and time, and is in no log", async (_, rows, expected) => {
  const { STAGE } = await stackWith([acme()]);
  const env = {
    ...process.env,
    AWS_ENDPOINT_URL: endpoint,
    LEDGER_TABLE: `quota-${STAGE}-ledger`,
    BLOCKS_TABLE: `quota-${STAGE}-blocks`,
  };
  const run = promisify(execFile)(process.execPath, ["--input-type=module", "-e", INVOKE], {
    env,
    timeout: FUNCTIONS.ingest.timeoutSeconds * 1000,
  });
  run.child.stdin.end(JSON.stringify(rabbitMqEvent("q", messages(rows()))));
  const { stdout, stderr } = await run;
  const { result, megabytes } = JSON.parse(stdout.trim().split("\n").at(-1));
  expect(result).toMatchObject(expected);
  expect(megabytes).toBeLessThan(FUNCTIONS.ingest.memoryMb);
  expect(stdout + stderr).not.toContain(PROMPT);
});
