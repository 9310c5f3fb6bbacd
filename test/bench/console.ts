import assert from "node:assert";
import { gzipSync } from "node:zlib";
import { systemClock } from "../../lib/base/clock.ts";
import { listen } from "../../lib/base/network.ts";
import { startConsole } from "../../lib/console/server/console.ts";
import { consoleServer } from "../../lib/local/servers.ts";
import { launchChromium } from "../support/chromium.ts";
import { range } from "../support/random.ts";
import { atMost, median, sum, timed } from "./figures.ts";
import { seedCalls } from "./kept-calls.ts";
import { seedLicenses, seedTokens } from "./large-data.ts";
import { startOurs } from "./ours.ts";

/** A view that is still reading is left after this long, which bounds the run. */
const WATCHED_MS = 8000;

interface View {
  name: string;
  address: string;
  /** Matches the call that the view's content comes from. */
  call: string;
  /** Selects that content. */
  content: string;
}

const rowsOf = (table: string) => `table[aria-label="${table}"] tbody tr`;

function viewsOf({ license, from, until }): View[] {
  // The month that holds most of the seeded days.
  const month = new Date((Date.parse(from) + Date.parse(until)) / 2).toISOString().slice(0, 7);
  const [own, report] = [`/license?id=${license}`, `/reports?month=${month}`];
  return [
    { name: "licenses", address: "/", call: "/v1/overview", content: rowsOf("Licenses") },
    { name: "report by license", address: report, call: "/v1/usage", content: rowsOf("Report") },
    { name: "report by model and day", address: `${report}&by=nexus,day`, call: "/v1/usage", content: ".plot canvas" },
    { name: "balance", address: own, call: "/outlook", content: '[aria-label="Balance"] canvas' },
    { name: "top tokens", address: `${own}&top=token`, call: "by=token", content: rowsOf("Who used most") },
    {
      name: "report by token",
      address: `${report}&by=token&license=${license}`,
      call: "/v1/usage",
      content: rowsOf("Report"),
    },
  ];
}

/** Runs in the page, before its own script. */
function watch(content: string) {
  const seen = { longestTask: 0, paintedAt: undefined };
  globalThis.seen = seen;
  new PerformanceObserver((tasks) => {
    for (const { duration } of tasks.getEntries()) seen.longestTask = Math.max(seen.longestTask, duration);
  }).observe({ type: "longtask" });
  new MutationObserver((_, observer) => {
    if (!document.querySelector(content)) return;
    observer.disconnect();
    // A timer that is set in a frame runs once the frame is painted.
    requestAnimationFrame(() => setTimeout(() => Object.assign(seen, { paintedAt: performance.now() })));
  }).observe(document, { childList: true, subtree: true });
}

async function open(browser, printed: string, { address, content }: Pick<View, "address" | "content">) {
  const { origin, hash } = new URL(printed);
  const page = await browser.newPage({ locale: "en-GB" });
  await page.addInitScript(watch, content);
  await page.goto(origin + address + hash);
  await page.waitForFunction(() => globalThis.seen.paintedAt);
  return page;
}

async function measure(browser, printed: string, view: View) {
  const { name, address, call } = view;
  const page = await open(browser, printed, view);
  const isWhole = await page
    .locator(".busy")
    .waitFor({ state: "detached", timeout: WATCHED_MS })
    .then(
      () => true,
      () => false,
    );
  // Sorting and searching all that has come is the heaviest thing that a user does.
  for (const title of (await page.locator("th button").all()).slice(0, 2)) await title.click();
  if (!address.startsWith("/reports")) await page.getByRole("searchbox").pressSequentially("a1");
  assert.equal(await page.getByRole("alert").count(), 0, `${name} failed`);
  const { paintedAt, longestTask, answeredAt } = await page.evaluate(async (call) => {
    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn, 50)));
    const first = performance.getEntriesByType("resource").find((entry) => entry.name.includes(call));
    return { ...globalThis.seen, answeredAt: first.responseEnd };
  }, call);
  await page.close();
  const task = longestTask > 0 ? longestTask.toFixed(0) : "under 50";
  const unfinished = isWhole ? "" : `, still reading after ${WATCHED_MS / 1000} s`;
  return `${name} ${atMost(paintedAt - answeredAt, 1000, 0)}, ${task}${unfinished}`;
}

/** Runs `work` with a browser and the address of a console on a seeded store. */
async function withConsole(endpoint: string, STAGE: string, work) {
  // On a clock that stands still, the second in which a license's links are limited would never end.
  const adapt = (name, platform) => (name === "console" ? { ...platform, clock: systemClock } : platform);
  const ours = await startOurs(endpoint, [], { STAGE, adapt, at: Date.now() });
  const served = await startConsole(0, (path, init) => ours.fetch(new Request(`http://127.0.0.1${path}`, init)));
  const browser = await launchChromium();
  try {
    return await work(browser, served.address, ours);
  } finally {
    await browser.close();
    served.stop();
    await ours.close();
  }
}

export async function consoleViews(endpoint: string, randomSeed: number, { licenses = 1000, tokens = 100_000 } = {}) {
  const { STAGE } = await seedLicenses(endpoint, licenses, randomSeed);
  const large = await seedTokens(endpoint, tokens, { STAGE, randomSeed });
  const results = [];
  const foundAt = await withConsole(endpoint, STAGE, async (browser, printed) => {
    for (const view of viewsOf(large)) results.push(await measure(browser, printed, view));
    const why = await open(browser, printed, {
      address: `/why-blocked?token=${large.tokens[0]}`,
      content: rowsOf("Scopes"),
    });
    return why.evaluate(() => globalThis.seen.paintedAt);
  });
  return `${licenses} licenses and one of ${tokens} tokens. In ms, from the API's first page to content, and the longest task: ${results.join("; ")}. Why blocked? from a token alone, in all: ${foundAt.toFixed(0)}`;
}

