import { isDeepStrictEqual } from "node:util";
import { isFields } from "../../base/fields.ts";
import { parseJson } from "../../base/json.ts";
import { LaterFormat, UnreadableState } from "../faults.ts";

// Every item carries its kind's format as `f`. To change what a kind stores in a way that earlier code could misread,
// add a step to its list: that raises its format, and earlier items are upgraded as they are read.

export type Item = Record<string, unknown>;

type Upgrade = (item: Item) => Item;

/**
 * If an upgraded head has any of these attributes, its license's other items need migrating too: see
 * `lib/store/migration/`.
 */
export const FORMER_ATTRIBUTES = ["firstBook", "needsReview", "formerLineage"];

const unchanged: Upgrade = (item) => item;

/**
 * Format 1 had no journal and kept no days. The counters of its first book name each token's consumer, so the migration
 * needs that book's name.
 */
const headWithJournal: Upgrade = ({ books, hasHomes, ...head }) => {
  const [firstBook] = Array.isArray(books) ? books : [];
  const counted = firstBook !== undefined && { firstBook, arrivedAt: head.at, daysKeptAfter: head.at };
  // During a deploy, release 0.1.0 can stamp a newer head as format 1 without reading it. It might then read that head
  // and write it back without its journal. It cannot parse `books: null`, which every commit keeps, so that stops it.
  return { ...head, ...counted, books: null, blocks: null, needsReview: true };
};

/** This release cannot use a cursor of format 1, so the review starts again. */
const reviewFromStart: Upgrade = (item) => {
  const review = parseJson(String(item.pass));
  return isFields(review) ? { ...item, pass: JSON.stringify({ ...review, cursor: undefined }) } : item;
};

/** Format 2 kept the lineage in the head. */
const headWithoutLineage: Upgrade = ({ gaps = [], takeovers, renames, meterLineages, noting, ...head }) => {
  const isEmpty = isDeepStrictEqual(gaps, []) && !takeovers && !renames && !meterLineages;
  return isEmpty ? head : { ...head, formerLineage: { gaps, takeovers, renames, meterLineages, at: head.at } };
};

/** Format 3 kept no calls. */
const headWithCalls: Upgrade = (head) =>
  (head.firstDay ?? head.daysKeptAfter) === undefined ? head : { ...head, callsKeptAfter: head.at };

/** Format 1 stored a holder in each hold, and a slot name (`<series>@<time>`) instead of the series. */
const reservationWithHolders: Upgrade = (item) => {
  const holds = Array.isArray(item.holds) ? item.holds.filter(isFields) : [];
  return {
    ...item,
    holders: holds.map(({ holder }) => holder),
    holds: holds.map(({ slot, amount }, index) => ({ series: String(slot).split("@")[0], amount, of: [index] })),
  };
};

/** Each kind's upgrade steps, oldest first. An item's kind is the word that its partition key starts with. */
const UPGRADES = {
  license: [headWithJournal, headWithoutLineage, headWithCalls],
  // Format 2 only added attributes: the last fold's mark on counters and tokens' consumers, and a parked row's position
  // in the order.
  usage: [unchanged],
  keys: [unchanged],
  homes: [unchanged],
  parked: [unchanged],
  pass: [reviewFromStart],
  reservations: [reservationWithHolders],
  // The schema of a wallet fills in what format 1 lacks.
  wallet: [unchanged],
  adjustment: [],
  arrivals: [],
  balance: [],
  blob: [],
  blocks: [],
  books: [],
  calls: [],
  client: [],
  days: [],
  dedupe: [],
  event: [],
  fold: [],
  grants: [],
  history: [],
  holds: [],
  journal: [],
  leaving: [],
  licenses: [],
  lineage: [],
  links: [],
  messages: [],
  oldgrants: [],
  queues: [],
  statements: [],
  stops: [],
  switches: [],
  tokens: [],
  visits: [],
  webhooks: [],
} satisfies Record<string, Upgrade[]>;

export type ItemKind = keyof typeof UPGRADES;

export const ITEM_KINDS = Object.keys(UPGRADES);

const isKind = (word: string): word is ItemKind => Object.hasOwn(UPGRADES, word);

export function kindOf(pk: unknown): ItemKind {
  const [word = ""] = /^[a-z]+/.exec(String(pk)) ?? [];
  if (isKind(word)) return word;
  throw new LaterFormat(`An item of kind ${word}`);
}

export function formatOf(pk: unknown): number {
  return UPGRADES[kindOf(pk)].length + 1;
}

/** Returns the item in this release's format. */
export function upgraded(item: Item): Item {
  const { pk, f: format } = item;
  if (typeof format !== "number" || !Number.isInteger(format) || format < 1) {
    throw new UnreadableState(`The ${describeItem(item)} has no format.`);
  }
  if (format > formatOf(pk)) throw new LaterFormat(`The ${describeItem(item)}, of format ${format},`);
  const steps: Upgrade[] = UPGRADES[kindOf(pk)].slice(format - 1);
  return steps.reduce((each, upgrade) => upgrade(each), item);
}

export function describeItem({ pk, sk }: { pk?: unknown; sk?: unknown }): string {
  return `item ${JSON.stringify([pk, sk])}`;
}
