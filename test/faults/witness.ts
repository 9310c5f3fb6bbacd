import type { Call } from "../support/dynamo-protocol.ts";
import { ERASED_USER } from "./choices.ts";
import { readWrite } from "./commits.ts";
import { gist, nameOf, Reference } from "./reference.ts";
import { NEVER } from "./reference-balances.ts";
import { periodsOf } from "./reference-catalog.ts";
import { describeWarning, noteRaisedFunds, warningsDue } from "./warnings.ts";

/** When a row first reached us, and its place in that batch. */
interface Arrival {
  at: number;
  index: number;
}
const byArrival = (a: Arrival, b: Arrival) => a.at - b.at || a.index - b.index;

/** What an invocation was asked to do, as far as the witness must know. */
export interface Errand {
  /** When it began, by its own clock. */
  invokedAt?: number;
  /** A batch from the queue. */
  rows?: string[];
  /** Shared by the pages of one replay. */
  replay?: Replay;
  /** The rows of a correction. */
  corrections?: object[];
  /** The scope of a manual block to set or remove. */
  manual?: object;
  /** It takes the roaming client from another license. */
  isMove?: boolean;
  /** The days to close. */
  closing?: { from: string; until: string };
  /** The id of a grant to revoke. */
  revoke?: string;
  /** Nobody has been told yet that the grant was made, so its transaction may be half applied. */
  isEarly?: boolean;
  /** The codes of the refusals that would be right, beside those that any request may meet. */
  fairRefusals?: Set<string>;
  /** Hears of each of its calls that goes through. */
  onWrite?: (call: Call) => void;
  onWarning?: () => void;
}

/** A replay's order can be held against it only for rows that were parked, and a catalog that stood, when it began. */
interface Replay {
  parked: Set<string>;
  edits: number;
  /** By license. */
  lastArrivals: Map<string, Arrival>;
}

/**
 * Watches the writes that go through, to learn the one thing that the spec leaves open: which commit took which events
 * and edits. Each commit's blocks and warnings are checked against the reference as it is written.
 */
export class Witness {
  readonly reference = new Reference();
  readonly violations: string[] = [];
  /** Every event and adjustment that was sent, by its uuid or id. */
  readonly sent = new Map<string, object>();
  /** What each of them added to its day, in the order of the commits. */
  days: object[] = [];
  /** Those of `days` whose transactions are still being applied. */
  readonly unfinished = new Set<object>();
  readonly warnings: string[] = [];
  /** Every grant that was asked for, with its license, by its id. */
  readonly askedGrants = new Map<string, object>();
  /** The warnings that an erasure or a deletion may have removed before they were delivered. */
  readonly removedWarnings = new Set<string>();
  /** The uuids of the parked rows that a deletion may have removed. */
  readonly removedRows = new Set<string>();
  /** The catalogs that were in force when their licenses were deleted. */
  readonly deletedCatalogs: string[] = [];
  /** The license in which an erasure is under way. Until it is over, the end user's blocks may stand or go. */
  erasingIn: string | undefined;
  hasErasedUserReturned = false;
  /** Its license was deleted before the erasure was complete, which ends the erasure where it stands. */
  isErasureCutShort = false;
  corrections = 0;
  erasures = 0;
  deletions = 0;
  /** How often a deleted license was put again. */
  recreations = 0;
  grantsMade = 0;
  revocations = 0;
  blocksWritten = 0;
  /** How often the roaming client went from one license to another in one write. */
  moves = 0;
  /** How many replayed events had their order checked. */
  replayedInOrder = 0;
  /** Each fold that was finished, by its license and last page. */
  readonly folds = new Set<string>();
  /** Each is called after every write. */
  readonly watches = new Set<(write: object) => void>();
  /** Each is called with every write, while the reference is still as it was before it. */
  readonly beforeWrite = new Set<(write: object, errand: Errand) => void>();
  private edits = 0;
  /** Every definition of a license that was stored, by its blob. */
  readonly catalogs = new Map<string, object>();
  private readonly inForce = new Map<string, string>();
  private readonly parked = new Map<string, Arrival>();
  private readonly storedBlocks = new Map<string, string | null>();

  beginReplay(): Replay {
    return { parked: new Set(this.parked.keys()), edits: this.edits, lastArrivals: new Map() };
  }

  beginErasure(license: string) {
    this.erasures++;
    this.erasingIn = license;
    this.reference.erase(license, ERASED_USER);
  }

