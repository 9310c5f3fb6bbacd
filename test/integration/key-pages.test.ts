import { expect, test } from "vitest";
import { compareUtf8 } from "../../lib/base/collections.ts";
import { ownerOfKey, scopeKey, scopesOf } from "../../lib/model/usage/scope.ts";
import { Catalogs } from "../../lib/store/license/catalogs.ts";
import { JOURNAL_BOUNDS } from "../../lib/store/license/journal.ts";
import { Ledger } from "../../lib/store/license/ledger.ts";
import { range } from "../support/random.ts";
import { acme, event } from "../support/samples.ts";
import { foldingOften, stackWith } from "../support/stack.ts";

/** A license whose tokens each call a nexus in a group and one outside it. The last calls are not folded. */
async function licenseWithTokens(count: number) {
  const adapt = foldingOften({ tailBytes: 0, lines: count, pages: 100 });
  const stack = await stackWith([acme({ groups: { claude: ["claude-*"] } })], { adapt });
  const calls = range(count).flatMap((n) => ["claude-3", "gpt"].map((nexus) => ({ tokenId: `t${n}`, nexus })));
  await stack.send(...calls.map(event));
  await stack.send(event({ tokenId: "t", nexus: "gpt" }));
  const scopes = [...calls, { tokenId: "t", nexus: "gpt" }].flatMap(({ tokenId, nexus }) =>
    scopesOf("acme", "bot", tokenId, nexus, nexus === "gpt" ? [] : ["claude"]),
  );
  const ledger = new Ledger(stack.db, new Catalogs(stack.db), JOURNAL_BOUNDS, () => {});
  async function pagesOf(query, after = undefined) {
    const { keys, last } = await ledger.browse("acme", (view) => view.listKeys({ books: ["q:y27"], after, ...query }));
    return last === undefined ? [keys] : [keys, ...(await pagesOf(query, last))];
  }
  return { pagesOf, keys: [...new Set(scopes.map(scopeKey))].sort(compareUtf8) };
}

test("no key is lost wherever a page ends, between an owner's groups and its nexuses too", async () => {
  const { pagesOf, keys } = await licenseWithTokens(4);
  for (const size of [1, 2, 3]) expect((await pagesOf({ size })).flat()).toEqual(keys);
});

test("partitions that take several reads give every key once, in full pages", async () => {
  const { pagesOf, keys } = await licenseWithTokens(400);
  const pages = await pagesOf({ size: 701 });
  expect(pages.flat()).toEqual(keys);
  expect(pages.map((page) => page.length)).toEqual([701, 701, keys.length - 1402]);

  const byOwners = await pagesOf({ size: 701, wholeOwners: true });
  expect(byOwners.flat()).toEqual(keys);
  const owners = byOwners.flatMap((page) => [...new Set(page.map(ownerOfKey))]);
  expect(owners).toEqual([...new Set(keys.map(ownerOfKey))]);
});
