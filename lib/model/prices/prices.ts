import assert from "node:assert";
import { calcPrice, findProvider, type PriceOptions } from "@pydantic/genai-prices";
import Big from "big.js";
import { LRUCache } from "lru-cache";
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
  const costOf = entry ? costAt(entry) : builtInCost(model, provider, at);
  return costOf && ((usage) => costOf(usage).times(list.multiplier).round(9, Big.roundHalfUp).toFixed());
}

type Cost = (usage: Usage) => Big;
type Rates = Pick<z.output<typeof entrySchema>, "input" | "cached" | "cacheWrite" | "output">;

const MILLIONTH = new Big("1e-6");

function costAt({ input, cached = input, cacheWrite = input, output }: Rates): Cost {
  return ({ inputTokens, cachedTokens, cacheWriteTokens, outputTokens }) =>
    input
      .times(inputTokens - cachedTokens - cacheWriteTokens)
      .plus(cached.times(cachedTokens))
      .plus(cacheWrite.times(cacheWriteTokens))
      .plus(output.times(outputTokens))
      .times(MILLIONTH);
}

interface BuiltIn {
  providerId: string;
  model: string;
  /** Set if the model's prices depend neither on the time nor on the size of a call. */
  flatCost: Cost | undefined;
}

const rate = z.number().transform((price) => new Big(price));
const flatRatesSchema = z
  .object({
    input_mtok: rate,
    cache_read_mtok: rate.optional(),
    cache_write_mtok: rate.optional(),
    output_mtok: rate.prefault(0),
    requests_kcount: z.undefined().optional(),
  })
  .transform((prices) => ({
    input: prices.input_mtok,
    cached: prices.cache_read_mtok,
    cacheWrite: prices.cache_write_mtok,
    output: prices.output_mtok,
  }));

const builtIns = new LRUCache<string, BuiltIn>({ max: 1000 });

function findBuiltIn(fullName: string, otherwise: string): BuiltIn | undefined {
  const key = `${otherwise} ${fullName}`;
  if (builtIns.has(key)) return builtIns.get(key);
  const [, prefix, rest = ""] = /^(.+?)\/(.+)$/.exec(fullName) ?? [];
  const [providerId, model] = prefix && isProvider(prefix) ? [prefix, rest] : [otherwise, fullName];
  const found = calcPrice({}, model, { providerId });
  // A model that is billed by the hour, say, would cost nothing by its tokens.
  if (found?.model_price.input_mtok === undefined) return undefined;
  const rates = flatRatesSchema.safeParse(found.model.prices).data;
  const builtIn = { providerId, model, flatCost: rates && costAt(rates) };
  builtIns.set(key, builtIn);
  return builtIn;
}

function builtInCost(fullName: string, provider: string, at: number): Cost | undefined {
  const builtIn = findBuiltIn(fullName, provider);
  if (!builtIn) return undefined;
  return (usage) => {
    const isPlain = (usage.serviceTier ?? "default") === "default" && !Object.values(usage.details ?? {}).some(Boolean);
    // Most calls need none of the library's rules, which would take a seventh of the gate's time.
    return isPlain && builtIn.flatCost ? builtIn.flatCost(usage) : libraryCost(builtIn, at, usage);
  };
}

/** The library adds in doubles, whose last digits are noise that could tip a half the wrong way. */
const EXACT_DIGITS = 14;

function libraryCost({ providerId, model }: BuiltIn, at: number, usage: Usage): Big {
  const counts = {
    input_tokens: usage.inputTokens,
    cache_read_tokens: usage.cachedTokens,
    cache_write_tokens: usage.cacheWriteTokens,
    output_tokens: usage.outputTokens,
  };
  const options: PriceOptions = { providerId, timestamp: new Date(at) };
  if (usage.serviceTier) options.priceContext = { service_tier: usage.serviceTier };
  const costOf = (units: Record<string, number | undefined>): Big =>
    new Big(
      (calcPrice(units, model, options) ?? assert.fail("the model has been found")).total_price.toPrecision(
        EXACT_DIGITS,
      ),
    );
  try {
    return costOf({ ...counts, ...usage.details });
  } catch {
    // The library refuses details that contradict the counts. The call must be charged all the same.
    return costOf(counts);
  }
}
