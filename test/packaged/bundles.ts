import assert from "node:assert";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { unzipSync } from "fflate";
import { createTables, localClient, PUBLIC_KEY_ID, startDynamoDbLocal } from "../../lib/local/dynamodb-local.ts";
import { httpEvent, rabbitMqEvent } from "../../lib/local/invoke.ts";
import { event, messages } from "../support/samples.ts";
import { scratchFolder } from "../support/scratch.ts";

// Unzips each packaged function away from node_modules, and invokes it once on the given Node, with the template's settings.

const [node] = process.argv.slice(2);
assert.match(String(execFileSync(node, ["--version"])), /^v24\./);
const streamed = { Records: [{ dynamodb: { Keys: { pk: { S: "licenses" }, sk: { S: "acme" } } } }] };
const INVOCATIONS = {
  ingest: [rabbitMqEvent("q", messages([event({ timestamp: "2027-01-05 10:00" })])), '"parked":1'],
  "tms-callback": [rabbitMqEvent("q", messages([{ uuid: "t", status: "ACTIVE" }])), '"TmsReports":1'],
  deliver: [streamed, "answered"],
  sweep: [{ tasks: ["due"], lookAheadMs: 0 }, '"SweepRuns":1'],
  webhooks: [{}, "answered"],
  api: [await httpEvent(new Request("http://127.0.0.1/health")), '"statusCode":200'],
  console: [await httpEvent(new Request("http://127.0.0.1/console/customer.js")), '"statusCode":200'],
};

const dynamo = await startDynamoDbLocal(PUBLIC_KEY_ID);
await createTables(localClient(dynamo.endpoint), { ledger: "LedgerTable", blocks: "BlocksTable" });
const { Resources } = JSON.parse(readFileSync(".serverless/cloudformation-template-update-stack.json"));
const functions = Object.values(Resources).filter(({ Type }) => Type === "AWS::Lambda::Function");
assert.equal(functions.length, 8);
for (const { FunctionName, Handler, Code, Environment } of functions.map(({ Properties }) => Properties)) {
  const folder = scratchFolder();
  for (const [name, bytes] of Object.entries(unzipSync(readFileSync(`build/${basename(Code.S3Key)}`))))
    folder.save(name, bytes);
  const [file, exported] = Handler.split(".");
  const [payload, expected] = INVOCATIONS[file];
  const env = {
    ...Object.fromEntries(Object.entries(Environment.Variables).map(([name, value]) => [name, value.Ref ?? value])),
    CONSOLE_ORIGIN: "https://console.invalid",
    AWS_REGION: "us-east-1",
    AWS_ACCESS_KEY_ID: "local",
    AWS_SECRET_ACCESS_KEY: "local",
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_ENDPOINT_URL: dynamo.endpoint,
  };
  const script = `require("./${file}.cjs").${exported}(${JSON.stringify(payload)}, { getRemainingTimeInMillis: () => 60000 }).then((result) => console.log("answered", JSON.stringify(result)))`;
  const output = String(execFileSync(node, ["-e", script], { cwd: folder.path, env }));
  assert(output.includes(expected), output);
  folder.remove();
  console.log(`${FunctionName} loads and answers on Node 24.`);
}
await dynamo.stop();
