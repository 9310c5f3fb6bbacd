import { CONSOLE_CAPS } from "../../infra/console-api.ts";
import { SECOND_MS } from "../../lib/base/time.ts";
import { ROUTES } from "../../lib/contract/routes.ts";
import { readHead } from "../../lib/store/license/heads.ts";
import { isFull, JOURNAL_BOUNDS } from "../../lib/store/license/journal.ts";
import { range } from "../support/random.ts";
import { perToken } from "../support/samples.ts";
import { linkTo } from "../support/visitors.ts";
import { BATCH_EVERY_MS } from "./ours.ts";
import { describeLoad, startSimulatedAws } from "./simulated-aws.ts";
import { eventSource, licenseOf, WORKLOADS } from "./workloads.ts";

const { rich } = WORKLOADS;
/** So many that none reaches its own limit. */
const LINKS = 50;
const BLOCKED_TOKENS = 500;
const TOKEN_LIMIT = 1e10;
const RESERVATIONS_A_SECOND = 100;
/** A batch of this size fills about one page of the journal. */
const BATCH = 20;
const MEASURED_MS = 3 * SECOND_MS;

/**
 * Reservations and `ingest` on a license whose journal is full: alone, and then while its links are sent all
 * that the console's API lets through, to one route at a time.
 */
export async function linkFlood(endpoint: string, seed: number) {
  const { rules, ...license } = licenseOf(rich, 0);
  const reachable = (rule) => (rule.token && !rule.nexus ? perToken({ aToken: TOKEN_LIMIT }) : rule);
  const aws = await startSimulatedAws(endpoint, { ...license, rules: rules.map(reachable) });
  const { clock, ours } = aws;
  const secrets = [];
  for (const _ of range(LINKS)) secrets.push((await linkTo(ours, license.id)).secret);
  const nextEvent = eventSource(rich, seed, { now: ours.now, license: 0 });
  const nextCall = () => JSON.parse(nextEvent());
  const takeBatch = () => ours.take(range(BATCH).map(nextEvent));

  const reaching = (n: number) => JSON.stringify({ ...nextCall(), tokenId: `blocked-${n}`, aToken: TOKEN_LIMIT });
  await clock.run(ours.takeAndFold(range(BLOCKED_TOKENS).map(reaching)));
  ours.putOffFolds();
  while (!isFull((await readHead(ours.db, license.id)).journal, JOURNAL_BOUNDS)) await clock.run(takeBatch());

  /** Returns the time of the slowest batch. */
  async function ingest() {
    let slowest = 0;
    for (const _ of range(MEASURED_MS / BATCH_EVERY_MS)) {
      const start = clock.now();
      await Promise.all([
        takeBatch().then(() => (slowest = Math.max(slowest, clock.now() - start))),
        clock.sleep(BATCH_EVERY_MS),
      ]);
    }
    return slowest;
  }
  const reserve = () => aws.request("POST", "/v1/reservations", nextCall());
  const work = () => aws.offering(RESERVATIONS_A_SECOND, reserve, () => aws.measure(ingest));
  const describe = (measured) =>
    `${describeLoad(measured, 201, RESERVATIONS_A_SECOND)}\n  the slowest batch took ${measured.result.toFixed(0)} ms`;

  await clock.run(work());
  const lines = [`alone, reservations: ${describe(await clock.run(work()))}`];
  for (const { path, params } of Object.values(ROUTES).filter((route) => route.link)) {
    const url = `http://127.0.0.1/console/api${path}${params.shape.from ? "?from=2027-01-01&until=2027-02-01" : ""}`;
    let [sent, answered] = [0, 0];
    const visit = async () => {
      const headers = { authorization: `Link ${secrets[sent++ % LINKS]}` };
      if ((await aws.visit(new Request(url, { headers }))).statusCode === 200) answered++;
    };
    const measured = await clock.run(aws.offering(CONSOLE_CAPS.requestsPerSecond, visit, work));
    lines.push(`beside ${path} (${answered} of ${sent} answered): ${describe(measured)}`);
  }
  await aws.close();
  return lines.join("\n");
}
