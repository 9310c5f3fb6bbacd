import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { BYTE_ORDER_MARK } from "../../base/json.ts";
import { openInput } from "../input.ts";
import { WHAT_TO_EXPORT } from "./kinds.ts";

/** A stream with a copy of its first bytes, from which its format is detected. */
export interface PeekedStream {
  /** The first bytes, decoded as Latin-1 so that each character is one byte. */
  start: string;
  /** The whole stream, including those first bytes. */
  bytes: Readable;
}

const PEEK_BYTES = 65_536;
const GZIP = "\x1F\x8B";

/** The first bytes of formats that we do not read, so that the error can name the format. */
const OTHER_FORMS: [magic: string, name: string][] = [
  ["PK\x03\x04", "a zip archive or a workbook (xlsx, ods)"],
  ["\xD0\xCF\x11\xE0", "an Excel workbook (xls)"],
  ["PAR1", "a Parquet file"],
  ["\x28\xB5\x2F\xFD", "compressed with zstd"],
  ["\xFD7zXZ", "compressed with xz"],
  ["BZh", "compressed with bzip2"],
  ["\x04\x22\x4D\x18", "compressed with LZ4"],
  ["\xFF\xFE", "UTF-16 text"],
  ["\xFE\xFF", "UTF-16 text"],
];
const TAR = { mark: "ustar", offset: 257 };

/** Says what is wrong with a log as a whole. The caller adds the file's name. */
export class UnreadableLog extends Error {}

/** Opens a log, unzips it if it is gzipped, and drops its byte-order mark. */
export async function openLog(file: string): Promise<PeekedStream> {
  const raw = await peek(await openInput(file));
  // The callback can ignore errors, because they are also thrown to whoever reads the unzipped stream.
  const { start, bytes } = raw.start.startsWith(GZIP) ? await peek(pipeline(raw.bytes, createGunzip(), () => {})) : raw;
  const isTar = start.startsWith(TAR.mark, TAR.offset) && start.includes("\0");
  const other = isTar ? "a tar archive" : OTHER_FORMS.find(([magic]) => start.startsWith(magic))?.[1];
  if (other) {
    bytes.destroy();
    throw new UnreadableLog(`it is ${other}. Export ${WHAT_TO_EXPORT}, gzipped or not.`);
  }
  return start.startsWith(BYTE_ORDER_MARK)
    ? peek(Readable.from(skipBytes(BYTE_ORDER_MARK.length, bytes)))
    : { start, bytes };
}

async function peek(source: Readable): Promise<PeekedStream> {
  const rest: AsyncIterableIterator<Buffer> = source[Symbol.asyncIterator]();
  const first: Buffer[] = [];
  for (let length = 0; length < PEEK_BYTES; ) {
    const { done, value } = await rest.next();
    if (done) break;
    first.push(value);
    length += value.length;
  }
  async function* all(): AsyncGenerator<Buffer> {
    yield* first;
    yield* rest;
  }
  const bytes = Readable.from(all()).once("close", () => source.destroy());
  return { start: Buffer.concat(first).toString("latin1"), bytes };
}

/** Yields a stream without its first `count` bytes. */
export async function* skipBytes(count: number, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let toSkip = count;
  for await (const chunk of chunks) {
    if (toSkip < chunk.length) yield chunk.subarray(toSkip);
    toSkip = Math.max(0, toSkip - chunk.length);
  }
}
