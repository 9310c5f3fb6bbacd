import * as z from "zod";
import { entryOf, isRepeat } from "../base/collections.ts";
import { type Fields, idText } from "../base/fields.ts";
import { SECOND_MS } from "../base/time.ts";
import {
  type ConfigUpdate,
  type LicenseClients,
  licenseClientsSchema,
  stageSchema,
} from "../contract/gate-messages.ts";
import {
  type Block,
  type Candidate,
  retryAfterSeconds,
  type Verdict,
  type VersionedBlock,
  verdict,
} from "../model/blocks/block.ts";
import { NO_TOKEN } from "../model/usage/event.ts";
import { type Scope, scopeKey } from "../model/usage/scope.ts";
import { BlockIndex } from "./block-index.ts";
import { type HttpRefusal, httpRefusal } from "./http-refusal.ts";
import { fetchSnapshot, type Snapshot } from "./snapshot.ts";
import { runAtOnce, runYielding, type Steps } from "./steps.ts";
import { Throttles, throttlesAmong } from "./throttles.ts";
import {
  type Change,
  type EarlyMessages,
  keepEarly,
  type Message,
  OTHER_STAGE,
  parseMessage,
  readListed,
  readUpdate,
  type Skipped,
  skipIfOtherStage,
  takeEarly,
} from "./wire.ts";

export type { Block, ConfigUpdate, HttpRefusal, LicenseClients, Scope, Skipped, Snapshot, Verdict, VersionedBlock };
export { fetchSnapshot, httpRefusal, retryAfterSeconds };

/** The fields of a coming call, with any that a `per` names. */
export interface Call extends Fields {
  client: string | number;
  tokenId?: string | number | null | undefined;
  nexus?: string | number | null | undefined;
}

/**
 * The answer of `admit`. `block` is a throttle if only the rate was exceeded. `retryAfterSeconds` is undefined if the
 * block has no end.
 */
export type Admission =
  { allowed: true; throttle?: Block } | { allowed: false; block: Block; retryAfterSeconds: number | undefined };

export interface GateOptions {
  /** How many gateways share the calls. `admit` gives this one its share of each rate. */
  replicas?: number | undefined;
  /**
   * Called for each block that this Gate does not understand, and each message of another stage. The default emits one
   * process warning for each cause.
   */
  onSkipped?: (skipped: Skipped) => void;
}

const snapshotSchema = z.object({
  stage: stageSchema,
  licenses: z.array(z.unknown()),
  blocks: z.array(z.unknown()),
  unread: z.array(z.unknown()).default([]),
  partial: z.array(z.string()).default([]),
});

/**
 * Bounds the memory of a Gate that gets no snapshots. A block that arrives after its own lift is only moments late, so
 * old lifts are safe to forget.
 */
const LIFTS_REMEMBERED = 10_000;

interface ScopeVersion extends EarlyMessages {
  scope: Scope;
  version: number;
}

interface LicenseVersions extends EarlyMessages {
  /** A loaded snapshot holds every change up to this version, so messages up to it are ignored. */
  snapshotVersion: number;
  /**
   * Each scope's latest version, by `scopeKey`. A lifted scope stays until a snapshot covers it, so that a late message
   * cannot block it again.
   */
  scopes: Map<string, ScopeVersion>;
  /** The version of the latest lift that was dropped to save memory before a snapshot covered it. */
  forgottenVersion: number;
  clientsVersion: number;
}

/**
 * Holds the blocks in a gateway's memory. It takes snapshots and messages in any order, and answers as `/v1/check`
 * does.
 */
export class Gate {
  private readonly licenses = new Map<string, LicenseVersions>();
  private index = new BlockIndex();
  /** The scopes whose latest change was a lift, oldest first. */
  private readonly lifts = new Set<ScopeVersion>();
  /** The stage of the latest snapshot that named one. Messages of other stages are ignored. */
  private stage: string | undefined;
  private readonly throttles: Throttles;
  private readonly onSkipped: (skipped: Skipped) => void;

  constructor({ replicas = 1, onSkipped = warnOncePerCause() }: GateOptions = {}) {
    if (!Number.isSafeInteger(replicas) || replicas < 1)
      throw new RangeError("replicas: must be a whole number, 1 or more");
    this.throttles = new Throttles(replicas);
    this.onSkipped = onSkipped;
  }

