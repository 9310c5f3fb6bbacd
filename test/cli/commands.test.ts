import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { Webhook } from "standardwebhooks";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { iso } from "../../lib/base/time.ts";
import { signedFetch } from "../../lib/cli/connect.ts";
import { createProgram } from "../../lib/cli/program.ts";
import { quota } from "../support/cli.ts";
import { acme, CENTURY, event, jsonLines, perToken } from "../support/samples.ts";
import { service } from "../support/service.ts";
import { receiver } from "../support/webhooks.ts";

const license = acme({ quotas: [CENTURY], rules: [perToken({ aToken: 10 })] });
const running = (...licenses) => service({ STAGE: randomUUID() }, ...licenses);

test("npm start tells the story that the README shows", async () => {
  const { stdout, code } = await quota(JSON.parse(readFileSync("package.json")).scripts.start.split(" ").slice(2));
  expect(code).toBe(0);
  const shown = /```text\n(.*?)```/s
    .exec(readFileSync("README.md", "utf8"))[1]
    .split("\n")
    .filter((line) => line !== "…");
  expect(stdout.split("\n")).toEqual(expect.arrayContaining(shown));
  expect(stdout).toMatch(/What a webhook would be sent\n.* quota.blocked: .* token t-1 is blocked/s);
});

test("a step longer than a window loses none of its blocks", async () => {
  const args = ["simulate", "test/scenarios/intervals/catalog.json", "test/scenarios/intervals/events.jsonl", "--json"];
  const calls = async (step) =>
    JSON.parse((await quota([...args, "--step", step])).stdout).tms.map(({ token, status }) => [token, status]);
  expect(await calls("86400")).toEqual(await calls("1"));
});

test("DynamoDB Local does not outlive a kill -9 of the process that started it", async () => {
  const script = `const { startDynamoDbLocal } = await import("./dist/lib/local/dynamodb-local.js");
    console.log((await startDynamoDbLocal()).endpoint);`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", script]);
  const endpoint = String(await once(child.stdout, "data")).trim();
  child.kill("SIGKILL");
  await expect
    .poll(() =>
      fetch(endpoint).then(
        () => "answers",
        () => "gone",
      ),
    )
    .toBe("gone");
});

test("without Java, simulate says what to install", async () => {
  const result = await quota(["simulate", "docs/examples/catalog.yaml", "docs/examples/events.jsonl"], {
    env: { PATH: "" },
  });
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("needs Java 17") });
});

test.each([
  [["nonsense"], 2, "unknown command"],
  [["usage"], 2, "missing required argument"],
  [["simulate", "a", "b", "--until", "01/02/2027"], 2, "--until: must be a time"],
  [["status", "--url", "http://quota.invalid"], 2, "must start with https://"],
  [["adjust", "bot", "abc", "--id", "a", "--note", "n"], 2, "aToken: must be a number"],
  [["check", "bot", "--field", "client=other"], 2, "--field"],
  [["parked", "discard"], 2, "Name the rows"],
  [["status", "--url", "http://127.0.0.1:2"], 1, "Start `quota dev`"],
  [["validate", "missing.yaml"], 1, "Cannot read missing.yaml: no such file"],
  [["validate", "docs/examples/events.jsonl"], 1, "is not a catalog"],
  [["ingest", "docs/examples/catalog.yaml"], 1, "is not a usage log"],
  [["ingest", "-", "--dry-run"], 1, "standard input has no rows"],
  [["tokens", "import", "docs/examples/events.jsonl"], 1, "is not a list of TMS reports"],
])("quota %j exits with %i and names the cause", async (args, code, cause) => {
  expect(await quota(args)).toMatchObject({ code, stdout: "", stderr: expect.stringContaining(cause) });
});

test("every command has examples", () => {
  const leaves = (command) => (command.commands.length > 0 ? command.commands.flatMap(leaves) : [command]);
  for (const command of leaves(createProgram())) {
    const name = `${command.parent.parent ? `${command.parent.name()} ` : ""}${command.name()}`;
    const writeOut = vi.fn();
    command.configureOutput({ writeOut }).outputHelp();
    expect(writeOut.mock.calls.join("")).toContain(`  quota ${name}`);
  }
});

test("requests to AWS are signed for the API's region", async () => {
  const fetch = vi.spyOn(globalThis, "fetch").mockResolvedValue(new Response());
  onTestFinished(() => fetch.mockRestore());
  const url = "https://abc.execute-api.eu-west-1.invalid/health";
  await (await signedFetch(url))(url, { method: "GET" });
  expect(fetch.mock.calls[0][0].headers.get("authorization")).toMatch(
    /^AWS4-HMAC-SHA256 Credential=local\/\d+\/eu-west-1\/execute-api\//,
  );
});

