import * as z from "zod";
import type { Usage } from "../../model/prices/prices.ts";
import { type Endpoint, endUser, lengthOf, limit, optionalCount, optionalText, type StreamEvent } from "./endpoint.ts";

const countsSchema = z.object({
  input_tokens: optionalCount,
  cache_read_input_tokens: optionalCount,
  cache_creation_input_tokens: optionalCount,
  cache_creation: z.object({ ephemeral_1h_input_tokens: optionalCount }).nullish(),
  output_tokens: optionalCount,
  server_tool_use: z.object({ web_search_requests: optionalCount }).nullish(),
});
type Counts = Partial<z.output<typeof countsSchema>>;

/** Anthropic's `input_tokens` leaves out both counts of the cache. */
function usageFrom(counts: Counts | null | undefined): Usage | undefined {
  if (counts?.input_tokens === undefined) return undefined;
  const { cache_read_input_tokens: cachedTokens = 0, cache_creation_input_tokens: cacheWriteTokens = 0 } = counts;
  return {
    inputTokens: counts.input_tokens + cachedTokens + cacheWriteTokens,
    cachedTokens,
    cacheWriteTokens,
    outputTokens: counts.output_tokens ?? 0,
    details: {
      cache_write_1h_tokens: counts.cache_creation?.ephemeral_1h_input_tokens,
      web_searches: counts.server_tool_use?.web_search_requests,
    },
  };
}

const messageSchema = z.object({ usage: countsSchema.nullish() });
const eventSchema = messageSchema.extend({
  type: z.string(),
  message: messageSchema.nullish(),
  delta: z.object({ text: optionalText, thinking: optionalText, partial_json: optionalText }).nullish(),
});

/** `message_start` has the input. Each `message_delta` has running totals, and leaves out or nulls the other counts. */
function streamReader(): (event: unknown) => StreamEvent {
  let counts: Counts = {};
  return (event) => {
    const { type, message, usage = message?.usage, delta } = eventSchema.safeParse(event).data ?? {};
    if (!usage) {
      const outputLength = lengthOf([delta?.text, delta?.thinking, delta?.partial_json]);
      return { outputLength, isLast: type === "message_stop" || type === "error" };
    }
    counts = { ...counts, ...Object.fromEntries(Object.entries(usage).filter(([, value]) => value != null)) };
    return { usage: usageFrom(counts), isUsagePartial: type === "message_start" };
  };
}

export const MESSAGES: Endpoint = {
  provider: "anthropic",
  request: z
    .object({ max_tokens: limit, metadata: z.object({ user_id: endUser }, "must be an object").nullish() })
    .transform(({ max_tokens, metadata }) => ({ user: metadata?.user_id, outputLimit: max_tokens })),
  usageOf: (reply) => usageFrom(messageSchema.safeParse(reply).data?.usage),
  streamReader,
};
