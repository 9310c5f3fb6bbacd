import { expect, onTestFinished, test } from "vitest";
import { range } from "../support/random.ts";
import { acme, event, jsonLines, NOW } from "../support/samples.ts";
import { scratchFolder } from "../support/scratch.ts";
import { servedStack } from "../support/served-stack.ts";

const stack = await servedStack(NOW);
await stack.put(acme());

test("a dry run finds what the real run then counts, however far apart the log repeats an event", async () => {
  const folder = scratchFolder();
  onTestFinished(folder.remove);
  const [repeated, rivalled, filler] = [null, 20, 300].map((aToken) => event({ aToken, timestamp: NOW }));
  const again = [
    { ...rivalled, aToken: 21 },
    rivalled,
    { ...repeated, uuid: repeated.uuid.toUpperCase() },
    { ...repeated, client: "stranger" },
  ];
  const file = folder.save("log.jsonl", jsonLines([repeated, rivalled, ...range(2000).map(() => filler), ...again]));
  const ingest = async (...flags) => JSON.parse((await stack.run(["ingest", file, "--json", ...flags])).stdout);

  const { dryRun, missing, differing, differingCalls, extra, extraCalls, incomplete, ...audit } =
    await ingest("--dry-run");
  expect([missing, audit.byClient]).toEqual([3, [{ client: "bot", events: 3, aToken: "320" }]]);
  expect([differing, extra]).toEqual([0, 0]);
  expect(audit.rejected.rows.map(({ line, reason }) => `${line} ${reason}`)).toEqual([
    "2003 uuid-conflict",
    "2006 unknown-client",
  ]);
  expect(await ingest()).toEqual({ ...audit, dryRun: false, counted: missing });
});
