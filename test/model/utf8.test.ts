import { isUtf8 } from "node:buffer";
import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeText, encodeText } from "../../lib/base/utf8.ts";

test("any bytes survive as text, which is well-formed only if they are UTF-8", () => {
  const piece = fc.oneof(fc.string({ unit: "binary", maxLength: 2 }), fc.uint8Array({ maxLength: 3 }));
  const property = fc.property(fc.array(piece), (pieces) => {
    const bytes = Buffer.concat(pieces.map((each) => Buffer.from(each)));
    const text = decodeText(bytes);
    expect(text.isWellFormed()).toBe(isUtf8(bytes));
    expect(encodeText(text).toString("hex")).toBe(bytes.toString("hex"));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
