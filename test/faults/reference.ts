// The spec, written out the slow and obvious way. It shares no code with lib/, and handles whole amounts only.

import { Balances, NEVER } from "./reference-balances.ts";
import {
  clientsOf,
  dayOf,
  deniedScopes,
  groupsOf,
  intervalsOf,
  isStreak,
  limitsFor,
  measured,
  meterId,
  metersOf,
  periodAt,
  periodsOf,
  windowAt,
} from "./reference-catalog.ts";

const STRENGTH = ["monitor", "throttle", "block"];
const PRECEDENCE = ["Limit reached", "Quota exceeded", "Quota expired", "Denied", "Manual"];
const MOST_CLIENTS_IN_KEYED_BLOCK = 100;

export const nameOf = ({ license, consumer, token, nexus, group, key }) =>
  JSON.stringify([license, consumer, token, nexus, group, key?.field, key?.value]);

export function gist(block) {
  if (!block) return null;
  const { action, reason, limit, until } = block;
  return `${action}, ${reason}${reason === "Quota exceeded" ? ` at ${limit}` : ""}, until ${until}`;
}

/** One scope's totals in one book: a period, a gap between quotas, or a window. */
const emptyCell = () => ({ used: {}, warned: {} });

export class Reference {
  licenses = new Map();
  /** By deleted license: the clients that it still blocks. */
  deleted = new Map<string, string[]>();
  /** By uuid. */
  counted = new Map();
  /** By uuid: where each event went, and its amounts as they were last corrected. */
  calls = new Map();
  manual = new Map();
  scopes = new Map();
  /** Cells by scope, by license and book. */
  private books = new Map();
  private gaps = [];
  /** By license and token: its consumer, and the event that made it so. */
  private homes = new Map();
  /** By license and meter: when an edit last gave it another definition, in a license that had usage. */
  private definedAt = new Map<string, number>();
  /** By license. */
  private balances = new Map<string, Balances>();
  /** The totals of each cell that the commit in hand has changed, as they were before it. */
  private beforeCommit = new Map();

  ownersOf(client) {
    return [...this.licenses.values()].filter((license) =>
      license.consumers.some((consumer) => clientsOf(consumer).includes(client)),
    );
  }

  clientsOf({ license, consumer, token, key }) {
    if (token !== undefined) return undefined;
    const clients = this.licenses
      .get(license)
      .consumers.filter(({ id }) => consumer === undefined || id === consumer)
      .flatMap(clientsOf);
    return key && clients.length > MOST_CLIENTS_IN_KEYED_BLOCK ? undefined : clients;
  }

  isMasterToken({ license, token }) {
    return this.licenses.get(license).consumers.some(({ masterTokens }) => masterTokens?.includes(token));
  }

  beginCommit() {
    this.beforeCommit.clear();
  }

  balancesOf(license: string): Balances {
    if (!this.balances.has(license)) this.balances.set(license, new Balances());
    return this.balances.get(license);
  }

  putLicense(license, now: number) {
    const { id } = license;
    const [before, periods] = [this.licenses.has(id) ? periodsOf(this.licenses.get(id)) : [], periodsOf(license)];
    const removed = before.filter((old) => !periods.some((period) => period.id === old.id));
    const old = this.licenses.get(id);
    if (old) this.balancesOf(id).keepAmounts(this.periodsWithUse(old), periods, now);
    const redefined = metersOf(license).filter((meter) => old && meterId(old, meter) !== meterId(license, meter));
    if (this.balancesOf(id).uses.length > 0) for (const meter of redefined) this.definedAt.set(`${id} ${meter}`, now);
    this.licenses.set(id, license);
    this.deleted.delete(id);
    for (const [other, clients] of this.deleted)
      this.deleted.set(
        other,
        clients.filter((client) => this.ownersOf(client).length === 0),
      );
    for (const scope of [{ license: id }, ...deniedScopes(license)]) this.scopes.set(nameOf(scope), scope);
    for (const old of removed) {
      const heir = periods.find(({ from }) => from === old.from);
      const hasUsage = metersOf(license).some((meter) => this.usedInQuota({ license: id }, old.id, meter) !== 0);
      if (!heir || !hasUsage) continue;
      // The heir goes on from the warnings of the quota that it takes over, not from its own.
      for (const cell of this.books.get(`${id} quota ${heir.id}`)?.values() ?? []) cell.warned = {};
      this.moveBook(id, `quota ${old.id}`, `quota ${heir.id}`);
    }
    for (const gap of this.gaps.filter((each) => each.license === id)) {
      const [heir, ...others] = new Set(gap.times.map((at) => periodAt(license, at)));
      if (!heir || others.length > 0) continue;
      this.moveBook(id, gap.book, `quota ${heir.id}`);
      gap.license = undefined;
    }
  }

