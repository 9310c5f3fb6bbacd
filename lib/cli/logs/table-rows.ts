import { pipeline, type Readable } from "node:stream";
import { CsvError, type InfoField, parse } from "csv-parse";
import { parse as parseSync } from "csv-parse/sync";
import type { Rejection } from "../../model/usage/event.ts";
import { skipBytes, UnreadableLog } from "./bytes.ts";
import type { LogKind, LogRow } from "./kinds.ts";

/**
 * No row that can be counted is this large. Without a limit, an unclosed quote would read the whole file into memory.
 */
const LARGEST_ROW_BYTES = 20_000_000;
const NULL = "\\N";
const LINE_BREAK = /\r\n|\r|\n/g;
const TSV_ESCAPE = /\\([bfnrt0'\\])/g;
const TSV_ESCAPED: Record<string, string> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", 0: "\0" };
/** Matches 0,5 but not 1,500, whose comma may separate thousands. */
const DECIMAL_COMMA = /^(?![1-9]\d{0,2},\d{3}$)(\d+),(\d+)$/;
/** Matches 1.500. A spreadsheet that separates cells with semicolons may mean 1500 by that. */
const THOUSANDS_POINT = /^[1-9]\d{0,2}\.\d{3}$/;
/** The mark that our CSV puts before text that starts like a formula. It is no part of an id such as `-x7`. */
const FORMULA_MARK = /^'(?=[-=+@\t\r－＝＋＠])/;
/** ClickHouse's `WithNamesAndTypes` formats have a row of types under the header. This matches its uuid cell. */
const TYPE_OF_ID = /^(\w+\()*(UUID|String|FixedString\(\d+\)|U?Int\d+)\)*$/;

type Cell = string | null;

/** Yields each row of CSV or TSV as a JSON object. It holds only the fields that we read, under our own names. */
export async function* tableRows(bytes: Readable, header: Header, kind: LogKind): AsyncGenerator<LogRow> {
  const missing = missingColumns(header.titles, kind.required);
  if (missing.length > 0) throw new UnreadableLog(`its header, in line ${header.line}, has no column ${missing[0]}.`);
  const { names, amounts } = await kind.otherFields();
  const columns = columnsOf(header, [...kind.required, ...names]);
  if (kind.refusesOtherColumns) refuseOtherColumns(header, columns);
  const amountFields = new Set(header.delimiter === "," ? [] : amounts);
  const width = header.titles.findLastIndex((title) => title !== "") + 1;
  const cellOf = (cells: Cell[], field: string): Cell => cells[columns.get(field) ?? -1] ?? null;
  const fieldValue = (cells: Cell[], field: string): Cell => {
    const cell = cellOf(cells, field);
    if (cell && amountFields.has(field)) return cell.replace(DECIMAL_COMMA, "$1.$2");
    return cell && kind.mayBeOurCsv ? cell.replace(FORMULA_MARK, "") : cell;
  };
  const mayHavePoints = header.delimiter === ";" ? [...amountFields] : [];
  const rejectionOf = (cells: Cell[]): Rejection | undefined => {
    if (cells.length < width || cells.slice(width).some((cell) => cell !== null))
      return { reason: "malformed", detail: `the header has ${width} columns, and this row ${cells.length}` };
    const field = mayHavePoints.find((each) => THOUSANDS_POINT.test(cellOf(cells, each) ?? ""));
    if (field === undefined) return undefined;
    const advice = "write it with no mark between thousands, or add a 0 to its fraction";
    return { reason: "invalid", detail: `${field}: its point may separate thousands, so ${advice}` };
  };
  const isTypes = (cells: Cell[]): boolean => TYPE_OF_ID.test(cellOf(cells, "uuid") ?? "");
  for await (const { cells, line } of records(bytes, header)) {
    if (cells.every((cell) => cell === null) || (line === header.line + 1 && isTypes(cells))) continue;
    const rejection = rejectionOf(cells);
    if (rejection) {
      yield { bytes: Buffer.from(`line ${line}: ${rejection.detail}`), line, rejection };
      continue;
    }
    const fields = [...columns.keys()].map((field) => [field, fieldValue(cells, field)]);
    yield { bytes: Buffer.from(JSON.stringify(Object.fromEntries(fields))), line };
  }
}

function refuseOtherColumns({ titles, line }: Header, columns: Map<string, number>): void {
  const known = new Set(columns.values());
  const other = titles.find((title, column) => title !== "" && !known.has(column));
  if (other) throw new UnreadableLog(`its header, in line ${line}, has the unknown column ${other}.`);
}

async function* records(bytes: Readable, header: Header): AsyncGenerator<{ cells: Cell[]; line: number }> {
  const { delimiter, isEscaped } = header;
  // Lines are counted here, because the parser counts a CRLF inside quotes as two lines.
  let line = header.line + 1;
  let breaksInCells = 0;
  const linesOfRecords: number[] = [];
  const parser = parse({
    delimiter,
    record_delimiter: ["\r\n", "\n", "\r"],
    quote: isEscaped ? null : '"',
    ltrim: true,
    relax_column_count: true,
    max_record_size: LARGEST_ROW_BYTES,
    cast(raw: string, { quoting }: InfoField): Cell {
      breaksInCells += raw.match(LINE_BREAK)?.length ?? 0;
      const text = quoting ? raw : raw.trim();
      if (text === "" || text === NULL) return null;
      return isEscaped ? text.replace(TSV_ESCAPE, (_, letter: string) => TSV_ESCAPED[letter] ?? letter) : text;
    },
    on_record(cells) {
      linesOfRecords.push(line);
      line += 1 + breaksInCells;
      breaksInCells = 0;
      return cells;
    },
  });
  try {
    for await (const cells of pipeline(skipBytes(header.end, bytes), parser, () => {})) {
      yield { cells, line: linesOfRecords.shift() ?? line };
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    // The parser's message may quote a prompt, so it is not shown. Reading stops, as the next row's start is unknown.
    throw new UnreadableLog(
      `the row in line ${line} has a quote that is stray or never closed, or is over ${LARGEST_ROW_BYTES} bytes. Put a cell that holds a quote between quotes, and double its own.`,
    );
  }
}

export interface Header {
  line: number;
  /** The offset in the file of the first byte after the header's line. */
  end: number;
  delimiter: string;
  /** True for ClickHouse's TSV, which escapes with backslashes and gives quotes no special meaning. */
  isEscaped: boolean;
  titles: string[];
}

const DELIMITERS = [",", "\t", ";", "|"];
const LINE = /([^\r\n]*)(\r\n|\r|\n|$)/g;
const STARTS_JSON = /^\s*(\{|\[\s*([{[]|$))/;
const MOST_LINES_ABOVE = 50;

/** `Token ID`, `token_id` and `TOKENID` are all `tokenId`. */
function looseName(name: string): string {
  return name.toLowerCase().replace(/[\s_-]/g, "");
}

/** The header is the first line that names two required columns, as a title may come before it. JSON has no header. */
export function findHeader(start: string, required: string[]): Header | undefined {
  let line = 0;
  for (const { 0: whole, 1: bytes = "", index } of start.matchAll(LINE)) {
    if (++line > MOST_LINES_ABOVE || STARTS_JSON.test(bytes)) return undefined;
    const text = Buffer.from(bytes, "latin1").toString();
    for (const delimiter of DELIMITERS) {
      const titles = titlesOf(text, delimiter);
      if (required.length - missingColumns(titles, required).length < 2) continue;
      const end = index + whole.length;
      const isEscaped = delimiter === "\t" && !text.includes('"') && !needsQuotes(start.slice(end), titles.length);
      return { line, end, delimiter, isEscaped, titles };
    }
  }
  return undefined;
}

/** Detects a spreadsheet's TSV, which quotes cells that hold tabs or line breaks, by its lines of the wrong width. */
function needsQuotes(tsv: string, width: number): boolean {
  const wholeLines = tsv.split(/[\r\n]+/).slice(0, -1);
  const rows = wholeLines.map((line) => line.split("\t"));
  return rows.some((cells) => cells.length !== width) && rows.flat().some((cell) => cell.startsWith('"'));
}

function titlesOf(line: string, delimiter: string): string[] {
  const [titles = []] = parseSync(line, { delimiter, trim: true, skip_records_with_error: true });
  return titles.map((title) => title.trim());
}

function missingColumns(titles: string[], required: string[]): string[] {
  const present = new Set(titles.map(looseName));
  return required.filter((name) => !present.has(looseName(name)));
}

/**
 * Maps each field to its column's index. An exact title wins over a loose match, and two equal matches are an error.
 */
function columnsOf({ titles, line }: Header, fields: string[]): Map<string, number> {
  const columns = new Map<string, number>();
  for (const field of new Set(fields)) {
    const alike = [...titles.keys()].filter((column) => looseName(titles[column] ?? "") === looseName(field));
    const exact = alike.filter((column) => titles[column] === field);
    const [column, rival] = exact.length > 0 ? exact : alike;
    if (column === undefined) continue;
    if (rival !== undefined) {
      throw new UnreadableLog(`in line ${line}, columns ${column + 1} and ${rival + 1} both name ${field}. Keep one.`);
    }
    columns.set(field, column);
  }
  return columns;
}