  /**
   * Loads a snapshot, which makes up for any missed block or lift. Messages that are newer than the snapshot stay in
   * force.
   */
  load(snapshot: Snapshot): { skipped: Skipped[] } {
    return runAtOnce(this.loading(snapshot));
  }

  /**
   * Like `load`, but lets other work run every few milliseconds. Meanwhile each scope has either its old block or its
   * new one.
   */
  loadInSteps(snapshot: Snapshot): Promise<{ skipped: Skipped[] }> {
    return runYielding(this.loading(snapshot));
  }

  /**
   * Takes a message as bytes, text or parsed JSON. A message of an unknown type is ignored, and a malformed one throws.
   */
  apply(message: unknown): void {
    const opened = parseMessage(message);
    const skipped = opened && (skipIfOtherStage(this.stage, opened) ?? this.take(opened));
    if (skipped) this.onSkipped(skipped);
  }

  /** Whether a call may go ahead. An unknown client is allowed. `now` defaults to the present time. */
  check(call: Call, now?: number): Verdict {
    const found = this.find(call);
    // Most calls meet no block, and need not read the clock.
    return found.length === 0 ? { allowed: true } : verdict(found, now ?? Date.now());
  }

  /** Like `check`, but also holds each throttled scope to its rate. A refused call does not count towards any rate. */
  admit(call: Call, now?: number): Admission {
    const found = this.find(call);
    if (found.length === 0) return { allowed: true };
    const at = now ?? Date.now();
    const answer = verdict(found, at);
    if (!answer.allowed)
      return { allowed: false, block: answer.block, retryAfterSeconds: retryAfterSeconds(answer.block, at) };
    const wait = this.throttles.take(throttlesAmong(found, at), at);
    return wait ? { allowed: false, block: wait.block, retryAfterSeconds: Math.ceil(wait.ms / SECOND_MS) } : answer;
  }

  /** Undoes an admitted call's use of its throttles. Call it when something else has then refused the call. */
  giveBack(call: Call, now = Date.now()): void {
    this.throttles.giveBack(throttlesAmong(this.find(call), now), now);
  }

  /** Whether any license lists this client. Before the first snapshot, this may be false for a real client. */
  knows(client: string | number): boolean {
    return this.index.knows(idText(client) ?? "");
  }

  private take(message: Message): Skipped | undefined {
    if (message.type === "quota.clients") {
      this.updateClients(message);
      if (this.stage === undefined) keepEarly(this.versionsOf(message.license), message);
      return undefined;
    }
    const { change, skipped } = readUpdate(message);
    const entry = change && this.update(change);
    if (entry && this.stage === undefined) keepEarly(entry, message);
    return skipped;
  }

  /**
   * Adopts a snapshot's stage. If the Gate holds anything of another stage, it is emptied, takes this stage's early
   * messages again, and returns the other early messages. Otherwise the result is undefined.
   */
  private enterStage(stage: string | undefined): Skipped[] | undefined {
    if (stage === undefined || stage === this.stage) return undefined;
    const isFirst = this.stage === undefined;
    this.stage = stage;
    const early = [...this.licenses.values()].flatMap((versions) =>
      [versions, ...versions.scopes.values()].flatMap(takeEarly),
    );
    const foreign = early.flatMap((message) => skipIfOtherStage(stage, message) ?? []);
    if (isFirst && foreign.length === 0) return undefined;
    this.licenses.clear();
    this.lifts.clear();
    this.index = new BlockIndex();
    for (const message of early) if (!skipIfOtherStage(stage, message)) this.take(message);
    return foreign;
  }

  private find(call: Call): Candidate[] {
    const client = idText(call.client) ?? "";
    const tokenId = idText(call.tokenId);
    const token = tokenId && tokenId !== NO_TOKEN ? tokenId : undefined;
    return this.index.find(client, token, idText(call.nexus) || undefined, call);
  }

