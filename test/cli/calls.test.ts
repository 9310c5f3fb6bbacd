import { parse } from "csv-parse/sync";
import { afterAll, expect, test } from "vitest";
import { linesOf } from "../support/in-process.ts";
import { range } from "../support/random.ts";
import { acme, event, jsonLines, NOW } from "../support/samples.ts";
import { scratchFolder } from "../support/scratch.ts";
import { servedStack } from "../support/served-stack.ts";

const stack = await servedStack(NOW);
const folder = scratchFolder();
afterAll(folder.remove);
await stack.put(acme({ keep: ["user"], meters: { out: { sum: "outputTokens" } } }));
const onDay = (day, parts) => event({ timestamp: `2027-01-0${day}T09:00:00Z`, ...parts });
const calls = (day, ...flags) =>
  stack.run(["calls", "acme", "--from", `2027-01-0${day}`, "--until", `2027-01-0${day + 1}`, ...flags]);
const runJson = async (...args) => JSON.parse((await stack.run([...args, "--json"])).stdout);

test("calls are printed as a table, as CSV and as lines, and `correct` reads both files back", async () => {
  await stack.send(
    onDay(1, { uuid: "a", aToken: 1500, user: "=1+1", outputTokens: 3 }),
    onDay(1, { uuid: "b", aToken: 2000, tokenId: "t", nexus: "n", user: "\u001b[2J" }),
  );
  expect(linesOf((await calls(1, "--top", "1")).stdout).slice(1)).toEqual([
    "2027-01-01 09:00:00Z b bot t n 2,000 user=\\u001b[2J",
  ]);
  const [csv, lines] = [(await calls(1, "--csv")).stdout, (await calls(1, "--json")).stdout];
  expect(parse(csv, { bom: true, columns: true })[0]).toMatchObject({
    aToken: "1500",
    "meters.out": "3",
    "fields.user": "'=1+1",
  });
  for (const [name, text] of Object.entries({ "calls.csv": csv, "calls.jsonl": lines }))
    expect(await runJson("correct", folder.save(name, text), "--note", "n")).toMatchObject({
      corrected: 0,
      unchanged: 2,
    });

  const edited = folder.save("edited.csv", csv.replace("1500,3,", "150,4,"));
  expect(linesOf((await stack.run(["correct", edited, "--note", "tenfold"])).stdout)).toEqual([
    "1 call corrected, 1 unchanged, 0 bad rows.",
    "License Period Calls Before After Difference",
    "acme y27 1 1,500 150 -1,350",
  ]);
  expect(await runJson("calls", "acme", "--uuid", "a")).toMatchObject({
    aToken: "150",
    meters: { out: "4" },
    corrected: { was: "1500", note: "tenfold" },
  });
});

test("an audit finds what is missing, what has another amount and what the log lacks", async () => {
  const [same, tenfold, extra, outside] = [1, 20, 300, 4000].map((aToken) => onDay(2, { aToken }));
  await stack.send(same, tenfold, extra, { ...outside, timestamp: "2027-01-02T09:00:01Z" });
  const log = folder.save("log.jsonl", jsonLines([same, { ...tenfold, aToken: 2 }, onDay(2)]));
  expect(await runJson("ingest", log, "--dry-run")).toMatchObject({
    missing: 1,
    differing: 1,
    differingCalls: [{ uuid: tenfold.uuid, counted: "20", inLog: "2" }],
    extra: 1,
    extraCalls: [{ uuid: extra.uuid, license: "acme" }],
  });
});

test("of rows with one uuid the first stands, however far apart they are, and bad rows are named by line", async () => {
  const wrong = onDay(3, { aToken: 100 });
  await stack.send(wrong);
  const rows = [{ ...wrong, aToken: 10 }, ...range(2000).map(() => ({ ...wrong, aToken: "10.0" })), wrong, onDay(3)];
  const file = folder.save("twice.jsonl", jsonLines(rows));
  const { code, stdout, stderr } = await stack.run(["correct", file, "--note", "n", "--json"]);
  expect([code, JSON.parse(stdout)]).toMatchObject([1, { corrected: 1, unchanged: 2000, rejected: { count: 2 } }]);
  expect(linesOf(stderr).map((line) => line.slice(file.length))).toEqual([
    ":2002: uuid-conflict: an earlier row gives this uuid another aToken",
    ":2003: not-kept: no call with this uuid is kept",
  ]);
});

test.each([[["correct", "--note", "n"]], [["ingest"]]])("%j names a spreadsheet's serial date", async (args) => {
  const file = folder.save("serial.csv", "uuid,client,aToken,timestamp\na,bot,1,46388.375\n");
  expect(await stack.run([...args, file])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(":2: invalid: timestamp: is a spreadsheet's serial date"),
  });
});

test("ids that start like a formula are read back from a CSV of calls", async () => {
  await stack.send(onDay(4, { uuid: "-x7", tokenId: "@home", nexus: "=n", aToken: 40 }));
  const file = folder.save("marked.csv", (await calls(4, "--csv")).stdout.replace(",40,", ",4,"));
  expect(await runJson("correct", file, "--note", "n")).toMatchObject({ corrected: 1, rejected: { count: 0 } });
});

test.each([
  ["7.000;20", "aToken: its point may separate thousands"],
  ["7;2.500", "fields.inputTokens: its point may separate thousands"],
  ["7;2 500", "inputTokens: must be a number"],
  [";20", "aToken: is required"],
])("the cells %s of a spreadsheet are not misread", async (cells, detail) => {
  await stack.send(onDay(4, { uuid: "sheet", aToken: 7, inputTokens: 20 }));
  const header = "uuid;client;timestamp;meters.out;aToken;fields.inputTokens";
  const file = folder.save("sheet.csv", `${header}\nsheet;bot;2027-01-04;0;${cells}\n`);
  expect(await runJson("correct", file, "--note", "n")).toMatchObject({
    corrected: 0,
    unchanged: 0,
    rejected: { rows: [{ line: 2, reason: "invalid", detail: expect.stringContaining(detail) }] },
  });
});
