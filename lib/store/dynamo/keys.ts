import assert from "node:assert";
import { digest } from "../../base/digest.ts";
import type { Marker } from "../../model/commit/draft.ts";
import { keysBook } from "../../model/usage/books.ts";
import { dayBook } from "../../model/usage/days.ts";
import { keyPart, type Scope, scopeKey } from "../../model/usage/scope.ts";
import { SWITCHES, type TableRole } from "../schema.ts";
import type { Address } from "./actions.ts";

/** The items of one partition whose sort keys start with `prefix`. */
export interface Range {
  table: TableRole;
  pk: string;
  prefix?: string | undefined;
}

/** Blocks and tokens are spread over this many partitions, so that all of them can be listed with consistent reads. */
const SHARDS = [..."0123456789abcdef"];
/**
 * A book's counters are spread over this many partitions. One takes 1,000 write units a second, and a license's folds
 * can need several times that.
 */
const BOOK_PARTITIONS = 8;

const single = (pk: string): Address => ({ table: "ledger", pk, sk: "-" });
const within = ({ table, pk, prefix = "" }: Range, sk: string): Address => ({ table, pk, sk: prefix + sk });
export const padded = (number: number): string => String(number).padStart(16, "0");

function partitionsOf(kind: string, rest: string): Range[] {
  return Array.from({ length: BOOK_PARTITIONS }, (_, number) => ({ table: "ledger", pk: `${kind}${number}#${rest}` }));
}

function inOneOf(partitions: Range[], sk: string): Address {
  const partition = partitions[Number.parseInt(digest(sk, 2), 16) % partitions.length];
  return within(partition ?? assert.fail("the index is within the list"), sk);
}

/**
 * The name of the item that keeps a scope's holds. It is a hash, so it contains no end user's value, and an erasure can
 * leave it to expire.
 */
export function holderOf(scope: Scope): string {
  return digest(keyPart("", scope.license) + scopeKey(scope), 24);
}

// Some stored names differ from the code's: `homes` are tokens' consumers, `pass` is a review, `leaving` a job,
// `arrivals` are batches of parked rows, and `stops` are the barrier's copies.

export const ranges = {
  counters(license: string, book: string): Range[] {
    const inLicense = (name: string): string => `${keyPart("", license)}#${name}`;
    if (book.startsWith(keysBook(""))) return partitionsOf("keys", inLicense(book.slice(keysBook("").length)));
    if (!book.startsWith("d:")) return partitionsOf("usage", inLicense(book));
    // A month of the license's own days is only a few dozen counters. One partition lets a report read them with one
    // query.
    if (book.startsWith(dayBook("license", ""))) return [{ table: "ledger", pk: `days#${inLicense(book)}` }];
    return partitionsOf("days", inLicense(book));
  },
  journal: (license: string): Range => ({ table: "ledger", pk: `journal#${license}` }),
  calls: (license: string): Range => ({ table: "ledger", pk: `calls#${license}` }),
  grantNotes: (license: string): Range => ({ table: "ledger", pk: `grants#${license}` }),
  grantPages: (license: string): Range => ({ table: "ledger", pk: `oldgrants#${license}` }),
  statements: (license: string): Range => ({ table: "ledger", pk: `statements#${license}` }),
  links: (prefix: string): Range => ({ table: "ledger", pk: `links#${prefix}` }),
  reservations: (caller: string): Range => ({ table: "ledger", pk: `reservations#${caller}` }),
  parkedBatches: (): Range => ({ table: "ledger", pk: "arrivals" }),
  books: (license: string): Range => ({ table: "ledger", pk: `books#${license}` }),
  tokenConsumers: (license: string): Range[] => partitionsOf("homes", license),
  reviews: (license: string): Range => ({ table: "blocks", pk: `pass#${license}` }),
  jobs: (license: string): Range => ({ table: "blocks", pk: `leaving#${license}` }),
  /** The license is hashed to leave the sort key's 1,024 bytes to the scope. */
  blockRecords: (license: string): Range & { prefix: string } => {
    const prefix = digest(license, 24);
    return { table: "blocks", pk: `blocks#${prefix[0]}`, prefix };
  },
  allBlockRecords: (): Range[] => SHARDS.map((shard) => ({ table: "blocks", pk: `blocks#${shard}` })),
  allTokens: (): Range[] => SHARDS.map((shard) => ({ table: "blocks", pk: `tokens#${shard}` })),
  history: (license: string): Range => ({ table: "blocks", pk: `history#${license}` }),
  endpoints: (): Range => ({ table: "ledger", pk: "webhooks" }),
  messages: (license: string): Range => ({ table: "blocks", pk: `messages#${license}` }),
  listings: (): Range => ({ table: "blocks", pk: "licenses" }),
};