  /** Loads a snapshot. Calls and messages may be handled at any `yield`, so the Gate must be usable at each. */
  private *loading(snapshot: Snapshot): Steps<{ skipped: Skipped[] }> {
    const { stage, licenses: unchecked, blocks, unread, partial } = snapshotSchema.parse(snapshot);
    const licenses = new Map<string, LicenseClients>();
    for (const item of unchecked) {
      const clients = licenseClientsSchema.parse(item);
      licenses.set(clients.license, clients);
      yield;
    }
    const foreign = this.enterStage(stage);
    if (foreign) {
      // The Gate has just been emptied, so it loads without yielding. A call in between would find no blocks.
      const { skipped } = runAtOnce(this.loading(snapshot));
      for (const each of foreign) this.onSkipped(each);
      return { skipped: [...skipped, ...foreign] };
    }
    const listed = new Set<ScopeVersion | undefined>();
    const skipped: Skipped[] = [];
    for (const item of blocks.concat(unread)) {
      yield;
      const { change, skipped: unknown } = readListed(item);
      if (unknown) skipped.push(unknown);
      if (change && !this.predatesForgottenLift(licenses.get(change.scope.license))) listed.add(this.update(change));
    }
    for (const clients of licenses.values()) {
      yield;
      this.updateClients(clients);
      if (!partial.includes(clients.license) && !this.predatesForgottenLift(clients))
        yield* this.droppingUnlisted(clients, listed);
    }
    for (const each of skipped) this.onSkipped(each);
    return { skipped };
  }

  /** Removes a license's blocks and lifts that are older than the snapshot and not listed in it. */
  private *droppingUnlisted({ license, version }: LicenseClients, listed: Set<ScopeVersion | undefined>): Steps<void> {
    const versions = this.versionsOf(license);
    // A commit's blocks may become readable just after its version does, so the snapshot may lack the last version's.
    const completeUpTo = version - 1;
    versions.snapshotVersion = Math.max(versions.snapshotVersion, completeUpTo);
    for (const [key, entry] of versions.scopes) {
      if (entry.version <= completeUpTo && !listed.has(entry)) {
        versions.scopes.delete(key);
        this.lifts.delete(entry);
        this.index.set(entry.scope, null);
        this.throttles.forget(entry.scope);
      }
      yield;
    }
  }

  /** Such a snapshot would bring a lifted block back, so it is ignored, unless it is the license's first. */
  private predatesForgottenLift(inSnapshot: LicenseClients | undefined): boolean {
    if (!inSnapshot) return false;
    const { snapshotVersion, forgottenVersion } = this.versionsOf(inSnapshot.license);
    return snapshotVersion > 0 && inSnapshot.version < forgottenVersion;
  }

  private versionsOf(license: string): LicenseVersions {
    return entryOf(this.licenses, license, () => ({
      clientsVersion: -1,
      snapshotVersion: 0,
      forgottenVersion: 0,
      scopes: new Map(),
    }));
  }

  /** Applies a change unless a newer one is known, and returns the scope's latest version either way. */
  private update({ scope, version, block }: Change): ScopeVersion | undefined {
    const versions = this.versionsOf(scope.license);
    const key = scopeKey(scope);
    const earlier = versions.scopes.get(key);
    if (version <= Math.max(versions.snapshotVersion, earlier?.version ?? 0)) return earlier;
    const entry = { scope, version, early: earlier?.early };
    versions.scopes.set(key, entry);
    this.index.set(scope, block, version);
    if (earlier) this.lifts.delete(earlier);
    if (block?.action !== "throttle") this.throttles.forget(scope);
    if (!block) this.rememberLift(entry);
    return entry;
  }

  private rememberLift(entry: ScopeVersion): void {
    this.lifts.add(entry);
    if (this.lifts.size < 2 * LIFTS_REMEMBERED) return;
    for (const oldest of [...this.lifts].slice(0, -LIFTS_REMEMBERED)) {
      const versions = this.versionsOf(oldest.scope.license);
      this.lifts.delete(oldest);
      versions.scopes.delete(scopeKey(oldest.scope));
      versions.forgottenVersion = Math.max(versions.forgottenVersion, oldest.version);
    }
  }

  private updateClients({ license, version, consumers }: LicenseClients): void {
    const versions = this.versionsOf(license);
    if (version <= versions.clientsVersion) return;
    versions.clientsVersion = version;
    this.index.setConsumers(license, consumers);
  }
}

function warnOncePerCause(): (skipped: Skipped) => void {
  const causes = new Set<string>();
  return ({ cause }) => {
    if (isRepeat(causes, cause)) return;
    process.emitWarning(
      cause.startsWith(OTHER_STAGE)
        ? `Gate ignored a message (${cause}). Give each stage a CONFIG_EXCHANGE of its own.`
        : `Gate skipped a block that it does not understand (${cause}). Upgrade quota-from-queue here.`,
    );
  };
}
