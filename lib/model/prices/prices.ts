import { calcPrice, findProvider, type PriceOptions } from "@pydantic/genai-prices";
import Big from "big.js";
import * as z from "zod";
import { amountSchema, formatAmount } from "../../base/amount.ts";
import { BOUNDS } from "../../base/bounds.ts";
import { textSchema } from "../../base/fields.ts";
import { timeSchema } from "../../base/time.ts";
import { matchesGroup } from "../catalog/groups.ts";

export interface TokenCounts {
  /** It includes the tokens that were read from the cache or written to it. */
  inputTokens: number;
  cachedTokens: number;
  cacheWriteTokens: number;
  outputTokens: number;
}

/** What a call used. Only the built-in prices look at more than its token counts. */
export interface Usage extends TokenCounts {
  /** Further counts that a provider bills for, such as web searches, under the price library's names. */
  details?: Record<string, number | undefined>;
  serviceTier?: string | undefined;
}

/** Gives a call's cost as a decimal, rounded once, half up, to the 9 places of an amount. */
export type Price = (usage: Usage) => string;

const decimal = amountSchema.transform((amount) => new Big(formatAmount(amount)));

const entrySchema = z.strictObject(
  {
    match: textSchema(BOUNDS.idBytes),
    from: timeSchema("UTC").optional(),
    input: decimal,
    cached: decimal.optional(),
    cacheWrite: decimal.optional(),
    output: decimal,
  },
  "must be a map with `match`, `input` and `output`",
);

/** A file of prices, each for a million tokens. */
export const priceListSchema = z.strictObject(
  {
    multiplier: decimal.refine((factor) => factor.gt(0), "must be above 0").prefault(1),
    models: z.array(entrySchema, "must be a list").default([]),
  },
  "must be a map with `models`, `multiplier` or both",
);
export type PriceList = z.output<typeof priceListSchema>;

/** With this provider, the library tells each model's real one from its name. */
export const ANY_PROVIDER = "litellm";

export function isProvider(providerId: string): boolean {
  return findProvider({ providerId }) !== undefined;
}

/** A model's price at a time, or undefined if it has none. A `provider/` prefix on the model overrides `provider`. */
export function priceOf(list: PriceList, model: string, provider: string, at: number): Price | undefined {
  const entry = list.models.find(({ match, from = 0 }) => from <= at && matchesGroup([match], model));
  const costOf = entry ? listedCost(entry) : builtInCost(model, provider, at);
  return costOf && ((usage) => costOf(usage).times(list.multiplier).round(9, Big.roundHalfUp).toFixed());
}

type Cost = (usage: Usage) => Big;

const MILLIONTH = new Big("1e-6");

function listedCost({ input, cached = input, cacheWrite = input, output }: z.output<typeof entrySchema>): Cost {
  return ({ inputTokens, cachedTokens, cacheWriteTokens, outputTokens }) =>
    input
      .times(inputTokens - cachedTokens - cacheWriteTokens)
      .plus(cached.times(cachedTokens))
      .plus(cacheWrite.times(cacheWriteTokens))
      .plus(output.times(outputTokens))
      .times(MILLIONTH);
}

/** The library adds in doubles, whose last digits are noise that could tip a half the wrong way. */
const EXACT_DIGITS = 14;

function builtInCost(fullName: string, otherwise: string, at: number): Cost | undefined {
  const [, prefix, rest = ""] = /^(.+?)\/(.+)$/.exec(fullName) ?? [];
  const [providerId, model] = prefix && isProvider(prefix) ? [prefix, rest] : [otherwise, fullName];
  const timestamp = new Date(at);
  // A model that is billed by the hour, say, would cost nothing by its tokens.
  if (calcPrice({}, model, { providerId, timestamp })?.model_price.input_mtok === undefined) return undefined;
  return (usage) => {
    const counts = {
      input_tokens: usage.inputTokens,
      cache_read_tokens: usage.cachedTokens,
      cache_write_tokens: usage.cacheWriteTokens,
      output_tokens: usage.outputTokens,
    };
    const options: PriceOptions = { providerId, timestamp };
    if (usage.serviceTier) options.priceContext = { service_tier: usage.serviceTier };
    const cost = (units: Record<string, number | undefined>): Big =>
      new Big((calcPrice(units, model, options)?.total_price ?? Number.NaN).toPrecision(EXACT_DIGITS));
    try {
      return cost({ ...counts, ...usage.details });
    } catch {
      // The library refuses details that contradict the counts. The call must be charged all the same.
      return cost(counts);
    }
  };
}