  /** The end user's totals go in every book, and no other total changes. */
  erase(license: string, value: string) {
    this.forgetScopes((scope) => scope.license === license && scope.key?.value === value);
    for (const call of this.calls.values())
      if (call.license === license && call.user === value)
        Object.assign(call, { user: undefined, targets: call.targets.filter(({ scope }) => !scope.key) });
  }

  /** Only the uuids that were counted and a block on its clients are left. */
  deleteLicense(id: string) {
    this.deleted.set(id, this.clientsOf({ license: id }));
    this.licenses.delete(id);
    this.balances.delete(id);
    for (const [uuid, call] of this.calls) if (call.license === id) this.calls.delete(uuid);
    this.forgetScopes((scope) => scope.license === id);
    this.gaps = this.gaps.map((gap) => (gap.license === id ? {} : gap));
    for (const map of [this.books, this.homes, this.definedAt])
      for (const name of map.keys()) if (name.startsWith(`${id} `)) map.delete(name);
  }

  private forgetScopes(isChosen: (scope) => boolean) {
    for (const name of [...this.scopes.values()].filter(isChosen).map(nameOf))
      for (const map of [this.scopes, this.manual, ...this.books.values()]) map.delete(name);
  }

  private moveBook(license, from, to) {
    for (const [name, moved] of this.books.get(`${license} ${from}`) ?? []) {
      const { used, warned } = moved;
      const cell = this.cellOf(this.scopes.get(name), to);
      for (const [meter, amount] of Object.entries(used)) cell.used[meter] = (cell.used[meter] ?? 0) + amount;
      Object.assign(cell.warned, warned);
    }
    this.books.delete(`${license} ${from}`);
    for (const call of this.calls.values())
      for (const target of call.targets) if (call.license === license && target.book === from) target.book = to;
  }

  /** Returns the totals that the event adds to, and what it adds to its day. */
  count(event, arrivedAt: number, isReplay: boolean) {
    this.counted.set(event.uuid, event);
    const use = this.place(event, arrivedAt);
    const { license, at } = use;
    // The rows of one batch arrive at one moment, and go by the order in which they are counted.
    const home = this.homes.get(use.home);
    if (!home || at > home.at || (at === home.at && arrivedAt >= home.arrivedAt))
      this.homes.set(use.home, { consumer: use.consumer, at, arrivedAt });

    const amounts = Object.fromEntries(metersOf(license).map((meter) => [meter, measured(license, meter, event)]));
    const targets = this.targetsOf(use, this.bookFor(use), (field) => event[field] ?? "");
    for (const { scope, book, limit } of targets) {
      for (const [meter, amount] of Object.entries(amounts)) {
        if (isStreak(license, meter) && isReplay) continue;
        const isHeld = (used) => limit?.max[meter] > 0 && used >= limit.max[meter];
        const isBreak = isStreak(license, meter) && amount === 0;
        this.change(scope, book, meter, (used) => (isBreak && !isHeld(used) ? 0 : used + amount));
      }
    }
    const effect = effectOf(use, targets, amounts);
    const isKept = license.keep?.includes("user");
    this.calls.set(event.uuid, {
      ...{
        license: license.id,
        at,
        row: effect.day,
        used: { ...effect.day.used },
        user: isKept ? event.user : undefined,
      },
      targets: targets.filter(({ scope }) => isKept || !scope.key),
    });
    return effect;
  }

