import { TABLES } from "../../infra/tables.ts";
import {
  type Action,
  actionsOf,
  assignedBy,
  type Layer,
  placeOf,
  type Reply,
  THROTTLED,
  turnAway,
} from "./dynamo-protocol.ts";
import { itemBytes } from "./item-size.ts";

const PARTITION_WRITE_UNITS = 1000;

const INDEX_PARTITION_KEYS = Object.values(TABLES).flatMap(({ GlobalSecondaryIndexes = [] }) =>
  GlobalSecondaryIndexes.map(({ KeySchema }) => KeySchema[0].AttributeName),
);

/**
 * Gives each partition key, of a table or an index, so many write units a second. One instance stands for the tables,
 * so share it among their clients: `withLayers(client, partitions.layer)`.
 *
 * A partition starts with nothing saved, and saves at most a second's worth. It takes a write while it is not in debt,
 * so a large transaction is slow but not impossible. An updated item's size is estimated from the writes seen here.
 */
export class Partitions {
  /** How many requests were turned away, in whole or in part. */
  throttled = 0;
  private readonly startedAt: number;
  private readonly savings = new Map<string, { units: number; at: number }>();
  private readonly items = new Map<string, { bytes: number; indexes: Record<string, string> }>();

  constructor(
    private readonly now: () => number = Date.now,
    public unitsPerSecond = PARTITION_WRITE_UNITS,
  ) {
    this.startedAt = now();
  }

  readonly layer: Layer = (call, send) => {
    const writes = actionsOf(call).filter(({ kind }) => kind !== "Get");
    const isTransaction = call.operation === "TransactWriteItems";
    const bills = writes.map((write) => this.billOf(write, isTransaction));
    const isInDebt = (partition: string) => this.savingsOf(partition).units < 0;
    const struck = bills.filter(({ charges }) => charges.some(([partition]) => isInDebt(partition)));
    // A transaction whose condition fails is charged too, but not one that is throttled.
    const taken = isTransaction && struck.length > 0 ? [] : bills.filter((bill) => !struck.includes(bill));
    for (const { place, after, charges } of taken) {
      for (const [partition, units] of charges) this.savingsOf(partition).units -= units;
      this.items.set(place, after);
    }
    if (struck.length === 0) return send(call).then((reply) => this.noteSize(writes[0], reply));
    this.throttled++;
    return turnAway(
      call,
      send,
      struck.map(({ write }) => write),
      THROTTLED,
    );
  };

  /** An update that answers with its item tells the true size. */
  private noteSize(write: Action | undefined, reply: Reply) {
    if (write?.kind === "Update" && reply.body.Attributes)
      this.items.get(placeOf(write.table, write.item)).bytes = itemBytes(reply.body.Attributes);
    return reply;
  }

  private billOf(write: Action, isTransaction: boolean) {
    const { kind, table, item, input } = write;
    const place = placeOf(table, item);
    const before = this.items.get(place) ?? { bytes: 0, indexes: {} };
    const isKept = kind === "Update" || kind === "ConditionCheck";
    const assigned = assignedBy(write);
    const named = Object.values(input.ExpressionAttributeNames ?? {});
    const written = itemBytes({ ...item, ...input.ExpressionAttributeValues }) + Buffer.byteLength(named.join(""));
    const after = {
      bytes: isKept ? Math.max(before.bytes, written) : kind === "Put" ? itemBytes(item) : 0,
      indexes: {},
    };
    for (const name of INDEX_PARTITION_KEYS) {
      const value = assigned[name]?.S ?? (isKept && !named.includes(name) ? before.indexes[name] : undefined);
      if (value !== undefined) after.indexes[name] = value;
    }
    const units = Math.max(1, Math.ceil(Math.max(before.bytes, after.bytes) / 1024)) * (isTransaction ? 2 : 1);
    // An index is written where the item leaves it and where it enters it, and never at a transaction's price.
    const inIndexes = [before, after].flatMap(({ indexes }) => Object.entries(indexes).map((key) => `${table} ${key}`));
    const indexCharges = kind === "ConditionCheck" ? [] : [...new Set(inIndexes)].map((partition) => [partition, 1]);
    return { write, place, after, charges: [[`${table} pk,${item.pk.S}`, units], ...indexCharges] };
  }

  private savingsOf(partition: string) {
    const { units, at } = this.savings.get(partition) ?? { units: 0, at: this.startedAt };
    const now = this.now();
    const earned = ((now - at) / 1000) * this.unitsPerSecond;
    const savings = { units: Math.min(this.unitsPerSecond, units + earned), at: now };
    this.savings.set(partition, savings);
    return savings;
  }
}
