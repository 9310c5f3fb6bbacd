import { BatchWriteCommand, DynamoDBDocumentClient } from "@aws-sdk/lib-dynamodb";
import { marshall } from "@aws-sdk/util-dynamodb";
import pMap from "p-map";
import { ONE } from "../../lib/base/amount.ts";
import { dayAt, monthOf, monthsOf } from "../../lib/base/calendar.ts";
import { compareUtf8, countLeading, groupBy } from "../../lib/base/collections.ts";
import { DAY_MS } from "../../lib/base/time.ts";
import { localClient } from "../../lib/local/dynamodb-local.ts";
import { dayBook, dayKey } from "../../lib/model/usage/days.ts";
import { keyPart, ownerKey } from "../../lib/model/usage/scope.ts";
import { Sums } from "../../lib/model/usage/tally.ts";
import { formatOf } from "../../lib/store/dynamo/formats.ts";
import { keys, ranges } from "../../lib/store/dynamo/keys.ts";
import { attributesOf } from "../../lib/store/license/counters.ts";
import { cellsByOwner } from "../../lib/store/license/folds.ts";
import type { Layer } from "../support/dynamo-protocol.ts";
import { range, seeded } from "../support/random.ts";
import { sum } from "./figures.ts";
import { startOurs } from "./ours.ts";
import { eventSource, licenseOf, WORKLOADS } from "./workloads.ts";

// Large stores, made with as little counting as will do. Open one with `startOurs(endpoint, [], { STAGE, at: Date.now() })`.

const { mixed } = WORKLOADS;
export const DAYS = 31;
const EVENTS_A_DAY = 100;
const UNFOLDED = { commits: 10, events: 10 };

/**
 * A store in which each license has had the same month, whose last events are not folded. Only the first is really
 * counted. The others get a copy of its journal and of its counters for the whole license; those of consumers and
 * tokens are left out, so look closely only at `license-0`.
 */
export async function seedLicenses(endpoint: string, count: number, randomSeed = 1) {
  const now = Date.now();
  const licenses = range(count).map((license) => licenseOf(mixed, license));
  const ours = await startOurs(endpoint, licenses, { at: now });
  const eventsAt = (at: number, events: number) =>
    range(events).map(eventSource(mixed, `${randomSeed} ${at}`, { now: () => at, license: 0 }));
  const folded = range(DAYS).flatMap((day) => eventsAt(now - (DAYS - day) * DAY_MS, EVENTS_A_DAY));
  const unfolded = range(UNFOLDED.commits).map((commit) => eventsAt(now - DAY_MS + 1 + commit, UNFOLDED.events));
  await ours.take(folded.slice(0, -1));
  await ours.takeAndFold(folded.slice(-1));
  for (const batch of unfolded) await ours.take(batch);

  const [from, until] = [dayAt("UTC", now - DAYS * DAY_MS), dayAt("UTC", now)];
  const copyTo = await copier(ours.db, licenses[0].id, monthsOf(from, until));
  await pMap(licenses.slice(1), ({ id }) => copyTo(id), { concurrency: 16 });
  await ours.close();
  const usedByEach = sum([...folded, ...unfolded.flat()].map((event) => JSON.parse(event).aToken));
  return { STAGE: ours.STAGE, from, until, usedByEach };
}

async function copier(db, original: string, months: string[]) {
  const counterAt = (license: string, book: string, key: string) => keys.counter(license, book, key);
  const parts = [];
  for await (const item of db.itemsOf(ranges.journal(original)))
    parts.push({ item, at: (license) => keys.journalPage(license, Number(item.sk)) });
  for (const book of months.map((month) => dayBook("license", month))) {
    for (const partition of ranges.counters(original, book)) {
      for await (const item of db.itemsOf(partition))
        parts.push({ item, at: (license) => counterAt(license, book, item.sk) });
    }
  }
  const totalAt = (license) => counterAt(license, "q:current", ownerKey({}));
  parts.push({ item: await db.get(totalAt(original)), at: totalAt });
  const head = await db.get(keys.head(original));
  return async (license: string) => {
    const { catalog } = await db.get(keys.head(license));
    const copies = parts.map(({ item, at }) => ({ at: at(license), put: item }));
    await db.write([{ at: keys.head(license), put: { ...head, catalog } }, ...copies]);
  };
}

/**
 * One license, each of whose tokens has made one call in the last month. Only the first call is really counted and
 * folded. The counters and homes are then written as a fold of them all would leave them. `STAGE` adds it to a store.
 */
