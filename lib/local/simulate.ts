import { FUNCTIONS } from "../../infra/functions.ts";
import { fieldOf } from "../base/fields.ts";
import type { Fault } from "../base/refusal.ts";
import { iso, timeSchema } from "../base/time.ts";
import { windowAt } from "../base/window.ts";
import { applyCatalog } from "../contract/apply.ts";
import type { ListedGrant } from "../contract/balances.ts";
import { type ApiClient, ApiError } from "../contract/client.ts";
import { nextBoundary } from "../model/balance/periods.ts";
import type { License } from "../model/catalog/license.ts";
import { readFields } from "../model/usage/event.ts";
import { type Notice, NoticeTally } from "../model/usage/notices.ts";
import { type Environment, eventSettings, readSettings } from "../platform/settings.ts";
import { type EndState, endStateOf } from "./end-state.ts";
import type { Message } from "./invoke.ts";
import { type LogOrder, OrderWatch } from "./log-order.ts";
import { BATCH_BYTES } from "./mapping.ts";
import { createSteppedStack, type SteppedStack } from "./stepped.ts";

/** A later stamp is no time that the clock could follow, and its event counts on arrival. */
const LAST_START_MS = Date.UTC(9000, 0);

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
  /** Made when the clock starts. */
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
}

/** Replays a log through the real handlers. The clock starts at the first event and follows the latest. */
export async function simulate(options: SimulationOptions): Promise<Simulation> {
  const { EVENT_TIME_FIELD, EVENT_TIMEZONE } = readSettings(eventSettings, options.environment);
  const stamp = timeSchema(EVENT_TIMEZONE);
  const totals = { counted: 0, duplicates: 0 };
  const notices = new NoticeTally();
  const watch = new OrderWatch(options.stepMs);
  let run: { stack: SteppedStack; from: number } | undefined;
  let latest = Number.NEGATIVE_INFINITY;
  let batchEnd = Number.NEGATIVE_INFINITY;
  let batch: Message[] = [];
  let batchBytes = 0;
  let seen = 0;

  async function start(from: number): Promise<NonNullable<typeof run>> {
    run = { stack: await createSteppedStack({ ...options, onNotices: (some) => notices.add(some) }, from), from };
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
      const isFollowed = at !== undefined && at <= LAST_START_MS;
      watch.see(line, isFollowed ? at : undefined);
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
    return { ...span, ...totals, notices: notices.worthTelling(), order: watch.order, ...endState };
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

/** The end of the step, or of a window or period before it: a batch that outlasted one would raise none of its blocks. */
function endOfBatch({ stepMs, licenses }: SimulationOptions, at: number): number {
  const ends = licenses.flatMap((license) => [
    ...license.intervals.map((each) => windowAt(each, license.timezone, at).until),
    nextBoundary(license, at) ?? Number.POSITIVE_INFINITY,
  ]);
  return ends.reduce((first, end) => Math.min(first, end), (Math.floor(at / stepMs) + 1) * stepMs);
}
