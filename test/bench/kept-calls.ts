import assert from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { ONE } from "../../lib/base/amount.ts";
import { addDays, dayAt } from "../../lib/base/calendar.ts";
import { DAY_MS } from "../../lib/base/time.ts";
import { keys } from "../../lib/store/dynamo/keys.ts";
import { callActions } from "../../lib/store/license/calls.ts";
import { quotaDev } from "../support/cli.ts";
import { range, seeded } from "../support/random.ts";
import { PRINT_MEMORY, withDev } from "./commands.ts";
import { atLeast, timed } from "./figures.ts";
import { startOurs } from "./ours.ts";
import { eventSource, licenseOf, licensesOf, WORKLOADS } from "./workloads.ts";

const { hot } = WORKLOADS;
const [CALLS_PER_PAGE, PAGES_PER_FOLD, UNFOLDED] = [100, 100, 5000];

/**
 * A license of `hot` with so many calls yesterday. The last 5,000 are really counted, and stay in its journal. The
 * others are packed as folds would have left them, and are in no total.
 */
export async function seedCalls(endpoint: string, count: number, { STAGE = undefined, randomSeed = 1 } = {}) {
  const [now, random] = [Date.now(), seeded(randomSeed)];
  const day = dayAt("UTC", now - DAY_MS);
  const license = licenseOf(hot, `of-${count}-calls`);
  let made = 0;
  const timeOfNext = () => Date.parse(day) + Math.floor((made++ * DAY_MS) / count);
  const nextEvent = eventSource(hot, randomSeed, { license: `of-${count}-calls`, now: timeOfNext });
  const ours = await startOurs(endpoint, [license], { STAGE, at: now });
  const callers = range(1000).map(() => JSON.parse(nextEvent()));
  made = 0;
  const nextLine = () => {
    const { client, tokenId: token, nexus } = random.pick(callers);
    const amounts = Object.entries({ aToken: BigInt(random.int(11, 5000)) * ONE, requests: ONE });
    const [consumer, call] = [
      `consumer-${client.split("-").at(-1)}`,
      { uuid: random.uuid(), at: timeOfNext(), client },
    ];
    return { kind: "use", consumer, token, nexus, day, books: [{ name: "q:current" }], amounts, call };
  };
  const sealed = (count - UNFOLDED) / CALLS_PER_PAGE;
  for (let folded = 0; folded < sealed; folded += PAGES_PER_FOLD) {
    const pages = range(Math.min(PAGES_PER_FOLD, sealed - folded)).map(() => range(CALLS_PER_PAGE).map(nextLine));
    await ours.db.write(callActions({ license: license.id, pages, folded, expiresAt: now + DAY_MS }));
  }
  const journal = { folded: sealed, folding: sealed, sealed };
  await ours.db.write([{ at: keys.head(license.id), edit: { set: { journal }, add: { version: 1 } } }]);
  await ours.take(range(UNFOLDED).map(nextEvent));
  await ours.close();
  return { STAGE: ours.STAGE, license: license.id, from: day, until: addDays(day, 1) };
}

export async function listCalls(endpoint: string) {
  const figures = [];
  for (const count of [200_000, 1_000_000]) {
    const { STAGE, license, from, until } = await seedCalls(endpoint, count);
    const dev = await quotaDev({ AWS_ENDPOINT_URL_DYNAMODB: endpoint, STAGE });
    async function run(...args: string[]) {
      const words = [...args, license, "--from", from, "--until", until, "--csv", "--url", dev.url];
      const child = spawn(process.execPath, [...PRINT_MEMORY, "dist/lib/cli/main.js", ...words]);
      let lines = 0;
      child.stdout.on("data", (bytes) => {
        for (let at = bytes.indexOf(10); at >= 0; at = bytes.indexOf(10, at + 1)) lines++;
      });
      const start = performance.now();
      const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, "close")]);
      assert.equal(code, 0, stderr);
      return { rows: lines - 1, seconds: (performance.now() - start) / 1000, megabytes: Number(stderr) / 1024 };
    }
    const [listed, byHour] = [await run("calls"), await run("report", "--by", "hour")];
    await dev.stop();
    assert.deepEqual([listed.rows, byHour.rows], [count, 24]);
    figures.push(
      `${count} calls: ${atLeast(count / listed.seconds, 50_000, 0)} a second in ${listed.megabytes.toFixed(0)} MB; by hour in ${byHour.seconds.toFixed(1)} s`,
    );
  }
  return figures.join("\n  ");
}

export function correctCalls(endpoint: string, seed: number) {
  const CALLS = 100_000;
  let at = Date.now() - DAY_MS;
  const events = range(CALLS).map(eventSource(hot, seed, { now: () => (at += 100) }));
  const tenths = events.map((event) => JSON.parse(event)).map((event) => ({ ...event, aToken: event.aToken / 10 }));
  return withDev(endpoint, async ({ file, run }) => {
    await run(["apply", file("catalog.json", JSON.stringify({ licenses: licensesOf(hot) }))]);
    async function rateOf(outcome: string, rows: string[], ...args: string[]) {
      const log = file("log.jsonl", rows.join("\n"));
      const ms = await timed(async () =>
        assert.equal(JSON.parse((await run([...args, log, "--json"])).stdout)[outcome], CALLS),
      );
      return (CALLS * 1000) / ms;
    }
    const counting = await rateOf("counted", events, "ingest");
    const correcting = await rateOf(
      "corrected",
      tenths.map((row) => JSON.stringify(row)),
      "correct",
      "--note",
      "tenfold",
    );
    return `${correcting.toFixed(0)} a second, ${atLeast(correcting / counting, 0.33)} of quota ingest's ${counting.toFixed(0)}`;
  });
}
