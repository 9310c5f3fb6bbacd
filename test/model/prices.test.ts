import { calcPrice, waitForUpdate } from "@pydantic/genai-prices";
import { expect, test } from "vitest";
import { fieldOf } from "../../lib/base/fields.ts";
import { priceListSchema, priceOf } from "../../lib/model/prices/prices.ts";
import { eventReader } from "../../lib/model/usage/event.ts";
import { event, NOW } from "../support/samples.ts";

const USAGE = { inputTokens: 1000, cachedTokens: 400, cacheWriteTokens: 100, outputTokens: 200 };
const costOf = (model, { list = {}, provider = "openai", at = NOW, ...usage } = {}) =>
  priceOf(priceListSchema.parse(list), model, provider, at)?.({ ...USAGE, ...usage });

test("the provider is the model's prefix, or else the one given, and litellm goes by the name", () => {
  // 500 × $1 + 400 × $0.10 + 100 × $1.25 + 200 × $5, a million.
  expect(costOf("claude-haiku-4-5", { provider: "anthropic" })).toBe("0.001665");
  expect(costOf("anthropic/claude-haiku-4-5")).toBe("0.001665");
  expect(costOf("claude-haiku-4-5", { provider: "litellm" })).toBe("0.001665");
  expect([costOf("claude-haiku-4-5"), costOf("anthropic/gpt-4o"), costOf("my-org/model")]).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
});

test("the first entry that matches and has begun wins, and an absent cache price is the input's", () => {
  const models = [
    { match: "llama-*", from: "2027-02-01", input: 0.2, cached: 0.02, cacheWrite: 0.25, output: 0.6 },
    { match: "*", input: 1, output: 2 },
  ];
  const february = Date.parse("2027-02-01T00:00:00Z");
  // 500 × 0.2 + 400 × 0.02 + 100 × 0.25 + 200 × 0.6, and 1,000 × 1 + 200 × 2.
  expect(costOf("Llama-3", { list: { models }, at: february })).toBe("0.000253");
  expect(costOf("Llama-3", { list: { models }, at: february - 1 })).toBe("0.0014");
  expect(costOf("gpt-4o", { list: { models, multiplier: 1.2 } })).toBe("0.00168");
});

test("every built-in model costs what the library says", async () => {
  const counts = { input_tokens: 1000, cache_read_tokens: 400, cache_write_tokens: 100, output_tokens: 200 };
  const options = { timestamp: new Date(NOW), priceContext: { service_tier: "default" } };
  const costs = (await waitForUpdate()).flatMap(({ id: providerId, models }) =>
    models.flatMap(({ id }) => {
      const ours = costOf(`${providerId}/${id}`, { serviceTier: "default" });
      return ours ? { id, ours, theirs: calcPrice(counts, id, { providerId, ...options }).total_price } : [];
    }),
  );
  expect(costs.length).toBeGreaterThan(500);
  expect(costs.filter(({ ours, theirs }) => Math.abs(ours - theirs) > 0.6e-9)).toEqual([]);
});

test("a built-in price is multiplied exactly, and then rounded once, half up", () => {
  // gpt-4o-mini reads its cache at $0.075 a million, so with a multiplier of 0.5 a token is 37.5 billionths.
  for (let tokens = 1; tokens < 2000; tokens += 2) {
    const usage = { inputTokens: tokens, cachedTokens: tokens, cacheWriteTokens: 0, outputTokens: 0 };
    // With a tier that the model lacks, its usual prices go through the library's doubles.
    for (const serviceTier of [undefined, "other"])
      expect(Math.round(1e9 * costOf("gpt-4o-mini", { list: { multiplier: 0.5 }, serviceTier, ...usage }))).toBe(
        37.5 * tokens + 0.5,
      );
  }
});

test("built-in prices follow long contexts, the service tier and a call's details, unless those contradict its counts", () => {
  const plain = { cachedTokens: 0, cacheWriteTokens: 0 };
  // Past 200,000 tokens, $6 and $22.50. The priority tier is $4.25 and $17.
  expect(costOf("anthropic/claude-sonnet-4-5", { ...plain, inputTokens: 300_000 })).toBe("1.8045");
  expect(costOf("gpt-4o", { ...plain, serviceTier: "priority" })).toBe("0.00765");
  // A write for an hour is $2 instead of $1.25, and a search is a cent.
  expect(costOf("anthropic/claude-haiku-4-5", { details: { cache_write_1h_tokens: 100, web_searches: 2 } })).toBe(
    "0.02174",
  );
  expect(costOf("anthropic/claude-haiku-4-5", { details: { cache_write_1h_tokens: 101 } })).toBe("0.001665");
});

test("a gate's event is read by its own timestamp, and its fields in any letter case", () => {
  const read = eventReader({ field: "created_at", zone: "UTC", required: false });
  const [ours, proxys] = [true, undefined].map((fromGate) =>
    read(Buffer.from(JSON.stringify(event({ fromGate, timestamp: NOW - 1000, enduser: "ann" }))), NOW),
  );
  expect([ours.at, fieldOf(ours.fields, "endUser")]).toEqual([NOW - 1000, "ann"]);
  expect([proxys.at, fieldOf(proxys.fields, "endUser")]).toEqual([NOW, undefined]);
});
