import type { ClientRequest, IncomingMessage, ServerResponse } from "node:http";
import type { Readable } from "node:stream";
import { messageOf } from "../../base/refusal.ts";
import type { Endpoint } from "./endpoint.ts";
import { BodyReader, type ReplyReader, type Reported, StreamReader } from "./reply-readers.ts";
import { NO_REPLY, openReply, statusOf } from "./upstream.ts";

/** What a relay needs to know of its call. */
export interface RelayedCall {
  endpoint: Endpoint;
  hidesUsage: boolean;
  /** Headers to add to the reply, each name followed by its value. */
  headers: string[];
  /** Called once, when the usage is known. The end of the reply waits for it. */
  settle(status: number, reported: Reported | undefined): Promise<void>;
  /** Called if the model's server gave no reply, to answer the caller. */
  onNoReply(cause: string): void;
}

/** Passes one call's reply to its caller. However the call ends, it is settled exactly once. */
export class Relay {
  private status = NO_REPLY.status;
  private reader: ReplyReader | undefined;
  private settling: Promise<void> | undefined;

  constructor(
    private readonly response: ServerResponse,
    private readonly call: RelayedCall,
  ) {}

  follow(outgoing: ClientRequest): void {
    // A hang-up before the reply stops nothing yet, since only the reply's status tells whether the call costs
    // anything.
    outgoing.on("response", (reply) => this.onReply(reply));
    outgoing.on("error", (error) => {
      if (!this.reader) void this.settle().then(() => this.call.onNoReply(messageOf(error)));
    });
  }

  private onReply(reply: IncomingMessage): void {
    const { response, call } = this;
    const { body, headers, isStream, length } = openReply(reply);
    const reader = isStream ? new StreamReader(call.endpoint, call.hidesUsage) : new BodyReader(call.endpoint, length);
    this.reader = reader;
    this.status = statusOf(reply);
    response.writeHead(this.status, headers.concat(call.headers));
    if (isStream) response.flushHeaders();
    body.on("data", (chunk: Buffer) => this.onChunk(body, reader, chunk));
    body.on("error", () => undefined).on("close", () => this.onEnd(body, reader));
    response.on("drain", () => body.resume()).on("close", () => this.onHangUp(body, reader));
    if (response.destroyed) this.onHangUp(body, reader);
  }

  private onChunk(body: Readable, reader: ReplyReader, chunk: Buffer): void {
    let bytes: Buffer;
    try {
      bytes = reader.take(chunk);
    } catch {
      body.destroy();
      return;
    }
    if (reader.isOver) void this.settle();
    if (this.response.destroyed) this.onHangUp(body, reader);
    // The model's server is made to wait for a slow caller, or the stream would pile up in memory.
    else if (bytes.length > 0 && !this.response.write(bytes) && !reader.isOver) body.pause();
  }

  private onHangUp(body: Readable, reader: ReplyReader): void {
    if (reader.isWorthFinishing) body.resume();
    else body.destroy();
  }

  private onEnd(body: Readable, reader: ReplyReader): void {
    const { response } = this;
    const rest = reader.end();
    void this.settle().then(() => {
      if (body.readableEnded || reader.isOver) response.end(rest);
      // The caller gets what came, and then a broken connection, so that it does not take a part for the whole.
      else response.socket?.destroySoon();
    });
  }

  /** Whatever is written to the caller from now on is held back until the call is settled. */
  private settle(): Promise<void> {
    if (!this.settling) {
      this.response.cork();
      this.settling = this.call.settle(this.status, this.reader?.reported()).then(() => this.response.uncork());
    }
    return this.settling;
  }
}
