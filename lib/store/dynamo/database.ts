import { type DynamoDBClient, TransactionCanceledException } from "@aws-sdk/client-dynamodb";
import {
  BatchGetCommand,
  BatchWriteCommand,
  type BatchWriteCommandInput,
  DynamoDBDocumentClient,
  QueryCommand,
  type QueryCommandInput,
  TransactGetCommand,
} from "@aws-sdk/lib-dynamodb";
import DataLoader from "dataloader";
import type * as z from "zod";
import type { Clock } from "../../base/clock.ts";
import { chunks, distinctBy } from "../../base/collections.ts";
import type { TableRole, Tables } from "../schema.ts";
import { type Action, type Address, addressId, type Key } from "./actions.ts";
import type { Item } from "./formats.ts";
import { classified, readItem } from "./items.ts";
import type { Range } from "./keys.ts";
import { RetryPolicy, type Send } from "./retry-policy.ts";
import { type FailedActions, MARSHALL_OPTIONS, type PlainAction, sendOnce, Writer } from "./writer.ts";

const KEYS_PER_READ = 100;
const KEYS_PER_DELETE = 25;
const ROLES: TableRole[] = ["ledger", "blocks"];

/** Items that were read, keyed by `addressId`. */
type ItemsById = Map<string, Item | undefined>;
type Reader = DataLoader<Address, Item | undefined>;

export interface ScanOptions {
  /** A sort key to start after. */
  after?: string | undefined;
  /** How many items to ask for at a time. */
  size?: number;
  newestFirst?: boolean | undefined;
}

/**
 * Access to the two tables. Reads of a table are strongly consistent, and reads by key that start together share one
 * request.
 */
export class Database {
  readonly retryPolicy: RetryPolicy;
  private readonly client: DynamoDBDocumentClient;
  private readonly writer: Writer;
  private readonly plainReader = readerOf((addresses) => this.batchGet(addresses));
  private readonly isolatedReader = readerOf((addresses) => this.transactGet(addresses));

  constructor(
    client: DynamoDBClient,
    private readonly tables: Tables,
    readonly clock: Clock,
  ) {
    this.client = DynamoDBDocumentClient.from(client, {
      marshallOptions: MARSHALL_OPTIONS,
      // A number that a double might round stays text.
      unmarshallOptions: { wrapNumbers: (text) => (/^-?\d{1,15}$/.test(text) ? Number(text) : text) },
    });
    this.retryPolicy = new RetryPolicy(clock);
    this.writer = new Writer(this.client, tables, this.retryPolicy);
  }

  /**
   * A plain read. While a transaction is being applied, it may return the old item though another read has already seen
   * that transaction's other writes.
   */
  get(address: Address): Promise<Item | undefined> {
    return this.plainReader.load(address);
  }

  /** A transactional read, which never sees a transaction half applied. It costs twice as much as `get`. */
  getIsolated(address: Address): Promise<Item | undefined> {
    return this.isolatedReader.load(address);
  }

  async read<T extends z.ZodType>(address: Address, schema: T): Promise<z.output<T> | undefined> {
    const item = await this.get(address);
    return item && readItem(schema, item);
  }

  async readIsolated<T extends z.ZodType>(address: Address, schema: T): Promise<z.output<T> | undefined> {
    const item = await this.getIsolated(address);
    return item && readItem(schema, item);
  }

  /**
   * Reads an item that should exist and never changes. If a plain read misses it, its transaction may still be being
   * applied, so an isolated read follows.
   */
  async readExpected<T extends z.ZodType>(address: Address, schema: T): Promise<z.output<T> | undefined> {
    return (await this.read(address, schema)) ?? this.readIsolated(address, schema);
  }

  /** Applies all of the actions or none, and returns those whose conditions failed. */
  write(actions: Action[]): Promise<FailedActions> {
    return this.writer.write(actions);
  }

  /** Whether the conditions held, and so the actions were applied. */
  async tryWrite(...actions: Action[]): Promise<boolean> {
    return (await this.write(actions)).length === 0;
  }

  /** Sends a write that must not be applied twice. If this throws, the write may or may not have been applied. */
  writeOnce(action: PlainAction): Promise<Item | undefined> {
    return this.send((options) => sendOnce(this.client, this.tables, action, options));
  }

