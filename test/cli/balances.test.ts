import { parse } from "csv-parse/sync";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { linesOf } from "../support/in-process.ts";
import { acme, jsonLines, NOW } from "../support/samples.ts";
import { scratchFolder } from "../support/scratch.ts";
import { servedStack } from "../support/served-stack.ts";

const DAILY = { id: "d", from: "2027-01-04", every: "day", aToken: 100, carryOver: 25, overage: 20 };
const LICENSES = [
  acme({
    name: "=Acme, Ltd",
    labels: { region: "emea", tier: "a=b, c&d" },
    timezone: "Europe/Moscow",
    quotas: [DAILY],
    groups: { claude: ["claude-*"] },
    rules: [
      { group: "claude", limits: [{ interval: "day", max: { aToken: 500 }, enforcement: "monitor" }] },
      { nexus: "o1", deny: true },
    ],
  }),
  acme({ id: "beta", name: "Бета", labels: { region: "emea", constructor: "x" }, consumers: [{ id: "beta" }] }),
  acme({ id: "plain", quotas: [], consumers: [{ id: "plain" }] }),
];

const stack = await servedStack(NOW);
const { run } = stack;
const lines = async (args) => linesOf((await run(args)).stdout);
const json = async (args) => JSON.parse((await run(`${args} --json`)).stdout);
const csv = async (args) => parse((await run(`${args} --csv`)).stdout, { bom: true, columns: true });

beforeAll(async () => {
  for (const body of LICENSES) await stack.put(body);
  await stack.send({ aToken: 150, nexus: "claude-x" }, { client: "beta", aToken: 2 }, { client: "plain", aToken: 3 });
  await run("grant acme 50 --id a/b --note =top-up --until 2027-02-01 --priority -1");
  await stack.runTo(NOW + 1000);
});

describe("balances", () => {
  const FACTS = "25 carried in; 5 paid by grants; 45 left in grants; overage 20 (20 allowed)";

  test("usage, check and licenses say who paid", async () => {
    for (const command of ["usage acme", "check bot"])
      expect(await lines(command)).toContain(`Allowance 100; ${FACTS}; 45 left in all`);
    expect((await lines("licenses"))[1]).toContain(FACTS);
    expect((await csv("licenses"))[0]).toMatchObject({
      quota: "d/2027-01-05",
      fromGrants: "5",
      overage: "20",
      left: "45",
    });
  });

  test("usage names groups, denied scopes and a limit's own enforcement", async () => {
    expect(await lines("usage acme")).toEqual(
      expect.arrayContaining([
        expect.stringMatching(
          /^license acme on group claude 150 1 aToken per day \(monitor\) 150 500 .* group: claude$/,
        ),
        "Group claude is claude-*",
        "Denied: (nexus: o1)",
      ]),
    );
  });

  test("balance has the same figures as JSON and as CSV, and shows no cap as none", async () => {
    const { periods, grants } = await json("balance acme");
    expect(periods.map(({ unused }) => unused)).toEqual(["100", "0"]);
    expect(await csv("balance acme")).toEqual(periods.map((period) => ({ license: "acme", ...period })));
    expect(grants).toMatchObject([{ id: "a/b", spent: "5", until: "2027-01-31T21:00:00.000Z" }]);
    expect(await csv("balance acme --grants")).toMatchObject([{ spent: "5", priority: "-1", note: "'=top-up" }]);
    expect((await lines("balance beta"))[1]).toMatch(/ no cap - 2 - - -$/);
    expect(await lines("balance plain")).toEqual(["No period has begun.", "", "No grants."]);
  });

  test.each([
    ["grant acme 0 --id x --note n", 2, "aToken: must be above 0"],
    ["grant acme 5 --id x --note n --until 01/02/2028", 2, "--until: must be a date"],
    ["grant acme 5 --id x --note n --from 2027-03-01 --until 2027-02-01", 1, "until: the grant would end"],
    ["grant acme 5 --id a/b --note n", 1, "Grant a/b was made with another body"],
    ["revoke acme x", 1, "has no grant x"],
    ["balance nobody --csv", 1, "There is no license nobody"],
    ["balance acme --csv --json", 2, "not both"],
    ["licenses --label region", 2, "--label: must be name=value"],
    ["block acme --group nope --note n", 1, "no such group"],
  ])("%s is refused", async (command, code, message) => {
    expect(await run(command)).toEqual({ code, stdout: "", stderr: expect.stringContaining(message) });
  });

  test("a grant that nothing can spend says so", async () => {
    expect((await run("grant beta 5 --id g --note n")).stdout).toContain("has no cap");
    expect((await run("grant plain 5 --id g --note n")).stdout).toContain("has no active quota");
  });

  test("a group can be blocked by hand", async () => {
    await run("block acme --consumer bot --group claude --note n");
    const codes = async () => [(await run("check bot --nexus Claude-y")).code, (await run("check bot --nexus z")).code];
    expect(await codes()).toEqual([1, 0]);
    await run("unblock acme --consumer bot --group claude");
    expect(await codes()).toEqual([0, 0]);
  });

  test("revoking the grant that paid blocks again", async () => {
    expect((await run("revoke acme a/b")).stdout).toContain("It has paid 5 of its 50 aToken");
    expect((await lines("balance acme --grants"))[1]).toContain("a/b 50 5 revoked 2027-01-05");
    await stack.runTo(NOW + 2000);
    expect((await lines("check bot"))[0]).toMatch(/^Refused. Quota exceeded/);
  });
});

