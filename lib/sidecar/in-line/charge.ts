import type { TokenCounts, Usage } from "../../model/prices/prices.ts";
import type { Reported } from "./reply-readers.ts";
import { type CallRequest, tokensIn } from "./request-body.ts";

const USUAL_OUTPUT_LIMIT = 4096;
const NO_TOKENS: TokenCounts = { inputTokens: 0, cachedTokens: 0, cacheWriteTokens: 0, outputTokens: 0 };

/** What a call may use, to reserve for it. */
export function estimateOf({ estimatedInput, outputLimit = USUAL_OUTPUT_LIMIT, choices }: CallRequest): TokenCounts {
  return { ...NO_TOKENS, inputTokens: estimatedInput, outputTokens: outputLimit * choices };
}

export interface Charge {
  usage: Usage;
  /** A call that failed costs nothing, even where a provider has a price for each request. */
  kind: "reported" | "estimated" | "failed";
}

/** What a call is charged for. Whatever its reply did not report is estimated. */
export function chargeOf(request: CallRequest, status: number, reported: Reported | undefined): Charge {
  if (status >= 300 || !reported) return { usage: NO_TOKENS, kind: "failed" };
  const { usage = NO_TOKENS, unreportedBytes } = reported;
  if (unreportedBytes === undefined) return { usage, kind: "reported" };
  const mostOutput = (request.outputLimit ?? Number.POSITIVE_INFINITY) * request.choices;
  const outputTokens = Math.min(mostOutput, usage.outputTokens + tokensIn(unreportedBytes));
  // LiteLLM starts a stream in Anthropic's format with an input of 0, and gives the real count only at its end.
  return {
    usage: { ...usage, inputTokens: usage.inputTokens || request.estimatedInput, outputTokens },
    kind: "estimated",
  };
}