  /** As `adjust`, for a row that gives a call other amounts. The differences go where the call went. */
  correct(row) {
    const { at, used, targets, row: counted } = this.calls.get(row.uuid);
    const license = this.licenses.get(counted.license);
    const given = metersOf(license).filter((meter) => meter === "aToken" || license.meters[meter]?.sum in row);
    const differences = {};
    let overdrawn = false;
    for (const meter of given) {
      const id = meterId(license, meter);
      differences[id] = measured(license, meter, row) - (used[id] ?? 0);
      used[id] = measured(license, meter, row);
      for (const { scope, book, interval } of targets)
        this.change(scope, book, meter, (total) => {
          overdrawn ||= interval === "quota" && !scope.group && !scope.key && total + differences[id] < 0;
          return Math.max(0, total + differences[id]);
        });
    }
    this.balancesOf(license.id).uses.push({ at, aToken: differences.aToken });
    return { targets, day: { ...counted, used: differences }, overdrawn };
  }

  /** Whether an adjustment is to be refused: it takes a total that has counted all of its period below 0. */
  overdraws({ client, tokenId, nexus, timestamp, aToken = 0, meters, fields }): boolean {
    const [license] = this.ownersOf(client);
    if (!license) return false;
    const use = this.placeOf(license, { client, tokenId, nexus }, Date.parse(timestamp));
    const period = periodAt(license, use.at);
    const book = period ? `quota ${period.id}` : this.gapAround(license, use.at)?.book;
    const totals = this.targetsOf(use, book, (field) => fields?.[field]);
    return Object.entries({ aToken, ...meters }).some(
      ([meter, amount]) =>
        !(this.definedAt.get(`${license.id} ${meter}`) > (period?.from ?? 0)) &&
        totals.some(
          ({ scope, interval }) =>
            interval === "quota" &&
            !scope.group &&
            (this.cellOf(scope, book).used[meterId(license, meter)] ?? 0) + amount < 0,
        ),
    );
  }

  /** As `count`. `overdrawn` tells that it should have been refused. */
  adjust(adjustment) {
    const overdrawn = this.overdraws(adjustment);
    this.counted.set(adjustment.id, adjustment);
    const use = this.place(adjustment);
    if (!this.homes.has(use.home)) this.homes.set(use.home, { consumer: use.consumer, at: Number.NEGATIVE_INFINITY });
    const amounts = { aToken: adjustment.aToken ?? 0, ...adjustment.meters };
    const targets = this.targetsOf(use, this.bookFor(use), (field) => adjustment.fields?.[field]);
    for (const { scope, book } of targets) {
      for (const [meter, amount] of Object.entries(amounts))
        this.change(scope, book, meter, (used) => Math.max(0, used + amount));
    }
    return { ...effectOf(use, targets, amounts), overdrawn };
  }

  /** Notes a use in its license's balances, and returns where and when it counts. */
  private place({ client, tokenId, nexus, timestamp, aToken = 0 }, arrivedAt = NEVER) {
    const [license] = this.ownersOf(client);
    const at = Math.min(Date.parse(timestamp), arrivedAt);
    this.balancesOf(license.id).uses.push({ at, aToken });
    return this.placeOf(license, { client, tokenId, nexus }, at);
  }

  private placeOf(license, { client, tokenId, nexus }, at: number) {
    const consumer = license.consumers.find((each) => clientsOf(each).includes(client));
    const token = consumer.masterTokens?.includes(tokenId) ? undefined : tokenId;
    return { license, consumer: consumer.id, token, nexus, at, home: `${license.id} ${token}` };
  }

