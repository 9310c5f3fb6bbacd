import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { type ChannelModel, connect } from "amqplib";
import { messageOf, someOf } from "../base/refusal.ts";
import { SECOND_MS } from "../base/time.ts";
import type { Transport } from "../contract/client.ts";
import type { Gate } from "../gate/gate.ts";
import { fetchSnapshot } from "../gate/snapshot.ts";
import { BROKER_DEADLINE_MS } from "../receivers/broker.ts";
import { Dependency } from "./dependency.ts";

const ROUTING_KEYS = ["config.update", "quota.clients"];
const REFRESH_MS = 300 * SECOND_MS;
/** Without the broker, a new block reaches the Gate only in a snapshot, so snapshots are read more often. */
const REFRESH_WITHOUT_BROKER_MS = 30 * SECOND_MS;
const FIRST_RETRY_MS = SECOND_MS / 4;
const LONGEST_RETRY_MS = 5 * SECOND_MS;

export interface Health {
  /** The time since the last snapshot or message, or null before the first snapshot. */
  ageSeconds: number | null;
  snapshotAgeSeconds: number | null;
  listening: boolean;
}

/** Keeps a Gate current, from the broker's messages and the API's snapshots. */
export class GateUpdater {
  private readonly broker: Dependency;
  private readonly snapshots: Dependency;
  private snapshotAt: number | undefined;
  private messageAt = 0;
  /** The stage that the last snapshot named. */
  stage: string | undefined;
  private onSnapshot = (): void => undefined;
  readonly firstSnapshot = new Promise<void>((resolve) => {
    this.onSnapshot = resolve;
  });
  /** Aborting it starts the next snapshot at once, or straight after the one that is being read. */
  private pause = new AbortController();

  constructor(
    private readonly gate: Gate,
    private readonly transport: Transport,
    private readonly log: (line: string) => void,
  ) {
    this.broker = new Dependency("The broker", log);
    this.snapshots = new Dependency("Snapshots", log);
  }

  isReady(): boolean {
    return this.snapshotAt !== undefined;
  }

  health(): Health {
    const { snapshotAt, messageAt } = this;
    const secondsSince = (at: number): number => Math.round(performance.now() - at) / SECOND_MS;
    return {
      ageSeconds: snapshotAt === undefined ? null : secondsSince(Math.max(snapshotAt, messageAt)),
      snapshotAgeSeconds: snapshotAt === undefined ? null : secondsSince(snapshotAt),
      listening: this.broker.isUp === true,
    };
  }

  /** Listens to the middleware's messages, and reconnects for ever. It returns before it is connected. */
  async subscribe(url: string, exchange: string): Promise<{ close(): Promise<void> }> {
    const setup = (model: ChannelModel): Promise<void> => this.consume(model, exchange);
    const recovery = { setup, waitForConnect: false, maxDelay: LONGEST_RETRY_MS };
    const connection = await connect(url, { noDelay: true, timeout: BROKER_DEADLINE_MS, recovery });
    const lost = (error: Error): void => this.onDisconnected(error);
    return connection
      .on("connect", () => this.onConnected())
      .on("connect-failed", lost)
      .on("disconnect", lost)
      .on("error", lost);
  }

  private async consume(model: ChannelModel, exchange: string): Promise<void> {
    // amqplib recovers only from a lost connection, so the connection is closed when the channel or the queue is lost.
    const reconnect = (cause: Error | string): void => {
      this.onDisconnected(cause);
      model.close().catch(() => undefined);
    };
    const channel = await model.createChannel();
    channel.on("error", reconnect);
    // If the broker chose the queue's name, our user would need rights to every queue that the broker names.
    const { queue } = await channel.assertQueue(`q.quota.gate.${randomUUID()}`, { exclusive: true, durable: false });
    for (const key of ROUTING_KEYS) await channel.bindQueue(queue, exchange, key);
    await channel.consume(
      queue,
      (message) => (message ? this.onMessage(message.content) : reconnect("the queue was deleted")),
      { noAck: true },
    );
  }

  onMessage(content: Buffer): void {
    try {
      this.gate.apply(content);
      this.messageAt = performance.now();
    } catch {
      // The error is not logged, because it could quote the message.
      this.log(`Ignored a message of ${content.length} bytes that cannot be read.`);
    }
  }

  /** Messages may have been missed until now, and only a snapshot makes up for them. */
  onConnected(): void {
    this.broker.worked();
    this.pause.abort();
  }

  private onDisconnected(cause: Error | string): void {
    if (this.broker.isUp !== false) this.pause.abort();
    this.broker.failed(messageOf(cause));
  }

  /**
   * Reads snapshots until stopped. The first waits briefly for the broker's connection, or a change made between the
   * two would be missed.
   */
  async keepFresh(stopping: AbortSignal): Promise<void> {
    let pauseMs = LONGEST_RETRY_MS;
    let failures = 0;
    stopping.addEventListener("abort", () => this.pause.abort());
    while (!stopping.aborted) {
      await setTimeout(pauseMs, undefined, { signal: this.pause.signal }).catch(() => undefined);
      if (stopping.aborted) return;
      this.pause = new AbortController();
      failures = (await this.refresh()) ? 0 : failures + 1;
      pauseMs = this.pauseAfter(failures);
    }
  }

  private pauseAfter(failures: number): number {
    if (failures > 0) return Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS * 2 ** (failures - 1));
    return this.broker.isUp ? REFRESH_MS : REFRESH_WITHOUT_BROKER_MS;
  }

  private async refresh(): Promise<boolean> {
    const startedAt = performance.now();
    try {
      const snapshot = await fetchSnapshot((path) => readJson(this.transport, path));
      await this.gate.loadInSteps(snapshot);
      if (snapshot.partial)
        this.log(`The service could not read these licenses whole: ${someOf(snapshot.partial, 10)}.`);
      this.snapshotAt = startedAt;
      this.stage = snapshot.stage;
      this.snapshots.worked();
      this.onSnapshot();
      return true;
    } catch (error) {
      this.snapshots.failed(messageOf(error));
      return false;
    }
  }
}

/** Bypasses ApiClient, whose schemas would reject a whole page because of one block of a newer kind. */
async function readJson(transport: Transport, path: string): Promise<unknown> {
  const response = await transport(path, { method: "GET", headers: {} });
  if (!response.ok) throw new Error(`The API answered GET ${path} with ${response.status}.`);
  return response.json();
}
