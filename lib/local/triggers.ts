import { EventEmitter, once } from "node:events";
import { setTimeout } from "node:timers/promises";
import {
  type _Record,
  DescribeStreamCommand,
  type DynamoDBStreamsClient,
  GetRecordsCommand,
  GetShardIteratorCommand,
} from "@aws-sdk/client-dynamodb-streams";
import type { Context } from "aws-lambda";
import { FUNCTIONS } from "../../infra/functions.ts";
import { streamPatterns } from "../../infra/tables.ts";
import type { Clock } from "../base/clock.ts";
import { takeFitting } from "../base/collections.ts";
import { SECOND_MS } from "../base/time.ts";
import type { Receiver } from "../contract/receivers.ts";
import { SWEEP_PERIOD_MS } from "../handlers/sweep.ts";
import { lambdaContext, type Message } from "./invoke.ts";

// Imitates what invokes the functions on AWS: the queues, the table's stream and the schedule.

/** The most bytes of messages that fit in Lambda's payload of 6 MB once they are in base64. */
export const BATCH_BYTES = 4_400_000;
/** Lambda drops a message whose record is over 6 MB, and tells no function of it. */
const LARGEST_MESSAGE_BYTES = 4_500_000;
const WINDOW_MS = 500;
const RETRY_MS = 250;

export interface ReceivedMessage extends Message {
  ack(): void;
  requeue(): void;
}

/**
 * Imitates Lambda's event source mapping on a queue: one invocation runs at a time, and a failed batch is requeued
 * whole.
 */
export class QueueMapping {
  private waiting: ReceivedMessage[] = [];
  private readonly events = new EventEmitter();

  constructor(
    readonly batchSize: number,
    private readonly invoke: (messages: Message[]) => Promise<unknown>,
  ) {}

  get depth(): number {
    return this.waiting.length;
  }

  receive(message: ReceivedMessage): void {
    if (message.content.length > LARGEST_MESSAGE_BYTES) {
      console.warn(
        `Dropped a message of ${message.content.length} bytes, as Lambda would. It is not counted or parked.`,
      );
      message.ack();
      return;
    }
    this.waiting.push(message);
    if (this.waiting.length >= this.batchSize) this.events.emit("full");
  }

  /** Drops the waiting messages after a lost connection. The broker has requeued them, and will send them again. */
  forget(): void {
    this.waiting = [];
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      // A batch that is not full waits for more messages until the batching window ends.
      if (this.waiting.length < this.batchSize) {
        await once(this.events, "full", { signal: AbortSignal.timeout(WINDOW_MS) }).catch(() => undefined);
      }
      const batch = this.take();
      if (batch.length === 0) continue;
      try {
        await this.invoke(batch);
        for (const message of batch) message.ack();
      } catch {
        // The handler has logged the error. The waiting messages are requeued too, or they would overtake the batch.
        for (const message of [...batch, ...this.waiting.splice(0)]) message.requeue();
        await setTimeout(RETRY_MS);
      }
    }
  }

  private take(): ReceivedMessage[] {
    return takeFitting(this.waiting, { items: this.batchSize, bytes: BATCH_BYTES }, ({ content }) => content.length);
  }
}

/** Follows a table's stream from its start. */
export class StreamReader {
  /** The iterator of each shard. It is undefined once the shard has been read to its end. */
  private readonly iterators = new Map<string, string | undefined>();

  constructor(
    private readonly client: DynamoDBStreamsClient,
    private readonly arn: string,
  ) {}

  async read(limit: number): Promise<_Record[]> {
    if (![...this.iterators.values()].some(Boolean)) await this.findShards();
    for (const [shard, ShardIterator] of this.iterators) {
      if (!ShardIterator) continue;
      const { Records = [], NextShardIterator } = await this.client
        .send(new GetRecordsCommand({ ShardIterator, Limit: limit }))
        .catch((error) => {
          // The iterator may have expired, so the next read starts the shard again. That is harmless, because a record
          // only tells a sender which outbox entry to read.
          this.iterators.delete(shard);
          throw error;
        });
      this.iterators.set(shard, NextShardIterator);
      if (Records.length > 0) return Records;
    }
    return [];
  }

  private async findShards(): Promise<void> {
    const { StreamDescription } = await this.client.send(new DescribeStreamCommand({ StreamArn: this.arn }));
    for (const { ShardId = "" } of StreamDescription?.Shards ?? []) {
      if (this.iterators.has(ShardId)) continue;
      const start = new GetShardIteratorCommand({ StreamArn: this.arn, ShardId, ShardIteratorType: "TRIM_HORIZON" });
      this.iterators.set(ShardId, (await this.client.send(start)).ShardIterator);
    }
  }
}

/** The records that pass the filter of a receiver's stream mapping. */
export function recordsFor(receiver: Receiver, records: _Record[]): _Record[] {
  const patterns = streamPatterns(receiver).map((pattern) => Object.entries(pattern));
  return records.filter(({ dynamodb }) =>
    patterns.some((pattern) =>
      pattern.every(([name, wanted]) => {
        const value = dynamodb?.NewImage?.[name];
        return "S" in wanted ? wanted.S.includes(value?.S ?? "") : wanted.N.includes(value?.N ?? "");
      }),
    ),
  );
}

/**
 * Imitates a function's schedule: a run starts each period, even if the last has not ended, and none is retried. Once
 * `signal` is aborted, runs under way are told that they have no time left, so that they return.
 */
export async function runSchedule(
  name: "sweep" | "webhooks",
  invoke: (context: Context) => Promise<void>,
  clock: Clock,
  signal: AbortSignal,
): Promise<void> {
  const running = new Set<Promise<unknown>>();
  while (!signal.aborted) {
    const endsAt = clock.now() + FUNCTIONS[name].timeoutSeconds * SECOND_MS;
    const getRemainingTimeInMillis = (): number => (signal.aborted ? 0 : endsAt - clock.now());
    // The handler has logged its own failure.
    const run = Promise.allSettled([invoke({ ...lambdaContext(name), getRemainingTimeInMillis })]);
    running.add(run);
    run.then(() => running.delete(run));
    await clock.sleep(SWEEP_PERIOD_MS);
  }
  await Promise.all(running);
}

/** Repeats `work` until `signal` is aborted. Errors are ignored: a handler logs its own, and the next round retries. */
export async function every(periodMs: number, signal: AbortSignal, work: () => Promise<void>): Promise<void> {
  while (!signal.aborted) {
    await Promise.allSettled([work(), setTimeout(periodMs, undefined, { signal })]);
  }
}
