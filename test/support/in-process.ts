import { vi } from "vitest";
import { reportFailure } from "../../lib/cli/failure.ts";
import { createProgram } from "../../lib/cli/program.ts";
import { serve } from "./serve.ts";

/** Runs a command in this process, which is far quicker than starting one. Only one may run at a time. */
export async function runHere(url: string, args: string | string[], onStdout = (_text: string) => {}) {
  const output = { stdout: "", stderr: "" };
  const spies = ["stdout", "stderr"].map((name) =>
    vi.spyOn(process[name], "write").mockImplementation((chunk) => {
      output[name] += chunk;
      if (name === "stdout") onStdout(output.stdout);
      return true;
    }),
  );
  const words = Array.isArray(args) ? args : args.split(" ");
  try {
    await createProgram().parseAsync(["--url", url, ...words], { from: "user" });
  } catch (error) {
    process.exitCode = reportFailure(error, false);
  }
  for (const spy of spies) spy.mockRestore();
  const code = process.exitCode ?? 0;
  process.exitCode = undefined;
  return { code, ...output };
}

/** An API that answers each path with these pages, or with what their promises give. */
export function scriptedApi(pagesByPath) {
  return serve(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://127.0.0.1");
    const [pages, index] = [pagesByPath[pathname], Number(searchParams.get("cursor"))];
    response.end(
      JSON.stringify({ next: index + 1 < pages.length ? String(index + 1) : null, ...(await pages[index]) }),
    );
  });
}

/** A table's lines, with one space between cells. */
export const linesOf = (text: string) =>
  text
    .trim()
    .split("\n")
    .map((line) => line.trim().replace(/ +/g, " "));
