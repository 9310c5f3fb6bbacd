import { isUtf8 } from "node:buffer";
import type { IncomingMessage } from "node:http";
import * as z from "zod";
import { BOUNDS } from "../../base/bounds.ts";
import { isRepeat } from "../../base/collections.ts";
import { describeFaults, type Fields, intactIdSchema, isFields } from "../../base/fields.ts";
import { shortened } from "../../base/refusal.ts";
import { BadRequest } from "../answers.ts";
import type { Endpoint } from "./endpoint.ts";
import { type Member, membersAt } from "./json-members.ts";

/** A common rule of thumb for English text, which is all that an estimate goes by. */
const BYTES_PER_TOKEN = 4;

export function tokensIn(bytes: number): number {
  return Math.ceil(bytes / BYTES_PER_TOKEN);
}

/** What the gate keeps of a call's request. It holds none of the prompt. */
export interface CallRequest {
  model: string;
  user: string | undefined;
  estimatedInput: number;
  /** The most tokens that each of the `choices` may have, if the request says. */
  outputLimit: number | undefined;
  choices: number;
  /** The gate asked for the stream's usage, and the caller did not. */
  hidesUsage: boolean;
}

/**
 * Reads a whole body. Past the limit it rejects at once, and lets the rest go by, so that the caller gets the answer.
 */
export function readBody(request: IncomingMessage): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    const refuse = (): void => {
      chunks.length = 0;
      request.removeAllListeners("data");
      reject(tooLarge(`${BOUNDS.callBytes} bytes`));
    };
    if (Number(request.headers["content-length"]) > BOUNDS.callBytes) return refuse();
    let bytes = 0;
    request.on("data", (chunk: Buffer) => {
      chunks.push(chunk);
      bytes += chunk.length;
      if (bytes > BOUNDS.callBytes) refuse();
    });
    // The listeners last as long as the call does, so the chunks are taken from them.
    request.on("end", () => resolve(Buffer.concat(chunks.splice(0))));
    request.on("error", () => reject(unreadable("It was cut off.")));
  });
}

const namesOtherModels = z.null("names other models, which could not be checked or priced").optional();
const modelSchema = z.object({
  model: intactIdSchema,
  // OpenRouter and LiteLLM call these if the first model fails.
  models: namesOtherModels,
  fallbacks: namesOtherModels,
});

/** Matches an image, a sound or a file, as OpenAI and Anthropic take them. Its size says little about its tokens. */
const BASE64_DATA = /"data(?::[\w/+.\\-]{0,100};base64,|"\s*:\s*")[\w+/=\\]*/g;

/**
 * Reads a call's request, and returns it with the body to send, which is the caller's unless usage must be asked for.
 */
export function readCall(endpoint: Endpoint, body: Buffer): { request: CallRequest; body: Buffer } {
  const text = body.toString();
  const members = membersAt(text, 0);
  // Parsing millions of tiny values would take a gigabyte, and hold up every other call for seconds.
  if (!members) throw tooLarge(`${BOUNDS.callValues} JSON values`);
  const fields = isUtf8(body) ? parsed(text) : undefined;
  if (!isFields(fields)) throw unreadable("It must be a JSON object in UTF-8, and not compressed.");
  refuseAmbiguousNames(members);
  const { model } = checked(modelSchema, fields);
  const { user, outputLimit, choices = 1, askingForUsage } = checked(endpoint.request, fields);
  let bytes = body.length;
  for (const [data] of text.matchAll(BASE64_DATA)) bytes -= data.length;
  return {
    request: {
      model,
      user,
      estimatedInput: tokensIn(bytes),
      outputLimit,
      choices,
      hidesUsage: Boolean(askingForUsage),
    },
    body: askingForUsage ? withMembers(text, members, askingForUsage) : body,
  };
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's message quotes the prompt.
    return undefined;
  }
}

/**
 * Some servers take the first of two equal names, or ignore letter case. They would call a model that was not checked.
 */
function refuseAmbiguousNames(members: Member[]): void {
  const seen = new Set<string>();
  const repeat = members.find(({ name }) => isRepeat(seen, name.toLowerCase()));
  if (repeat) throw unreadable(`It has ${JSON.stringify(shortened(repeat.name, 100))} twice.`);
}

function checked<T>(schema: z.ZodType<T>, fields: Fields): T {
  const result = schema.safeParse(fields);
  if (result.success) return result.data;
  throw new BadRequest("invalid_body", describeFaults(result.error));
}

/** The other members keep their text, since parsing and writing it again would round a long number such as a seed. */
function withMembers(text: string, members: Member[], added: Fields): Buffer {
  const kept = members
    .filter(({ name }) => !Object.hasOwn(added, name))
    .map(({ start, end }) => text.slice(start, end));
  return Buffer.from(`{${kept.join()},${JSON.stringify(added).slice(1)}`);
}

function tooLarge(limit: string): BadRequest {
  return new BadRequest("too_large", `The body is larger than the limit of ${limit}.`, 413);
}

function unreadable(cause: string): BadRequest {
  return new BadRequest("invalid_body", `The body cannot be read. ${cause}`);
}
