import * as z from "zod";
import { faultsOf } from "../model/fields.ts";
import { describeFault, messageOf } from "../model/refusal.ts";

/** Throttling, a timeout, a conflict, a missing permission: the same work will succeed later. */
export class PassingFault extends Error {
  override readonly name = "PassingFault";
}

/** Stored state that we cannot read or write. Retrying cannot help. */
export class UnreadableState extends Error {
  override readonly name = "UnreadableState";
}

export function classified(cause: unknown): PassingFault | UnreadableState {
  const name = cause instanceof Error ? cause.name : "Error";
  const Fault = name === "ValidationException" ? UnreadableState : PassingFault;
  return new Fault(`DynamoDB: ${name}: ${messageOf(cause)}`, { cause });
}

/** Every item carries it as `f`. A change that earlier code could misread raises it. */
export const FORMAT = 1;

export type Item = Record<string, unknown>;

export function readItem<T extends z.ZodType>(schema: T, item: Item): z.output<T> {
  const place = `item ${JSON.stringify([item.pk, item.sk])}`;
  if (item.f !== FORMAT) throw new UnreadableState(`The ${place} has format ${item.f}; this release reads ${FORMAT}.`);
  const result = schema.safeParse(item);
  if (result.success) return result.data;
  throw new UnreadableState(`Cannot read ${place}: ${faultsOf(result.error).map(describeFault).join("; ")}`);
}

/** An attribute that holds JSON text. */
export function jsonText<T extends z.ZodType>(schema: T): z.ZodType<z.output<T>> {
  const parse = (text: unknown): unknown => {
    try {
      return JSON.parse(String(text));
    } catch {
      return undefined;
    }
  };
  return z.preprocess(parse, schema);
}
