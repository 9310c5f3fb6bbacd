#!/usr/bin/env node
import { CommanderError } from "commander";
import { createProgram } from "./program.ts";

// A reader such as `head` may close the pipe once it has seen enough.
process.stdout.on("error", (error) => {
  if (!("code" in error) || error.code !== "EPIPE") throw error;
  process.exit();
});
// Leaving by `exit` also ends the DynamoDB Local that we started.
process
  .once("SIGINT", () => process.exit(130))
  .once("SIGTERM", () => process.exit(143))
  .once("SIGHUP", () => process.exit(129));
// The SDK's notice about future Node versions is for us, not for every run's output.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";

const program = createProgram();
try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else {
    const { reportFailure } = await import("./failure.ts");
    process.exitCode = reportFailure(error, program.opts().json === true);
  }
}
