import * as z from "zod";
import { describeFaults, type Fields, fieldOf, idSchema, numberSchema, orNone } from "../../base/fields.ts";
import { timeSchema } from "../../base/time.ts";
import { TOKEN_COUNTS } from "../../model/calls/details.ts";
import { ANY_PROVIDER, priceOf } from "../../model/prices/prices.ts";
import { readPrices } from "../prices.ts";

export interface TimeOfRows {
  field: string;
  zone: string;
}

const count = orNone(numberSchema(0, 1e12).refine(Number.isInteger, "must be a whole number"));
const countsSchema = z.object({
  inputTokens: count,
  cachedTokens: count,
  cacheWriteTokens: count,
  outputTokens: count,
});

/** Returns a function that gives a row's `aToken` at the prices in `file`, or the reason why it has none. */
export async function rowPricer(file: string, time: TimeOfRows): Promise<(fields: Fields) => Fields | string> {
  const prices = await readPrices(file);
  const callSchema = z.object({ nexus: idSchema });
  const stampSchema = timeSchema(time.zone);
  return (fields) => {
    // `quota calls` prints the counts under `fields`.
    const given = TOKEN_COUNTS.map((name) => [name, fields[name] ?? fieldOf(fields, `fields.${name}`)]);
    const counts = countsSchema.safeParse(Object.fromEntries(given));
    if (!counts.success) return describeFaults(counts.error);
    if (Object.values(counts.data).every((tokens) => tokens === undefined))
      return `--prices needs one of ${TOKEN_COUNTS.join(", ")}`;
    const { inputTokens = 0, cachedTokens = 0, cacheWriteTokens = 0, outputTokens = 0 } = counts.data;
    if (cachedTokens + cacheWriteTokens > inputTokens)
      return "inputTokens: must include cachedTokens and cacheWriteTokens";
    const call = callSchema.safeParse(fields);
    if (!call.success) return describeFaults(call.error);
    const stamp = stampSchema.safeParse(fieldOf(fields, time.field) ?? fields.timestamp);
    if (!stamp.success) return `${time.field}: ${describeFaults(stamp.error)}`;
    const price = priceOf(prices, call.data.nexus, ANY_PROVIDER, stamp.data);
    return price
      ? { aToken: price({ inputTokens, cachedTokens, cacheWriteTokens, outputTokens }) }
      : "nexus: has no price";
  };
}
