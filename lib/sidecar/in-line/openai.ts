import * as z from "zod";
import type { Usage } from "../../model/prices/prices.ts";
import {
  count,
  type Endpoint,
  endUser,
  lengthOf,
  limit,
  optionalCount,
  optionalFlag,
  optionalText,
  type StreamEvent,
} from "./endpoint.ts";

const users = { user: endUser, safety_identifier: endUser };
const inputDetails = z
  .object({ cached_tokens: optionalCount, cache_write_tokens: optionalCount, audio_tokens: optionalCount })
  .nullish();

/** OpenAI's count of input includes the cached tokens, and its count of output includes reasoning. */
function usageFrom(input: number, details: z.output<typeof inputDetails>, outputTokens: number): Usage {
  const [cachedTokens, cacheWriteTokens] = [details?.cached_tokens ?? 0, details?.cache_write_tokens ?? 0];
  // If a server counts more cached tokens than input, the rest of the input must not get a negative price.
  return {
    inputTokens: Math.max(input, cachedTokens + cacheWriteTokens),
    cachedTokens,
    cacheWriteTokens,
    outputTokens,
  };
}

const completionSchema = z.object({
  service_tier: optionalText,
  usage: z.object({
    prompt_tokens: count,
    prompt_tokens_details: inputDetails,
    completion_tokens: optionalCount,
    completion_tokens_details: z.object({ audio_tokens: optionalCount }).nullish(),
  }),
});

function completionUsage(reply: unknown): Usage | undefined {
  const { usage, service_tier } = completionSchema.safeParse(reply).data ?? {};
  if (!usage) return undefined;
  return {
    ...usageFrom(usage.prompt_tokens, usage.prompt_tokens_details, usage.completion_tokens ?? 0),
    details: {
      input_audio_tokens: usage.prompt_tokens_details?.audio_tokens,
      output_audio_tokens: usage.completion_tokens_details?.audio_tokens,
    },
    serviceTier: service_tier ?? undefined,
  };
}

const deltaSchema = z.looseObject({
  content: optionalText,
  refusal: optionalText,
  reasoning: optionalText,
  reasoning_content: optionalText,
  tool_calls: z.array(z.object({ function: z.object({ arguments: optionalText }).nullish() })).nullish(),
});
const chunkSchema = z.object({
  choices: z.array(z.object({ delta: deltaSchema.nullish(), finish_reason: optionalText })).nullish(),
  usage: z.unknown().optional(),
  error: z.unknown().optional(),
});

function readChunk(event: unknown): StreamEvent {
  const chunk = chunkSchema.safeParse(event).data;
  if (!chunk) return { usage: completionUsage(event) };
  let [outputLength, endsOutput, hasMore] = [0, false, false];
  for (const { delta, finish_reason } of chunk.choices ?? []) {
    outputLength += lengthOf([delta?.content, delta?.refusal, delta?.reasoning ?? delta?.reasoning_content]);
    for (const call of delta?.tool_calls ?? []) outputLength += call.function?.arguments?.length ?? 0;
    endsOutput ||= Boolean(finish_reason);
    hasMore ||= Boolean(chunk.usage) && Object.values(delta ?? {}).some(Boolean);
  }
  const usage = chunk.usage ? completionUsage(event) : undefined;
  const isLast = Boolean(chunk.error);
  // OpenAI's chunk of usage has no choices, and LiteLLM's has an empty one.
  const isOnlyUsage = usage !== undefined && !endsOutput && !hasMore && !isLast;
  return { usage, isOnlyUsage, outputLength, endsOutput, isLast };
}

export const CHAT_COMPLETIONS: Endpoint = {
  provider: "openai",
  request: z
    .object({
      ...users,
      max_completion_tokens: limit,
      max_tokens: limit,
      n: limit,
      stream: optionalFlag,
      stream_options: z.looseObject({ include_usage: optionalFlag }, "must be an object").nullish(),
    })
    .transform(({ stream, stream_options, ...body }) => ({
      user: body.user ?? body.safety_identifier,
      outputLimit: body.max_completion_tokens ?? body.max_tokens,
      choices: body.n,
      askingForUsage:
        stream && !stream_options?.include_usage
          ? { stream_options: { ...stream_options, include_usage: true } }
          : undefined,
    })),
  usageOf: completionUsage,
  streamReader: () => readChunk,
};

export const EMBEDDINGS: Endpoint = {
  provider: "openai",
  request: z.object({ user: endUser }).transform(({ user }) => ({ user, outputLimit: 0 })),
  usageOf: completionUsage,
  streamReader: () => readChunk,
};

const responseSchema = z.object({
  service_tier: optionalText,
  output: z.array(z.object({ type: optionalText })).nullish(),
  usage: z.object({ input_tokens: count, input_tokens_details: inputDetails, output_tokens: count }),
});

function responseUsage(reply: unknown): Usage | undefined {
  const { usage, output, service_tier } = responseSchema.safeParse(reply).data ?? {};
  if (!usage) return undefined;
  return {
    ...usageFrom(usage.input_tokens, usage.input_tokens_details, usage.output_tokens),
    details: { web_searches: output?.filter(({ type }) => type === "web_search_call").length },
    serviceTier: service_tier ?? undefined,
  };
}

const responseEventSchema = z.object({ type: z.string(), delta: optionalText, response: z.unknown().optional() });
const LAST_EVENTS = ["response.completed", "response.incomplete", "response.failed", "error"];

function readResponseEvent(event: unknown): StreamEvent {
  const { type = "", delta, response } = responseEventSchema.safeParse(event).data ?? {};
  if (LAST_EVENTS.includes(type)) return { usage: responseUsage(response), isLast: true };
  return { outputLength: delta?.length ?? 0, endsOutput: type === "response.output_text.done" };
}

export const RESPONSES: Endpoint = {
  provider: "openai",
  request: z
    .object({
      ...users,
      max_output_tokens: limit,
      background: z.literal(false, "a background response ends after its reply, so it cannot be metered").nullish(),
    })
    .transform((body) => ({ user: body.user ?? body.safety_identifier, outputLimit: body.max_output_tokens })),
  usageOf: responseUsage,
  streamReader: () => readResponseEvent,
};
