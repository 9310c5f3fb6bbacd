import { GATE_PORT } from "../options.ts";
import { collect, type QuotaCommand } from "./command.ts";

export function addGateCommand(quota: QuotaCommand): void {
  quota.commandsGroup("Beside a gateway:");
  const gate = quota
    .subcommand("gate", "Meter a gateway's calls in line, or only answer its questions, until stopped; needs AMQP_URL")
    .examples(
      "gate --upstream https://api.openai.com --prices prices.yaml",
      "gate",
      "gate --deny-status 403 --replicas 3",
    )
    .runs(() => import("../gate/command.ts"), "gate")
    .option("--port <port>", "the port to listen on; 0 takes a free one", String(GATE_PORT))
    .option("--host <host>", "the address to listen on; whoever reaches it may act as any client", "127.0.0.1")
    .option("--deny-status <status>", "the status of a refusal; 403 for nginx's auth_request", "429")
    .option("--replicas <n>", "how many gates share the calls, and so each throttle's rate", "1")
    .option("--metrics-port <port>", "serve Prometheus metrics on this port of the same host")
    .option("--stop-seconds <seconds>", "how long calls under way may go on after SIGTERM", "5");
  withInLineOptions(gate).option(
    "--spool <folder>",
    "where events wait for the broker (default: in the user's state folder)",
  );
}

export function withInLineOptions(command: QuotaCommand): QuotaCommand {
  return command
    .option("--upstream <url>", "forward calls to this model server, and charge each at its price")
    .option("--prices <file>", "prices that override the built-in ones")
    .option("--provider <id>", "whose built-in prices apply; litellm goes by each model's name (default: the path's)")
    .option("--pass <path>", "also forward this path, uncounted; * is any text; may be repeated", collect)
    .option("--no-reserve", "make no reservations, so calls at once can overshoot a limit");
}