  /** Every total that a use adds to, with the limit on it if there is one. */
  private targetsOf({ license, consumer, token, nexus, at, home }, quotaBook, keyValueOf) {
    const target = (scope, interval, limit) => {
      this.scopes.set(nameOf(scope), scope);
      const window = interval === "quota" ? { book: quotaBook, until: NEVER } : windowAt(license, interval, at);
      return { scope, interval, limit, ...window };
    };
    const owners = [{}, { consumer }, ...(token === undefined ? [] : [{ token }])];
    const models = nexus ? [{}, { nexus }, ...groupsOf(license, nexus).map((group) => ({ group }))] : [{}];
    return owners
      .flatMap((owner) => models.map((model) => ({ ...owner, ...model })))
      .flatMap((part) => {
        const scope = { license: license.id, ...part };
        const limits = limitsFor(license, scope, (part.token && this.homes.get(home)?.consumer) ?? consumer);
        const whole = [...intervalsOf(license)].map((interval) =>
          target(
            scope,
            interval,
            limits.find((limit) => !limit.per && limit.interval === interval),
          ),
        );
        const keyed = limits
          .filter(({ per }) => per && keyValueOf(per.field) !== undefined)
          .map((limit) => {
            const { field } = limit.per;
            return target({ ...scope, key: { field, value: keyValueOf(field) } }, limit.interval, limit);
          });
        return [...whole, ...keyed];
      });
  }

  private gapAround(license, at) {
    const isCut = (times) =>
      periodsOf(license).some(({ from, until }) => from <= Math.max(...times) && until > Math.min(...times));
    const fitting = this.gaps.filter((each) => each.license === license.id && !isCut([...each.times, at]));
    return fitting.sort((a, b) => b.usedLast - a.usedLast)[0];
  }

  /** The book of a use's period or, noting the use in it, of its gap. */
  private bookFor({ license, at }) {
    const period = periodAt(license, at);
    if (period) return `quota ${period.id}`;
    let gap = this.gapAround(license, at);
    if (!gap) {
      gap = { license: license.id, book: `gap ${this.gaps.length}`, times: [] };
      this.gaps.push(gap);
    }
    gap.times.push(at);
    gap.usedLast = this.counted.size;
    return gap.book;
  }

  private cellOf(scope, book) {
    const [place, name] = [`${scope.license} ${book}`, nameOf(scope)];
    if (!this.books.has(place)) this.books.set(place, new Map());
    const cells = this.books.get(place);
    if (!cells.has(name)) cells.set(name, emptyCell());
    return cells.get(name);
  }

  private change(scope, book, meter, next) {
    const cell = this.cellOf(scope, book);
    if (!this.beforeCommit.has(cell)) this.beforeCommit.set(cell, { ...cell.used });
    const id = meterId(this.licenses.get(scope.license), meter);
    cell.used[id] = next(cell.used[id] ?? 0);
  }

  usedInQuota(scope, quota, meter) {
    const gaps = this.gaps.filter((gap) => gap.license === scope.license).map((gap) => gap.book);
    const id = meterId(this.licenses.get(scope.license), meter);
    const books = quota === "none" ? gaps : [`quota ${quota}`];
    return books.reduce((sum, book) => sum + (this.cellOf(scope, book).used[id] ?? 0), 0);
  }

  private consumerOf({ license, consumer, token }) {
    return token === undefined ? consumer : this.homes.get(`${license} ${token}`)?.consumer;
  }

  /** A removed consumer or group, and its own consumer's master token, are no scopes. */
  isLive(scope) {
    const { consumers, groups } = this.licenses.get(scope.license);
    if (scope.group && !groups[scope.group]) return false;
    const consumer = consumers.find(({ id }) => id === this.consumerOf(scope));
    if (consumer) return !consumer.masterTokens?.includes(scope.token);
    return scope.consumer === undefined && !this.isMasterToken(scope);
  }

  /** Each period with its total, which goes by its id and not by its dates. */
  periodsWithUse(license) {
    const scope = { license: license.id };
    return periodsOf(license).map((period) => ({ ...period, used: this.usedInQuota(scope, period.id, "aToken") }));
  }

