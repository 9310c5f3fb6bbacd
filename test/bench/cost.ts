import { type Action, actionsOf } from "../support/dynamo-protocol.ts";
import { itemBytes } from "../support/item-size.ts";
import type { Answered } from "./calls.ts";
import { sum } from "./figures.ts";

/** In dollars: us-east-1, on demand, arm64, with no free tier. */
export const PRICES = {
  writeUnit: 0.625 / 1e6,
  readUnit: 0.125 / 1e6,
  tableGbMonth: 0.25,
  recoveryGbMonth: 0.2,
  lambdaGbSecond: 0.0000133334,
  lambdaRequest: 0.2 / 1e6,
  httpApiRequest: 1 / 1e6,
  logGb: 0.5,
  logGbMonth: 0.03,
  metricMonth: 0.3,
  alarmMetricMonth: 0.1,
  dashboardMonth: 3,
};

/** AWS bills so much storage for each item, beside its own size. */
export const BYTES_ADDED_TO_ITEM = 100;

export interface Units {
  /** By what they were spent on. */
  writes: Record<string, number>;
  reads: number;
}

export const writeUnitsOf = ({ writes }: Units) => sum(Object.values(writes));
export const dollarsOf = (units: Units) => writeUnitsOf(units) * PRICES.writeUnit + units.reads * PRICES.readUnit;

export function weightedSum(parts: [units: Units, weight: number][]): Units {
  const total: Units = { writes: {}, reads: 0 };
  for (const [{ writes, reads }, weight] of parts) {
    total.reads += reads * weight;
    for (const [purpose, units] of Object.entries(writes))
      total.writes[purpose] = (total.writes[purpose] ?? 0) + units * weight;
  }
  return total;
}

const INDEX_KEYS = [
  ["due", "dueAt"],
  ["unsentTo", "unsentSince"],
];
const PURPOSES = {
  event: "markers",
  license: "heads",
  journal: "pages",
  calls: "kept calls",
  fold: "reminders",
  usage: "folded totals",
  keys: "folded keys",
  days: "folded days",
  homes: "folded homes",
};

/** The peers' tables have keys named `id` and `key`. */
const placeOf = (table, { pk, sk, id, key }) => JSON.stringify([table, (pk ?? id ?? key).S, sk?.S]);
const writeUnits = (bytes: number) => Math.max(1, Math.ceil(bytes / 1024));
const readUnits = (bytes: number) => Math.max(1, Math.ceil(bytes / 4096));

/** As in "markers" or "page deletes". */
export function purposeOf({ kind, item }: Action): string {
  const purpose = PURPOSES[/^[a-z]+/.exec(item.pk?.S ?? "")?.[0]] ?? "other";
  return purpose === "pages" && kind === "Delete" ? "page deletes" : purpose;
}

export const actionsIn = ({ operation, body }: Answered) => actionsOf({ operation, request: JSON.parse(body) });

/** Bills requests by AWS's rules. It keeps a copy of each item, so it must be shown every write, in order. */
export class Biller {
  private readonly items = new Map<string, object>();

  bill(calls: Answered[]): Units {
    return weightedSum(calls.map((call) => [this.billOne(call), 1]));
  }

  bytesAt(table: string, key: object) {
    return itemBytes(this.items.get(placeOf(table, key)) ?? {});
  }

  private billOne({ operation, body, output }: Answered): Units {
    const request = JSON.parse(body);
    const actions = actionsOf({ operation, request });
    if (actions.length === 0 || operation === "TransactGetItems")
      return { writes: {}, reads: this.billRead(operation, request, output) };
    const writes = {};
    for (const action of actions) {
      const purpose = output ? purposeOf(action) : "cancelled";
      writes[purpose] = (writes[purpose] ?? 0) + this.billWrite(action, operation === "TransactWriteItems", output);
    }
    return { writes, reads: 0 };
  }

  /** At the larger of the item's sizes before and after, whether or not the write was applied. */
  private billWrite(action: Action, isTransaction: boolean, output: object | undefined) {
    const place = placeOf(action.table, action.item);
    const before = this.items.get(place) ?? {};
    const after = itemAfter(action, before);
    const units = writeUnits(Math.max(itemBytes(before), itemBytes(after))) * (isTransaction ? 2 : 1);
    if (!output) return units;
    this.items.set(place, after);
    // An index is written where the item leaves it and where it enters it, and never at a transaction's price.
    const entries = INDEX_KEYS.flatMap(([partition, sort]) =>
      [before, after].flatMap((item) => (item[partition] ? JSON.stringify([item[partition], item[sort]]) : [])),
    );
    return units + new Set(entries).size;
  }

  private billRead(operation: string, request, output) {
    const ofKey = (table, key) => readUnits(this.bytesAt(table, key));
    const rate = ({ ConsistentRead }) => (ConsistentRead ? 1 : 0.5);
    switch (operation) {
      case "GetItem":
        return ofKey(request.TableName, request.Key) * rate(request);
      case "BatchGetItem":
        return sum(
          Object.entries(request.RequestItems).flatMap(([table, asked]) =>
            asked.Keys.map((key) => ofKey(table, key) * rate(asked)),
          ),
        );
      case "TransactGetItems":
        return sum(request.TransactItems.map(({ Get }) => 2 * ofKey(Get.TableName, Get.Key)));
      case "Query": {
        // Whole items are billed, whatever was asked of them. The document client has unwrapped the answer's values.
        const partition = request.ExpressionAttributeValues[":pk"];
        const keys = (output?.Items ?? []).map(({ pk, sk }) => ({ pk: partition ?? { S: pk }, sk: { S: sk } }));
        return readUnits(sum(keys.map((key) => this.bytesAt(request.TableName, key)))) * rate(request);
      }
      case "CreateTable":
        return 0;
      default:
        throw new Error(`The bill has no rule for ${operation}.`);
    }
  }
}

function itemAfter({ kind, item, input }: Action, before: object): object {
  if (kind === "Put") return item;
  if (kind === "Delete") return {};
  if (kind === "ConditionCheck") return before;
  const { UpdateExpression, ExpressionAttributeNames = {}, ExpressionAttributeValues } = input;
  const nameOf = (word: string) => ExpressionAttributeNames[word] ?? word;
  const after = { ...before, ...item };
  // `name = :value` sets, and `name :value` adds.
  const clause = /([#\w]+)( ?= ?| )(if_not_exists\([#\w]+, ?)?(:\w+)/g;
  for (const [, word, operator, ifAbsent, placeholder] of UpdateExpression.matchAll(clause)) {
    const [name, value] = [nameOf(word), ExpressionAttributeValues[placeholder]];
    if (operator === " " && value.N) after[name] = { N: String(Number(after[name]?.N ?? 0) + Number(value.N)) };
    else if (!(ifAbsent && after[name])) after[name] = value;
  }
  for (const word of /REMOVE ([#\w,]+)/.exec(UpdateExpression)?.[1].split(",") ?? []) delete after[nameOf(word)];
  return after;
}