  /** Returns what the write added to `days`. */
  saw(call: Call, errand: Errand): object[] {
    const { reference } = this;
    errand.onWrite?.(call);
    const write = readWrite(call);
    const known = this.days.length;
    for (const [blob, license] of write.catalogs) this.catalogs.set(blob, license);
    for (const uuid of write.parked) if (!this.parked.has(uuid)) this.parked.set(uuid, this.arrivalOf(uuid, errand));
    for (const listener of this.beforeWrite) listener(write, errand);
    reference.beginCommit();
    const [owner] = reference.ownersOf("roaming");
    for (const { license, catalog, at, isDeleted } of write.heads) {
      if (isDeleted) this.sawDeletion(license, at);
      else if (this.inForce.get(license) !== catalog) this.sawEdit(license, catalog, at);
    }
    this.checkRoaming(owner?.id, errand);
    for (const { license, folded } of write.heads) if (folded > 0) this.folds.add(`${license} ${folded}`);
    const timeOf = (scope) => write.heads.find(({ license }) => license === scope.license)?.at;
    const funded = [
      ...write.granted.map((id) => this.sawGrant(this.askedGrants.get(id), timeOf)),
      ...write.revoked.map((id) => this.sawRevocation(this.askedGrants.get(id), timeOf, errand)),
    ];
    const uses = write.counted.map((id) => ({ id, arrival: this.arrivalOf(id, errand) }));
    const touched = uses
      .sort((a, b) => byArrival(a.arrival, b.arrival))
      .flatMap(({ id, arrival }) => this.sawUse(id, arrival, errand))
      .concat(write.corrected.flatMap((uuid) => this.sawCorrection(uuid, errand)))
      // A key that is counted only in a window that has closed is left as it is.
      .flatMap(({ scope, until }) => (until > timeOf(scope) ? scope : []));
    for (const standing of write.standings) this.sawStanding(standing, timeOf(standing.scope), errand);
    for (const { license, at } of write.heads)
      if (!reference.deleted.has(license)) noteRaisedFunds(reference, license, at);
    // Noting one warning can change whether the next is due, so all are looked up first.
    const given = [];
    for (const warning of write.warnings) given.push(this.sawWarning(warning, timeOf(warning.scope), given));
    for (const due of given) due?.noteGiven();
    const mayLift = write.corrected.length > 0 || write.counted.some((id) => !this.sent.get(id).uuid);
    for (const scope of new Map(touched.map((each) => [nameOf(each), each])).values())
      this.checkNothingIsMissing(scope, timeOf(scope), mayLift);
    for (const scope of funded) this.checkNothingIsMissing(scope, timeOf(scope), true);
    for (const watch of this.watches) watch(write);
    return this.days.slice(known);
  }

  private arrivalOf(id: string, { invokedAt, rows = [], replay }: Errand): Arrival {
    return replay ? this.parked.get(id) : { at: invokedAt, index: rows.findIndex((row) => row.includes(id)) };
  }

  private sawEdit(license: string, catalog: string, now: number) {
    this.edits++;
    if (this.reference.deleted.has(license)) this.recreations++;
    this.inForce.set(license, catalog);
    this.reference.putLicense(this.catalogs.get(catalog), now);
  }

  /** Is called for each commit of a deleted license, from the one that closes it to the one that ends its deletion. */
  private sawDeletion(id: string, now: number) {
    const { reference } = this;
    const license = reference.licenses.get(id);
    if (license) {
      if (periodsOf(license).some(({ until }) => until > now))
        this.violations.push(`${id} was deleted while a quota was active or still to come`);
      this.deletions++;
      this.isErasureCutShort ||= this.erasingIn === id;
      this.deletedCatalogs.push(this.inForce.get(id));
      this.edits++;
      reference.deleteLicense(id);
      this.days = this.days.filter((row) => row.license !== id);
      for (const text of this.warnings) if (text.startsWith(`["${id}"`)) this.removedWarnings.add(text);
    }
    for (const uuid of this.parked.keys())
      if (reference.deleted.get(id).includes(this.sent.get(uuid)?.client)) this.removedRows.add(uuid);
  }

  private checkRoaming(formerOwner: string | undefined, { isMove }: Errand) {
    const [owner, second] = this.reference.ownersOf("roaming");
    if (second) this.violations.push("two licenses have one client");
    if (isMove && formerOwner && !owner) this.violations.push("a move left its client in no license");
    if (formerOwner && owner && owner.id !== formerOwner) this.moves++;
  }

  /** Returns its license's scope, as `sawRevocation` does. */
  private sawGrant({ license, ...body }, timeOf): object {
    const balances = this.reference.balancesOf(license);
    if (balances.grants.has(body.id)) this.violations.push(`grant ${body.id} was made twice`);
    balances.grant(body, timeOf({ license }));
    this.grantsMade++;
    return { license };
  }

