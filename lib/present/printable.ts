/** Ids and notes come from others, and must not move the cursor, colour the screen or reverse a line. */
const UNPRINTABLE = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

export function printable(text: string, except = ""): string {
  return text.replace(UNPRINTABLE, (character) =>
    except.includes(character) ? character : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
