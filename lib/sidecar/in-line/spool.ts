import { randomUUID } from "node:crypto";
import { closeSync, mkdirSync, openSync, rmSync, writeFileSync } from "node:fs";
import { readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { messageOf } from "../../base/refusal.ts";
import { SECOND_MS } from "../../base/time.ts";
import { Dependency } from "../dependency.ts";

// Every event is appended to a file first, and the file is deleted once the broker has confirmed it. Gates may share a
// folder: one appends to a file only in its first second, and sends another's only when it is older than that. A file
// that two of them send is counted once, by its events' uuids.

const APPEND_MS = SECOND_MS;
const ABANDONED_MS = 3 * SECOND_MS;
/** A file is sent as one message, and Lambda drops a message of over 4.5 MB. */
const FILE_CHARACTERS = 200_000;
const FILES_AT_ONCE = 20;
const FILE_NAME = /^(.+)\.(\d+)\.[\da-f-]{36}\.jsonl$/;

/** Resolves once the messages are safe with their receiver. */
export type Send = (messages: Buffer[]) => Promise<void>;

/** Holds a stage's events on disk until they have been sent. */
export class Spool {
  readonly health: Dependency;
  private readonly reading: Dependency;
  private open: { name: string; descriptor: number; since: number; characters: number } | undefined;
  /** The files that are ready to be sent, oldest first. */
  private readonly waiting = new Set<string>();
  /** The events that could not be written. Calls are refused meanwhile, so there are only those of calls under way. */
  private unwritten: string[] = [];
  private batch = "";
  private written: Promise<void> | undefined;

  /** Throws if the folder cannot be written. */
  constructor(
    private readonly folder: string,
    private readonly stage: () => string,
    log: (line: string) => void,
  ) {
    this.health = new Dependency("The spool", log);
    this.reading = new Dependency("Reading the spool", log);
    try {
      this.probe();
    } catch (cause) {
      throw new Error(`Cannot write to the spool: ${messageOf(cause)}. Name another folder with --spool.`, { cause });
    }
    this.health.worked();
  }

  get files(): number {
    return this.waiting.size;
  }

  get eventsInMemory(): number {
    return this.unwritten.join("").split("\n").length - 1;
  }

  /** Resolves once the event would outlive this process. The events of one turn of the event loop share a write. */
  add(event: object): Promise<void> {
    if (this.batch.length > FILE_CHARACTERS) this.writeBatch();
    this.batch += `${JSON.stringify(event)}\n`;
    this.written ??= setImmediate().then(() => {
      this.written = undefined;
      this.writeBatch();
    });
    return this.written;
  }

  /**
   * Tries the disk, so that a spool that breaks is found before a call needs it, and one that is mended is used again.
   */
  check(): void {
    try {
      this.probe();
    } catch (error) {
      this.health.failed(messageOf(error));
      return;
    }
    for (const lines of this.unwritten.splice(0)) this.append(lines);
    if (this.unwritten.length === 0) this.health.worked();
  }

  /** Adds the files of gates that have stopped to those that are waiting. */
  async adoptAbandoned(): Promise<void> {
    for (const name of (await readdir(this.folder).catch(() => [])).sort()) {
      const [, stage, since] = FILE_NAME.exec(name) ?? [];
      const isOld = Date.now() - Number(since) > ABANDONED_MS;
      if (stage === encodeURIComponent(this.stage()) && isOld && name !== this.open?.name) this.waiting.add(name);
    }
  }

  /** Sends what is waiting, and deletes it. If `send` throws, the rest stays. */
  async drain(send: Send): Promise<void> {
    this.closeFile();
    const inMemory = this.unwritten.slice();
    if (inMemory.length > 0) {
      await send(inMemory.map((lines) => Buffer.from(lines)));
      const sent = new Set(inMemory);
      this.unwritten = this.unwritten.filter((lines) => !sent.has(lines));
    }
    for (const names = [...this.waiting]; names.length > 0; )
      await this.sendFiles(names.splice(0, FILES_AT_ONCE), send);
  }

  private async sendFiles(names: string[], send: Send): Promise<void> {
    const files = (await Promise.all(names.map((name) => this.read(name)))).flat();
    const messages = files.map(({ content }) => content).filter(({ length }) => length > 0);
    if (messages.length > 0) await send(messages);
    for (const name of names) this.waiting.delete(name);
    // A file that cannot be deleted is only sent again.
    await Promise.allSettled(files.map(({ path }) => rm(path)));
  }

  /** Returns nothing for a file that cannot be read, so that it holds up no other. It stays, and is adopted again. */
  private async read(name: string): Promise<{ path: string; content: Buffer }[]> {
    const path = join(this.folder, name);
    try {
      const bytes = await readFile(path);
      // A full disk can leave half a line, whose event was then kept in memory.
      return [{ path, content: bytes.subarray(0, bytes.lastIndexOf("\n") + 1) }];
    } catch (error) {
      const isSentByAnother = error instanceof Error && "code" in error && error.code === "ENOENT";
      if (!isSentByAnother) this.reading.failed(messageOf(error));
      return [];
    }
  }

  private writeBatch(): void {
    this.append(this.batch);
    this.batch = "";
  }

  private append(lines: string): void {
    try {
      const now = Date.now();
      if (this.open && (now - this.open.since > APPEND_MS || this.open.characters > FILE_CHARACTERS)) this.closeFile();
      if (!this.open) {
        const name = `${encodeURIComponent(this.stage())}.${now}.${randomUUID()}.jsonl`;
        this.open = { name, descriptor: openSync(join(this.folder, name), "ax", 0o600), since: now, characters: 0 };
      }
      writeFileSync(this.open.descriptor, lines);
      this.open.characters += lines.length;
    } catch (error) {
      this.unwritten.push(lines);
      this.health.failed(messageOf(error));
      this.closeFile();
    }
  }

  private closeFile(): void {
    if (!this.open) return;
    const { name, descriptor } = this.open;
    this.open = undefined;
    this.waiting.add(name);
    closeSync(descriptor);
  }

  private probe(): void {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    const path = join(this.folder, `probe-${randomUUID()}`);
    try {
      writeFileSync(path, "\n");
    } finally {
      rmSync(path, { force: true });
    }
  }
}