  private sawRevocation({ license, id }, timeOf, errand: Errand): object {
    const grant = this.reference.balancesOf(license).grants.get(id);
    if (errand.revoke !== id || grant.revokedAt !== NEVER)
      this.violations.push(`grant ${id} was revoked unasked, or twice`);
    grant.revokedAt = timeOf({ license });
    this.revocations++;
    return { license };
  }

  /** Returns the totals that it added to. */
  private sawUse(id: string, arrival: Arrival, { replay }: Errand): object[] {
    const { reference, violations } = this;
    const use = this.sent.get(id);
    const owners = reference.ownersOf(use.client);
    if (owners.length !== 1) violations.push(`${id} was counted while its client was in ${owners.length} licenses`);
    if (reference.counted.has(id)) violations.push(`${id} was counted twice`);
    if (owners.length !== 1 || reference.counted.has(id)) return [];
    if (replay?.parked.has(id) && replay.edits === this.edits) this.checkOrder(id, arrival, owners[0], replay);
    const { targets, day, overdrawn } = use.uuid
      ? reference.count(use, arrival.at, Boolean(replay))
      : reference.adjust(use);
    if (overdrawn) violations.push(`${id} took a quota's total below 0`);
    if (use.user === ERASED_USER && this.erasures > 0) this.hasErasedUserReturned = true;
    this.days.push(Object.assign(day, { isAdjustment: !use.uuid }));
    return targets;
  }

  /** Returns the totals that it changed. */
  private sawCorrection(uuid: string, { corrections }: Errand): object[] {
    const { targets, day, overdrawn } = this.reference.correct(corrections.find((row) => row.uuid === uuid));
    if (overdrawn) this.violations.push(`the correction of ${uuid} took a period's total below 0`);
    if (!Object.values(day.used).some(Boolean)) this.violations.push(`${uuid} was corrected to what it was`);
    this.corrections++;
    this.days.push(day);
    return targets;
  }

  private checkOrder(id: string, arrival: Arrival, license, { lastArrivals }: Replay) {
    if (byArrival(arrival, lastArrivals.get(license.id) ?? arrival) < 0)
      this.violations.push(`${id} was replayed after an event that arrived later`);
    lastArrivals.set(license.id, arrival);
    this.replayedInOrder++;
  }

  private sawStanding({ scope, block, manual }, now: number, errand: Errand) {
    const { reference, violations } = this;
    const name = nameOf(scope);
    this.blocksWritten++;
    this.storedBlocks.set(name, gist(block));
    if (this.isBeingErased(scope)) return;
    if (reference.deleted.has(scope.license)) {
      if (block && block.reason !== "Quota expired") violations.push(`${name} was blocked in a deleted license`);
      return;
    }
    const until = manual && (manual.until ? Date.parse(manual.until) : NEVER);
    const kept = reference.manual.get(name) > now && reference.isLive(scope) ? reference.manual.get(name) : undefined;
    if (until !== kept && !(errand.manual && nameOf(errand.manual) === name))
      violations.push(`the manual block of ${name} changed unasked`);
    reference.manual.set(name, until);
    reference.scopes.set(name, scope);
    const expected = gist(reference.blockOf(scope, now));
    if (gist(block) !== expected) violations.push(`${name} was given "${gist(block)}", not "${expected}"`);
  }

  private isBeingErased({ license, key }): boolean {
    return license === this.erasingIn && key?.value === ERASED_USER;
  }

  /** A quota and a limit of the same amount give warnings that read alike, so each is matched once. */
  private sawWarning(warning, now: number, given: object[]) {
    const text = describeWarning(warning);
    this.warnings.push(text);
    if (warning.scope.key?.value === ERASED_USER && !this.hasErasedUserReturned) this.removedWarnings.add(text);
    if (this.isBeingErased(warning.scope)) return undefined;
    const alike = warningsDue(this.reference, warning.scope, now).filter((each) => each.text === text);
    const due = alike[given.filter((each) => each?.text === text).length];
    if (!due) this.violations.push(`a warning was given that was not due: ${text}`);
    return due;
  }

  /** A block or a warning comes in the very commit that reaches it, and a refund or a grant lifts in its own. */
  private checkNothingIsMissing(scope, now: number, mayLift: boolean) {
    const { reference, violations } = this;
    const block = reference.blockOf(scope, now);
    const stored = this.storedBlocks.get(nameOf(scope)) ?? null;
    const isCaused = block && block.reason !== "Manual";
    if ((isCaused || mayLift) && stored !== gist(block))
      violations.push(`${nameOf(scope)} was left with "${stored}", not "${gist(block)}"`);
    for (const { text, noteGiven } of warningsDue(reference, scope, now)) {
      violations.push(`a warning was not given: ${text}`);
      noteGiven();
    }
  }
}
