import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { stringify } from "csv-stringify/sync";
import fc from "fast-check";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { formatAmount } from "../../lib/base/amount.ts";
import { iso } from "../../lib/base/time.ts";
import { usageLog } from "../../lib/cli/logs/kinds.ts";
import { readLog } from "../../lib/cli/logs/log-file.ts";
import { eventReader, isRejection } from "../../lib/model/usage/event.ts";
import { scratchFolder } from "../support/scratch.ts";

const FIXTURES = "test/fixtures/logs";
const fixture = (name) => readFileSync(join(FIXTURES, name), "utf8");
const [csv, tsv, jsonl, clickHouse] = ["with-names.csv", "with-names.tsv", "clean.jsonl", "clickhouse-json.json"].map(
  fixture,
);
const objects = jsonl
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));
const THREE_EVENTS = [
  "00000000-0000-4000-a000-000000000001 bot - org/model 100 2027-01-05T10:00:01.250Z",
  "00000000-0000-4000-a000-000000000002 bot t1 org/model 200 2027-01-05T10:00:02.250Z",
  "00000000-0000-4000-a000-000000000003 bot t1 org/model 0.5 2027-01-05T10:00:03.250Z",
];

const folder = scratchFolder();
afterAll(folder.remove);
const kind = usageLog(async () => ({ licenses: [], timeField: "timestamp" }));
const readEvent = eventReader({ field: "timestamp", zone: "UTC", required: true });

async function rowsOf(content) {
  const rows = [];
  for await (const row of readLog(folder.save("log", content), kind)) rows.push(row);
  return rows;
}

async function eventsOf(content) {
  return (await rowsOf(content)).map(({ bytes, line, rejection }) => {
    const read = rejection ?? readEvent(bytes, Number.POSITIVE_INFINITY);
    if (isRejection(read)) return `line ${line}: ${read.detail}`;
    const { uuid, client, tokenId = "-", nexus, aToken, at } = read;
    return [uuid, client, tokenId, nexus, formatAmount(aToken), iso(at)].join(" ");
  });
}

test.each(readdirSync(FIXTURES).filter((name) => name !== "catalog.yaml"))(
  "%s holds the three events",
  async (name) => {
    expect(await eventsOf(readFileSync(join(FIXTURES, name)))).toEqual(THREE_EVENTS);
  },
);

test.each([
  ["gzipped CSV with a byte-order mark and CRLF", gzipSync(`\uFEFF${csv.replaceAll("\n", "\r\n")}`)],
  ["CSV with CR alone", csv.replaceAll("\n", "\r")],
  ["semicolons and a decimal comma", `sep=;\n${csv.replaceAll(",", ";").replace("0.5", "0,5")}`],
  ["a title, blank lines and empty rows", `Our "usage\nClient,Acme\n\n${csv.replaceAll("\n", "\n \n")},,,,,\n`],
  ["spaces after commas and an empty last column", csv.replaceAll(",", ", ").replaceAll("\n", ",\n")],
  ["an empty cell for no token", csv.replace("\\N", "")],
  ["quoted TSV", csv.replaceAll(",", "\t")],
  ["TSV with a quoted line break", tsv.replaceAll("250\n", '250\t"a\n\tb"\n').replace("\n", "\tprompt\n")],
  ["headers spelled otherwise", tsv.replace(/.*/, "UUID\tClient \tToken ID\tNEXUS\ta_token\tTimeStamp")],
  ["a row of types", tsv.replace("\n", "\nUUID\tString\tNullable(UUID)\tString\tFloat64\tDateTime64(3)\n")],
  ["dates with the day first", csv.replaceAll("2027-01-05", "05.01.2027")],
  ["ClickHouse's JSON on one line", JSON.stringify(JSON.parse(clickHouse))],
  ["indented objects, one after another", objects.map((each) => JSON.stringify(each, null, 2)).join("\n")],
  ["events with a field called data", objects.map((each) => JSON.stringify({ data: [{}], ...each })).join("\n")],
])("a log saved as %s holds the same", async (_, content) => expect(await eventsOf(content)).toEqual(THREE_EVENTS));

test("one indented event is a log", async () => {
  expect(await eventsOf(JSON.stringify(objects[0], null, 2))).toEqual(THREE_EVENTS.slice(0, 1));
});

test("a table's bad rows are named by line, and harm no other", async () => {
  const table = [
    "uuid;client;aToken;timestamp;prompt",
    '1;bot;1;2027-01-05;"two\r\nlines \xD0"',
    "\xE0;bot;1;2027-01-05;",
    "3;bot;1,500;2027-01-05;",
    "4;bot;1;01/02/2027;",
    "5;bot;1",
    "6;bot;1;2027-01-05;a;b",
    "\xD0\xA0;bot;1;2027-01-05;",
  ];
  expect(await eventsOf(Buffer.from(table.join("\r\n"), "latin1"))).toEqual([
    "1 bot -  1 2027-01-05T00:00:00.000Z",
    expect.stringMatching(/^line 4: uuid: .*UTF-8/),
    expect.stringMatching(/^line 5: aToken: .*no comma/),
    expect.stringMatching(/^line 6: timestamp: .*ambiguous/),
    "line 7: the header has 5 columns, and this row 3",
    "line 8: the header has 5 columns, and this row 6",
    "Р bot -  1 2027-01-05T00:00:00.000Z",
  ]);
});

