import { readFileSync } from "node:fs";
import { stringify } from "csv-stringify/sync";
import { afterAll, expect, test } from "vitest";
import { quota } from "../support/cli.ts";
import { acme, jsonLines, NOW } from "../support/samples.ts";
import { scratchFolder } from "../support/scratch.ts";
import { servedStack } from "../support/served-stack.ts";

// `--map` and `--prices`. Each test has a license of its own, whose one client has its id.

const stack = await servedStack(NOW);
const { save, remove } = scratchFolder();
afterAll(remove);

/** The options of the manual's example. */
const LITELLM = /^quota ingest spend.jsonl (.*\n.*)$/m.exec(readFileSync("docs/logs.md", "utf8"))[1].split(/[\s\\]+/);
const spendOf = (team_id) =>
  [0.00075, 1.35e-5].map((spend, n) => ({
    ...{
      request_id: `chatcmpl-${team_id}-${n}`,
      call_type: "acompletion",
      api_key: "88dc28d0",
      team_id,
      model: "gpt-4o",
    },
    ...{
      spend,
      prompt_tokens: 100,
      completion_tokens: 50,
      startTime: `2027-01-04T09:00:0${n}.123456`,
      metadata: { usage: { cached: 40 } },
    },
  }));

async function licenseNamed(id) {
  await stack.put(acme({ id, consumers: [{ id }] }));
  const printed = async () => (await stack.run(`calls ${id} --from 2027-01-01 --until 2027-01-06 --json`)).stdout;
  const calls = async () =>
    (await printed())
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  return { printed, calls, amounts: async () => (await calls()).map(({ aToken }) => aToken) };
}

test.each([
  ["lines", jsonLines],
  ["array", (rows) => JSON.stringify(rows, null, 2)],
  ["csv", (rows) => stringify(rows, { header: true })],
])("a LiteLLM spend log as %s is counted with the manual's --map", async (id, write) => {
  const { calls } = await licenseNamed(id);
  expect(await stack.run(["ingest", save(id, write(spendOf(id))), ...LITELLM])).toMatchObject({ code: 0 });
  expect(await calls()).toMatchObject([
    {
      uuid: `chatcmpl-${id}-0`,
      tokenId: "88dc28d0",
      nexus: "gpt-4o",
      aToken: "0.00075",
      timestamp: "2027-01-04T09:00:00.123Z",
    },
    { aToken: "0.0000135" },
  ]);
});

