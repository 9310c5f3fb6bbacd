import { isUtf8 } from "node:buffer";
import {
  Composer,
  CST,
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  type Scalar,
} from "yaml";
import { BOUNDS } from "../../base/bounds.ts";
import type { Fault } from "../../base/refusal.ts";
import { pastLimit, sizeFault } from "../../model/catalog/sizes.ts";
import { FileFaults, type LocatedFault } from "../failure.ts";

// The YAML parser needs about 100 times a file's size in memory, so limits are checked during parsing, not after it.

const DEEPEST = 20;
const TOO_DEEP = `it is nested more than the limit of ${DEEPEST} deep`;
const TOKENS_BETWEEN_CHECKS = 1000;

/** Common mistakes in pasted text. On a line with a syntax error, these replace the parser's unhelpful message. */
const PASTE_MISTAKES: [sign: RegExp, cause: string][] = [
  [/^\s*```/, "this line is a Markdown fence. Delete it, and the one that closes it"],
  [/^\s*\/[/*]/, "a comment starts with #, and not with // or /*"],
  [/(^ *|[:-])\u00a0/, "this line has a no-break space (U+00A0) where a plain space belongs"],
];

export function textOf(name: string, bytes: Buffer): string {
  if (!isUtf8(bytes)) throw new Error(`${name} is not UTF-8 text. Save it as UTF-8, or name a file of YAML or JSON.`);
  return new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");
}

export interface ParsedYaml {
  document: Document;
  repeatedKeys: LocatedFault[];
  lineAt(offset: number): number;
}

/**
 * Parses a catalog's text, which must be one document. Throws for its first syntax error, or a limit that it passes.
 */
export function parseBounded(name: string, text: string): ParsedYaml {
  const lines = new LineCounter();
  const lineAt = (offset: number): number => lines.linePos(offset).line;
  const at = (offset: number, message: string): LocatedFault => ({
    path: [],
    file: name,
    line: lineAt(offset),
    message,
  });
  const [document, second] = compose(boundedTokens(name, text, lines), text.length);
  if (!document) throw new Error(`${name} is empty.`);
  // Only the first syntax error is shown, because the later ones are mostly caused by it.
  const error = document.errors.find(({ code }) => code !== "DUPLICATE_KEY");
  if (error) {
    const [offset] = error.pos;
    const line = text.slice(lines.lineStarts[lineAt(offset) - 1], lines.lineStarts[lineAt(offset)]);
    throw new FileFaults(name, [at(offset, PASTE_MISTAKES.find(([sign]) => sign.test(line))?.[1] ?? error.message)]);
  }
  if (second)
    throw new FileFaults(name, [at(second.range[0], "a second YAML document starts here, and the file must be one")]);
  const repeats = document.errors.slice(0, BOUNDS.faultsListed + 1);
  return { document, lineAt, repeatedKeys: repeats.map(({ pos }) => at(pos[0], "this key appears twice")) };
}

/** The library keeps an Error for each fault. With stack traces, a few MB of bad text would need gigabytes. */
function compose(tokens: Iterable<CST.Token>, length: number): (Document.Parsed | undefined)[] {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    const composer = new Composer({ stringKeys: true, schema: "core", resolveKnownTags: false });
    const [first, second] = composer.compose(tokens, true, length);
    return [first, second];
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** Feeds the parser one token at a time, and checks the limits as it goes. */
function* boundedTokens(name: string, text: string, lines: LineCounter): Generator<CST.Token> {
  const refusal = (fault: Fault, offset: number): Error =>
    new FileFaults(name, [{ ...fault, line: lines.linePos(offset).line }]);
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  let count = 0;
  let previous = "";
  for (const lexeme of new Lexer().lex(text)) {
    if (lexeme.length > BOUNDS.catalogTokenCharacters) {
      const message = `a value or comment ${pastLimit(BOUNDS.catalogTokenCharacters, "characters")}; is a quote left open?`;
      throw refusal({ path: [], message }, parser.offset);
    }
    for (const token of parser.next(lexeme)) {
      yield token;
      if (token.type === "error") return yield* parser.end();
    }
    // One string can hold thousands of errors, which the limit on tokens would not bound, so reading stops here.
    if (previous !== CST.SCALAR && isBadlyQuoted(lexeme)) break;
    previous = lexeme;
    if (++count > BOUNDS.catalogFileTokens) throw tooLong(name, BOUNDS.catalogFileTokens, "YAML tokens");
    if (lines.lineStarts.length > BOUNDS.catalogFileLines) throw tooLong(name, BOUNDS.catalogFileLines, "lines");
    if (count % TOKENS_BETWEEN_CHECKS > 0) continue;
    const open = parser.stack.filter(CST.isCollection);
    if (open.length > DEEPEST + 1) throw unreadable(name, TOO_DEEP);
    const oversized = firstOversized(open);
    if (oversized) throw refusal(oversized.fault, oversized.offset);
  }
  yield* parser.end();
}

function isBadlyQuoted(source: string): boolean {
  let isBad = false;
  if (source.startsWith('"') && source.includes("\\"))
    CST.resolveAsScalar({ type: "double-quoted-scalar", source, offset: 0, indent: 0 }, true, () => {
      isBad = true;
    });
  return isBad;
}

function unreadable(name: string, why: string): Error {
  return new Error(`${name} cannot be read: ${why}.`);
}

export function tooLong(name: string, most: number, what: string): Error {
  return new Error(
    `${name} ${pastLimit(most, what)}. Split its licenses among several files, and apply them in parts.`,
  );
}

type OpenCollection = CST.BlockMap | CST.BlockSequence | CST.FlowCollection;

/**
 * Finds a list or map that already has too many entries. `open` has those that the parser is inside, outermost first.
 */
function firstOversized(open: OpenCollection[]): { fault: Fault; offset: number } | undefined {
  const path: Fault["path"] = [];
  for (const collection of open) {
    const isList =
      collection.type === "flow-collection" ? collection.start.source === "[" : collection.type === "block-seq";
    // The last item may turn out to be only a comment or a comma.
    const finished = collection.items.length - 1;
    const fault = sizeFault(isList ? "list" : "map", path, finished);
    if (fault) return { fault, offset: collection.offset };
    path.push(
      isList ? finished : (CST.resolveAsScalar(collection.items.at(-1)?.key, false, () => undefined)?.value ?? ""),
    );
  }
  return undefined;
}

/** This many characters of a string count as one value. Otherwise aliases could repeat a long string without limit. */
const CHARACTERS_IN_A_VALUE = 100;

interface Expanded {
  value: unknown;
  /** How many values `value` holds once its aliases are written out. */
  size: number;
  depth: number;
}

/**
 * Turns a document into plain arrays, objects and scalars, and throws if aliases make it too large or too deep.
 * The library's `toJS` searches the whole document for each alias, and would refuse a list that 1,000 rules share.
 */
export function plainValue(name: string, document: Document): unknown {
  const anchored = new Map<string, Expanded | "open">();
  let sizeOfAliases = 0;

  function expand(node: unknown): Expanded {
    if (isAlias(node)) return follow(node.source);
    const anchor = isNode(node) ? node.anchor : undefined;
    if (anchor) anchored.set(anchor, "open");
    const expanded = expandContent(node);
    if (expanded.depth > DEEPEST) throw unreadable(name, TOO_DEEP);
    if (anchor) anchored.set(anchor, expanded);
    return expanded;
  }

  function expandContent(node: unknown): Expanded {
    if (isSeq(node)) {
      const items = node.items.map(expand);
      return { ...measure(items), value: items.map(({ value }) => value) };
    }
    if (isMap(node)) {
      const pairs = node.items.map(({ key, value }): [Expanded, Expanded] => [expand(key), expand(value)]);
      const entries = pairs.map(([key, { value }]) => [String(key.value), value]);
      return { ...measure(pairs.flat()), value: Object.fromEntries(entries) };
    }
    const value = isScalar(node) ? asWritten(node) : null;
    return { value, size: 1 + String(value).length / CHARACTERS_IN_A_VALUE, depth: 0 };
  }

  function follow(anchor: string): Expanded {
    const target = anchored.get(anchor);
    if (!target)
      throw unreadable(name, `no anchor comes before the alias *${anchor}. To mean the text, put it in quotes`);
    if (target === "open") throw unreadable(name, TOO_DEEP);
    sizeOfAliases += target.size;
    if (sizeOfAliases > BOUNDS.catalogAliasValues)
      throw unreadable(name, `what its aliases expand to ${pastLimit(BOUNDS.catalogAliasValues, "values")}`);
    return target;
  }

  return expand(document.contents).value;
}

function measure(children: Expanded[]): Omit<Expanded, "value"> {
  return {
    size: children.reduce((sum, { size }) => sum + size, 1),
    depth: children.reduce((deepest, { depth }) => Math.max(deepest, depth + 1), 0),
  };
}

/** A number that JavaScript would alter, such as 007 or one of 18 digits, stays text, since it may be an id. */
function asWritten({ value, source }: Scalar): unknown {
  if (typeof value !== "number") return value;
  return String(value) === source && Math.abs(value) <= Number.MAX_SAFE_INTEGER ? value : source;
}

/** The offset in the text of the node at `path`. If the path leads nowhere, that of its last step that exists. */
export function offsetOf(document: Document, path: Fault["path"]): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const step of path) {
    if (isAlias(node)) break;
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === step) : undefined;
    node = isSeq(node) ? node.get(step, true) : pair?.value;
    const place = pair?.key ?? node;
    offset = (isNode(place) ? place.range?.[0] : undefined) ?? offset;
  }
  return offset;
}