test("a bad row of ClickHouse's JSON is named by its line", async () => {
  expect((await eventsOf(clickHouse.replace("200", "-1")))[1]).toMatch(/^line 37: aToken/);
});

test("any id comes back from CSV and from ClickHouse's TSV", async () => {
  const id = fc
    .array(fc.constantFrom(..."a,;\"'\\\t\r\n Nяà\uFFFD😀"), { maxLength: 8 })
    .map((characters) => `${characters.join("").trim()}.`);
  const ids = fc.sample(id, { seed: 1, numRuns: 5000 });
  const escapes = { "\t": "\\t", "\n": "\\n", "\r": "\\r", "\\": "\\\\", "'": "\\'" };
  const escaped = (text) => text.replace(/[\t\n\r\\']/g, (character) => escapes[character]);
  const table = [["uuid", "client", "aToken"], ...ids.map((uuid) => [uuid, "bot", "1"])];
  const asTsv = table.map((cells) => cells.map(escaped).join("\t")).join("\n");
  for (const content of [stringify(table, { quoted: true }), asTsv]) {
    expect((await rowsOf(content)).map(({ bytes }) => JSON.parse(bytes).uuid)).toEqual(ids);
  }
});

test.each([
  ["a workbook", "PK\x03\x04rest", /workbook.*Export JSON Lines/],
  ["Parquet", "PAR1rest", /Parquet.*Export JSON Lines/],
  ["UTF-16", Buffer.from(`\uFEFF${csv}`, "utf16le"), /UTF-16.*Export .*UTF-8/],
  ["a tar archive", gzipSync(`${"log.csv".padEnd(257, "\0")}ustar`), /tar archive.*Export/],
  ["a table with no header", csv.replace(/.*\n/, ""), /is not a usage log. Export .*with a header/],
  ["a table with no client", csv.replace("client", "who"), /line 1, has no column client/],
  ["a table with two tokens", csv.replace('"tokenId","nexus"', "tokenid,TOKENID"), /columns 3 and 4 both name tokenId/],
  ["a quote that never closes", `${csv}"secret,bot\n`, /^(?!.*secret).*line 5 has a quote/],
  ["gzip that is cut off", gzipSync(jsonl).subarray(0, 60), /gzip is cut off/],
  ["a failed export", clickHouse.replace('"rows": 3', '"exception": "Code: 241"'), /ended it with an exception/],
])("%s is refused with its cause", (_, content, cause) => expect(rowsOf(content)).rejects.toThrow(cause));

const [first, second] = objects.map((each) => JSON.stringify(each));

test.each([
  ["an array, after a row", `[\n${first},\n${second}\n`],
  ["an array, after a comma", `[\r\n${first},\r\n`],
  ["an array on one line", `[${first},${second}`],
  ["the last of several arrays", `[${first}]\n[${second},\n\n`],
  ["ClickHouse's JSON", clickHouse.slice(0, clickHouse.lastIndexOf("{", clickHouse.indexOf("0003")))],
  ["ClickHouse's JSON on one line", `{"meta":[],"data":[${first}`],
])("a file that ends between two rows of %s is refused", async (_, content) => {
  await expect(rowsOf(content)).rejects.toThrow(/cut off.*Export it again/);
});

test.each([
  ["lines", "", jsonl],
  ["a table", csv, csv.replace(/.*\n/, "")],
])("%s with no end can be read, plain or gzipped", async (_, start, more) => {
  for (const pack of [Buffer.from, gzipSync]) {
    function* endless() {
      yield pack(start);
      for (;;) yield pack(more.repeat(100));
    }
    const input = Readable.from(endless());
    const stdin = vi.spyOn(process, "stdin", "get").mockReturnValue(input);
    onTestFinished(() => stdin.mockRestore());
    for await (const { line } of readLog("-", kind)) if (line > 3000) break;
    await expect.poll(() => input.destroyed).toBe(true);
  }
});

test("input that fails midway fails the reading", async () => {
  for (const start of [jsonl.repeat(500), csv + csv.replace(/.*\n/, "").repeat(500)]) {
    const cut = gzipSync(start, { level: 0 }).subarray(0, -100);
    await expect(rowsOf(cut)).rejects.toThrow("gzip is cut off");
  }
});

test("between semicolons, a point that may separate thousands is refused", async () => {
  const rows = ["7.000", "7.0000", "0.125"].map((amount, n) => `${n};bot;${amount};2027-01-05`);
  expect(await eventsOf(["uuid;client;aToken;timestamp", ...rows].join("\n"))).toEqual([
    expect.stringMatching(/^line 2: aToken: its point may separate thousands/),
    expect.stringMatching(/^1 bot - {2}7 /),
    expect.stringMatching(/^2 bot - {2}0.125 /),
  ]);
});