test("a path that the log lacks refuses the file, and a row that lacks its amount is bad, never 0", async () => {
  const { amounts } = await licenseNamed("typo");
  const [first, { spend, ...second }] = spendOf("typo");
  for (const [file, cause] of [
    [save("typo.jsonl", jsonLines([first])), "none of its first rows has the field usr"],
    [save("typo.csv", stringify([first], { header: true })), "has no column usr"],
  ])
    expect(await stack.run(["ingest", file, ...LITELLM, "--map", "user=usr"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(cause),
    });
  expect(await amounts()).toEqual([]);
  const { stderr } = await stack.run(["ingest", save("short.jsonl", jsonLines([first, second])), ...LITELLM]);
  expect([stderr, await amounts()]).toEqual([expect.stringContaining(":2: invalid: spend: is required"), ["0.00075"]]);
});

test("--prices works aToken out from mapped counts, and `correct` mends it from what `calls` prints", async () => {
  const { printed, amounts } = await licenseNamed("priced");
  const mapped =
    "uuid=request_id client=team_id nexus=model timestamp=startTime inputTokens=prompt_tokens outputTokens=completion_tokens cachedTokens=metadata.usage.cached";
  const options = mapped.split(" ").flatMap((pair) => ["--map", pair]);
  await stack.run([
    "ingest",
    save("priced.jsonl", jsonLines(spendOf("priced"))),
    ...options,
    "--prices",
    save("none.yaml", ""),
  ]);
  // 60 × $2.50 + 40 × $1.25 + 50 × $10, a million.
  expect(await amounts()).toEqual(["0.0007", "0.0007"]);
  const prices = save("later.yaml", "models: [{ match: gpt-*, from: 2027-01-04T09:00:01Z, input: 1, output: 2 }]");
  expect(
    await stack.run(["correct", save("calls.jsonl", await printed()), "--prices", prices, "--note", "n"]),
  ).toMatchObject({ code: 0 });
  expect(await amounts()).toEqual(["0.0007", "0.0002"]);
});

test("simulate prices a mapped log, and parks a row that has no price, whatever aToken it has", async () => {
  const rows = ["gpt-4o", "my-model"].map((model) => ({
    uuid: model,
    client: "bot",
    model,
    aToken: 7,
    outputTokens: 50,
    timestamp: NOW,
  }));
  const files = [
    save("catalog.json", JSON.stringify({ licenses: [acme()] })),
    save("simulated.jsonl", jsonLines(rows)),
  ];
  const { stdout } = await quota([
    "simulate",
    ...files,
    "--map",
    "nexus=model",
    "--prices",
    save("none.yaml", ""),
    "--json",
  ]);
  const { counted, parked, usage } = JSON.parse(stdout);
  expect([counted, parked, usage[0].used.aToken]).toMatchObject([1, [{ reason: "invalid" }], "0.0005"]);
});

test("a row that cannot be priced is reported by its line, whatever aToken it has", async () => {
  const { amounts } = await licenseNamed("bad");
  const rows = [
    { inputTokens: undefined },
    { nexus: "my-model" },
    { nexus: null },
    { inputTokens: 1.5 },
    { cachedTokens: 11 },
    { timestamp: "soon" },
    {},
  ];
  const log = jsonLines(
    rows.map((parts, n) => ({
      uuid: `bad-${n}`,
      client: "bad",
      nexus: "gpt-4o",
      aToken: 7,
      inputTokens: 10,
      timestamp: NOW,
      ...parts,
    })),
  );
  const { code, stderr } = await stack.run([
    "ingest",
    save("bad.jsonl", log),
    "--prices",
    save("twice.yaml", "multiplier: 2"),
  ]);
  expect([code, await amounts()]).toEqual([1, ["0.00005"]]);
  expect(stderr).toMatch(
    /:1: invalid: --prices needs.*:2: invalid: nexus: has no price.*:3: invalid: nexus.*:4: invalid: inputTokens: must be a whole.*:5: invalid: inputTokens: must include.*:6: invalid: timestamp/s,
  );
});

test.each([
  [
    "models:\n  - { match: a, input: 1, output: 1 }\n  - { match: b, input: 1, ouput: 1 }",
    ":3: models[1].ouput: is not a known key",
  ],
  ["models:\n  - match: a\n    input: 0,5\n    output: 1", ":3: models[0].input: must be a number"],
  ["multiplier: 0", ":1: multiplier: must be above 0"],
  ["multiplier: 1\nmultiplier: 2", ":2: this key appears twice"],
  ["model,input\na,1", "must be a map with `models`"],
])("a bad file of prices is refused with its line: %j", async (text, cause) => {
  expect(
    await stack.run(["gate", "--upstream", "http://127.0.0.1:9", "--prices", save("prices.yaml", text)]),
  ).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
});

test.each([
  ["ingest x --map uuid", "--map: must be name=value"],
  ["ingest x --map aToken=spend --prices p", "--map cannot name it too"],
  ["gate --no-reserve", "--no-reserve needs --upstream"],
  ["gate --upstream api.openai.com", "--upstream: must be an http"],
  ["gate --upstream http://user:key@127.0.0.1:9", "--upstream: must have no login"],
  ["gate --upstream http://127.0.0.1:9 --provider opnai", "--provider: must be a provider"],
  ["gate --upstream http://127.0.0.1:9 --pass tokenize", "--pass: must be a path"],
])("quota %s is wrong usage", async (line, cause) => {
  expect(await stack.run(line)).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
});

test("simulate says why rows are invalid, as with a spreadsheet's serial dates", async () => {
  const catalog = save("catalog.json", JSON.stringify({ licenses: [acme()] }));
  const log = save("serial.csv", "uuid,client,aToken,timestamp\na,bot,1,46388\nb,bot,1,46388.5\n");
  const { stdout } = await quota(["simulate", catalog, log]);
  expect(stdout).toContain("2 invalid: timestamp: is a spreadsheet's serial date");
});