describe("against quota dev", () => {
  test("dev shows each webhook, and sends it to an endpoint whose URL came on standard input", async () => {
    const [dev, endpoint] = [await running(license), await receiver()];
    const added = await quota(["--url", dev.url, "--json", "webhook", "add", "a", "-"], {
      input: `${endpoint.url}\r\n`,
    });
    await dev.run("block acme --token t --note n");
    await expect.poll(() => endpoint.requests).toHaveLength(1);
    const [{ body, headers }] = endpoint.requests;
    const message = new Webhook(JSON.parse(added.stdout).secret).verify(body, headers);
    expect(dev.deliveries).toContainEqual({ at: message.timestamp, receiver: "webhook", message });
  });

  test("an operator follows a token from its block to its lift, and ids cannot steer the terminal", async () => {
    const dev = await running(license);
    const token = "t\u001b[2J";
    await fetch(`${dev.url}/dev/events`, {
      method: "POST",
      body: JSON.stringify(event({ tokenId: token, aToken: 12 })),
    });
    await expect.poll(() => dev.deliveries.some(({ status }) => status === "BLOCKED")).toBe(true);
    const check = await dev.run(`check bot --token ${token}`);
    expect(check).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^Refused. Limit reached: token t\\u001b\[2J used 12 of 10.*token: \*.*TMS: /s),
    });
    const pages = await Promise.all(["usage acme", "blocks", "history acme", "status"].map((args) => dev.run(args)));
    expect(pages.map(({ stdout }) => stdout)).toEqual(
      [/█{20} 120%/, /12 of 10 aToken per quota/, /raised: token/, /middleware +on/].map((text) =>
        expect.stringMatching(text),
      ),
    );
    expect(pages.map(({ stdout, stderr }) => stdout + stderr).join()).not.toContain("\u001b");
    expect(await dev.run(`adjust bot -3 --id r --note refund --token ${token}`)).toMatchObject({
      code: 0,
      stdout: "Applied r.\n",
    });
    expect(await dev.run(`check bot --token ${token}`)).toMatchObject({ code: 0 });
  });

  test("an exported catalog applies with no change, and a claimed client is refused by its line", async () => {
    const dev = await running({ ...license, consumers: [{ id: "007", clients: ["bot", "a\u009b: #b"] }] });
    expect((await dev.run("apply -", (await dev.run("export")).stdout)).stdout).toMatch(
      /^acme: no change\n.*0 changed, 1 unchanged/s,
    );
    const refused = await dev.run("apply -", "licenses:\n  - id: other\n    consumers:\n      - id: bot\n");
    expect(refused).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(
        "standard input:4: licenses[0].consumers[0]: client bot is already claimed by license acme",
      ),
    });
  });

  test("a log counts the same however it was saved, and bad rows are reported by line", async () => {
    const dev = await running(license);
    const timestamp = iso(Date.now() - 1000).replace(/\.\d+/, "");
    const rows = [event({ timestamp, aToken: 2 }), event(), event({ timestamp, aToken: 3 })];
    const ingest = async (text, flags = "") => JSON.parse((await dev.run(`ingest - --json${flags}`, text)).stdout);
    expect(await ingest(jsonLines(rows), " --dry-run")).toMatchObject({
      missing: 2,
      byClient: [{ aToken: "5" }],
      first: iso(Date.parse(timestamp)),
    });
    expect(await ingest(jsonLines([event({ timestamp: "2119-01-01" })]), " --dry-run")).toMatchObject({
      inFuture: 1,
      last: "2119-01-01T00:00:00.000Z",
    });
    expect(await dev.used()).toBeUndefined();
    expect(await ingest(`\uFEFF\r\n${jsonLines(rows).replaceAll("\n", "\r\n\r\n")}`)).toMatchObject({
      counted: 2,
      rejected: { rows: [{ line: 4, detail: "timestamp: is required" }] },
    });
    expect(await ingest(JSON.stringify(rows, null, 1))).toMatchObject({
      duplicates: 2,
      rejected: { rows: [{ line: 8 }] },
    });
    expect((await dev.api.call("listParked")).items).toEqual([]);
  });

  test("a parked row is listed, shown without its prompt, replayed and discarded", async () => {
    const dev = await running(license);
    const row = JSON.stringify(event({ client: "desk", prompt: "private" }));
    await fetch(`${dev.url}/dev/events`, { method: "POST", body: `${row}\njunk` });
    const list = async () => JSON.parse((await dev.run("parked list --json")).stdout).items;
    await expect.poll(list).toHaveLength(2);
    const { id } = (await list()).find(({ reason }) => reason === "unknown-client");
    expect((await dev.run(`parked show ${id}`)).stdout).toMatch(/client +"desk".*prompt +\(hidden\)/s);
    expect((await dev.run(`parked show ${id} --reveal`)).stdout).toBe(row);
    expect(await dev.run(`parked discard ${id} typo`)).toMatchObject({ code: 1 });
    await dev.put({ ...license, consumers: [{ id: "desk" }] });
    expect((await dev.run("parked replay")).stdout).toBe("1 event counted, 0 counted before, 1 still parked.\n");
    expect((await dev.run("parked discard --reason malformed")).stdout).toBe("Discarded 1 row.\n");
    expect(dev.logs.join()).not.toContain("private");
  });

  test("a web page cannot call the unsigned API", async () => {
    expect(
      (await fetch(`${(await running()).url}/health`, { headers: { origin: "https://example.com" } })).status,
    ).toBe(403);
  });
});
