import * as z from "zod";
import { ANY_PROVIDER, isProvider } from "../../model/prices/prices.ts";
import type { InLineOptions } from "../../sidecar/in-line/in-line.ts";
import { option } from "../arguments.ts";
import { WrongUsage } from "../options.ts";
import { readPrices } from "../prices.ts";

/** The options that `gate` and `dev` share. */
export interface InLineArguments {
  upstream?: string;
  prices?: string;
  provider?: string;
  pass?: string[];
  reserve: boolean;
}

const upstreamSchema = z
  .url({ protocol: /^https?$/, error: "must be an http:// or https:// URL" })
  .transform((text) => new URL(text))
  .refine(({ username, password, search }) => !username && !password && !search, "must have no login and no query");
const providerSchema = z
  .string()
  .refine(
    (id) => id === ANY_PROVIDER || isProvider(id),
    "must be a provider with built-in prices, such as azure, or litellm",
  );
const passSchema = z.array(z.string().startsWith("/", "must be a path that starts with /")).default([]);

/** Returns undefined without `--upstream`. `others` are the command's further options that need it. */
export async function readInLineOptions(
  { upstream, prices, provider, pass, reserve }: InLineArguments,
  others: Record<string, unknown>,
): Promise<Omit<InLineOptions, "spool"> | undefined> {
  if (upstream === undefined) {
    const given = { "--prices": prices, "--provider": provider, "--pass": pass, "--no-reserve": !reserve, ...others };
    const [name] = Object.entries(given).find(([, value]) => value) ?? [];
    if (name) throw new WrongUsage(`${name} needs --upstream.`);
    return undefined;
  }
  return {
    upstream: option("--upstream", upstreamSchema, upstream),
    provider: option("--provider", providerSchema.optional(), provider),
    pass: option("--pass", passSchema, pass),
    reserves: reserve,
    prices: await readPrices(prices),
  };
}
