import * as z from "zod";
import { BOUNDS } from "../base/bounds.ts";
import { compareUtf8, isRepeat } from "../base/collections.ts";
import { describeFault, type Fault, messageOf, Refusal } from "../base/refusal.ts";
import { ApiError } from "../contract/client.ts";
import { listFaults } from "../model/catalog/fault-list.ts";
import { printJson, warn } from "./output.ts";

export class WrongUsage extends Error {}

/** With no `file`, it is in the file that its `FileFaults` names. */
export type LocatedFault = Fault & { file?: string; line: number };

export class FileFaults extends Error {
  /** By file and line. */
  readonly faults: LocatedFault[];

  constructor(name: string, faults: LocatedFault[]) {
    const count = faults.length > BOUNDS.faultsListed ? `more than ${BOUNDS.faultsListed}` : faults.length;
    super(`${name} has ${count} ${count === 1 ? "fault" : "faults"}.`);
    this.faults = listFaults(faults)
      .map((fault) => ({ ...fault, file: fault.file ?? name }))
      .sort((a, b) => compareUtf8(a.file, b.file) || a.line - b.line);
  }
}

/** Reads an option's text, or ends the command as wrongly used. */
export function option<T extends z.ZodType>(name: string, schema: T, text: unknown): z.output<T> {
  const result = schema.safeParse(text);
  if (result.success) return result.data;
  throw new WrongUsage(`${name}: ${result.error.issues[0]?.message}`);
}

export function wholeNumber(least: number): z.ZodType<number> {
  const expected = `must be a whole number, ${least} or more`;
  return z.string().regex(/^\d+$/, expected).transform(Number).pipe(z.number(expected).min(least, expected));
}

export const portSchema = z.coerce.number("must be a number").int().min(0).max(65_535);

export function nameAndValue(name: string, text: string): [string, string] {
  const equals = text.indexOf("=");
  if (equals < 1) throw new WrongUsage(`${name}: must be name=value`);
  // Node has replaced such bytes before we see an argument.
  if (text.includes("\uFFFD"))
    warn(`${name}: if the value has bytes that are not UTF-8, they are lost here. Give its key's hash instead.`);
  return [text.slice(0, equals), text.slice(equals + 1)];
}

/** The values of an option that may be repeated, each time with another name. */
export function namedValues(name: string, texts: string[] = []): Record<string, string> {
  const pairs = texts.map((text) => nameAndValue(name, text));
  const names = new Set<string>();
  const repeat = pairs.find(([each]) => isRepeat(names, each));
  if (repeat) throw new WrongUsage(`${name}: names ${repeat[0]} twice`);
  return Object.fromEntries(pairs);
}

/** Returns the exit code. */
export function reportFailure(error: unknown, json: boolean): number {
  const source = error instanceof ApiError ? error.problem : error instanceof Refusal ? error : undefined;
  // An invalid request's message names its faults already.
  const faults =
    error instanceof FileFaults ? error.faults : (source?.code !== "invalid-request" && source?.faults) || [];
  for (const fault of faults) {
    warn(`${"file" in fault && "line" in fault ? `${fault.file}:${fault.line}: ` : ""}${describeFault(fault)}`);
  }
  for (const line of `error: ${messageOf(error)}`.split("\n")) warn(line);
  if (json) printJson({ error: { code: source?.code, message: messageOf(error), faults } });
  return error instanceof WrongUsage ? 2 : 1;
}
