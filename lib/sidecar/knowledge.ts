import { setTimeout } from "node:timers/promises";
import { messageOf, someOf } from "../base/refusal.ts";
import { SECOND_MS } from "../base/time.ts";
import type { Gate, Snapshot } from "../gate/gate.ts";
import { Dependency } from "./dependency.ts";
import type { Subscriber } from "./subscription.ts";

const REFRESH_MS = 300 * SECOND_MS;
/** Without the broker, snapshots are all that we hear. */
const REFRESH_WHILE_DEAF_MS = 30 * SECOND_MS;
const FIRST_RETRY_MS = SECOND_MS / 4;
const LONGEST_RETRY_MS = 5 * SECOND_MS;

export interface Health {
  /** Since the last snapshot or message. */
  ageSeconds: number | null;
  snapshotAgeSeconds: number | null;
  listening: boolean;
}

/** Keeps a Gate current, from the broker's messages and the API's snapshots. */
export class Knowledge implements Subscriber {
  private readonly broker: Dependency;
  private readonly snapshots: Dependency;
  private snapshotAt: number | undefined;
  private messageAt = 0;
  private pause = new AbortController();

  constructor(
    private readonly gate: Gate,
    private readonly readSnapshot: () => Promise<Snapshot>,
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

  onMessage(content: Buffer): void {
    try {
      this.gate.apply(content);
      this.messageAt = performance.now();
    } catch {
      // The error could quote the message.
      this.log(`Ignored a message of ${content.length} bytes that cannot be read.`);
    }
  }

  onListening(): void {
    this.broker.worked();
    this.refreshSoon();
  }

  onDeaf(cause: string): void {
    if (this.broker.isUp !== false) this.refreshSoon();
    this.broker.failed(cause);
  }

  /** If a snapshot is being read, another follows it. */
  refreshSoon(): void {
    this.pause.abort();
  }

  /** For a cause that may come often, such as an API that fails now and then. */
  refreshUnlessRecent(): void {
    if (performance.now() - (this.snapshotAt ?? 0) > REFRESH_WHILE_DEAF_MS) this.refreshSoon();
  }

  /** The first snapshot waits for word of the broker, so that nothing falls between it and the first message. */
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
    return this.broker.isUp ? REFRESH_MS : REFRESH_WHILE_DEAF_MS;
  }

  private async refresh(): Promise<boolean> {
    const startedAt = performance.now();
    try {
      const snapshot = await this.readSnapshot();
      await this.gate.loadInSteps(snapshot);
      if (snapshot.partial)
        this.log(`The service could not read these licenses whole: ${someOf(snapshot.partial, 10)}.`);
      this.snapshotAt = startedAt;
      this.snapshots.worked();
      return true;
    } catch (error) {
      this.snapshots.failed(messageOf(error));
      return false;
    }
  }
}
