import { deflateRawSync, inflateRawSync } from "node:zlib";
import * as z from "zod";
import type { Line } from "../../model/usage/journal.ts";
import { billionthsSchema } from "../dynamo/items.ts";
import { UnreadableState } from "../faults.ts";

// A line is stored as a line of JSON, with its amounts as text in billionths.

const amounts = z.array(z.tuple([z.string(), billionthsSchema]));
const texts = z.record(z.string(), z.string());
const book = z.object({ name: z.string(), endsAt: z.number().optional() });
const linesSchema: z.ZodType<Line[]> = z.array(
  z.discriminatedUnion("kind", [
    z.object({
      kind: z.literal("use"),
      consumer: z.string(),
      token: z.string().optional(),
      nexus: z.string().optional(),
      groups: z.array(z.string()).optional(),
      day: z.string(),
      books: z.array(book),
      amounts,
      call: z
        .object({
          uuid: z.string(),
          at: z.number(),
          client: z.string(),
          masterToken: z.string().optional(),
          fields: texts.optional(),
          keys: z.array(z.tuple([z.string(), z.string()])).optional(),
        })
        .optional(),
      isAdjustment: z.literal(true).optional(),
    }),
    z.object({
      kind: z.literal("correction"),
      uuid: z.string(),
      at: z.number(),
      day: z.string(),
      segment: z.number(),
      amounts,
      tokenCounts: texts,
      corrected: z.object({ was: z.string(), note: z.string(), by: z.string(), at: z.number() }),
    }),
    z.object({ kind: z.literal("scope"), key: z.string(), book, amounts }),
    z.object({
      // The stored name of a line that says which consumer a token belongs to.
      kind: z.literal("home"),
      token: z.string(),
      consumer: z.string(),
      at: z.number(),
      arrivedAt: z.number(),
    }),
  ]),
);

/** Every cold reader parses up to 10,000 lines, which zod's generated code does faster. */
const compiledLines = z.compile(linesSchema);

export function encodeLine(line: Line): string {
  const stored =
    line.kind === "home" ? line : { ...line, amounts: line.amounts.map(([meter, amount]) => [meter, String(amount)]) };
  return `${JSON.stringify(stored)}\n`;
}

export function appendLines(deflated: Uint8Array | undefined, lines: Line[]): Uint8Array<ArrayBuffer> {
  return deflateRawSync(Buffer.concat([inflated(deflated), Buffer.from(lines.map(encodeLine).join(""))]));
}

function inflated(deflated: Uint8Array | undefined): Buffer {
  return deflated ? inflateRawSync(deflated) : Buffer.alloc(0);
}

export function decodeLines(license: string, deflated: Uint8Array | undefined): Line[] {
  try {
    const rows = inflated(deflated).toString().split("\n").slice(0, -1);
    return compiledLines.parse(rows.map((row) => JSON.parse(row)));
  } catch (cause) {
    throw new UnreadableState(`The journal of license ${license} cannot be read.`, { cause });
  }
}
