import { BOUNDS } from "../../base/bounds.ts";
import { type Fault, Refusal } from "../../base/refusal.ts";

const LONGEST_KEY = 100;
const LONGEST_MESSAGE = 1000;

function shortened(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}

/** The first faults, with long keys cut short. If there are more, one last fault says so, and no more are drawn. */
export function listFaults<T extends Fault>(faults: Iterable<T>): T[] {
  const listed: T[] = [];
  for (const fault of faults) {
    const path = fault.path.map((step) => (typeof step === "string" ? shortened(step, LONGEST_KEY) : step));
    if (listed.length === BOUNDS.faultsListed) {
      const message = `has a fault too, past the limit of ${BOUNDS.faultsListed} that are listed at once`;
      return [...listed, { ...fault, path, message }];
    }
    listed.push({ ...fault, path, message: shortened(fault.message, LONGEST_MESSAGE) });
  }
  return listed;
}

export function invalidLicense(faults: Fault[]): Refusal {
  return new Refusal("invalid-catalog", "The license has faults, and nothing was changed.", faults);
}
