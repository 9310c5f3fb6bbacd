import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { setTimeout } from "node:timers/promises";
import { inAnyCase } from "../../base/fields.ts";
import { messageOf, shortened } from "../../base/refusal.ts";
import { iso, SECOND_MS } from "../../base/time.ts";
import type { ApiClient } from "../../contract/client.ts";
import type { Call } from "../../gate/gate.ts";
import { TOKEN_COUNTS } from "../../model/calls/details.ts";
import { type Price, type PriceList, priceOf } from "../../model/prices/prices.ts";
import { type Admitter, isRefusal } from "../admitter.ts";
import { type Answer, BadRequest, forbidden, type Reservation, rateLimitHeaders, unavailable } from "../answers.ts";
import { Dependency } from "../dependency.ts";
import { fieldsIn, type Identity } from "../headers.ts";
import type { Metrics } from "../metrics.ts";
import { type Charge, chargeOf, estimateOf } from "./charge.ts";
import type { Endpoint } from "./endpoint.ts";
import { EXTEND_EVERY_MS, HeldReservation, RESERVED_SECONDS } from "./held-reservation.ts";
import { keepSending, type Sender } from "./publisher.ts";
import { Relay } from "./relay.ts";
import { type CallRequest, readBody, readCall } from "./request-body.ts";
import { routeOf } from "./routes.ts";
import { Spool } from "./spool.ts";
import { NO_REPLY, Upstream } from "./upstream.ts";

export interface InLineOptions {
  upstream: URL;
  prices: PriceList;
  provider: string | undefined;
  /** Patterns of the paths that are forwarded and not counted. */
  pass: string[];
  reserves: boolean;
  spool: string;
  extendEveryMs?: number;
}

/** What the in-line gate shares with the rest of the process. */
export interface Surroundings {
  admitter: Admitter;
  api: ApiClient;
  sender: Sender;
  stage(): string;
  metrics: Metrics | undefined;
  send(response: ServerResponse, answer: Answer): void;
  log(line: string): void;
}

/** A call that may go ahead. */
interface AdmittedCall {
  call: Call;
  endpoint: Endpoint;
  request: CallRequest;
  price: Price;
  startedAt: number;
  reservation: Reservation | undefined;
}

/** The fields that the gate sets in an event, in lower case. A header with one of these names is ignored. */
const EVENT_FIELDS = new Set(
  ["uuid", "timestamp", "reservationId", "status", "estimated", "fromGate", ...TOKEN_COUNTS].map((name) =>
    name.toLowerCase(),
  ),
);

const NO_SPOOL = unavailable("no_spool", "The quota gate cannot record calls.");
const STOPPING = unavailable("stopping", "The quota gate is stopping.");
/** What is not sent within this time of a stop stays in the spool. */
const LAST_SEND_MS = 2 * SECOND_MS;
const POLL_MS = 20;

/** Stands between a gateway and the model's server. It checks, reserves, forwards and charges each call. */
export class InLineGate {
  private readonly upstream: Upstream;
  private readonly spool: Spool;
  /** A Set of the calls would keep ended ones alive in its old tables, and double the garbage collector's pauses. */
  private callsUnderWay = 0;
  private readonly upstreamHealth: Dependency;
  private readonly publishing: Dependency;
  private readonly stopSending = new AbortController();
  private sending: Promise<void> | undefined;
  private isStopping = false;

  constructor(
    private readonly options: InLineOptions,
    private readonly around: Surroundings,
  ) {
    this.upstream = new Upstream(options.upstream);
    this.spool = new Spool(options.spool, around.stage, around.log);
    this.upstreamHealth = new Dependency("The model's server", around.log);
    this.publishing = new Dependency("Publishing", around.log);
  }

  /** Starts to send events, those left by an earlier run too. The stage must be known by now. */
  startSending(): void {
    this.sending = keepSending(this.spool, this.around.sender, this.publishing, this.stopSending.signal);
  }

  health(): InLineHealth {
    return {
      callsUnderWay: this.callsUnderWay,
      spoolWritable: this.spool.health.isUp === true,
      spoolFiles: this.spool.files,
      publishing: this.publishing.isUp ?? null,
    };
  }