export const keys = {
  marker: ({ kind, id }: Pick<Marker, "kind" | "id">): Address => single(`${kind}#${id}`),
  head: (license: string): Address => single(`license#${license}`),
  client: (client: string): Address => single(`client#${client}`),
  journalPage: (license: string, page: number): Address => within(ranges.journal(license), padded(page)),
  calls: (license: string, name: string): Address => within(ranges.calls(license), name),
  book: (license: string, book: string): Address => within(ranges.books(license), book),
  barrier: (license: string, copy: number): Address => ({ table: "ledger", pk: `stops#${license}`, sk: String(copy) }),
  tokenConsumer: (license: string, token: string): Address => inOneOf(ranges.tokenConsumers(license), token),
  counter: (license: string, book: string, key: string): Address => inOneOf(ranges.counters(license, book), key),
  wallet: (license: string): Address => single(`wallet#${license}`),
  lineage: (license: string): Address => single(`lineage#${license}`),
  grantPage: (license: string, page: number): Address => within(ranges.grantPages(license), padded(page)),
  grantNote: (license: string, id: string): Address => within(ranges.grantNotes(license), id),
  statements: (license: string, latestDate: string, version: number): Address =>
    within(ranges.statements(license), `${latestDate}#${padded(version)}`),
  link: (prefix: string, id: string): Address => within(ranges.links(prefix), id),
  visits: (owner: string, window: number): Address => ({ table: "ledger", pk: `visits#${owner}`, sk: String(window) }),
  holds: (holder: string): Address => single(`holds#${holder}`),
  reservation: (caller: string, name: string): Address => within(ranges.reservations(caller), name),
  blobPart: (blob: string, part: number): Address => single(`blob#${blob}#${part}`),
  parked: (id: string): Address => single(`parked#${id}`),
  parkedBatch: (name: string): Address => within(ranges.parkedBatches(), name),
  dedupe: (): Address => single("dedupe"),
  blockRecord: (scope: Scope): Address => within(ranges.blockRecords(scope.license), scopeKey(scope)),
  token: (token: string): Address => ({ table: "blocks", pk: `tokens#${digest(token, 1)}`, sk: token }),
  review: (license: string, token: string): Address => within(ranges.reviews(license), `#${token}`),
  cutReminder: (license: string): Address => ({ table: "blocks", pk: `balance#${license}`, sk: "-" }),
  foldReminder: (license: string): Address => ({ table: "blocks", pk: `fold#${license}`, sk: "-" }),
  history: (license: string, version: number, part: number): Address =>
    within(ranges.history(license), `${padded(version)}#${String(part).padStart(2, "0")}`),
  job: (license: string, name: string): Address => within(ranges.jobs(license), name),
  listing: (license: string): Address => within(ranges.listings(), license),
  endpoint: (id: string): Address => within(ranges.endpoints(), id),
  messages: (license: string, version: number): Address => within(ranges.messages(license), padded(version)),
  delivery: (license: string, version: number, type: string, queue: string): Address =>
    within(ranges.messages(license), `${padded(version)}#${type}#${queue}`),
  deliverySwitch: (receiver: string): Address => ({ table: "blocks", pk: SWITCHES, sk: receiver }),
  queues: (): Address => ({ table: "blocks", pk: "queues", sk: "-" }),
};
