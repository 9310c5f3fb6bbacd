import type { TransactWriteCommandInput } from "@aws-sdk/lib-dynamodb";
import type { TableRole, Tables } from "../schema.ts";
import { formatOf, type Item } from "./formats.ts";

export interface Key {
  pk: string;
  sk: string;
}

export interface Address extends Key {
  table: TableRole;
}

export function addressId({ table, pk, sk }: Address): string {
  return `${table}${pk.length}:${pk}${sk}`;
}

/** A write's condition: the attribute must have this value. Undefined means that the attribute must not exist. */
export type Condition = [
  attribute:
    | "pk"
    | "version"
    | "revision"
    | "turn"
    | "license"
    | "arrival"
    | "mark"
    | "bytes"
    | "gzip"
    | "deflated"
    | "note"
    | "queue",
  value: unknown,
];

/** A write's condition: a number must be within these bounds. A missing attribute counts as below every bound. */
export interface Guard {
  attribute: string;
  atLeast?: unknown;
  below: unknown;
}

export interface Edit {
  /** A value of undefined removes its attribute. */
  set?: Item;
  setIfAbsent?: Item;
  add?: Item;
  deleteFromSet?: Item;
  guards?: Guard[];
  /**
   * Set if the item was read in this release's format, or is known not to exist. The edit then stamps it with that
   * format.
   */
  wasRead?: boolean;
}

export type Action = { at: Address; when?: Condition } & (
  | { put: Item }
  | { edit: Edit }
  | { delete: true }
  | { check: true; when: Condition }
);

export const IS_NEW: Condition = ["pk", undefined];

export const deleteAction = (at: Address): Action => ({ at, delete: true });

type Request = NonNullable<TransactWriteCommandInput["TransactItems"]>[number];

export function toRequest(action: Action, tables: Tables): Request {
  const { table, pk, sk } = action.at;
  const text = new Expressions();
  const format = formatOf(pk);
  // An item that we write without reading may be in a later release's format. Such a write is made to fail, so that it
  // damages nothing.
  const isBlind = "edit" in action ? !action.edit.wasRead : !action.when;
  const guards = ("edit" in action && action.edit.guards) || [];
  const conditions = [
    action.when && text.condition(action.when),
    isBlind && text.noLaterThan(format),
    ...guards.map((guard) => text.guard(guard)),
  ];
  const common = {
    TableName: tables[table],
    ConditionExpression: conditions.filter(Boolean).join(" AND ") || undefined,
  };
  if ("put" in action) return { Put: { ...common, Item: { ...action.put, pk, sk, f: format }, ...text.placeholders } };
  if ("delete" in action) return { Delete: { ...common, Key: { pk, sk }, ...text.placeholders } };
  if ("check" in action) return { ConditionCheck: { ...common, Key: { pk, sk }, ...text.placeholders } };
  const { edit } = action;
  const stamped = edit.wasRead
    ? { ...edit, set: { ...edit.set, f: format } }
    : { ...edit, setIfAbsent: { ...edit.setIfAbsent, f: format } };
  return { Update: { ...common, Key: { pk, sk }, UpdateExpression: text.update(stamped), ...text.placeholders } };
}

/** The size of an action's binary values, which are the only ones that can be large. */
export function binaryBytes(action: Action): number {
  const values = "put" in action ? Object.values(action.put) : [];
  return values.reduce((sum: number, value) => sum + (value instanceof Uint8Array ? value.length : 0), 0);
}

/**
 * Builds one request's expressions. Users' text, in a name or a value, goes through a placeholder so that it cannot
 * alter them.
 */
class Expressions {
  /** DynamoDB refuses an empty map, so each is made only when it is needed. */
  readonly placeholders: { ExpressionAttributeNames?: Record<string, string>; ExpressionAttributeValues?: Item } = {};
  private count = 0;

  condition([attribute, value]: Condition): string {
    return value === undefined ? `attribute_not_exists(${attribute})` : `${attribute}=${this.value(value)}`;
  }

  guard({ attribute, atLeast, below }: Guard): string {
    const name = this.name(attribute);
    const isBelow = `NOT ${name}>=${this.value(below)}`;
    return atLeast === undefined ? isBelow : `${name}>=${this.value(atLeast)} AND ${isBelow}`;
  }

  noLaterThan(format: number): string {
    return `NOT f>${this.value(format)}`;
  }

  update({ set = {}, setIfAbsent = {}, add = {}, deleteFromSet = {} }: Edit): string {
    const assigned = Object.entries(set);
    const pair = ([name, value]: [string, unknown]): string => `${this.name(name)} ${this.value(value)}`;
    const clauses = {
      SET: [
        ...assigned.flatMap(([name, value]) => (value === undefined ? [] : `${this.name(name)}=${this.value(value)}`)),
        ...Object.entries(setIfAbsent).map(([attribute, value]) => {
          const name = this.name(attribute);
          return `${name}=if_not_exists(${name},${this.value(value)})`;
        }),
      ],
      REMOVE: assigned.flatMap(([name, value]) => (value === undefined ? this.name(name) : [])),
      ADD: Object.entries(add).map(pair),
      DELETE: Object.entries(deleteFromSet).map(pair),
    };
    return Object.entries(clauses)
      .flatMap(([verb, parts]) => (parts.length > 0 ? `${verb} ${parts.join()}` : []))
      .join(" ");
  }

  private name(attribute: string): string {
    const placeholder = `#${(this.count++).toString(36)}`;
    this.placeholders.ExpressionAttributeNames ??= {};
    this.placeholders.ExpressionAttributeNames[placeholder] = attribute;
    return placeholder;
  }

  private value(value: unknown): string {
    const placeholder = `:${(this.count++).toString(36)}`;
    this.placeholders.ExpressionAttributeValues ??= {};
    this.placeholders.ExpressionAttributeValues[placeholder] = value;
    return placeholder;
  }
}
