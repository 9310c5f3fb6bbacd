import { type Command, CommanderError } from "commander";

/** Runs the command that `args` name, and sets the exit code. */
export async function run(program: Command, args: string[]): Promise<void> {
  // A reader such as `head` may close the pipe once it has seen enough.
  process.stdout.on("error", (error) => {
    if (!("code" in error) || error.code !== "EPIPE") throw error;
    process.exit();
  });
  // Otherwise the AWS SDK prints a notice about future Node versions on every run.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";

  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    const json = args.includes("--json");
    if (error instanceof CommanderError) {
      // Commander has already printed its message to standard error.
      process.exitCode = error.exitCode === 0 ? 0 : 2;
      if (json && error.exitCode !== 0) console.log(JSON.stringify({ error: { message: error.message, faults: [] } }));
    } else process.exitCode = (await import("./failure.ts")).reportFailure(error, json);
  }
}
