import { problem } from "../../contract/problem.ts";
import type { ConsoleProblem } from "../protocol.ts";

const STATUS: Record<ConsoleProblem, number> = {
  "wrong-secret": 401,
  "foreign-origin": 403,
  "not-passed-on": 404,
  credentials: 403,
  "read-only": 403,
  unreachable: 502,
};

export function refuse(code: ConsoleProblem, detail: string): Response {
  return problem(STATUS[code], code, detail);
}
