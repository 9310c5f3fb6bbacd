import * as z from "zod";
import type { Fields } from "../../base/fields.ts";
import type { Usage } from "../../model/prices/prices.ts";

/** A path that runs a model. It says where a provider's format has the things that the gate needs. */
export interface Endpoint {
  /** Whose prices apply if nothing else says. */
  provider: string;
  /** Reads a request's body, and refuses one whose call could not be metered. */
  request: z.ZodType<RequestTerms>;
  /** The usage in a reply that is not streamed. */
  usageOf(reply: unknown): Usage | undefined;
  /** Returns a function that reads the events of one stream, in order. */
  streamReader(): (event: unknown) => StreamEvent;
}

export interface RequestTerms {
  user: string | undefined;
  /** The most tokens that each choice may have, if the request says. */
  outputLimit: number | undefined;
  choices?: number | undefined;
  /** Set if the stream would have no usage unless the request gets these members. */
  askingForUsage?: Fields | undefined;
}

/** What one event of a stream tells. */
export interface StreamEvent {
  /** The usage so far. */
  usage?: Usage | undefined;
  /** `usage` is only the start's, and a later event should have the whole. */
  isUsagePartial?: boolean;
  /** The event holds nothing but the usage. */
  isOnlyUsage?: boolean;
  /** The length of the text that it adds to the output. */
  outputLength?: number;
  /** The model has stopped writing, so the usage is about to come. */
  endsOutput?: boolean;
  /** A client takes the call as over when it gets this event. */
  isLast?: boolean;
}

export const count = z.int().min(0);
export const optionalCount = count.nullish().transform((tokens) => tokens ?? undefined);
export const optionalText = z.string().nullish();
export const optionalFlag = z.boolean("must be true or false").nullish();

/** A larger number would only make an estimate too large to reserve. */
const LARGEST_LIMIT = 1e7;
/** A limit that is not a usable number counts as none. The model's server will refuse it or ignore it. */
export const limit = z.int().min(1).max(LARGEST_LIMIT).optional().catch(undefined);

const USER_CHARACTERS = 1000;
const NOT_A_USER = `must be text of up to ${USER_CHARACTERS} characters`;
export const endUser = z
  .union([z.string().max(USER_CHARACTERS, NOT_A_USER), z.int().transform(String)], NOT_A_USER)
  .nullish()
  .transform((user) => user || undefined);

export function lengthOf(texts: (string | null | undefined)[]): number {
  return texts.reduce((length, text) => length + (text?.length ?? 0), 0);
}
