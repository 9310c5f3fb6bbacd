import { pMapIterable } from "p-map";
import { boundSchema, type Calls } from "../../contract/calls.ts";
import { type CallView, metersOfCalls } from "../../model/calls/kept.ts";
import { compileLicense, type License } from "../../model/catalog/license.ts";
import { callColumns } from "../../present/calls.ts";
import type { Cell } from "../../present/csv.ts";
import { printable } from "../../present/printable.ts";
import { describeKeptCalls, sortedByAmount } from "../../present/report.ts";
import { amount, formatTime } from "../../present/words.ts";
import { namedValues, option, wholeNumber } from "../arguments.ts";
import { connect } from "../connect.ts";
import { type GlobalOptions, WrongUsage } from "../options.ts";
import { print, printCsvPages, printTable, warn, write } from "../output.ts";

interface CallsOptions extends GlobalOptions {
  from?: string;
  until?: string;
  consumer?: string;
  token?: string;
  nexus?: string;
  uuid?: string;
  field?: string[];
  top?: string;
  csv?: boolean;
}

/** A table is drawn whole, and nobody reads more. */
const MOST_IN_TABLE = 1000;

export async function calls(options: CallsOptions, id: string): Promise<void> {
  const { consumer, token, nexus, uuid, field } = options;
  const from = option("--from", boundSchema.optional(), options.from);
  const until = option("--until", boundSchema.optional(), options.until);
  if ((from ?? uuid) === undefined) throw new WrongUsage("Give --from, or --uuid.");
  const top = option("--top", wholeNumber(1).optional(), options.top);
  const params = { id, from, until, consumer, token, nexus, uuid, fields: field && namedValues("--field", field) };
  const api = connect(options);
  let completeFrom: Calls["completeFrom"];
  // This asks for the next page while one is being printed.
  const listed = pMapIterable(
    api.pages("listCalls", { params }),
    (page) => {
      completeFrom = page.completeFrom;
      return page.items;
    },
    { concurrency: 2 },
  );
  const pages = top === undefined ? listed : [await largest(listed, top)];
  if (options.csv) await writeCsv(pages, compileLicense(await api.call("getLicense", { params: { id } })));
  else if (options.json) await writeLines(pages);
  else await writeTable(pages, top ?? MOST_IN_TABLE);
  if (completeFrom) warn(`${describeKeptCalls(id, completeFrom)} Earlier ones are missing here.`);
}

type Pages = AsyncIterable<CallView[]> | CallView[][];

async function largest(pages: Pages, top: number): Promise<CallView[]> {
  let found: CallView[] = [];
  for await (const page of pages) found = sortedByAmount([...found, ...page], ({ aToken }) => aToken).slice(0, top);
  return found;
}

function writeCsv(pages: Pages, license: License): Promise<void> {
  const { header, cellsOf } = callColumns({ meters: metersOfCalls(license), keep: license.keep });
  async function* records(): AsyncGenerator<Cell[][]> {
    yield [header];
    for await (const page of pages) yield page.map(cellsOf);
  }
  return printCsvPages(records());
}

async function writeLines(pages: Pages): Promise<void> {
  for await (const page of pages) {
    const lines = page.map((call) => `${JSON.stringify(call)}\n`).join("");
    await write(printable(lines, "\n"));
  }
}

async function writeTable(pages: Pages, most: number): Promise<void> {
  let found: CallView[] = [];
  for await (const page of pages) {
    found = found.concat(page);
    if (found.length > most) break;
  }
  const rows = found
    .slice(0, most)
    .map(({ corrected, fields, ...call }) => [
      formatTime(call.timestamp),
      call.uuid,
      call.consumer,
      call.tokenId ?? "(none)",
      call.nexus ?? "(none)",
      amount(call.aToken),
      [
        ...Object.entries(fields).map(([name, value]) => `${name}=${value}`),
        ...(corrected ? [`(was ${amount(corrected.was)}: ${corrected.note})`] : []),
      ].join(" "),
    ]);
  printTable(["Time", "Uuid", "Consumer", "Token", "Nexus", "aToken>", ""], rows, "No calls.");
  if (found.length > most) print("There are more. Narrow the range, or give --top, --csv or --json.");
}
