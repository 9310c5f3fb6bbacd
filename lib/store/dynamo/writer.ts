import { ConditionalCheckFailedException, TransactionCanceledException } from "@aws-sdk/client-dynamodb";
import {
  DeleteCommand,
  type DynamoDBDocumentClient,
  PutCommand,
  TransactWriteCommand,
  UpdateCommand,
} from "@aws-sdk/lib-dynamodb";
import { marshall } from "@aws-sdk/util-dynamodb";
import DataLoader from "dataloader";
import { messageOf } from "../../base/refusal.ts";
import { LaterFormat, UnreadableState } from "../faults.ts";
import type { Tables } from "../schema.ts";
import { type Action, addressId, binaryBytes, toRequest } from "./actions.ts";
import { describeItem, type Item } from "./formats.ts";
import { classified } from "./items.ts";
import type { RetryPolicy, SendOptions } from "./retry-policy.ts";

export const TRANSACTION_ACTIONS = 100;
export const MARSHALL_OPTIONS = { removeUndefinedValues: true };
export const TRANSACTION_BYTES = 3_000_000;
/**
 * Other groups in a shared transaction could cancel it again and again, so after this many tries a group is sent alone.
 */
const SHARED_ATTEMPTS = 3;

/** The actions whose conditions failed. If the list is empty, every action was applied; otherwise none was. */
export type FailedActions = Action[];

/**
 * What became of one group. `held`: it was throttled or met a conflict. `bystander`: it was cancelled because of
 * another group. `alone`: some group in the transaction is invalid, and sending each alone will show which.
 */
type Outcome = FailedActions | "held" | "bystander" | "alone";

/** Applies groups of actions, each all or nothing. Groups that are ready together share a transaction. */
export class Writer {
  private readonly shared = new DataLoader<Action[], Promise<Outcome>>(async (groups) => this.pack(groups), {
    cache: false,
    batchScheduleFn: setImmediate,
  });

  constructor(
    private readonly client: DynamoDBDocumentClient,
    private readonly tables: Tables,
    private readonly retryPolicy: RetryPolicy,
  ) {}

  async write(actions: Action[]): Promise<FailedActions> {
    let sharedAttempts = 0;
    for (let attempt = 0; ; attempt++) {
      const isAlone = sharedAttempts >= SHARED_ATTEMPTS;
      const outcome: Outcome = await (isAlone ? (await this.send([actions]))(actions) : this.shared.load(actions));
      if (Array.isArray(outcome)) return outcome;
      if (outcome === "bystander") sharedAttempts++;
      if (outcome === "alone") sharedAttempts = SHARED_ATTEMPTS;
      await this.retryPolicy.wait(attempt, "a transaction was cancelled for throttling or conflicts");
    }
  }

  private pack(groups: readonly Action[][]): Promise<Outcome>[] {
    const packs: { groups: Action[][]; items: Set<string>; bytes: number; sent?: ReturnType<Writer["send"]> }[] = [];
    const placed = groups.map((group) => {
      const items = group.map((action) => addressId(action.at));
      const bytes = group.reduce((sum, action) => sum + binaryBytes(action), 0);
      let pack = packs.findLast(
        (open) =>
          open.items.size + items.length <= TRANSACTION_ACTIONS &&
          open.bytes + bytes <= TRANSACTION_BYTES &&
          !items.some((item) => open.items.has(item)),
      );
      if (!pack) {
        pack = { groups: [], items: new Set(), bytes: 0 };
        packs.push(pack);
      }
      pack.groups.push(group);
      pack.bytes += bytes;
      for (const item of items) pack.items.add(item);
      return { group, pack };
    });
    return placed.map(async ({ group, pack }) => {
      pack.sent ??= this.send(pack.groups);
      return (await pack.sent)(group);
    });
  }

  /** Sends the groups as one transaction, and returns a function that gives each group's outcome. */
  private async send(groups: Action[][]): Promise<(group: Action[]) => Outcome> {
    const actions = groups.flat();
    const TransactItems = actions.map((action) => toRequest(action, this.tables));
    try {
      await this.retryPolicy.send((options) => this.client.send(new TransactWriteCommand({ TransactItems }), options));
      return () => [];
    } catch (error) {
      if (!(error instanceof TransactionCanceledException)) {
        const fault = unstorable(TransactItems) ?? classified(error);
        if (fault instanceof UnreadableState && groups.length > 1) return () => "alone";
        throw fault;
      }
      const reasons = new Map(actions.map((action, index) => [action, error.CancellationReasons?.[index]]));
      return (group) => {
        const failed = group.filter((action) => reasons.get(action)?.Code === "ConditionalCheckFailed");
        // If an action with no condition of its own failed, it failed the format check that `toRequest` adds.
        const later = failed.find((action) => !action.when);
        if (later) throw new LaterFormat(`The ${describeItem(later.at)}`);
        if (failed.length > 0) return failed;
        const invalid = group.map((action) => reasons.get(action)).find((reason) => reason?.Code === "ValidationError");
        if (invalid) throw new UnreadableState(`DynamoDB: ${invalid.Message}`, { cause: error });
        return group.some((action) => (reasons.get(action)?.Code ?? "None") !== "None") ? "held" : "bystander";
      };
    }
  }
}

/**
 * Recognises a value that DynamoDB has no type for. The SDK's error would pass for a transient fault, and be retried
 * for ever.
 */
function unstorable(request: object[]): UnreadableState | undefined {
  try {
    marshall(request, MARSHALL_OPTIONS);
    return undefined;
  } catch (cause) {
    return new UnreadableState(`Cannot be stored: ${messageOf(cause)}`, { cause });
  }
}

export type PlainAction = Exclude<Action, { check: true }>;

/** Replaces the SDK's retry middleware, which would repeat a write whose reply was lost. */
const NO_RETRIES = { name: "retryMiddleware", step: "finalizeRequest", priority: "high", override: true } as const;

/**
 * Sends one write outside any transaction, at half the price, and never twice. Returns the item after a put or an edit,
 * or before a delete. Returns undefined if the condition failed or there was nothing to delete.
 */
export async function sendOnce(
  client: DynamoDBDocumentClient,
  tables: Tables,
  action: PlainAction,
  options: SendOptions,
): Promise<Item | undefined> {
  const { Put, Update, Delete } = toRequest(action, tables);
  try {
    if (Update)
      return (await client.send(once(new UpdateCommand({ ...Update, ReturnValues: "ALL_NEW" })), options)).Attributes;
    if (Delete)
      return (await client.send(once(new DeleteCommand({ ...Delete, ReturnValues: "ALL_OLD" })), options)).Attributes;
    if (Put) await client.send(once(new PutCommand(Put)), options);
    return Put?.Item;
  } catch (error) {
    if (error instanceof ConditionalCheckFailedException) return undefined;
    throw error;
  }
}

function once<C extends { middlewareStack: { add(middleware: <N>(next: N) => N, options: typeof NO_RETRIES): void } }>(
  command: C,
): C {
  command.middlewareStack.add((next) => next, NO_RETRIES);
  return command;
}