  /** The active period's cap, as a limit. With unlimited overage it only counts and warns. */
  private capOf(license, now) {
    const funds = this.balancesOf(license.id).funds(this.periodsWithUse(license), now);
    if (!funds) return [];
    return [{ interval: "quota", max: { aToken: Number.isFinite(funds.cap) ? funds.cap : 0 }, funds }];
  }

  /** Each meter of each limit that binds a scope, and for the license its period's cap. */
  readingsOf(scope, now) {
    if (!this.isLive(scope)) return [];
    const license = this.licenses.get(scope.license);
    const period = periodAt(license, now);
    const cap = isLicense(scope) && period ? this.capOf(license, now) : [];
    return [...cap, ...limitsFor(license, scope, this.consumerOf(scope))]
      .filter(({ interval, per }) => per?.field === scope.key?.field && (interval !== "quota" || period))
      .flatMap(({ interval, max: maxima, enforcement, funds }) => {
        const { book, until } =
          interval === "quota" ? { book: `quota ${period.id}`, until: period.until } : windowAt(license, interval, now);
        const cell = this.cellOf(scope, book);
        return Object.entries(maxima).map(([meter, max]) => {
          const id = meterId(license, meter);
          const [used, usedBefore] = [cell.used, this.beforeCommit.get(cell) ?? cell.used].map((each) => each[id] ?? 0);
          const standing = { isCap: Boolean(funds), isReached: funds ? funds.isExceeded : max > 0 && used >= max };
          const warnedOf = (name) => {
            cell.warned[`${id} ${name}`] ??= { percent: 0, height: 0, toppedUpAt: 0 };
            return cell.warned[`${id} ${name}`];
          };
          return { scope, meter, interval, max, used, usedBefore, until, enforcement, funds, warnedOf, ...standing };
        });
      });
  }

  /** Worked out afresh from the catalog, the usage and the time, by the limits that `counts` picks. */
  blockOf(scope, now, counts = (_reading) => true) {
    if (!this.isLive(scope)) return null;
    const license = this.licenses.get(scope.license);
    const actionOf = (own) => (license.enforcement === "monitor" ? "monitor" : (own ?? license.enforcement ?? "block"));
    const renewal = Math.min(
      ...periodsOf(license)
        .map(({ from }) => from)
        .filter((from) => from > now),
    );
    const nextFunding = (until) => Math.min(renewal, ...this.balancesOf(license.id).comingStarts(now, until));
    const found = this.readingsOf(scope, now)
      .filter((reading) => reading.isReached && counts(reading))
      .map(({ isCap, max, until, enforcement }) =>
        isCap
          ? { action: actionOf(), reason: "Quota exceeded", limit: max, until: nextFunding(until) }
          : { action: actionOf(enforcement), reason: "Limit reached", until },
      );
    if (isLicense(scope) && !periodAt(license, now))
      found.push({ action: actionOf("block"), reason: "Quota expired", until: renewal });
    if (deniedScopes(license).some((denied) => nameOf(denied) === nameOf(scope)))
      found.push({ action: actionOf("block"), reason: "Denied", until: NEVER });
    const manualUntil = this.manual.get(nameOf(scope));
    if (manualUntil > now) found.push({ action: "block", reason: "Manual", until: manualUntil });
    const rank = (block) => [STRENGTH.indexOf(block.action), block.until, PRECEDENCE.indexOf(block.reason)];
    const [best] = found.sort(
      (a, b) =>
        rank(b)
          .map((value, index) => value - rank(a)[index])
          .find(Boolean) ?? 0,
    );
    return best ? { ...best, until: Number.isFinite(best.until) ? new Date(best.until).toISOString() : null } : null;
  }
}

const isLicense = (scope) => nameOf(scope) === nameOf({ license: scope.license });

function effectOf({ license, consumer, token = null, nexus = null, at }, targets, amounts) {
  const kept = Object.entries(amounts).filter(([meter]) => !isStreak(license, meter));
  const used = Object.fromEntries(kept.map(([meter, amount]) => [meterId(license, meter), amount]));
  return {
    targets,
    day: { license: license.id, consumer, token, nexus, day: dayOf(license, at), used },
  };
}
