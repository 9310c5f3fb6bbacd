import { request } from "node:http";
import { onTestFinished, vi } from "vitest";
import { serve } from "./serve.ts";

/** Long enough for the caller to have read the headers, and to be waiting for the body. */
const HEADERS_READ_MS = 200;

/** Deadlines pass when the test says so, not by the clock. A call that has none waits for ever. */
export function manualDeadlines() {
  const pending = [];
  const spy = vi.spyOn(AbortSignal, "timeout").mockImplementation(() => {
    pending.push(new AbortController());
    return pending.at(-1).signal;
  });
  onTestFinished(() => spy.mockRestore());
  const passAll = () => {
    for (const deadline of pending.splice(0)) deadline.abort(new DOMException("Timed out", "TimeoutError"));
  };
  return { passSoon: () => setTimeout(passAll, HEADERS_READ_MS) };
}

/**
 * Passes calls on to `target`. When `stalls` says so of an operation, its reply stops after the headers and one byte,
 * and the caller's deadline passes.
 */
export function stallingProxy(target: string, stalls: (operation: string) => boolean) {
  const deadlines = manualDeadlines();
  return serve((incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const forwarded = request(target + url, { method, headers }, (answer) => {
      outgoing.writeHead(answer.statusCode, answer.headers);
      if (!stalls(String(headers["x-amz-target"]).split(".").at(-1))) return answer.pipe(outgoing);
      answer.resume();
      outgoing.write("{", deadlines.passSoon);
    });
    incoming.pipe(forwarded);
  });
}
