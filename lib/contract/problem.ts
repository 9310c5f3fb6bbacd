import { STATUS_CODES } from "node:http";
import type { Fault } from "../base/refusal.ts";
import type { Problem } from "./views.ts";

const MOST_FAULTS = 5000;

export function problem(status: number, code: string, detail: string, faults: Fault[] = []): Response {
  const body: Problem = { type: "about:blank", title: STATUS_CODES[status] ?? "Error", status, code, detail };
  if (faults.length > 0) body.faults = faults.slice(0, MOST_FAULTS);
  return Response.json(body, { status, headers: { "content-type": "application/problem+json" } });
}
