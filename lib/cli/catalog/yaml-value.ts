import { type Document, isAlias, isMap, isNode, isScalar, isSeq, type Scalar } from "yaml";
import { BOUNDS } from "../../base/bounds.ts";
import { pastLimit } from "../../model/catalog/sizes.ts";
import { DEEPEST, TOO_DEEP } from "./bounded-yaml.ts";

// The library's own `toJS` searches the whole document for each alias, and its limit on aliases would refuse
// a list of limits that a thousand rules share.

/** So that one long text, repeated by aliases, weighs what it takes to read. */
const CHARACTERS_IN_A_VALUE = 100;

interface Expanded {
  value: unknown;
  /** How many values it holds, and how deep, with its aliases written out. */
  size: number;
  depth: number;
}

/** A document as plain lists, maps and scalars. Throws if its aliases make it too large or too deep. */
export function plainValue(document: Document): unknown {
  const anchored = new Map<string, Expanded | "open">();
  let sizeOfAliases = 0;

  function expand(node: unknown): Expanded {
    if (isAlias(node)) return follow(node.source);
    const anchor = isNode(node) ? node.anchor : undefined;
    if (anchor) anchored.set(anchor, "open");
    const expanded = expandContent(node);
    if (expanded.depth > DEEPEST) throw new Error(TOO_DEEP);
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
    if (!target) throw new Error(`no anchor comes before the alias *${anchor}. To mean the text, put it in quotes`);
    if (target === "open") throw new Error(TOO_DEEP);
    sizeOfAliases += target.size;
    if (sizeOfAliases > BOUNDS.catalogAliasValues)
      throw new Error(`what its aliases expand to ${pastLimit(BOUNDS.catalogAliasValues, "values")}`);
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

/** A number that would not come back as written, such as 007 or one of 18 digits, stays text. */
function asWritten({ value, source }: Scalar): unknown {
  if (typeof value !== "number") return value;
  return String(value) === source && Math.abs(value) <= Number.MAX_SAFE_INTEGER ? value : source;
}
