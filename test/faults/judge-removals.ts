import assert from "node:assert/strict";
import type { ApiClient } from "../../lib/contract/client.ts";
import { ERASED_USER } from "./choices.ts";
import { kindOf, textOf } from "./commits.ts";
import type { World } from "./world.ts";

/**
 * What docs/leaving.md says is left of a deleted license: its id, version and clients, the markers of its events and
 * its tokens. Rows that came later are parked, and what stops a stalled worker is kept for a day.
 */
const KEPT_KINDS = ["license", "licenses", "client", "event", "tokens", "parked", "stops"];

/** Nothing stored holds the erased value, but for a block's record until its lift is delivered. */
export function judgeErasure(items: object[], { areLiftsDelivered }: { areLiftsDelivered: boolean }) {
  const holding = items
    .filter((item) => areLiftsDelivered || kindOf(item) !== "blocks")
    .map(textOf)
    .filter((text) => text.includes(ERASED_USER));
  assert.deepEqual(holding, [], "nothing holds the erased value");
}

/** The totals, blocks and receivers are judged with all the others. This adds what must be gone. */
export async function judgeRemovals({ witness, storedItems }: World, api: ApiClient) {
  const items = await storedItems();
  if (witness.erasures > 0 && !witness.hasErasedUserReturned && !witness.isErasureCutShort)
    judgeErasure(items, { areLiftsDelivered: true });
  for (const [id, clients] of witness.reference.deleted) {
    // Another license's history may say "that one's totals".
    const namesLicense = new RegExp(`(?<![a-z])${id}(?![a-z'])`);
    // An edit that crashes can leave a catalog that nothing points to, and a deletion cannot find that one.
    const isStray = (item) =>
      kindOf(item) === "blob" && !witness.deletedCatalogs.some((blob) => item.pk.S.includes(blob));
    const left = items.filter(
      (item) => !KEPT_KINDS.includes(kindOf(item)) && !isStray(item) && namesLicense.test(textOf(item)),
    );
    assert.deepEqual(
      left.map(kindOf).sort(),
      ["blocks"],
      `only the block on its clients is left of ${id}: ${left.map(textOf).join("\n")}`,
    );
    await assert.rejects(api.call("usage", { params: { id } }), ({ problem }) => problem?.status === 404);
    for (const client of clients.slice(0, 3)) {
      const { allowed } = await api.call("check", { body: { client } });
      assert.equal(allowed, false, `client ${client} of a deleted license is refused`);
    }
  }
}