  /** Forwards a known client's request, or returns the answer that refuses it. A `BadRequest` is thrown. */
  async handle(identity: Identity, incoming: IncomingMessage, response: ServerResponse): Promise<Answer | undefined> {
    const endpoint = routeOf(incoming, this.options.pass);
    if (endpoint === "pass") {
      this.around.metrics?.answered("passed");
      this.upstream.pass(incoming, response, (error) => this.answerNoReply(response, messageOf(error)));
      return undefined;
    }
    const { request, body } = readCall(endpoint, await readBody(incoming));
    if (!this.spool.health.isUp) return NO_SPOOL;
    const { admitter } = this.around;
    const fields = fieldsIn(incoming, EVENT_FIELDS);
    const call: Call = { ...fields, ...identity, nexus: request.model, user: fields?.user ?? request.user };
    const startedAt = Date.now();
    const price = priceOf(this.options.prices, request.model, this.options.provider ?? endpoint.provider, startedAt);
    if (!price)
      throw new BadRequest("no_price", `The model ${JSON.stringify(shortened(request.model, 100))} has no price.`);
    const estimate = this.options.reserves ? estimateOf(request) : undefined;
    const asked = estimate && { ...estimate, aToken: price(estimate), seconds: RESERVED_SECONDS };
    const decision = await admitter.admit(inAnyCase(call), asked, () => incoming.socket.destroyed || this.isStopping);
    if (this.isStopping) return STOPPING;
    if (decision && isRefusal(decision)) return asInLine(decision);
    this.forward({ call, endpoint, request, price, startedAt, reservation: decision }, incoming, body, response);
    return undefined;
  }

  /** Refuses further calls, and cuts off those that have not ended when `deadline` is aborted. Each is charged. */
  async stop(deadline: AbortSignal): Promise<void> {
    this.isStopping = true;
    while (this.callsUnderWay > 0) {
      if (deadline.aborted) this.upstream.cutOff();
      await setTimeout(POLL_MS);
    }
    this.stopSending.abort();
    this.spool.check();
    const sent = this.sending?.then(this.around.sender.close);
    await Promise.race([sent, setTimeout(LAST_SEND_MS, undefined, { ref: false })]);
    const lost = this.spool.eventsInMemory;
    if (lost > 0) throw new Error(`Events lost, because they could be neither written nor published: ${lost}.`);
  }

  /** No closure here may use `body`, or the prompt would stay in memory for as long as its reply streams. */
  private forward(admitted: AdmittedCall, incoming: IncomingMessage, body: Buffer, response: ServerResponse): void {
    const { endpoint, request, reservation } = admitted;
    const outgoing = this.upstream.call(incoming, body);
    const held =
      reservation && new HeldReservation(this.around.api, reservation, this.options.extendEveryMs ?? EXTEND_EVERY_MS);
    const relay = new Relay(response, {
      endpoint,
      hidesUsage: request.hidesUsage,
      headers: reservation ? Object.entries(rateLimitHeaders(reservation, ["tokens"])).flat() : [],
      settle: async (status, reported) => {
        if (reported) this.upstreamHealth.worked();
        // If the event came first, it could end the reservation a moment before its place under `concurrent` is free.
        if (held) await held.finish();
        await this.record(admitted, status, chargeOf(request, status, reported));
        this.callsUnderWay--;
      },
      onNoReply: (cause) => this.answerNoReply(response, cause),
    });
    relay.follow(outgoing);
    this.callsUnderWay++;
    this.around.metrics?.answered("allowed");
  }

  private record({ call, price, startedAt, reservation }: AdmittedCall, status: number, charge: Charge): Promise<void> {
    const { inputTokens, cachedTokens, cacheWriteTokens, outputTokens } = charge.usage;
    const aToken = charge.kind === "failed" ? "0" : price(charge.usage);
    this.around.metrics?.charged(charge, Number(aToken));
    return this.spool.add({
      uuid: randomUUID(),
      timestamp: iso(startedAt),
      ...call,
      reservationId: reservation?.id,
      status,
      aToken,
      inputTokens,
      cachedTokens,
      cacheWriteTokens,
      outputTokens,
      estimated: charge.kind === "estimated" || undefined,
      fromGate: true,
    });
  }

  private answerNoReply(response: ServerResponse, cause: string): void {
    this.upstreamHealth.failed(cause);
    this.around.send(response, NO_REPLY);
  }
}

export interface InLineHealth {
  callsUnderWay: number;
  spoolWritable: boolean;
  spoolFiles: number;
  /** Whether the last events were confirmed, or null before the first. */
  publishing: boolean | null;
}

/** A denied model is no matter of rate, so it is a 403. */
function asInLine(refusal: Answer): Answer {
  return refusal.error?.code === "denied" ? forbidden("denied", refusal.error.message) : refusal;
}
