import * as http from "node:http";
import * as https from "node:https";
import { pipeline, type Readable } from "node:stream";
import { urlToHttpOptions } from "node:url";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import { MINUTE_MS, SECOND_MS } from "../../base/time.ts";
import { type Answer, errorAnswer } from "../answers.ts";

/** This is longer than the ten minutes for which the official clients wait. */
const SILENCE_MS = 15 * MINUTE_MS;
/** vLLM and LiteLLM close an idle connection after 5 s. A call that was sent on it just then would fail. */
const IDLE_MS = 4 * SECOND_MS;

const HOP_BY_HOP = "connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade";
const NOT_FORWARDED = new RegExp(`^(${HOP_BY_HOP}|host|expect|x-quota-.*)$`, "i");
const NOT_FORWARDED_IN_CALL = new RegExp(
  `${NOT_FORWARDED.source}|^(content-(length|type|encoding)|accept-encoding)$`,
  "i",
);
/** The provider's rate limits are those of the shared key, and not the caller's. */
const NOT_RETURNED = new RegExp(`^(${HOP_BY_HOP}|x-quota-.*|x-ratelimit-.*|anthropic-ratelimit-.*)$`, "i");
const NOT_RETURNED_IF_CHANGED = new RegExp(`${NOT_RETURNED.source}|^content-(length|encoding)$`, "i");

/** Headers as Node has them in `rawHeaders`: each name, and then its value. */
type HeaderList = string[];

function without(names: RegExp, headers: HeaderList): HeaderList {
  const kept: HeaderList = [];
  for (let at = 0; at < headers.length; at += 2) {
    const name = headers[at] ?? "";
    if (!names.test(name)) kept.push(name, headers[at + 1] ?? "");
  }
  return kept;
}

export const NO_REPLY: Answer = errorAnswer(502, {
  message: "The model's server did not answer.",
  type: "server_error",
  code: "no_reply",
});

/** The model's server. */
export class Upstream {
  private readonly client: typeof http | typeof https;
  private readonly agent: http.Agent;
  private readonly address: http.RequestOptions;
  private readonly host: string;
  private readonly basePath: string;

  constructor(url: URL) {
    this.client = url.protocol === "https:" ? https : http;
    this.agent = new this.client.Agent({ keepAlive: true, timeout: IDLE_MS });
    this.address = urlToHttpOptions(url);
    this.host = url.host;
    this.basePath = url.pathname.replace(/\/+$/, "");
  }

  /** Sends a call. The body's type is stated, or a server could read the checked JSON as a form with another model. */
  call(request: http.IncomingMessage, body: Buffer): http.ClientRequest {
    const headers = without(NOT_FORWARDED_IN_CALL, request.rawHeaders);
    headers.push("content-type", "application/json", "content-length", `${body.length}`, "accept-encoding", "identity");
    return this.open(request, headers).end(body);
  }

  /** Forwards a request that is not counted, and pipes its reply back. */
  pass(request: http.IncomingMessage, response: http.ServerResponse, onFailure: (error: Error) => void): void {
    const headers = without(NOT_FORWARDED, request.rawHeaders);
    // Node would send a GET's body with no framing, and the server would take it for a further request.
    if (request.headers["transfer-encoding"]) headers.push("transfer-encoding", "chunked");
    const outgoing = this.open(request, headers);
    outgoing.on("error", (error) => response.headersSent || response.destroyed || onFailure(error));
    outgoing.on("response", (reply) => {
      response.writeHead(statusOf(reply), without(NOT_RETURNED, reply.rawHeaders));
      pipeline(reply, response, () => undefined);
    });
    response.on("close", () => outgoing.destroy());
    request.pipe(outgoing);
  }

  /** Breaks every connection, so that each request under way fails. */
  cutOff(): void {
    this.agent.destroy();
  }

  private open({ method, url = "" }: http.IncomingMessage, headers: HeaderList): http.ClientRequest {
    const { hostname, port } = this.address;
    // People give a provider's URL both with its /v1 and without.
    const path = this.basePath + (this.basePath.endsWith("/v1") ? url.replace(/^\/v1\//, "/") : url);
    headers.push("host", this.host);
    const options = { hostname, port, method, path, headers, agent: this.agent, timeout: SILENCE_MS };
    const outgoing = this.client.request(options);
    return outgoing.on("timeout", () => outgoing.destroy(new Error(`silent for ${SILENCE_MS / MINUTE_MS} minutes`)));
  }
}

/** Node reads a status such as 099, and then throws if it is asked to send it. */
export function statusOf({ statusCode = 0 }: http.IncomingMessage): number {
  return statusCode >= 200 ? statusCode : NO_REPLY.status;
}

const DECODERS = new Map<string | undefined, () => Readable & NodeJS.WritableStream>([
  ["gzip", createUnzip],
  ["x-gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
]);

export interface OpenedReply {
  body: Readable;
  /** The headers for the caller. */
  headers: HeaderList;
  isStream: boolean;
  /** The body's length, or NaN if the caller is not told one. */
  length: number;
}

/**
 * Opens a call's reply. One that is compressed, although we asked for none, is decoded, since its usage must be read.
 */
export function openReply(reply: http.IncomingMessage): OpenedReply {
  const encoding = reply.headers["content-encoding"]?.toLowerCase();
  const decoder = DECODERS.get(encoding)?.();
  const isLegible = decoder !== undefined || encoding === undefined || encoding === "identity";
  const isStream = isLegible && /^text\/event-stream/i.test(reply.headers["content-type"] ?? "");
  const mayChange = decoder !== undefined || isStream;
  return {
    body: decoder ? pipeline(reply, decoder, () => undefined) : reply,
    headers: without(mayChange ? NOT_RETURNED_IF_CHANGED : NOT_RETURNED, reply.rawHeaders),
    isStream,
    length: mayChange ? Number.NaN : Number(reply.headers["content-length"]),
  };
}
