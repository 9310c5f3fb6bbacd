import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { setTimeout } from "node:timers/promises";
import { listen } from "../base/network.ts";
import { messageOf } from "../base/refusal.ts";
import { SECOND_MS } from "../base/time.ts";
import { ApiClient, type Transport } from "../contract/client.ts";
import { Gate } from "../gate/gate.ts";
import { Admitter } from "./admitter.ts";
import { type Answer, BadRequest, errorAnswer, jsonAnswer, NO_CLIENT, UNKNOWN_CLIENT, unavailable } from "./answers.ts";
import { GateUpdater } from "./gate-updater.ts";
import { identityIn } from "./headers.ts";
import { InLineGate, type InLineOptions } from "./in-line/in-line.ts";
import type { Link } from "./link.ts";
import { type Gauges, Metrics } from "./metrics.ts";
import { answerQuestion } from "./question.ts";
import { Reserver, type Timeouts } from "./reserver.ts";

export interface SidecarOptions {
  transport: Transport;
  link: Link;
  host: string;
  port: number;
  /** How the user names `port`, for the error if it is taken. */
  portOption?: string;
  metricsPort?: number | undefined;
  denyStatus: number;
  replicas: number;
  /** With these, the gate forwards and charges calls. Without, it only answers a gateway's questions. */
  inLine?: InLineOptions | undefined;
  log: (line: string) => void;
  timeouts?: Timeouts;
}

export interface Sidecar {
  url: string;
  metricsUrl: string | undefined;
  /** Resolves at the first snapshot. */
  ready: Promise<void>;
  /** Accepts no more requests, and gives those that are under way this long to finish. */
  stop(graceMs: number): Promise<void>;
}

const NOT_READY = unavailable("not_ready", "The quota gate has no snapshot yet.");
const FAILED = errorAnswer(500, { message: "The quota gate failed.", type: "server_error", code: "internal" });
/** This is longer than gateways keep an idle connection, so that we never close one that they are about to use. */
const KEEP_ALIVE_MS = 130 * SECOND_MS;
/** Caddy and Envoy may pass on a caller's own headers, which can be larger than Node's 16 KB. */
const HEADER_BYTES = 128 * 1024;
const POLL_MS = 20;

/** Starts the HTTP server of `quota gate`, in either of its modes. */
export async function startSidecar(options: SidecarOptions): Promise<Sidecar> {
  const { transport, link, host, metricsPort, log } = options;
  const gate = new Gate({ replicas: options.replicas });
  const updater = new GateUpdater(gate, transport, log);
  const api = new ApiClient(transport);
  const reserver = new Reserver(api, log, options.timeouts);
  const metrics = metricsPort === undefined ? undefined : new Metrics();
  const admitter = new Admitter(gate, reserver, metrics);
  // The stage is the API's own, and not a setting. With a wrong one, events would be counted by another deployment.
  const stage = (): string => updater.stage ?? "dev";
  const inLine =
    options.inLine &&
    new InLineGate(options.inLine, { admitter, api, sender: link.sender(stage), stage, metrics, send, log });
  const stopping = new AbortController();

  function health(): Gauges & { failingClients: string[] } {
    const reserving = reserver.health.isUp ?? null;
    const failingClients = [...reserver.failingClients.keys()];
    return { ready: updater.isReady(), ...updater.health(), reserving, failingClients, ...inLine?.health() };
  }
  function answerTo(request: IncomingMessage, response: ServerResponse): Answer | Promise<Answer | undefined> {
    if (!updater.isReady()) return NOT_READY;
    const identity = identityIn(request);
    if (!identity) return NO_CLIENT;
    if (!gate.knows(identity.client)) return UNKNOWN_CLIENT;
    return inLine ? inLine.handle(identity, request, response) : answerQuestion(admitter, identity, request);
  }
  function failure(error: unknown): Answer {
    if (error instanceof BadRequest) return error.answer();
    log(`A request failed: ${messageOf(error)}`);
    return FAILED;
  }
  function send(response: ServerResponse, { status, headers, body }: Answer): void {
    if (!server.listening) response.setHeader("connection", "close");
    response.writeHead(status === 429 ? options.denyStatus : status, headers).end(body, "latin1");
  }
  function countAndSend(response: ServerResponse, answer: Answer): void {
    metrics?.answered(answer.error?.code ?? "allowed");
    send(response, answer);
  }
  // Every call to the gateway waits for this handler, so it uses no framework, and no promise unless it has to wait.
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS, maxHeaderSize: HEADER_BYTES }, (request, response) => {
    if (isHealthCheck(request)) {
      const fields = health();
      return send(response, jsonAnswer(fields.ready && fields.spoolWritable !== false ? 200 : 503, fields));
    }
    try {
      const answer = answerTo(request, response);
      if (answer instanceof Promise) void answer.catch(failure).then((late) => late && countAndSend(response, late));
      else countAndSend(response, answer);
    } catch (error) {
      countAndSend(response, failure(error));
    }
  });
  // By default Node silently drops headers past the 1,000th, so a caller could push its token's out with its own.
  server.maxHeadersCount = 0;

  const metricsServer = metrics?.server(health).unref();
  const metricsUrl =
    metricsServer && `${await listen(metricsServer, metricsPort ?? 0, host, "--metrics-port")}/metrics`;
  const url = await listen(server, options.port, host, options.portOption);
  const subscription = await link.subscribe(updater);
  const ready = updater.firstSnapshot.then(() => inLine?.startSending());
  void updater.keepFresh(stopping.signal);
  async function stop(graceMs: number): Promise<void> {
    stopping.abort();
    const deadline = AbortSignal.timeout(graceMs);
    const unsubscribed = Promise.race([subscription.close(), once(deadline, "abort")]);
    await Promise.all([closeWhenIdle(server, deadline), inLine?.stop(deadline), unsubscribed]).finally(() =>
      metricsServer?.close().closeAllConnections(),
    );
  }
  return { url, metricsUrl, ready, stop };
}

/** Ends each connection once it is idle, or at the deadline. `close` alone would wait out a busy one's keep-alive. */
async function closeWhenIdle(server: Server, deadline: AbortSignal): Promise<void> {
  let isClosed = false;
  server.close(() => {
    isClosed = true;
  });
  while (!isClosed && !deadline.aborted) {
    await setTimeout(POLL_MS);
    server.closeIdleConnections();
  }
  server.closeAllConnections();
}

function isHealthCheck({ method, url = "" }: IncomingMessage): boolean {
  return method === "GET" && (url === "/health" || url.startsWith("/health?"));
}
