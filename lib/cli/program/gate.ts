import type { Command } from "commander";
import { define } from "./define.ts";

export function addGateCommand(quota: Command): void {
  quota.commandsGroup("Beside a gateway:");
  define(
    quota,
    ["gate", "Answer the questions of nginx, Caddy, Traefik or Envoy until stopped; needs AMQP_URL"],
    [() => import("../commands/gate.ts"), "gate"],
    "gate",
    "gate --deny-status 403 --replicas 3",
  )
    .option("--port <port>", "the port to listen on; 0 takes a free one", "7411")
    .option(
      "--host <host>",
      "the address to listen on; whoever reaches it may ask and reserve as any client",
      "127.0.0.1",
    )
    .option("--deny-status <status>", "the status of a refusal; 403 for nginx", "429")
    .option("--replicas <n>", "how many gates share the calls, and so each throttle's rate", "1");
}
