import assert from "node:assert/strict";
import { actionsOf, type Call } from "../support/dynamo-protocol.ts";
import { range } from "../support/random.ts";
import type { Administrator } from "./administrator.ts";
import { type Choices, ERASED_USER, iso } from "./choices.ts";
import { isFenced, isRemovalJob } from "./commits.ts";
import { judgeErasure } from "./judge-removals.ts";
import type { Traffic } from "./traffic.ts";
import { MOST_ATTEMPTS, stopFaultsIfLast, type World } from "./world.ts";

/** More than the clocks differ by, and than the edit takes. */
const ENDS_IN_MS = 10_000;

/** Erases an end user and deletes a license, often while a fold or an earlier request is stalled. */
export function createRemover(world: World, traffic: Traffic, admin: Administrator, { someEvent }: Choices) {
  const { random, scheduler, witness } = world;
  const { reference } = witness;
  const someLicense = () => random.pick([...reference.licenses.keys()]);
  const someEvents = (license: string, fields = {}) =>
    range(random.int(2, 5)).map(() => ({ ...someEvent(random, scheduler.now), client: `${license}-a`, ...fields }));

  /** Asks until the removal is complete, or has begun and is left to the sweep. True if it is complete. */
  async function remove(method: string, path: string, body: object | undefined, stall, beforeRetry?) {
    let hasBegun = false;
    const errand = {
      // A request that is sent again may find the license put again, with new quotas.
      fairRefusals: new Set(["not-deletable"]),
      onWrite(call: Call) {
        hasBegun ||= actionsOf(call).some(({ item }) => isRemovalJob(item));
      },
    };
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      stopFaultsIfLast(world, attempt);
      const answer = await stall.orUntilStalled(admin.request(method, path, body, errand));
      if (answer?.complete) return true;
      if (hasBegun && random.chance(0.15)) return false;
      await beforeRetry?.();
    }
    assert.fail(`${method} ${path} is completed: ${witness.violations}`);
  }

  /** The spec leaves open what becomes of an end user's events during the erasure, so all are counted before it. */
  async function erase() {
    const license = someLicense();
    const events = someEvents(license, { user: ERASED_USER });
    await traffic.park({ ...events[0], uuid: random.uuid(), client: "nobody" });
    const areCounted = () => events.every(({ uuid }) => reference.counted.has(uuid)) && !world.isMidTransaction();
    const stall = world.stallOne((call) => isFenced(call) && areCounted() && random.chance(0.7));
    await stall.orUntilStalled(traffic.sendUntilTaken(events));
    witness.beginErasure(license);
    await remove("POST", `/v1/licenses/${license}/erasures`, { field: "user", value: ERASED_USER }, stall);
    await stall.wake();
  }

  /** Once the erasure is over, the end user may call again, and their limits then start from nothing. */
  async function afterErasure() {
    const license = witness.erasingIn;
    if (!license) return;
    const items = await world.storedItems();
    if (items.some(isRemovalJob)) return;
    witness.erasingIn = undefined;
    judgeErasure(items, { areLiftsDelivered: false });
    if (random.chance(0.5)) await traffic.sendUntilTaken(someEvents(license, { user: ERASED_USER }));
  }

  /** Ends a license's quotas a moment from now, and waits for that. Returns the license's id. */
  async function endQuotas(): Promise<string> {
    const license = reference.licenses.get(someLicense());
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      stopFaultsIfLast(world, attempt);
      const end = scheduler.now + ENDS_IN_MS;
      const quotas = license.quotas
        .filter(({ from }) => Date.parse(from) < end)
        .map((quota) => ({ ...quota, until: iso(quota.until ? Math.min(Date.parse(quota.until), end) : end) }));
      if (!(await admin.request("PUT", `/v1/licenses/${license.id}`, { ...license, quotas }))) continue;
      scheduler.advance(2 * ENDS_IN_MS);
      return license.id;
    }
    assert.fail(`the quotas of ${license.id} can be ended: ${witness.violations[0]}`);
  }

  /** A stalled worker of the old license wakes only when the new one has usage that it could harm. */
  async function deleteLicense(id: string, close: (id: string) => Promise<unknown>) {
    const stall = world.stallOne((call) => isFenced(call) && random.chance(0.4));
    await stall.orUntilStalled(traffic.sendUntilTaken(someEvents(id)));
    // The deletion may have been refused for overage that is not stated.
    const closeIfKept = () => witness.reference.licenses.has(id) && stall.orUntilStalled(close(id));
    const isComplete = await remove("DELETE", `/v1/licenses/${id}`, undefined, stall, closeIfKept);
    if (isComplete && random.chance(0.6)) await stall.orUntilStalled(admin.add(id));
    await stall.orUntilStalled(traffic.sendUntilTaken(someEvents(id)));
    await stall.wake();
  }

  return { erase, afterErasure, endQuotas, deleteLicense };
}
