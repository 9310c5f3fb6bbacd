import { FUNCTIONS } from "../../infra/functions.ts";
import { dayAt, windowAt } from "../base/calendar.ts";
import { fieldOf } from "../base/fields.ts";
import type { Fault } from "../base/refusal.ts";
import { DAY_MS, iso, timeSchema } from "../base/time.ts";
import { applyCatalog } from "../contract/apply.ts";
import type { GrantView, ListedGrant, PeriodView } from "../contract/balances.ts";
import { type ApiClient, ApiError, allItems } from "../contract/client.ts";
import type { ParkedRow } from "../contract/parked.ts";
import type { ReportRow } from "../contract/reports.ts";
import type { Usage } from "../contract/usage.ts";
import type { WebhookBody } from "../contract/webhooks.ts";
import { nextBoundary } from "../model/balance/periods.ts";
import type { VersionedBlock } from "../model/blocks/block.ts";
import type { License } from "../model/catalog/license.ts";
import { NO_QUOTA } from "../model/catalog/schema.ts";
import type { Draft } from "../model/commit/draft.ts";
import type { DayQuery } from "../model/usage/days.ts";
import { readFields } from "../model/usage/event.ts";
import { type Notice, NoticeTally } from "../model/usage/notices.ts";
import { messagesOf } from "../model/webhooks/message.ts";
import { type Environment, eventSettings, readSettings } from "../platform/settings.ts";
import { webhookBody } from "../present/webhooks.ts";
import type { Message } from "./invoke.ts";
import { createSteppedStack, type SteppedStack } from "./stepped.ts";
import { BATCH_BYTES } from "./triggers.ts";

/** The clock does not follow a timestamp later than this. Such an event counts at the time of its arrival. */
const LATEST_CLOCK_MS = Date.UTC(9000, 0);

interface NumberedRow {
  bytes: Buffer;
  line: number;
}

export class GrantsRefused extends Error {
  constructor(readonly faults: (Fault & { line: number })[]) {
    super("The service refused some of the grants.");
  }
}

export interface SimulationOptions {
  endpoint: string;
  environment: Environment;
  licenses: License[];
  rows: AsyncIterable<NumberedRow> | Iterable<NumberedRow>;
  /** These grants are made when the clock starts. */
  grants?: ListedGrant[];
  until?: number | undefined;
  stepMs: number;
  onProgress?: (rows: number) => void;
}

export interface Simulation extends EndState {
  from: string;
  until: string;
  counted: number;
  duplicates: number;
  notices: Notice[];
  order: LogOrder;
  /** What an endpoint that takes every webhook would get. */
  webhooks: WebhookBody[];
}

/** Replays a log through the real handlers. The clock starts at the first event, and follows the latest timestamp. */
export async function simulate(options: SimulationOptions): Promise<Simulation> {
  const { EVENT_TIME_FIELD, EVENT_TIMEZONE } = readSettings(eventSettings, options.environment);
  const stamp = timeSchema(EVENT_TIMEZONE);
  const totals = { counted: 0, duplicates: 0 };
  const notices = new NoticeTally();
  const webhooks: WebhookBody[] = [];
  const onCommit = (draft: Draft): void => void webhooks.push(...messagesOf(draft).map(webhookBody));
  const tracker = new OrderTracker(options.stepMs);
  let run: { stack: SteppedStack; from: number } | undefined;
  let latest = Number.NEGATIVE_INFINITY;
  let batchEnd = Number.NEGATIVE_INFINITY;
  let batch: Message[] = [];
  let batchBytes = 0;
  let seen = 0;

  async function start(from: number): Promise<NonNullable<typeof run>> {
    run = {
      stack: await createSteppedStack({ ...options, onCommit, onNotices: (some) => notices.add(some) }, from),
      from,
    };
    await applyCatalog(run.stack.api, options.licenses, { dryRun: false });
    await makeGrants(run.stack.api, options.grants ?? []);
    await run.stack.settle();
    return run;
  }

  async function flush(stack: SteppedStack): Promise<void> {
    await stack.runTo(latest);
    if (batch.length === 0) return;
    const { counted, duplicates } = await stack.ingest(batch);
    await stack.settle();
    totals.counted += counted;
    totals.duplicates += duplicates;
    batch = [];
    batchBytes = 0;
    options.onProgress?.(seen);
  }

  try {
    for await (const { bytes: content, line } of options.rows) {
      const at = stamp.safeParse(fieldOf(readFields(content) ?? {}, EVENT_TIME_FIELD)).data;
      const isFollowed = at !== undefined && at <= LATEST_CLOCK_MS;
      tracker.see(line, isFollowed ? at : undefined);
      if (isFollowed && at > latest) {
        if (!run) await start(at);
        else if (at >= Math.min(batchEnd, run.stack.nextDue() ?? batchEnd)) await flush(run.stack);
        latest = at;
        if (at >= batchEnd) batchEnd = endOfBatch(options, at);
      }
      seen++;
      batchBytes += content.length;
      batch.push({ content });
      if (run && (batch.length >= FUNCTIONS.ingest.batchSize || batchBytes >= BATCH_BYTES)) await flush(run.stack);
    }
    const { stack, from } = run ?? (await start(Math.min(Date.now(), options.until ?? Date.now())));
    await flush(stack);
    await stack.runTo(options.until ?? latest);
    const span = { from: iso(from), until: iso(stack.now()) };
    const endState = await endStateOf(stack, options.licenses);
    return { ...span, ...totals, notices: notices.worthTelling(), order: tracker.order, webhooks, ...endState };
  } finally {
    await run?.stack.close();
  }
}

