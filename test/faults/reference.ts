// The spec, written out the slow and obvious way. It shares no code with lib/, and handles whole amounts and zones
// of fixed offset only.

const OFFSET_MS = { UTC: 0, "Asia/Kolkata": 19_800_000 };
const LENGTH_MS = { hour: 3_600_000, day: 86_400_000 };
const STRENGTH = ["monitor", "throttle", "block"];
const PRECEDENCE = ["Limit reached", "Quota exceeded", "Quota expired", "Manual"];

export const nameOf = ({ license, consumer, token, nexus, key }) =>
  JSON.stringify([license, consumer, token, nexus, key?.field, key?.value]);
export const gist = (block) => (block ? `${block.action}, ${block.reason}, until ${block.until}` : null);

const quotaAt = (license, at) =>
  license.quotas.find(({ from, until }) => Date.parse(from) <= at && at < Date.parse(until));
const clientsOf = (consumer) => consumer.clients ?? [consumer.id];

function windowAt(license, interval, at) {
  const [length, offset] =
    typeof interval === "number" ? [interval * 1000, 0] : [LENGTH_MS[interval], OFFSET_MS[license.timezone ?? "UTC"]];
  const from = at - ((at + offset) % length);
  return { name: `${interval} from ${from}`, until: from + length };
}

function limitsFor(license, { consumer: own, token, nexus }, consumer) {
  const levels = [
    token === undefined ? [] : [{ token }, { consumer, token: "*" }, { token: "*" }],
    (token ?? own) === undefined ? [] : [{ consumer }, { consumer: "*" }],
    [{}],
  ].filter((level) => level.length > 0);
  for (const [depth, level] of levels.entries()) {
    for (const wanted of level) {
      const rule = license.rules.find(
        (each) => each.consumer === wanted.consumer && each.token === wanted.token && each.nexus === nexus,
      );
      if (rule)
        return rule.limits
          .filter((limit) => depth === 0 || !limit.per)
          .map((limit) => ({ interval: "quota", ...limit }));
    }
  }
  return [];
}

export class Reference {
  licenses = new Map();
  /** By uuid. */
  counted = new Map();
  manual = new Map();
  scopes = new Map();
  private totals = new Map();
  private gaps = [];
  private consumerOfToken = new Map();
  private lastArrivals = new Map();

  ownersOf(client) {
    return [...this.licenses.values()].filter((license) =>
      license.consumers.some((consumer) => clientsOf(consumer).includes(client)),
    );
  }

  clientsOf({ license, consumer, token }) {
    if (token !== undefined) return undefined;
    return this.licenses
      .get(license)
      .consumers.filter(({ id }) => consumer === undefined || id === consumer)
      .flatMap(clientsOf);
  }

  putLicense(license) {
    this.licenses.set(license.id, license);
    this.scopes.set(nameOf({ license: license.id }), { license: license.id });
    for (const gap of this.gaps.filter((each) => each.license === license.id && each.quota === "none")) {
      const quotas = new Set(gap.times.map((at) => quotaAt(license, at)?.id ?? "none"));
      if (quotas.size === 1) [gap.quota] = quotas;
    }
  }

