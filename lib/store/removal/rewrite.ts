import type { Condition } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import type { Item } from "../dynamo/formats.ts";
import type { TableRole } from "../schema.ts";

/** An attribute with an end user's value taken out. If nothing is left of it, `rest` is undefined and the item goes. */
interface Rewritten {
  rest: Uint8Array | string | undefined;
  /** How many of its lines or entries have changed. */
  count: number;
}

/**
 * Replaces one attribute of an item, unless `rewrite` returns undefined, and returns its count. Another end user may
 * be being erased from the same item, so this starts again if the attribute has changed since it was read.
 */
export async function rewriteItem(
  db: Database,
  { table, attribute }: { table: TableRole; attribute: Condition[0] },
  first: Item,
  rewrite: (item: Item) => Rewritten | undefined,
): Promise<number> {
  const at = { table, pk: String(first.pk), sk: String(first.sk) };
  for (let item: Item | undefined = first; item; item = await db.get(at)) {
    const rewritten = rewrite(item);
    if (!rewritten) break;
    const { rest, count } = rewritten;
    const change = rest === undefined ? { delete: true as const } : { edit: { set: { [attribute]: rest } } };
    if (await db.tryWrite({ at, when: [attribute, item[attribute]], ...change })) return count;
  }
  return 0;
}