async function makeGrants(api: ApiClient, grants: ListedGrant[]): Promise<void> {
  const faults: GrantsRefused["faults"] = [];
  for (const { license, body, line } of grants) {
    await api.call("grant", { params: { id: license }, body }).catch((error: unknown) => {
      if (!(error instanceof ApiError) || error.problem.status >= 500) throw error;
      faults.push({ path: [], message: error.message, line });
    });
  }
  if (faults.length > 0) throw new GrantsRefused(faults);
}

/**
 * When a batch that starts at `at` must end: with its step, or sooner if a window or period ends. A batch that is
 * counted after its window has closed would raise none of that window's blocks.
 */
function endOfBatch({ stepMs, licenses }: SimulationOptions, at: number): number {
  const ends = licenses.flatMap((license) => [
    ...license.intervals.map((each) => windowAt(each, license.timezone, at).until),
    nextBoundary(license, at) ?? Number.POSITIVE_INFINITY,
  ]);
  return ends.reduce((first, end) => Math.min(first, end), (Math.floor(at / stepMs) + 1) * stepMs);
}

/** How far a log's rows are out of order. The clock of a simulation never goes back, so disorder changes its result. */
export interface LogOrder {
  /** The number of rows with no readable timestamp. */
  untimed: number;
  /** The number of rows whose timestamp is more than one step earlier than that of a row above them. */
  behind: number;
  /** The row that moved the clock ahead of the largest number of later rows. */
  ahead: { line: number; at: string; rowsBehind: number } | null;
  /** The clock's longest jump, if it is over 366 days and so probably comes from a wrong timestamp. */
  leap: { fromLine: number; from: string; line: number; at: string } | null;
}

const SHORTEST_LEAP_MS = 366 * DAY_MS;

class OrderTracker {
  readonly order: LogOrder = { untimed: 0, behind: 0, ahead: null, leap: null };
  private latest: { line: number; at: number; rowsBehind: number } | undefined;
  private longestLeapMs = SHORTEST_LEAP_MS;

  constructor(private readonly stepMs: number) {}

  see(line: number, at: number | undefined): void {
    const { order, latest } = this;
    if (at === undefined) order.untimed++;
    else if (!latest || at > latest.at) this.moveOn(line, at);
    else if (latest.at - at > this.stepMs) {
      order.behind++;
      if (++latest.rowsBehind > (order.ahead?.rowsBehind ?? 0)) order.ahead = { ...latest, at: iso(latest.at) };
    }
  }

  private moveOn(line: number, at: number): void {
    const from = this.latest;
    this.latest = { line, at, rowsBehind: 0 };
    if (!from || at - from.at <= this.longestLeapMs) return;
    this.longestLeapMs = at - from.at;
    this.order.leap = { fromLine: from.line, from: iso(from.at), line, at: iso(at) };
  }
}

/** What a stack holds at the end of a simulation, and what it has told its receivers. */
export interface EndState {
  parked: ParkedRow[];
  usage: (Usage["items"][number] & { quota: string })[];
  days: ReportRow[];
  periods: (PeriodView & { license: string })[];
  grants: (GrantView & { license: string })[];
  blocks: VersionedBlock[];
  middleware: Exclude<SteppedStack["middleware"][number], { type: "quota.clients" }>[];
  tms: SteppedStack["tms"];
}

const EVERY_DAY: DayQuery = { from: "0001-01-01", until: "9999-12-31", by: ["day", "consumer", "token", "nexus"] };

export async function endStateOf({ api, middleware, tms }: SteppedStack, licenses: License[]): Promise<EndState> {
  const days = (await allItems(api.pages("report", { params: EVERY_DAY }))).map(({ name, labels, ...row }) => row);
  const accounts: Accounts[] = [];
  for (const license of licenses) {
    const ownDays = days.flatMap((row) => (row.license === license.id && row.day) || []);
    accounts.push(await accountsOf(api, license, [...new Set(ownDays)]));
  }
  return {
    parked: await allItems(api.pages("listParked")),
    usage: accounts.flatMap(({ usage }) => usage),
    days,
    periods: accounts.flatMap(({ periods }) => periods),
    grants: accounts.flatMap(({ grants }) => grants),
    blocks: await allItems(api.pages("listBlocks")),
    middleware: middleware.filter((message) => message.type !== "quota.clients"),
    tms,
  };
}

type Accounts = Pick<EndState, "usage" | "periods" | "grants">;

async function accountsOf(api: ApiClient, { id, timezone }: License, daysWithUsage: string[]): Promise<Accounts> {
  const periods = await allItems(api.pages("periods", { params: { id } }));
  const grants = await allItems(api.pages("listGrants", { params: { id } }));
  // This goes by the days that have usage, because a period's `used` is 0 if it had requests but no aToken.
  const mayHaveUsage = ({ from, until }: PeriodView): boolean => {
    const [first, last] = [dayAt(timezone, Date.parse(from)), dayAt(timezone, Date.parse(until) - 1)];
    return daysWithUsage.some((day) => first <= day && day <= last);
  };
  // The last period is read even if it has no usage, because it also lists the windows that are still open.
  const asked = periods.filter((period) => mayHaveUsage(period) || period === periods.at(-1));
  const usage: EndState["usage"] = [];
  for (const quota of [...asked.map((period) => period.id), NO_QUOTA]) {
    for (const item of await allItems(api.pages("usage", { params: { id, quota } }))) usage.push({ quota, ...item });
  }
  return {
    usage,
    periods: periods.map((period) => ({ license: id, ...period })),
    grants: grants.map((grant) => ({ license: id, ...grant })),
  };
}
