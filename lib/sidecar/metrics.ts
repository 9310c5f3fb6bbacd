import { createServer, type Server } from "node:http";
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { SECOND_MS } from "../base/time.ts";
import type { Charge } from "./in-line/charge.ts";

/** The fields of `/health` that are also gauges. One that is null or absent gives no sample. */
const GAUGES = {
  ready: ["ready", "1 once the gate has had a snapshot"],
  snapshotAgeSeconds: ["snapshot_age_seconds", "The time since the last snapshot"],
  listening: ["listening", "1 while it is connected to the broker for blocks"],
  reserving: ["reserving", "0 while the API is down, and calls pass with no reservation"],
  callsUnderWay: ["calls_under_way", "Calls that are forwarded and not yet charged"],
  spoolWritable: ["spool_writable", "0 while the spool cannot be written, and calls are refused"],
  spoolFiles: ["spool_files", "Files of events that wait for the broker"],
  publishing: ["publishing", "0 while the broker does not confirm events"],
} as const;

export type Gauges = { [Field in keyof typeof GAUGES]?: number | boolean | null };

const PREFIX = "quota_gate_";

/** The gate's Prometheus metrics. No label has a client or a model, whose number has no bound. */
export class Metrics {
  private readonly registry = new Registry();
  private readonly requests = this.counter(
    "requests_total",
    "Requests: allowed, passed, or the refusal's code",
    "outcome",
  );
  private readonly calls = this.counter("calls_total", "Forwarded calls: reported, estimated or failed", "usage");
  private readonly tokens = this.counter("tokens_total", "Tokens charged; input includes those of the cache", "kind");
  private readonly cost = this.counter("atoken_total", "The aToken charged");
  private readonly reservations = new Histogram({
    name: `${PREFIX}reservation_seconds`,
    help: "The wait for a reservation: made, refused, or skipped because the API is down",
    labelNames: ["result"],
    registers: [this.registry],
  });

  answered(outcome: string): void {
    this.requests.inc({ outcome });
  }

  reserved(result: "made" | "refused" | "skipped", ms: number): void {
    this.reservations.observe({ result }, ms / SECOND_MS);
  }

  charged({ kind, usage }: Charge, aToken: number): void {
    this.calls.inc({ usage: kind });
    this.cost.inc(aToken);
    this.tokens.inc({ kind: "input" }, usage.inputTokens);
    this.tokens.inc({ kind: "cached" }, usage.cachedTokens);
    this.tokens.inc({ kind: "cache_write" }, usage.cacheWriteTokens);
    this.tokens.inc({ kind: "output" }, usage.outputTokens);
  }

  /** A server for `GET /metrics`. It has a port of its own, so that no caller can reach it through the gateway. */
  server(health: () => Gauges): Server {
    const { registry } = this;
    collectDefaultMetrics({ register: registry });
    for (const [field, [name, help]] of Object.entries(GAUGES)) {
      const gauge: Gauge = new Gauge({
        name: PREFIX + name,
        help,
        registers: [registry],
        collect() {
          const value = new Map(Object.entries(health())).get(field) ?? undefined;
          if (value === undefined) gauge.remove();
          else gauge.set(Number(value));
        },
      });
    }
    return createServer(async ({ url = "" }, response) => {
      if (url.split("?")[0] !== "/metrics") response.writeHead(404).end();
      else response.writeHead(200, { "content-type": registry.contentType }).end(await registry.metrics());
    });
  }

  private counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name: PREFIX + name, help, labelNames, registers: [this.registry] });
  }
}