  /** Deletes items outside any transaction, at half the price. If this throws, only some may be gone. */
  async deleteAll(table: TableRole, keys: Key[]): Promise<void> {
    const name = this.tables[table];
    const deleteSome = async (some: Key[]): Promise<void> => {
      let pending: NonNullable<BatchWriteCommandInput["RequestItems"]>[string] = some.map(({ pk, sk }) => ({
        DeleteRequest: { Key: { pk, sk } },
      }));
      for (let fruitless = 0; pending.length > 0; ) {
        const request = { RequestItems: { [name]: pending } };
        const answer = await this.send((options) => this.client.send(new BatchWriteCommand(request), options));
        const left = answer.UnprocessedItems?.[name] ?? [];
        if (left.length === pending.length) fruitless++;
        if (left.length > 0) await this.retryPolicy.wait(fruitless, "items were left undeleted");
        pending = left;
      }
    };
    await Promise.all(chunks(keys, KEYS_PER_DELETE).map(deleteSome));
  }

  /** A range's items in the order of their sort keys. */
  itemsOf({ table, pk, prefix }: Range, { after, size, newestFirst }: ScanOptions = {}): AsyncGenerator<Item> {
    return this.query(table, {
      KeyConditionExpression: prefix ? "pk = :pk AND begins_with(sk, :prefix)" : "pk = :pk",
      ExpressionAttributeValues: { ":pk": pk, ":prefix": prefix || undefined },
      ExclusiveStartKey: after ? { pk, sk: after } : undefined,
      ScanIndexForward: !newestFirst,
      ConsistentRead: true,
      Limit: size,
    });
  }

  /** Reads a page at a time, and only as far as the caller goes. */
  async *query(table: TableRole, input: Omit<QueryCommandInput, "TableName">): AsyncGenerator<Item> {
    let start = input.ExclusiveStartKey;
    do {
      const request = { ...input, TableName: this.tables[table], ExclusiveStartKey: start };
      const page = await this.send((options) => this.client.send(new QueryCommand(request), options));
      yield* page.Items ?? [];
      start = page.LastEvaluatedKey;
    } while (start);
  }

  private async batchGet(addresses: Address[]): Promise<ItemsById> {
    const found = new Map<string, Item>();
    let pending = addresses;
    for (let fruitless = 0; pending.length > 0; ) {
      const requests = ROLES.flatMap((role) => {
        const Keys = pending.filter(({ table }) => table === role).map(({ pk, sk }): Key => ({ pk, sk }));
        return Keys.length > 0 ? [[this.tables[role], { Keys, ConsistentRead: true }] as const] : [];
      });
      const request = { RequestItems: Object.fromEntries(requests) };
      const { Responses, UnprocessedKeys } = await this.send((options) =>
        this.client.send(new BatchGetCommand(request), options),
      );
      const left: Address[] = [];
      for (const table of ROLES) {
        const name = this.tables[table];
        for (const item of Responses?.[name] ?? []) found.set(addressId({ table, pk: item.pk, sk: item.sk }), item);
        for (const key of UnprocessedKeys?.[name]?.Keys ?? []) left.push({ table, pk: key.pk, sk: key.sk });
      }
      if (left.length === pending.length) fruitless++;
      if (left.length > 0) await this.retryPolicy.wait(fruitless, "keys were left unread");
      pending = left;
    }
    return found;
  }

  private async transactGet(addresses: Address[]): Promise<ItemsById> {
    const TransactItems = addresses.map(({ table, pk, sk }) => ({
      Get: { TableName: this.tables[table], Key: { pk, sk } },
    }));
    const unlessCancelled = (error: unknown): undefined => {
      if (!(error instanceof TransactionCanceledException)) throw error;
    };
    for (let attempt = 0; ; attempt++) {
      const answer = await this.send((options) =>
        this.client.send(new TransactGetCommand({ TransactItems }), options).catch(unlessCancelled),
      );
      if (answer) return new Map(addresses.map((at, index) => [addressId(at), answer.Responses?.[index]?.Item]));
      await this.retryPolicy.wait(attempt, "a read was cancelled for throttling or conflicts");
    }
  }

  private async send<T>(request: Send<T>): Promise<T> {
    try {
      return await this.retryPolicy.send(request);
    } catch (error) {
      throw classified(error);
    }
  }
}

/** Batches the reads that start together into calls of `readAll`, which is given each address once. */
function readerOf(readAll: (addresses: Address[]) => Promise<ItemsById>): Reader {
  const load = async (addresses: readonly Address[]): Promise<(Item | undefined)[]> => {
    const found = await readAll(distinctBy(addresses, addressId));
    return addresses.map((address) => found.get(addressId(address)));
  };
  return new DataLoader(load, { cache: false, maxBatchSize: KEYS_PER_READ, batchScheduleFn: setImmediate });
}