async function scriptKilobytes(page) {
  const names = await page.evaluate(() => performance.getEntriesByType("resource").map(({ name }) => name));
  const scripts = names.filter((name) => name.endsWith(".js")).map(async (url) => (await fetch(url)).arrayBuffer());
  return sum((await Promise.all(scripts)).map((script) => gzipSync(script).length)) / 1000;
}

const BLOCKED_TOKENS = 100;
const OPENINGS = 3;

/** Times are from the opening of the address in a new profile, so they include the script and every request. */
export async function consoleAtSize(
  endpoint: string,
  randomSeed: number,
  { tokens = 100_000, calls = 1_000_000 } = {},
) {
  const wide = await seedTokens(endpoint, tokens, { randomSeed });
  const busy = await seedCalls(endpoint, calls, { STAGE: wide.STAGE, randomSeed });
  return withConsole(endpoint, wide.STAGE, async (browser, printed, { api }) => {
    const [sought, ...blocked] = wide.tokens.slice(0, BLOCKED_TOKENS + 1);
    for (const token of blocked)
      await api.call("block", { body: { scope: { license: wide.license, token }, note: "n" } });
    const timesOf = async (view) => {
      const times = [];
      for (const _ of range(OPENINGS)) {
        const page = await open(browser, printed, view);
        times.push(await page.evaluate(() => globalThis.seen.paintedAt));
        await page.waitForFunction(() => !document.querySelector(".busy"));
        await page.close();
      }
      return `${atMost(median(times), 1000, 0)}, at worst ${Math.max(...times).toFixed(0)}`;
    };
    const first = await open(browser, printed, { address: "/", content: rowsOf("Licenses") });
    const script = atMost(await scriptKilobytes(first), 150, 0);
    await first.close();

    const limits = { address: `/license?id=${wide.license}&view=limits`, content: rowsOf("Limits") };
    const opened = await timesOf(limits);
    const whole = await timesOf({ ...limits, address: `${limits.address}&search=${sought}` });
    const page = await open(browser, printed, limits);
    const part = await timed(async () => {
      await page.getByRole("searchbox").fill(sought.slice(9));
      await page.waitForRequest(/search=/);
      await page.waitForFunction(() => !document.querySelector(".busy"), undefined, { timeout: 120_000 });
    });
    assert.match(await page.getByRole("table").innerText(), new RegExp(sought));
    await page.close();
    const day = `/license?id=${busy.license}&view=calls&from=${busy.from}&through=${busy.from}`;
    const firstCalls = await timesOf({ address: day, content: rowsOf("Calls") });
    const listed = await open(browser, printed, { address: day, content: rowsOf("Calls") });
    const saving = await timed(async () => {
      await listed.getByRole("button", { name: "Download CSV" }).click();
      await (await listed.waitForEvent("download", { timeout: 300_000 })).path();
    });
    await listed.close();
    const hours = day.replace("view=calls", "step=hour");
    const byHour = await open(browser, printed, { address: hours, content: '[aria-label="Usage by hour"] canvas' });
    const drawnAt = await byHour.evaluate(() => globalThis.seen.paintedAt);
    return `In ms. Limits of ${tokens} tokens ${opened}; a token by its whole id ${whole}; by a part of it ${part.toFixed(0)}. The first of a day's ${calls} calls ${firstCalls}; their CSV ${saving.toFixed(0)}; their chart by hour ${drawnAt.toFixed(0)}. The first screen's script, in KB gzipped: ${script}`;
  });
}

/** Each time is the median of three openings, each of a new link in a new profile. */
export async function customerPage(endpoint: string, randomSeed: number, { tokens = 100_000, calls = 200_000 } = {}) {
  const wide = await seedTokens(endpoint, tokens, { randomSeed });
  const busy = await seedCalls(endpoint, calls, { STAGE: wide.STAGE, randomSeed });
  return withConsole(endpoint, wide.STAGE, async (browser, _, { api, visit }) => {
    const server = consoleServer(visit);
    const origin = await listen(server, 0);
    const timesOf = async (id, query, content, call) => {
      const runs = [];
      for (const _ of range(OPENINGS)) {
        const { hash } = new URL((await api.call("link", { params: { id } })).url);
        const page = await open(browser, origin + hash, { address: `/console/usage?${query}`, content });
        const times = (call) => {
          const first = performance.getEntriesByType("resource").find(({ name }) => name.split("?")[0].endsWith(call));
          return { all: globalThis.seen.paintedAt, afterAnswer: globalThis.seen.paintedAt - first.responseEnd };
        };
        runs.push(await page.evaluate(times, call));
        await page.waitForFunction(() => !document.querySelector(".busy"), undefined, { timeout: 120_000 });
        await page.close();
      }
      const [afterAnswer, all] = ["afterAnswer", "all"].map((name) => median(runs.map((run) => run[name])));
      return `${atMost(afterAnswer, 1000, 0)}, ${all.toFixed(0)}`;
    };
    const day = `view=calls&from=${busy.from}&through=${busy.from}`;
    const figures = await timesOf(wide.license, "", ".figure", "/v1/customer");
    const limits = await timesOf(wide.license, "view=limits", rowsOf("Limits"), "/limits");
    const firstCalls = await timesOf(busy.license, day, rowsOf("Calls"), "/calls");
    server.close().closeAllConnections();
    return `In ms, from the API's answer and from opening the link. With ${tokens} tokens, the first figures ${figures}, and the limits ${limits}. The first of a day's ${calls} calls ${firstCalls}`;
  });
}
