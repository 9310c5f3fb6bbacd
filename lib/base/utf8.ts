// Node's decoder turns every byte that is not UTF-8 into U+FFFD, so two ids in another encoding become one.
// Here each such byte becomes a lone surrogate of its own, which no id may hold.

const SURROGATE_BASE = 0xdc00;
const HIGH_BIT = 0x80;
/** In Latin-1: what has the shape of one character, or else a single byte past ASCII. */
const SEQUENCE = /[\xC2-\xDF][\x80-\xBF]|[\xE0-\xEF][\x80-\xBF]{2}|[\xF0-\xF4][\x80-\xBF]{3}|[\x80-\xFF]/g;
const SURROGATE_OR_RUN = /(\p{Surrogate})|\P{Surrogate}{1,1000}/gu;

/** The text of these bytes, which is well-formed only if they are UTF-8. */
export function decodeText(bytes: Buffer): string {
  return textIfUtf8(bytes) ?? bytes.toString("latin1").replace(SEQUENCE, decodeSequence);
}

/** It imports nothing of Node's, because the console's page is bundled with this file. */
function textIfUtf8(bytes: Buffer): string | undefined {
  const text = bytes.toString();
  return !text.includes("\uFFFD") || Buffer.from(text).equals(bytes) ? text : undefined;
}

function decodeSequence(sequence: string): string {
  if (sequence.length === 1) return String.fromCharCode(SURROGATE_BASE + sequence.charCodeAt(0));
  const bytes = Buffer.from(sequence, "latin1");
  return textIfUtf8(bytes) ?? [...sequence].map(decodeSequence).join("");
}

/** The reverse of `decodeText`, so that a row can travel as a JSON string and keep its flaws. */
export function encodeText(text: string): Buffer {
  if (text.isWellFormed()) return Buffer.from(text);
  const toLatin1 = (run: string, surrogate: string | undefined): string =>
    surrogate ? String.fromCharCode((surrogate.charCodeAt(0) & 0xff) | HIGH_BIT) : Buffer.from(run).toString("latin1");
  return Buffer.from(text.replace(SURROGATE_OR_RUN, toLatin1), "latin1");
}

const MOST_BYTES_PER_UNIT = 3;

/** Whether text takes at most this many bytes. It needs no `Buffer`, because the console's page asks too. */
export function isWithinBytes(text: string, bytes: number): boolean {
  if (text.length > bytes) return false;
  return text.length * MOST_BYTES_PER_UNIT <= bytes || new TextEncoder().encode(text).length <= bytes;
}
