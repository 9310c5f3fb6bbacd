// `JSON.parse` is used because it is fast and no nesting is too deep for it. This file adds the two things that it
// lacks: keeping long numbers exact, and finding the original bytes of each row or member.

const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"`;
const MAY_HOLD_LONG_NUMBER = /\d[\d.]{15}/;
const STRING_OR_NUMBER = new RegExp(String.raw`${STRING}|-?\d[\d.eE+-]*`, "g");
// A string that is cut off runs to the end of the text.
const STRING_OR_STRUCTURE = new RegExp(String.raw`${STRING}?|[[\]{},]`, "gs");
const KEY = /^"([^"]*)"\s*:\s*/;
/** As it reads in Latin-1. */
export const BYTE_ORDER_MARK = "\xEF\xBB\xBF";
const BLANK = " \t\r\n";

/**
 * Parses JSON, or returns undefined if the text is not JSON. A number that a double might round is returned as text.
 */
export function parseJson(text: string): unknown {
  try {
    const value: unknown = JSON.parse(text);
    if (!MAY_HOLD_LONG_NUMBER.test(text)) return value;
    const quoteLong = (token: string): string =>
      token[0] !== '"' && MAY_HOLD_LONG_NUMBER.test(token) ? `"${token}"` : token;
    return JSON.parse(text.replace(STRING_OR_NUMBER, quoteLong));
  } catch {
    return undefined;
  }
}

type Range = [start: number, end: number];

/**
 * Splits a message into rows. It may hold one JSON value, an array of them, or one of either on each line. No bytes are
 * copied.
 */
export function* splitRows(message: Buffer): Generator<Buffer> {
  // In Latin-1 an index is a byte offset, and JSON's structure is all ASCII.
  const text = message.toString("latin1");
  const whole = trimmed(text, [0, text.length]);
  for (const document of isOneDocument(text.slice(...whole)) ? [whole] : lines(text)) {
    for (const row of elements(text, document)?.found ?? [document]) {
      if (row[0] < row[1]) yield message.subarray(...row);
    }
  }
}

function isOneDocument(text: string): boolean {
  if (!text.includes("\n") || parseJson(text) !== undefined) return true;
  if (elements(text, [0, text.length])?.isClosed) return true;
  // If no line looks like a row, the text is one broken document, and splitting it would only make many useless rows.
  return !/^(\xEF\xBB\xBF)?[ \t]*(\{.*\},?|\[[ \t]*\{.*)[ \t]*$/m.test(text);
}

/**
 * Finds each line. The text may be a broken array with a row on each line, so lone brackets and trailing commas are
 * dropped.
 */
function* lines(text: string): Generator<Range> {
  for (const { 0: line, index } of text.matchAll(/[^\r\n]+/g)) {
    const [start, end] = trimmed(text, [index, index + line.length]);
    if (end - start !== 1 || !"[]".includes(text.charAt(start)))
      yield [start, text.endsWith("},", end) ? end - 1 : end];
  }
}

/** Finds the elements of an array, even invalid ones. Returns undefined if the range is not a single array. */
function elements(text: string, [start, end]: Range): { found: Range[]; isClosed: boolean } | undefined {
  if (text[start] !== "[") return undefined;
  const found: Range[] = [];
  let depth = 0;
  let from = start + 1;
  for (const { 0: token, index } of text.slice(start, end).matchAll(STRING_OR_STRUCTURE)) {
    if (token === "[" || token === "{") depth++;
    if (token === "]" || token === "}") depth--;
    if (depth > 1 || (depth === 1 && token !== ",")) continue;
    found.push(trimmed(text, [from, start + index]));
    from = start + index + 1;
    if (depth === 0) return from === end ? { found, isClosed: true } : undefined;
  }
  return found.length > 0 ? { found: [...found, trimmed(text, [from, end])], isClosed: false } : undefined;
}

/** The bytes of each value of an object, by its key. If the object is cut off, its last value runs to the end. */
export function membersOf(object: Buffer): Map<string, Buffer> {
  const text = object.toString("latin1");
  const [start, end] = trimmed(text, [0, text.length]);
  // With brackets for its braces, an object is an array of `"key": value`.
  const asArray = text[start] === "{" ? `[${text.slice(start + 1, end)}` : "";
  const members = new Map<string, Buffer>();
  for (const [from, until] of elements(asArray, [0, asArray.length])?.found ?? []) {
    const [prefix, key] = KEY.exec(asArray.slice(from, until)) ?? [];
    if (prefix && key) members.set(key, object.subarray(start + from + prefix.length, start + until));
  }
  return members;
}

const NAME = new RegExp(String.raw`^(${STRING})\s*:`, "s");
const NAME_OR_STRING = new RegExp(String.raw`(${STRING})(\s*:)?`, "gs");

/**
 * Removes a field from a valid JSON object, both under its exact name and as a dotted path. Other members keep their
 * bytes.
 */
export function withoutField(object: Buffer, field: string): Buffer {
  const without = (text: string, [first, ...rest]: string[]): string => {
    const inner = text.trim();
    if (!inner.startsWith("{")) return text;
    const asArray = `[${inner.slice(1)}`;
    const members = (elements(asArray, [0, asArray.length])?.found ?? []).flatMap((range) => {
      const member = asArray.slice(...range);
      const [prefix = "", name = "null"] = NAME.exec(member) ?? [];
      if (parseJson(Buffer.from(name, "latin1").toString()) !== first) return member;
      return rest.length === 0 ? [] : prefix + without(member.slice(prefix.length), rest);
    });
    return `{${members.join()}}`;
  };
  return Buffer.from([[field], field.split(".")].reduce(without, object.toString("latin1")), "latin1");
}

/** Lists the string values in valid JSON, leaving out the names of members. */
export function stringsIn(text: string): string[] {
  return [...text.matchAll(NAME_OR_STRING)].flatMap(([, string = "", colon]) =>
    colon ? [] : unescaped(string.slice(1, -1)),
  );
}

/** Replaces each JSON escape with the character that it stands for. The text need not be JSON. */
export function unescaped(text: string): string {
  return text.replace(/\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g, (sequence) => String(JSON.parse(`"${sequence}"`)));
}

function trimmed(text: string, [start, end]: Range): Range {
  let from = text.startsWith(BYTE_ORDER_MARK, start) ? start + BYTE_ORDER_MARK.length : start;
  let until = end;
  while (from < until && BLANK.includes(text.charAt(from))) from++;
  while (until > from && BLANK.includes(text.charAt(until - 1))) until--;
  return [from, until];
}