describe.each(["report", "licenses"])("names and labels in %s", (command) => {
  test.each([
    [
      ["--label", "region=emea"],
      ["acme", "beta"],
    ],
    [["--label", "region=emea", "--label", "tier=a=b, c&d"], ["acme"]],
    [["--label", "region=eme"], []],
    [["--label", "__proto__=x"], []],
    [["--name", "бЕТ"], ["beta"]],
    [["--name", "acme", "--label", "constructor=x"], []],
  ])("%j", async (filter, expected) => {
    const { items } = JSON.parse((await run([command, ...filter, "--json"])).stdout);
    expect(items.map(({ license }) => license).sort()).toEqual(expected);
  });

  test("are in the table, CSV and JSON", async () => {
    expect((await run(command)).stdout).toMatch(
      /License +Name +Labels.*\n acme +=Acme, Ltd +region=emea, tier=a=b, c&d/,
    );
    expect((await json(`${command} --name acme`)).items).toMatchObject([
      { name: "=Acme, Ltd", labels: LICENSES[0].labels },
    ]);
    expect(await csv(`${command} --label region=emea`)).toMatchObject([
      { license: "acme", name: "'=Acme, Ltd", "label:tier": "a=b, c&d", "label:constructor": "" },
      { license: "beta", name: "Бета", "label:tier": "", "label:constructor": "x" },
    ]);
  });
});

test("the API refuses labels that are no JSON object", async () => {
  const response = await fetch(`${stack.url}/v1/overview?labels=region`);
  expect([response.status, (await response.json()).detail]).toEqual([400, expect.stringContaining("labels: must be")]);
});

describe("simulate --grants", () => {
  const folder = scratchFolder();
  afterAll(folder.remove);
  const catalog = folder.save("catalog.json", JSON.stringify({ licenses: [acme({ quotas: [DAILY] })] }));
  const events = folder.save(
    "events.jsonl",
    jsonLines([{ uuid: "1", client: "bot", aToken: 160, timestamp: "2027-01-04T10:00Z" }]),
  );
  const simulate = (grants) => run(["simulate", catalog, events, "--grants", folder.save("grants", grants)]);
  const grant = { license: "acme", id: "g", aToken: 5, note: "n" };

  test("lists every fault of the file by its line", async () => {
    const rows = [grant, { ...grant, license: "x" }, { ...grant, aToken: "ten", expires: "2028-01-01" }];
    const { code, stderr } = await simulate(`${jsonLines(rows)}\n{"license":\n`);
    expect([code, ...linesOf(stderr.replaceAll(`${folder.path}/`, ""))]).toEqual([
      1,
      "grants:2: license: is not in the catalog",
      "grants:3: aToken: must be a number from 0 to 10^15",
      "grants:3: expires: is not a known key",
      "grants:5: is not a JSON object",
      "error: grants has 4 faults.",
    ]);
  });

  test("refuses a column that it would not read", async () => {
    expect((await simulate("license,id,aToken,note,expires\nacme,g,5,n,2028-01-01")).stderr).toContain(
      "unknown column expires",
    );
  });

  test("gives the lines of grants that the service refuses", async () => {
    const { stderr } = await simulate(
      jsonLines([grant, { ...grant, aToken: 6 }, { ...grant, id: "h", until: "2027-01-02" }]),
    );
    expect(stderr).toMatch(/grants:2: Grant g was made with another body.\n.*grants:3: until: the grant would end/);
  });

  test("reads a spreadsheet's CSV, and its story tells who paid from the first event on", async () => {
    const { stdout } = await simulate(
      "\uFEFFLicense;ID;aToken;Note;Until;Priority\r\nacme;g;50,5;pack;31.01.2027;\r\n",
    );
    expect(linesOf(stdout)).toEqual(
      expect.arrayContaining([
        expect.stringMatching(/^acme d\/2027-01-04 .* 100 0 160 50.5 9.5 0$/),
        "Overage, which nothing paid: 9.5 aToken in 1 period.",
        expect.stringMatching(/^acme g 50.5 50.5 spent .* 2027-01-31 00:00:00Z 0 pack$/),
      ]),
    );
  });
});
