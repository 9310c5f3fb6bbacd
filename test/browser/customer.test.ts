import { beforeAll, describe, expect, test } from "vitest";
import { DAY_MS, iso } from "../../lib/base/time.ts";
import { CENTURY, perToken } from "../support/samples.ts";
import { secretOf } from "../support/visitors.ts";
import {
  button,
  hostile,
  lacksChromium,
  link,
  PHONE,
  rowNames,
  savedCsv,
  session,
  shows,
  table,
  textOf,
} from "./session.ts";

const INTERNAL_WORDS =
  /atoken|nexus|licen[cs]e|consumer|\btokens?\b|quota|scope|grant|overage|throttl|TMS|meter|uuid|\bAPI\b/i;
const dayAt = (offset) => iso(Date.now() + offset * DAY_MS).slice(0, 10);

describe.skipIf(lacksChromium)("a customer's page", () => {
  const dev = session({ CUSTOMER_LINKS: "true", LOG_LEVEL: "DEBUG" });
  const KEY = hostile("key");
  beforeAll(async () => {
    await dev.put({
      id: "acme",
      name: "Acme Ltd",
      quotas: [
        { id: "old", from: dayAt(-40), until: dayAt(-10), aToken: 10, overage: "unlimited" },
        { id: "now", from: dayAt(-10), until: dayAt(300), aToken: 1000 },
      ],
      consumers: [{ id: "bot" }, { id: "desk" }],
      rules: [perToken({ aToken: 200 }), { consumer: "bot", limits: [{ max: { aToken: 500 } }] }],
    });
    await dev.count(
      { uuid: "c-0", tokenId: "k-0", aToken: 25, timestamp: dayAt(-20) },
      { uuid: "c-1", tokenId: KEY, nexus: "gpt-4o", aToken: 200.5 },
      { uuid: "c-2", client: "desk", tokenId: "k-desk", aToken: 49.5 },
    );
    await dev.call("close", { params: { id: "acme" }, body: { from: dayAt(-40), until: dayAt(0) } });
  });

  async function open(id, body = {}, options = {}) {
    const made = await dev.call("link", { params: { id }, body });
    return { ...made, page: await dev.open("/console/usage", {}, { address: made.url, ...options }) };
  }
  const main = (page) => page.getByRole("main");
  const settled = (page) => page.waitForFunction(() => !document.querySelector(".busy, .loading"));

  test("answers the three questions on a phone's first screen, and uses none of our words on any tab", async () => {
    const { page } = await open("acme", {}, PHONE);
    await shows(
      main(page),
      /Units left 750 25% 250 of 1,000 units used Runs out \d+ \w+ \d{4} At the present rate.* Period ends/,
    );
    const why = page.getByRole("region", { name: "Refused calls" });
    await shows(why, `Calls with key ${KEY} are refused. The limit of 200 units per period is reached. This ends on`);
    const { y, height } = await why.boundingBox();
    expect(y + height).toBeLessThan(PHONE.viewport.height);

    for (const [tab, words] of Object.entries({
      Calls: "c-2",
      Limits: "500 units per period",
      Blocks: KEY,
      Statements: "No. 1",
      Usage: "275 units in all",
    })) {
      await link(page, tab).click();
      await shows(page.locator(".panel"), words);
      await settled(page);
      const labels = await page.evaluate(() => [
        document.title,
        ...[...document.querySelectorAll("[aria-label]")].map((each) => each.ariaLabel),
      ]);
      expect([await textOf(page.locator("body")), ...labels].join("\n"), tab).not.toMatch(INTERNAL_WORDS);
      expect(await page.evaluate(() => document.documentElement.scrollWidth), tab).toBeLessThanOrEqual(360);
    }
  });

  test("saves its days, calls and statements as CSV, in which text stays text", async () => {
    const { page } = await open("acme");
    await table(page, "Usage by day").waitFor();
    expect(await savedCsv(page)).toBe(`\ufeffday,units,requests\n${dayAt(-20)},25,1\n${dayAt(0)},250,2\n`);
    await table(page, "Usage by day").getByRole("link").first().click();
    await table(page, "Calls").waitFor();
    expect((await savedCsv(page)).replace(/,[\dT:.-]+Z,/g, ",TIME,")).toBe(
      `\ufeffcall,time,account,key,model,units\nc-1,TIME,bot,'${KEY},gpt-4o,200.5\nc-2,TIME,desk,k-desk,,49.5\n`,
    );
    await link(page, "Statements").click();
    await table(page, "Statements").waitFor();
    expect((await savedCsv(page)).split("\n")[1]).toBe(`1,${dayAt(-11)},statement,old,10,0,25,0,15,15,0`);
  });

  test("of a consumer gives what is left of its own limit, and nothing of the rest", async () => {
    const { page } = await open("acme", { consumer: "bot" });
    await shows(
      main(page),
      /^bot .* Left of your limit 299.5 40% 200.5 of 500 units per period used Limits that you share/,
    );
    expect(await page.getByRole("navigation", { name: "Views" }).getByRole("link").allInnerTexts()).not.toContain(
      "Statements",
    );
    await link(page, "Calls").click();
    await shows(table(page, "Calls"), "c-1");
    expect(await textOf(main(page))).not.toMatch(/desk|Acme|750/);
  });

  test("says when the allowance renews, that it is used up, and that nothing is blocked", async () => {
    await dev.license("renewing", { quotas: [{ ...CENTURY, every: "month", aToken: 10 }] });
    const { page } = await open("renewing");
    await shows(
      main(page),
      /Units left 10 .* Renews 1 \w+ \d{4} .* No key is blocked\. Keys that .* revoked are not shown/,
    );
    await dev.count({ client: "renewing", aToken: 10 });
    await button(page, "Refresh").click();
    await shows(
      main(page),
      /Units left 0 .* All calls are refused\. The allowance is used up\. The next period or top-up starts on 1 /,
    );
  });

  test("gives allowed overage, takes no rate limit for a balance, and no figure to a consumer of a blocked license", async () => {
    await dev.license("over", {
      quotas: [{ ...CENTURY, aToken: 100, overage: 500 }],
      rules: [{ consumer: "over", limits: [{ max: { aToken: 900 } }] }],
    });
    await dev.license("uncapped", { rules: [{ limits: [{ max: { requests: 600 }, interval: 60 }] }] });
    await dev.count({ client: "over", aToken: 150 }, { client: "uncapped", aToken: 7 });
    await shows(
      main((await open("over")).page),
      /Units left 0 .* After that, 500 extra units are allowed: 50 used .* No key is blocked/,
    );
    await shows(main((await open("uncapped")).page), "Units left No cap 7 units used this period");

    const { page } = await open("over", { consumer: "over" });
    await shows(main(page), /Left of your limit 750 .* No block names your account/);
    await dev.count({ client: "over", aToken: 450 });
    await button(page, "Refresh").click();
    await shows(main(page), /\d{4}\. All calls are refused or slowed\. The allowance is used up/);
  });

  test("leaves allowed overage out of the gauge, so that it agrees with what a top-up has left", async () => {
    await dev.license("topped", { quotas: [{ ...CENTURY, aToken: 1000, overage: "unlimited" }] });
    await dev.count({ client: "topped", aToken: 1600, timestamp: dayAt(-1) });
    await dev.call("grant", { params: { id: "topped" }, body: { id: "g", aToken: 500, note: "n" } });
    await shows(main((await open("topped")).page), /Units left 500 6\d% 1,000 of 1,500 units used .* 600 used/);
  });

  test("gives what is left of a limit that refuses calls before the allowance runs out", async () => {
    const slowedFirst = [{ max: { aToken: 40 }, enforcement: "throttle" }, { max: { aToken: 50 } }];
    await dev.license("limited", {
      quotas: [{ ...CENTURY, aToken: 1000 }],
      throttle: { requestsPerMinute: 5 },
      rules: [{ limits: [{ max: { aToken: 100 } }] }, { consumer: "limited", limits: slowedFirst }],
    });
    await dev.count({ client: "limited", aToken: 41 });
    await shows(main((await open("limited")).page), /Left of your limit 59 41% 41 of 100 units per period used/);
    const { page } = await open("limited", { consumer: "limited" });
    await shows(main(page), /Left of your limit 9 .* 41 of 50 units .* slowed to 5 requests a minute/);
  });

  test("looks up one key's blocks, and lists those on all calls with them", async () => {
    await dev.license("blocked");
    for (const token of [undefined, "k-1", "k-2"])
      await dev.call("block", { body: { scope: { license: "blocked", token }, note: "n" } });
    const { page } = await open("blocked");
    await link(page, "See the other blocks").click();
    await page.getByRole("searchbox").fill("k-2");
    await expect
      .poll(() => rowNames(page, "Blocks"))
      .toEqual(["Calls with key k-2 are refused.", "All calls are refused."]);
  });

  test("keeps its secret out of every address that is sent, every referrer, the logs and the browser's storage", async () => {
    const { page, url } = await open("acme");
    const sent = [];
    page.on("request", (request) =>
      sent.push(request.allHeaders().then(({ authorization: _, ...headers }) => [request.url(), headers])),
    );
    await link(page, "Limits").click();
    await page.getByRole("searchbox").fill("k-desk");
    await page.waitForURL(/search=k-desk/);
    await page.reload();
    await shows(table(page, "Limits"), /^[^<]*k-desk[^<]*$/);
    const stored = await page.evaluate(() => [localStorage.length, sessionStorage.length, document.cookie]);
    expect(stored).toEqual([0, 0, ""]);
    const seen = JSON.stringify([await Promise.all(sent), dev.logs()]);
    expect(seen).toContain("/v1/customer/limits?token=k-desk");
    expect(seen).not.toMatch(new RegExp(`${secretOf(url)}|"referer":"h`));
  });

  test("loses its figures as soon as it learns that the link is revoked, and follows another that is pasted", async () => {
    const { page, id } = await open("acme");
    await table(page, "Usage by day").waitFor();
    await dev.call("unlink", { params: { id: "acme", link: id } });
    await button(page, "7 days").click();
    await shows(main(page), /^This link does not work [^\d]*$/);
    await page.goto(page.url().replace(/#.*/, new URL((await dev.call("link", { params: { id: "acme" } })).url).hash));
    await shows(main(page), "Acme Ltd");
  });

  test("puts a failure in plain words", async () => {
    const { page } = await open("acme");
    await table(page, "Usage by day").waitFor();
    await page.route("**/api/**", (route) =>
      route.fulfill({ status: 500, json: { message: "Internal Server Error" } }),
    );
    await button(page, "Refresh").click();
    await shows(main(page), "Cannot read your usage Something went wrong on our side.");
    expect(await textOf(main(page))).not.toMatch(INTERNAL_WORDS);
  });
});
