import { BOUNDS } from "../../base/bounds.ts";
import { unescaped } from "../../base/json.ts";

// The helpers in base/json.ts match a string with a regular expression, which a prompt of millions of escapes
// overflows.

export interface Member {
  name: string;
  /** Where the name's opening quote is. */
  start: number;
  /** Where the comma or brace after the value is. */
  end: number;
}

/**
 * The members of the JSON object that starts at `from`, with any repeats. The text may go on after the object. The
 * result is undefined if the object holds more than `BOUNDS.callValues` values, at any depth.
 */
export function membersAt(text: string, from: number): Member[] | undefined {
  const members: Member[] = [];
  let member: Member | undefined;
  let depth = 0;
  let values = 0;
  for (let at = from; at < text.length; at++) {
    const character = text[at];
    if ((character === "," || character === "{" || character === "[") && ++values > BOUNDS.callValues) return undefined;
    if (character === '"') {
      const start = at;
      at = closingQuote(text, start);
      member ??= { name: unescaped(text.slice(start + 1, at)), start, end: text.length };
    } else if (character === "{" || character === "[") depth++;
    else if (character === "}" || character === "]" || character === ",") {
      if (depth === 1 && member) {
        member.end = at;
        members.push(member);
        member = undefined;
      }
      if (character !== "," && --depth === 0) break;
    }
  }
  return members;
}

function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text[at - backslashes - 1] === "\\") backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}
