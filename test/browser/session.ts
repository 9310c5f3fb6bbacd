import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { connect } from "../../lib/cli/connect.ts";
import { allItems } from "../../lib/contract/client.ts";
import { findChromium, launchChromium } from "../support/chromium.ts";
import { quota, quotaDev } from "../support/cli.ts";
import { endpoint } from "../support/dynamo.ts";
import { CENTURY, event } from "../support/samples.ts";

export const lacksChromium = findChromium() === undefined;

/** It is markup, a path, an escape, a query, a fragment and a formula. */
export const hostile = (name: string) => `=<b>${name}</b>/../%2F?a=1&b#<img src=x>`;

/** The browser reports each refused or lost call too, and its icon once the server has stopped. Neither is the page's fault. */
function isExcused(message) {
  const [text, { url }] = [message.text(), message.location()];
  return (
    text.startsWith("Failed to load resource") &&
    (/\/api\/|\/\.well-known\//.test(url) || text.includes("CONNECTION_REFUSED"))
  );
}

/** One `quota dev` and one browser for the tests of a suite. */
export function session(settings = {}) {
  let dev: Awaited<ReturnType<typeof quotaDev>>;
  let browser: Awaited<ReturnType<typeof launchChromium>>;
  beforeAll(async () => {
    dev = await quotaDev({ AWS_ENDPOINT_URL_DYNAMODB: endpoint, ...settings });
    browser = await launchChromium();
  });
  afterAll(() => Promise.all([browser?.close(), dev?.stop()]));
  const call = (name, request?) => connect(dev).call(name, request);

  return {
    call,
    list: (name, params = {}) => allItems(connect(dev).pages(name, { params })),
    put: (body) => call("putLicense", { params: { id: body.id }, body }),
    /** Puts a license whose one client has the same id, and returns that id. */
    async license(id, { aToken = undefined, ...parts } = {}) {
      const body = { id, quotas: [{ ...CENTURY, aToken }], consumers: [{ id }], ...parts };
      await call("putLicense", { params: { id }, body });
      return id;
    },
    count: (...rows) =>
      call("ingest", { body: { rows: rows.map((row) => JSON.stringify(event({ timestamp: Date.now(), ...row }))) } }),
    publish: (...rows) => fetch(`${dev.url}/dev/events`, { method: "POST", body: JSON.stringify(rows.map(event)) }),
    run: (args) => quota(args, { env: { QUOTA_URL: dev.url } }),
    /** Answers a request as `dev` does. */
    async forward(request: Request) {
      const { pathname, search } = new URL(request.url);
      const answer = await fetch(dev.url + pathname + search, {
        method: request.method,
        body: (await request.text()) || undefined,
      });
      return Response.json(await answer.json(), { status: answer.status });
    },
    address: () => dev.consoleAddress,
    signInAddress: () => dev.signIn,
    logs: () => dev.logs,
    apiUrl: () => dev.url,
    blankPage: () => browser.newPage(),

    /** A view in a new profile. The test fails on any error of the page, breach of its policy, or request to another host. */
    async open(path: string, query = {}, { address = dev.consoleAddress, ...options } = {}) {
      const context = await browser.newContext({ locale: "en-GB", timezoneId: "UTC", ...options });
      context.setDefaultTimeout(20_000);
      const { origin, hash } = new URL(address);
      const faults = [];
      context.on("weberror", (error) => faults.push(error.error().stack));
      const isOurs = (url) => [origin, settings.OIDC_ISSUER].includes(URL.parse(url)?.origin ?? "");
      context.on("console", (message) => {
        if (message.type() === "error" && !isExcused(message)) faults.push(message.text());
      });
      context.on("request", (request) => isOurs(request.url()) || faults.push(request.url()));
      await context.addInitScript(() => {
        addEventListener("securitypolicyviolation", ({ violatedDirective }) =>
          console.error(`Breach of ${violatedDirective}`),
        );
      });
      onTestFinished(async () => {
        await context.close();
        expect(faults).toEqual([]);
      });
      const page = await context.newPage();
      await page.goto(`${origin}${path}?${new URLSearchParams(query)}${hash}`);
      return page;
    },
  };
}

export const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true };

/** The element's text, with one space for each gap. */
export const textOf = async (element) => (await element.innerText()).replace(/\s+/g, " ");

export async function shows(element, words: string | RegExp) {
  await expect.poll(() => textOf(element), { timeout: 20_000 }).toMatch(words);
}

/** The next change is applied, and its reply never comes. */
export async function loseNextReply(page) {
  let isLost = false;
  await page.route("**/api/**", async (route) => {
    if (isLost || route.request().method() === "GET") return route.fallback();
    isLost = true;
    await route.fetch();
    await route.abort();
  });
}

export const table = (page, name: string) => page.getByRole("table", { name, exact: true });
export const button = (page, name: string | RegExp) => page.getByRole("button", { name, exact: true });
export const link = (page, name: string | RegExp) => page.getByRole("link", { name, exact: true });

/** The first line of each row's first cell. */
export async function rowNames(page, name: string) {
  const cells = await table(page, name).locator("tbody td:first-child").allInnerTexts();
  return cells.map((cell) => cell.split("\n")[0]);
}

/** Presses Tab until the element has the focus. */
export async function tabTo(page, element) {
  await element.waitFor();
  for (let presses = 0; presses < 60; presses++) {
    if (await element.evaluate((node) => node === document.activeElement)) return;
    await page.keyboard.press("Tab");
  }
  throw new Error("Tab never reaches it.");
}

export async function savedCsv(page) {
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download CSV").click()]);
  return readFileSync(await download.path(), "utf8");
}
