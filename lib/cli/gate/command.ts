import { homedir } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import { iso, SECOND_MS } from "../../base/time.ts";
import { configExchangeSettings, readSettings } from "../../platform/settings.ts";
import { brokerLink } from "../../sidecar/link.ts";
import { type Sidecar, startSidecar } from "../../sidecar/sidecar.ts";
import { option, portSchema, readAmqpUrl, wholeNumber } from "../arguments.ts";
import { transportTo } from "../connect.ts";
import { reportFailure } from "../failure.ts";
import type { GlobalOptions } from "../options.ts";
import { print, warn } from "../output.ts";
import { type InLineArguments, readInLineOptions } from "./in-line-options.ts";

interface GateOptions extends GlobalOptions, InLineArguments {
  port: string;
  host: string;
  denyStatus: string;
  replicas: string;
  metricsPort?: string;
  stopSeconds: string;
  spool?: string;
}

/** With a status below 400, a gateway could let the refused call through. */
const denyStatusSchema = z
  .string()
  .regex(/^[45]\d\d$/, "must be an HTTP status from 400 to 599")
  .transform(Number);
const notEmpty = z.string().min(1, "must not be empty");
const stopSecondsSchema = wholeNumber(0).refine((seconds) => seconds <= 3600, "must be at most 3600");

function defaultSpool(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "quota-from-queue", "spool");
}

export async function gate(options: GateOptions): Promise<void> {
  const stopSeconds = option("--stop-seconds", stopSecondsSchema, options.stopSeconds);
  const inLine = await readInLineOptions(options, { "--spool": options.spool });
  const sidecar = await startSidecar({
    port: option("--port", portSchema, options.port),
    metricsPort: option("--metrics-port", portSchema.optional(), options.metricsPort),
    host: option("--host", notEmpty, options.host),
    denyStatus: option("--deny-status", denyStatusSchema, options.denyStatus),
    replicas: option("--replicas", wholeNumber(1), options.replicas),
    inLine: inLine && { ...inLine, spool: option("--spool", notEmpty, options.spool ?? defaultSpool()) },
    transport: transportTo(options),
    link: brokerLink(readAmqpUrl(), readSettings(configExchangeSettings).CONFIG_EXCHANGE),
    log: logOfGate,
  });
  stopOnSignal(sidecar, stopSeconds * SECOND_MS);
  const { url, metricsUrl } = sidecar;
  const metrics = metricsUrl ? `, and its metrics at ${metricsUrl}` : "";
  print(
    options.json ? JSON.stringify({ url, metrics: metricsUrl }) : `The gate is at ${url}${metrics}. Ctrl-C stops it.`,
  );
}

export function logOfGate(line: string): void {
  warn(`${iso(Date.now())}  ${line}`);
}

/**
 * A second signal is ignored: npm passes on a Ctrl-C that the process has had already, and the calls are not charged
 * yet.
 */
export function stopOnSignal(sidecar: Sidecar, graceMs: number): void {
  void new Promise((resolve) => process.on("SIGINT", resolve).on("SIGTERM", resolve))
    .then(() => sidecar.stop(graceMs))
    .then(
      () => 0,
      (error) => reportFailure(error, false),
    )
    // Without this, a request to an API that hangs would keep the process alive for another minute.
    .then((code) => process.exit(code));
}
