import type { QuotaCommand } from "./command.ts";

export function addGateCommand(quota: QuotaCommand): void {
  quota.commandsGroup("Beside a gateway:");
  quota
    .subcommand("gate", "Answer the questions of nginx, Caddy, Traefik or Envoy until stopped; needs AMQP_URL")
    .examples("gate", "gate --deny-status 403 --replicas 3")
    .runs(() => import("../commands/gate.ts"), "gate")
    .option("--port <port>", "the port to listen on; 0 takes a free one", "7411")
    .option(
      "--host <host>",
      "the address to listen on; whoever reaches it may ask and reserve as any client",
      "127.0.0.1",
    )
    .option("--deny-status <status>", "the status of a refusal; 403 for nginx", "429")
    .option("--replicas <n>", "how many gates share the calls, and so each throttle's rate", "1");
}
