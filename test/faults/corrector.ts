import assert from "node:assert/strict";
import { type ApiClient, allItems } from "../../lib/contract/client.ts";
import { range } from "../support/random.ts";
import type { Administrator } from "./administrator.ts";
import { ERASED_USER, LICENSES } from "./choices.ts";
import { ALL_DAYS, sumsOf } from "./days.ts";
import type { World } from "./world.ts";

/** Corrects calls and lists them, beside everything else. */
export function createCorrector({ random, witness, isMidTransaction }: World, admin: Administrator) {
  const { reference } = witness;

  async function post(events: object[]) {
    const rows = events.map(({ uuid, client, timestamp, aToken, retries }) => ({
      ...{ uuid, client, timestamp, aToken: random.pick([0, aToken, aToken + 1, 10 * aToken, 3]) },
      ...(random.chance(0.4) && { retries: random.pick([0, retries + 1]) }),
    }));
    const [wasApplying, deletions] = [isMidTransaction(), witness.deletions];
    const wereKept = rows.map(({ uuid }) => reference.calls.has(uuid));
    const body = { note: "n", rows: rows.map((row) => JSON.stringify(row)) };
    const answer = await admin.request("POST", "/v1/corrections", body, { corrections: rows });
    for (const { index, reason } of answer?.rejected ?? []) {
      const mayBeGone = wasApplying || !wereKept[index] || witness.deletions > deletions;
      if (reason !== "negative-total" && !(reason === "not-kept" && mayBeGone))
        witness.violations.push(`the correction of ${rows[index].uuid} was rejected as ${reason}`);
    }
  }

  /** Often two people correct the same calls at once. The calls of an end user who is being erased are the likeliest. */
  function correct() {
    const counted = [...reference.counted.values()].filter(({ uuid }) => uuid);
    const chosen = counted.filter(({ user }) => random.chance(user === ERASED_USER ? 0.8 : 0.25)).slice(-8);
    return chosen.length > 0 && Promise.all(range(random.int(1, 2)).map(() => post(chosen)));
  }

  /** A list has each call that was committed before it began, and none twice. */
  async function list() {
    const license = random.pick(LICENSES);
    const isBefore = (call) => call.license === license && !witness.unfinished.has(call.row);
    const before = [...reference.calls].filter(([, call]) => isBefore(call)).map(([uuid]) => uuid);
    const pages = await admin.allPages("GET", `/v1/licenses/${license}/calls`, ALL_DAYS);
    if (!pages) return;
    const uuids = pages.flatMap(({ items }) => items.map(({ uuid }) => uuid));
    const lacking = before.filter((uuid) => reference.calls.has(uuid) && !uuids.includes(uuid));
    if (lacking.length > 0 || new Set(uuids).size < uuids.length)
      witness.violations.push(`a list of calls lacks ${lacking.length}, or repeats one`);
  }

  return { correct, list };
}

/** Each call is listed as it was last corrected, and with the adjustments they add up to each day's report. */
export async function judgeCalls({ witness }: World, api: ApiClient) {
  const { reference, days } = witness;
  const [by, meters] = [
    ["consumer", "token", "nexus", "day"],
    ["aToken", "requests"],
  ];
  for (const id of reference.licenses.keys()) {
    const calls = await allItems(api.pages("listCalls", { params: { id, ...ALL_DAYS } }));
    const due = [...reference.calls].filter(([, { license }]) => license === id);
    assert.deepEqual(
      calls
        .map((call) => [call.uuid, call.consumer, call.tokenId, call.nexus, call.aToken, call.fields.user].join())
        .sort(),
      due
        .map(([uuid, { row, used, user }]) => [uuid, row.consumer, row.token, row.nexus, used.aToken, user].join())
        .sort(),
      `the calls of ${id} are those that were counted`,
    );
    const asRow = ({ uuid, tokenId, aToken, ...call }) => ({
      ...{ ...call, license: id, token: tokenId, day: reference.calls.get(uuid).row.day },
      used: { aToken, requests: 1 },
    });
    const adjustments = days.filter(({ license, isAdjustment }) => license === id && isAdjustment);
    const sums = sumsOf([...calls.map(asRow), ...adjustments], by, meters);
    for (const groupings of [by, [...by, "hour"]]) {
      const rows = await allItems(api.pages("report", { params: { license: id, ...ALL_DAYS, by: groupings.join() } }));
      assert.deepEqual(sumsOf(rows, by, meters), sums, `calls and adjustments add up to the report by ${groupings}`);
    }
  }
}
