import { Composer, CST, type Document, type ErrorCode, Lexer, LineCounter, Parser } from "yaml";
import { BOUNDS } from "../../base/bounds.ts";
import type { Fault } from "../../base/refusal.ts";
import { pastLimit, sizeFault } from "../../model/catalog/sizes.ts";
import { FileFaults, type LocatedFault } from "../failure.ts";

// The parser needs about a hundred times a text's size in memory, so a file is measured while it is parsed.

export const DEEPEST = 20;
export const TOO_DEEP = `it is nested more than the limit of ${DEEPEST} deep`;
const TOKENS_BETWEEN_CHECKS = 1000;

/** What a broken line may have been pasted with, for which the parser's own message names no cause. */
const PASTED: [sign: RegExp, cause: string][] = [
  [/^\s*```/, "this line is a Markdown fence. Delete it, and the one that closes it"],
  [/^\s*\/[/*]/, "a comment starts with #, and not with // or /*"],
  [/(^ *|[:-])\u00a0/, "this line has a no-break space (U+00A0) where a plain space belongs"],
];

export interface ParsedYaml {
  document: Document;
  repeatedKeys: LocatedFault[];
  lineAt(offset: number): number;
}

/** The one document of a catalog's text. Throws at the first error of syntax, and as soon as it is past a limit. */
export function parseBounded(name: string, text: string): ParsedYaml {
  const lines = new LineCounter();
  const lineAt = (offset: number): number => lines.linePos(offset).line;
  const at = (offset: number, message: string): LocatedFault => ({ path: [], line: lineAt(offset), message });
  const syntaxError = (offset: number, message: string): FileFaults => {
    const line = text.slice(lines.lineStarts[lineAt(offset) - 1], lines.lineStarts[lineAt(offset)]);
    return new FileFaults(name, [at(offset, PASTED.find(([sign]) => sign.test(line))?.[1] ?? message)]);
  };
  const repeatedKeys: LocatedFault[] = [];
  let broken: FileFaults | undefined;
  const composer = composerReportingTo((offset, code, message) => {
    if (code === "DUPLICATE_KEY") {
      if (repeatedKeys.length <= BOUNDS.faultsListed) repeatedKeys.push(at(offset, "this key appears twice"));
      return;
    }
    // After one error of syntax the others are mostly its echoes. The library reports our throw as one more.
    broken ??= syntaxError(offset, message);
    throw broken;
  });
  const [document, second] = composer.compose(boundedTokens(name, text, lines), true, text.length);
  if (!document) throw new Error(`${name} is empty.`);
  const [stray] = document.errors;
  if (stray) throw syntaxError(stray.pos[0], stray.message);
  if (second)
    throw new FileFaults(name, [at(second.range[0], "a second YAML document starts here, and a catalog is one")]);
  return { document, repeatedKeys, lineAt };
}

type Place = number | [start: number, ...rest: number[]] | { offset: number };

/** The library keeps an Error for each fault, gigabytes of them for a few MB of text, and has no option to stop. */
function composerReportingTo(report: (offset: number, code: ErrorCode, message: string) => void): Composer {
  const composer = new Composer({ stringKeys: true, schema: "core", resolveKnownTags: false });
  Reflect.set(composer, "onError", (place: Place, code: ErrorCode, message: string, isWarning?: boolean) => {
    if (isWarning) return;
    if (typeof place === "number") report(place, code, message);
    else report(Array.isArray(place) ? place[0] : place.offset, code, message);
  });
  return composer;
}

function* boundedTokens(name: string, text: string, lines: LineCounter): Generator<CST.Token> {
  const refusal = (fault: Fault, offset: number): Error =>
    new FileFaults(name, [{ ...fault, line: lines.linePos(offset).line }]);
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    if (lexeme.length > BOUNDS.catalogTokenCharacters) {
      const message = `a value or comment ${pastLimit(BOUNDS.catalogTokenCharacters, "characters")}; is a quote left open?`;
      throw refusal({ path: [], message }, parser.offset);
    }
    for (const token of parser.next(lexeme)) {
      yield token;
      if (token.type === "error") return yield* parser.end();
    }
    if (++count > BOUNDS.catalogFileTokens) throw tooLong(name, BOUNDS.catalogFileTokens, "YAML tokens");
    if (lines.lineStarts.length > BOUNDS.catalogFileLines) throw tooLong(name, BOUNDS.catalogFileLines, "lines");
    if (count % TOKENS_BETWEEN_CHECKS > 0) continue;
    const open = parser.stack.filter(CST.isCollection);
    if (open.length > DEEPEST + 1) throw new Error(`${name} cannot be read: ${TOO_DEEP}.`);
    const oversized = firstOversized(open);
    if (oversized) throw refusal(oversized.fault, oversized.offset);
  }
  yield* parser.end();
}

export function tooLong(name: string, most: number, what: string): Error {
  return new Error(
    `${name} ${pastLimit(most, what)}. Split its licenses among several files, and apply them in parts.`,
  );
}

type OpenCollection = CST.BlockMap | CST.BlockSequence | CST.FlowCollection;

/** `open` is the lists and maps that the parser is inside, outermost first. */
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
