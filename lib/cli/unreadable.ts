import { describeUnreadable, type LeftOut } from "../present/left-out.ts";
import { warn } from "./output.ts";

/** Names each, and fails the command: its result is not whole. */
export function reportLeftOut({ unreadable = [] }: LeftOut): void {
  for (const each of unreadable) {
    warn(`error: ${describeUnreadable(each)}`);
    process.exitCode = 1;
  }
}