  /** An event, or with `id` in place of `uuid` an adjustment. */
  count(event, { arrivedAt, isReplay }) {
    if (this.counted.has(event.uuid ?? event.id)) return;
    this.counted.set(event.uuid ?? event.id, event);
    const [license] = this.ownersOf(event.client);
    const consumer = license.consumers.find((each) => clientsOf(each).includes(event.client));
    const token = consumer.masterTokens?.includes(event.tokenId) ? undefined : event.tokenId;
    const home = `${license.id} ${token}`;
    const lastArrival = this.lastArrivals.get(home) ?? 0;
    const isLatest = event.uuid && !(isReplay && lastArrival > arrivedAt);
    if (isLatest || !this.consumerOfToken.has(home)) this.consumerOfToken.set(home, consumer.id);
    if (event.uuid) this.lastArrivals.set(home, Math.max(lastArrival, arrivedAt));
    const at = Date.parse(event.timestamp);
    const book = quotaAt(license, at)?.id ?? this.gapFor(license, at);
    const named = new Set([
      "quota",
      ...license.rules.flatMap((rule) => rule.limits.map((limit) => limit.interval ?? "quota")),
    ]);
    const owners = [{}, { consumer: consumer.id }, ...(token === undefined ? [] : [{ token }])];
    for (const part of owners.flatMap((owner) => (event.nexus ? [owner, { ...owner, nexus: event.nexus }] : [owner]))) {
      const scope = { license: license.id, ...part };
      const limits = limitsFor(license, scope, part.token === undefined ? consumer.id : this.consumerOfToken.get(home));
      const add = (target, interval, limit) => {
        this.scopes.set(nameOf(target), target);
        const place = `${nameOf(target)} ${interval === "quota" ? book : windowAt(license, interval, at).name}`;
        const used = { aToken: 0, requests: 0, errors: 0, run: 0, ...this.totals.get(place) };
        this.totals.set(place, used);
        used.aToken = interval === "quota" ? used.aToken + event.aToken : Math.max(0, used.aToken + event.aToken);
        if (!event.uuid) return;
        used.requests++;
        if (license.meters?.errors && event.status >= 400) used.errors++;
        if (!license.meters?.run) return;
        if (event.status === 401) used.run++;
        else if (!(limit?.max.run > 0 && used.run >= limit.max.run)) used.run = 0;
      };
      for (const interval of named)
        add(
          scope,
          interval,
          limits.find((limit) => !limit.per && limit.interval === interval),
        );
      for (const limit of limits.filter(({ per }) => per && event.uuid)) {
        add({ ...scope, key: { field: limit.per.field, value: event[limit.per.field] ?? "" } }, limit.interval, limit);
      }
    }
  }

  private gapFor(license, at) {
    const isCut = (times) =>
      license.quotas.some(
        ({ from, until }) => Date.parse(from) <= Math.max(...times) && Date.parse(until) > Math.min(...times),
      );
    let gap = this.gaps.find(
      (each) => each.license === license.id && each.quota === "none" && !isCut([...each.times, at]),
    );
    if (!gap) {
      gap = { license: license.id, quota: "none", name: `gap ${this.gaps.length}`, times: [] };
      this.gaps.push(gap);
    }
    gap.times.push(at);
    return gap.name;
  }

  usedInQuota(scope, quota, meter) {
    const books = [
      quota,
      ...this.gaps.filter((gap) => gap.license === scope.license && gap.quota === quota).map((gap) => gap.name),
    ];
    return books.reduce((sum, book) => sum + (this.totals.get(`${nameOf(scope)} ${book}`)?.[meter] ?? 0), 0);
  }

  /** Worked out afresh from the catalog, the usage and the time. */
  blockOf(scope, now) {
    const license = this.licenses.get(scope.license);
    const consumerId =
      scope.token === undefined ? scope.consumer : this.consumerOfToken.get(`${license.id} ${scope.token}`);
    const consumer = license.consumers.find(({ id }) => id === consumerId);
    const masters = (consumer ? [consumer] : license.consumers).flatMap((each) => each.masterTokens ?? []);
    if ((scope.consumer !== undefined && !consumer) || masters.includes(scope.token)) return null;
    const action = license.enforcement ?? "block";
    const quota = quotaAt(license, now);
    const found = [];
    for (const { interval, per, max } of limitsFor(license, scope, consumerId)) {
      if (per?.field !== scope.key?.field || (interval === "quota" && !quota)) continue;
      const window = interval === "quota" ? { until: Date.parse(quota.until) } : windowAt(license, interval, now);
      const used = (meter) =>
        window.name
          ? (this.totals.get(`${nameOf(scope)} ${window.name}`)?.[meter] ?? 0)
          : this.usedInQuota(scope, quota.id, meter);
      if (Object.entries(max).some(([meter, most]) => most > 0 && used(meter) >= most))
        found.push({ action, reason: "Limit reached", until: window.until });
    }
    if (nameOf(scope) === nameOf({ license: license.id })) {
      const until = Math.min(...license.quotas.map(({ from }) => Date.parse(from)).filter((from) => from > now));
      if (!quota) found.push({ action: action === "monitor" ? action : "block", reason: "Quota expired", until });
      else if (this.usedInQuota(scope, quota.id, "aToken") >= quota.aToken)
        found.push({ action, reason: "Quota exceeded", until });
    }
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