export async function seedTokens(endpoint: string, count: number, { STAGE = undefined, randomSeed = 1 } = {}) {
  const [now, random] = [Date.now(), seeded(randomSeed)];
  const license = licenseOf(mixed, "of-many-tokens");
  const nextEvent = eventSource(mixed, randomSeed, { license: "of-many-tokens" });
  const calls = range(count).map((index) => ({
    ...JSON.parse(nextEvent()),
    tokenId: random.uuid(),
    timestamp: now - (DAYS - (index % DAYS)) * DAY_MS,
  }));
  const ours = await startOurs(endpoint, [license], { STAGE, at: now });
  await ours.takeAndFold([JSON.stringify(calls[0])]);
  const { journal } = await ours.db.get(keys.head(license.id));
  await ours.close();
  await putAll(endpoint, ours.tables[0], foldedItems(license, calls, journal.folded));
  const [from, until] = [dayAt("UTC", now - DAYS * DAY_MS), dayAt("UTC", now)];
  const tokens = calls.map(({ tokenId }) => tokenId);
  return { STAGE: ours.STAGE, license: license.id, tokens, from, until, used: sum(calls.map(({ aToken }) => aToken)) };
}

function* foldedItems({ id, consumers }, calls, mark: number) {
  const itemAt = ({ pk, sk }, attributes) => ({ pk, sk, f: formatOf(pk), mark, ...attributes });
  const sums = new Sums();
  for (const { client, tokenId: token, nexus, aToken, timestamp: at } of calls) {
    const consumer = consumers.find(({ clients }) => clients.includes(client)).id;
    const amounts = Object.entries({ aToken: BigInt(aToken) * ONE, requests: ONE });
    sums.add({ kind: "use", consumer, token, nexus, day: dayAt("UTC", at), books: [{ name: "q:current" }], amounts });
    yield itemAt(keys.tokenConsumer(id, token), { consumer, at, arrivedAt: at });
  }
  for (const book of sums.books.values()) {
    for (const [owner, cells] of cellsByOwner(book))
      yield itemAt(keys.counter(id, book.name, owner), attributesOf(cells));
  }
}

/**
 * The daily counters of one level, as a fold would leave them after a call of 1 aToken to each of `nexuses` nexuses on
 * each of `days`, by one token of one consumer. The license must have been folded once.
 */
export async function countersOfNexusDays(db, license: string, { nexuses, days, level }) {
  const { journal } = await db.get(keys.head(license));
  const calls = (count: number) =>
    new Map(Object.entries({ aToken: BigInt(count) * ONE, requests: BigInt(count) * ONE }));
  const names = range(nexuses).map((index) => `model-${index}`);
  const inShared = names.slice(0, SHARED_NEXUSES).map((name) => [name, calls(1)]);
  const ofShared = { spilled: true, ...attributesOf([["", calls(nexuses)], ...inShared]) };
  const ofSpilled = attributesOf([["", calls(1)]]);
  return days.flatMap((day: string) => {
    const total = dayKey(level, { consumer: "seeded", token: "seeded", day });
    const itemAt = (key: string, attributes) => {
      const { pk, sk } = keys.counter(license, dayBook(level, monthOf(day)), key);
      return { pk, sk, f: formatOf(pk), mark: journal.folded, ...attributes };
    };
    const spilled = names.slice(SHARED_NEXUSES).map((name) => itemAt(total + keyPart("n", name), ofSpilled));
    return [itemAt(total, ofShared), ...spilled];
  });
}

/** Answers the queries of these items' partitions from memory. DynamoDB Local takes minutes to load a million items. */
export function queriedFromMemory(items: object[]): Layer {
  const partitions = groupBy(items, ({ pk }) => pk);
  for (const partition of partitions.values()) partition.sort((a, b) => compareUtf8(a.sk, b.sk));
  return async (call, send) => {
    const { ExpressionAttributeValues: values, ExclusiveStartKey: start, Limit } = call.request;
    const partition = call.operation === "Query" && partitions.get(values[":pk"]?.S);
    if (!partition) return send(call);
    const prefix = values[":prefix"]?.S ?? "";
    const first = countLeading(partition, ({ sk }) => (start ? sk <= start.sk.S : sk < prefix));
    const page = partition.slice(first, first + Limit).filter(({ sk }) => sk.startsWith(prefix));
    const Items = page.map((item) => marshall(item));
    const last = Items[Limit - 1];
    return {
      status: 200,
      body: { Items, Count: Items.length, LastEvaluatedKey: last && { pk: last.pk, sk: last.sk } },
    };
  };
}

const SHARED_NEXUSES = 12;
const ITEMS_PER_WRITE = 25;

export async function putAll(endpoint: string, table: string, items: Iterable<object>) {
  const client = DynamoDBDocumentClient.from(localClient(endpoint));
  const puts = [...items].map((Item) => ({ PutRequest: { Item } }));
  const put = (batch: number) => {
    const some = puts.slice(batch * ITEMS_PER_WRITE, (batch + 1) * ITEMS_PER_WRITE);
    return client.send(new BatchWriteCommand({ RequestItems: { [table]: some } }));
  };
  await pMap(range(Math.ceil(puts.length / ITEMS_PER_WRITE)), put, { concurrency: 4 });
  client.destroy();
}
