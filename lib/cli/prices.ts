import { faultsOf } from "../base/fields.ts";
import { type PriceList, priceListSchema } from "../model/prices/prices.ts";
import { offsetOf, parseBounded, plainValue, textOf } from "./catalog/yaml.ts";
import { FileFaults } from "./failure.ts";
import { nameOf, openInput } from "./input.ts";

/** Room for thousands of models. */
const LARGEST_FILE_BYTES = 1_000_000;

/** Reads the file of `--prices`, which is YAML or JSON. With no file, or an empty one, the built-in prices apply. */
export async function readPrices(file: string | undefined): Promise<PriceList> {
  if (file === undefined) return priceListSchema.parse({});
  const name = nameOf(file);
  let bytes = Buffer.alloc(0);
  for await (const chunk of await openInput(file)) {
    bytes = Buffer.concat([bytes, chunk]);
    if (bytes.length > LARGEST_FILE_BYTES)
      throw new Error(`${name} is over ${LARGEST_FILE_BYTES} bytes, the limit for prices.`);
  }
  const { document, lineAt, repeatedKeys } = parseBounded(name, textOf(name, bytes));
  const { data, error } = priceListSchema.safeParse(plainValue(name, document) ?? {});
  if (data && repeatedKeys.length === 0) return data;
  const faults = (error ? faultsOf(error) : []).map((fault) => ({
    ...fault,
    line: lineAt(offsetOf(document, fault.path)),
  }));
  throw new FileFaults(name, [...faults, ...repeatedKeys]);
}
