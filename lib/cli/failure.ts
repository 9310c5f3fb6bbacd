import { BOUNDS } from "../base/bounds.ts";
import { compareUtf8 } from "../base/collections.ts";
import { describeFault, type Fault, messageOf, Refusal } from "../base/refusal.ts";
import { ApiError } from "../contract/client.ts";
import type { Unreadable } from "../contract/lists.ts";
import { listFaults } from "../model/catalog/sizes.ts";
import { describeUnreadable } from "../present/left-out.ts";
import { WrongUsage } from "./options.ts";
import { printJson, warn } from "./output.ts";

/** A fault with its line. If `file` is absent, `FileFaults` fills in the name that it was given. */
export type LocatedFault = Fault & { file?: string; line: number };

export class FileFaults extends Error {
  /** Sorted by file and line. */
  readonly faults: LocatedFault[];

  constructor(name: string, faults: LocatedFault[]) {
    const count = faults.length > BOUNDS.faultsListed ? `more than ${BOUNDS.faultsListed}` : faults.length;
    super(`${name} has ${count} ${count === 1 ? "fault" : "faults"}.`);
    this.faults = listFaults(faults)
      .map((fault) => ({ ...fault, file: fault.file ?? name }))
      .sort((a, b) => compareUtf8(a.file, b.file) || a.line - b.line);
  }
}

/** Prints an error with its faults, and returns the exit code. */
export function reportFailure(error: unknown, json: boolean): number {
  const message = messageOf(error);
  const refusal = error instanceof ApiError ? error.problem : error instanceof Refusal ? error : undefined;
  // An invalid request's message already lists its faults, so they would be printed twice.
  const refused = refusal?.code === "invalid-request" ? [] : (refusal?.faults ?? []);
  const faults: Fault[] = error instanceof FileFaults ? error.faults : refused;
  for (const fault of faults) {
    const place = "file" in fault && "line" in fault ? `${fault.file}:${fault.line}: ` : "";
    warn(place + describeFault(fault));
  }
  for (const line of `error: ${message}`.split("\n")) warn(line);
  if (json) printJson({ error: { code: refusal?.code, message, faults } });
  return error instanceof WrongUsage ? 2 : 1;
}

/**
 * Names each license that a list left out as unreadable. It sets exit code 1, or a script would trust a partial list.
 */
export function reportLeftOut(unreadable: Unreadable[] = []): void {
  for (const each of unreadable) {
    warn(`error: ${describeUnreadable(each)}`);
    process.exitCode = 1;
  }
}
