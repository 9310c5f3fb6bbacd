import { createParser } from "eventsource-parser";
import { parseJson } from "../../base/json.ts";
import type { Usage } from "../../model/prices/prices.ts";
import type { Endpoint, StreamEvent } from "./endpoint.ts";
import { membersAt } from "./json-members.ts";

/** Finds a reply's usage while its bytes pass by. */
export interface ReplyReader {
  /** Takes the next bytes from the model's server, and returns those that the caller is to get now. */
  take(chunk: Buffer): Buffer;
  /** Returns the bytes that were held back. It is called when no more will come. */
  end(): Buffer;
  /** The caller will take the call as over once it has what `take` has returned. */
  readonly isOver: boolean;
  /** Whether to read on after the caller has hung up. Otherwise the call is cut off, so that the model stops. */
  readonly isWorthFinishing: boolean;
  reported(): Reported;
}

export interface Reported {
  /** The last usage that the reply gave. */
  usage: Usage | undefined;
  /** The bytes of output that `usage` leaves out. It is undefined if `usage` is that of the whole call. */
  unreportedBytes: number | undefined;
}

const NOTHING = Buffer.alloc(0);
/** Of a longer reply, such as thousands of embeddings, only this much of the end is kept. The usage is there. */
const KEPT_BYTES = 4_000_000;
const USAGE_MEMBER = /"usage"\s*:\s*(?=\{)/g;

/** Reads a reply that is one JSON object. */
export class BodyReader implements ReplyReader {
  readonly isWorthFinishing = true;
  private readonly chunks: Buffer[] = [];
  private bytes = 0;
  private droppedBytes = 0;

  /** `length` is NaN if the reply does not state one. */
  constructor(
    private readonly endpoint: Endpoint,
    private readonly length: number,
  ) {}

  get isOver(): boolean {
    return this.bytes >= this.length;
  }

  take(chunk: Buffer): Buffer {
    this.chunks.push(chunk);
    this.bytes += chunk.length;
    while (this.bytes - this.droppedBytes > KEPT_BYTES) this.droppedBytes += this.chunks.shift()?.length ?? 0;
    return chunk;
  }

  end(): Buffer {
    return NOTHING;
  }

  reported(): Reported {
    const text = Buffer.concat(this.chunks).toString("latin1");
    const usage = this.endpoint.usageOf(parseJson(text) ?? lastUsageIn(text));
    return { usage, unreportedBytes: usage ? undefined : this.bytes };
  }
}

/** Finds the usage in a part of a reply, and returns it as a reply that has nothing else. */
function lastUsageIn(text: string): unknown {
  const found = [...text.matchAll(USAGE_MEMBER)].at(-1);
  const last = found && membersAt(text, found.index + found[0].length)?.at(-1);
  return last && parseJson(`{${text.slice(found.index, last.end)}}}`);
}

/** A blank line ends an event. */
const EVENT_END = /\n\r?\n|\r\r/g;
/** An event is held until it is whole. Only one that holds images comes anywhere near this. */
const LARGEST_EVENT_BYTES = 100_000_000;

/** Reads server-sent events. It holds them as Latin-1, which keeps each byte. */
export class StreamReader implements ReplyReader {
  isOver = false;
  private hasOutputEnded = false;
  private readonly soFar: Reported = { usage: undefined, unreportedBytes: 0 };
  /** The start of an event that is not whole yet. */
  private pending = "";
  /** The end of `pending`, in which a blank line may have begun. Searching all of it again would take too long. */
  private overlap = "";
  private latest: StreamEvent | undefined;
  private readonly parser;

  constructor(
    endpoint: Endpoint,
    private readonly hidesUsage: boolean,
  ) {
    const read = endpoint.streamReader();
    this.parser = createParser({
      onEvent: ({ data }) => this.note(data === "[DONE]" ? { isLast: true } : read(parseJson(data))),
    });
  }

  get isWorthFinishing(): boolean {
    return this.hasOutputEnded && !this.isOver;
  }

  take(chunk: Buffer): Buffer {
    const text = chunk.toString("latin1");
    const searched = this.overlap + text;
    let passed = "";
    let from = 0;
    for (const { 0: blankLine, index } of searched.matchAll(EVENT_END)) {
      const until = index + blankLine.length - this.overlap.length;
      passed += this.passOn(this.pending + text.slice(from, until));
      this.pending = "";
      from = until;
    }
    this.pending += text.slice(from);
    this.overlap = (from > 0 ? this.pending : searched).slice(-2);
    if (this.pending.length > LARGEST_EVENT_BYTES) throw new Error(`an event is over ${LARGEST_EVENT_BYTES} bytes`);
    return passed === text ? chunk : Buffer.from(passed, "latin1");
  }

  end(): Buffer {
    // A last event that lacks its blank line may still hold the usage.
    return Buffer.from(this.passOn(this.pending, "\n\n"), "latin1");
  }

  reported(): Reported {
    return this.soFar;
  }

  /** Reads an event, and returns it unless it is the usage that the caller did not ask for. */
  private passOn(event: string, ending = ""): string {
    this.latest = undefined;
    this.parser.feed(event + ending);
    return this.isHidden() ? "" : event;
  }

  private isHidden(): boolean {
    return this.hidesUsage && this.latest?.isOnlyUsage === true;
  }

  private note(event: StreamEvent): void {
    const { soFar } = this;
    this.latest = event;
    if (event.usage) {
      soFar.usage = event.usage;
      soFar.unreportedBytes = event.isUsagePartial ? 0 : undefined;
    } else if (event.outputLength) soFar.unreportedBytes = (soFar.unreportedBytes ?? 0) + event.outputLength;
    this.hasOutputEnded = event.endsOutput || (this.hasOutputEnded && !event.outputLength);
    this.isOver ||= event.isLast === true;
  }
}
