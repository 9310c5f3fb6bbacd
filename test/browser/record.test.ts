import { createServer } from "node:http";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { addDays, dayAt } from "../../lib/base/calendar.ts";
import { listen } from "../../lib/base/network.ts";
import { addMonths } from "../../lib/present/report.ts";
import { range } from "../support/random.ts";
import { signedConsole } from "../support/signed-console.ts";
import { button, hostile, lacksChromium, link, PHONE, rowNames, savedCsv, session, shows, table } from "./session.ts";

const today = dayAt("UTC", Date.now());
const day = addDays(today, -2);
const [TOKEN, USER] = ["token", "user"].map(hostile);
const uuidsIn = (page) => table(page, "Calls").locator("tbody td:first-child small").allInnerTexts();

/** A point in a chart, given as shares of its width and of its height from the bottom. */
async function pointIn(chart, across: number, up: number) {
  const { width, height } = await chart.locator(".u-over").boundingBox();
  return { position: { x: width * across, y: height * (1 - up) } };
}

describe.skipIf(lacksChromium)("the console's record", () => {
  const dev = session();

  beforeAll(async () => {
    await dev.license("acme", { timezone: "Asia/Kolkata", keep: ["user"], meters: { usd: { sum: "cost" } } });
    await dev.license("other");
    const call = (uuid, clock, parts) => ({ uuid, client: "acme", timestamp: `${day}T${clock}+05:30`, ...parts });
    await dev.count(
      call("a", "09:10:05", { tokenId: TOKEN, user: USER, aToken: 1500, cost: 2, inputTokens: 7 }),
      call("b", "09:50:00", { tokenId: "t", user: "bob", aToken: 20 }),
      call("c", "23:00:00", { tokenId: "t", user: "bob", aToken: 3 }),
      call("o", "12:00:00", { client: "other", aToken: 1000 }),
      { uuid: "later", client: "acme", tokenId: TOKEN },
    );
  });

  test("a click on a day's bar, or on a token, shows its calls", async () => {
    const page = await dev.open("/license", { id: "acme", from: day, through: addDays(day, 1) });
    const chart = page.getByRole("region", { name: "Usage by day" });
    await chart.locator(".u-over").click(await pointIn(chart, 0.25, 0.5));
    await expect.poll(() => uuidsIn(page)).toEqual(["a", "b", "c"]);
    await shows(table(page, "Calls"), `09:10:05 GMT+5:30 a ${TOKEN} acme – 1,500`);
    await shows(table(page, "Calls"), `user=${USER}`);

    await link(page, "Usage").click();
    await button(page, "Tokens").click();
    await link(page, TOKEN).click();
    await expect.poll(() => uuidsIn(page)).toEqual(["a"]);
    await button(page, "7 days").click();
    await expect.poll(() => uuidsIn(page)).toEqual(["a", "later"]);
  });

  test("in Reports, a license's part of a bar and a row's day lead to their calls", async () => {
    const page = await dev.open("/reports", { by: "day", day });
    await page.locator(".u-over").click(await pointIn(page, 0.5, 0.75));
    await expect.poll(() => uuidsIn(page)).toEqual(["o"]);
    await page.goBack();
    await table(page, "Report").getByTitle("Show its calls").first().click();
    await expect.poll(() => uuidsIn(page)).toEqual(["a", "b", "c"]);
  });

  test("usage is shown by hour and by a kept field, with the same total, and each leads to its calls", async () => {
    const adjustment = { id: "j", client: "acme", aToken: 100, note: "n", timestamp: `${day}T06:00:00Z` };
    await dev.call("adjust", { body: adjustment });
    const page = await dev.open("/license", { id: "acme", from: day, through: day }, PHONE);
    await button(page, "Hours").tap();
    const chart = page.getByRole("region", { name: "Usage by hour" });
    await button(chart, "By user").tap();
    await shows(chart, `1,623 aToken in all, some of it with no hour ${USER} 1,500 (none) 100 bob 23`);
    const nine = await pointIn(chart, 9.5 / 24, 0.5);
    await chart.locator(".u-over").tap(nine);
    await shows(chart, /1,520 aToken in the hour from .*, 09:00 GMT\+5:30/);
    await chart.locator(".u-over").tap(nine);
    await expect.poll(() => uuidsIn(page)).toEqual(["a", "b"]);

    await page.goBack();
    await button(page.getByRole("region", { name: "Who used most" }), "By user").click();
    await expect.poll(() => rowNames(page, "Who used most")).toEqual([USER, "(none)", "bob"]);
    await link(page, "bob").click();
    await expect.poll(() => uuidsIn(page)).toEqual(["b", "c"]);
  });

  test("a call is found by its uuid on any day, with its correction", async () => {
    const row = { uuid: "c", client: "acme", timestamp: `${day}T23:00:00+05:30`, aToken: 0 };
    await dev.call("correct", { body: { rows: [JSON.stringify(row)], note: "Billed twice" } });
    const page = await dev.open("/license", { id: "acme", view: "calls", from: today });
    await page.getByLabel("uuid").fill("c");
    await shows(table(page, "Calls"), /bob.* Corrected from 3 by local, .*: Billed twice/);
    await page.getByLabel("uuid").fill("o");
    await shows(page.getByRole("main"), "no call with that uuid");
  });

  test("the CSV of calls is the command's, even where the page lists only the first, and is whole or not saved", async () => {
    await dev.license("busy", { keep: ["user"], meters: { usd: { sum: "cost" } } });
    await dev.count(...range(2500).map(() => ({ client: "busy", tokenId: TOKEN, user: "u".repeat(250), cost: 1 })));
    const page = await dev.open("/license", { id: "busy", view: "calls", from: day });
    const { stdout } = await dev.run(["calls", "busy", "--from", day, "--csv"]);
    expect(await savedCsv(page)).toBe(`\uFEFF${stdout.replace(/^\uFEFF/, "")}`);

    const first = await dev.call("listCalls", { params: { id: "busy", from: day } });
    await page.route(/busy\/calls/, (route) => route.fulfill({ json: first }));
    await button(page, "Refresh").click();
    await shows(page.getByRole("main"), "These are only the first calls");
    await page.route(/cursor=/, (route) => route.abort());
    await button(page, "Download CSV").click();
    await shows(page.getByRole("alert").last(), "Nothing was saved");
  });

  describe("closing a month", () => {
    const [earlier, month] = [-2, -1].map((back) => addMonths(today.slice(0, 7), back));
    const query = { view: "statements", month, labels: "region=emea" };

    beforeAll(async () => {
      const quotas = [{ id: "m", from: `${earlier}-01`, every: "month", aToken: 100, overage: "unlimited" }];
      for (const region of ["emea", "apac"]) await dev.license(region, { quotas, labels: { region } });
      await dev.count({ client: "emea", aToken: 150, timestamp: `${earlier}-10T00:00:00Z` });
      await dev.run(["close", "emea", "--month", earlier]);
      await dev.count(
        { client: "emea", aToken: 40, timestamp: `${earlier}-11T00:00:00Z` },
        { client: "emea", aToken: 1100, timestamp: `${month}-10T00:00:00Z` },
      );
    });
    const issued = async () => (await dev.list("listStatements")).map(({ license, number }) => `${license} ${number}`);

    test("is refused under the read-only policy", async () => {
      const { address, signInAs } = await signedConsole(dev.forward);
      signInAs("reader");
      const page = await dev.open("/reports", query, { address });
      await button(page, "Close the month…").click();
      await shows(page.getByRole("alert"), "Your access is read-only");
      expect(await button(page, "Issue").isDisabled()).toBe(true);
    });

    test("previews first, closes only the chosen licenses, and gives the command's CSV", async () => {
      const periods = await dev.open("/license", { id: "emea", view: "periods" });
      await shows(table(periods, "Periods"), "No. 1 Not stated yet: +40 used, +40 overage, +40 billable");
      const page = await dev.open("/reports", query);
      await button(page, "Close the month…").click();
      const rows = `1,100 0 1,000 1,000 Corrects m/${earlier}-01 +40 0 +40 +40 Total of 1 statement 1,140 0 1,040 1,040`;
      await shows(table(page, "Preview"), rows);
      expect(await issued()).toEqual(["emea 1"]);

      await button(page, "Issue 1 statement").click();
      await shows(page.getByRole("dialog"), /Issued 1 statement, with 1,040 aToken billable. Done$/);
      await button(page, "Done").click();
      await shows(table(page, "Statements"), rows);
      expect(await issued()).toEqual(["emea 1", "emea 2"]);
      const { stdout } = await dev.run(["statements", "--month", month, "--csv"]);
      expect(await savedCsv(page)).toBe(`\uFEFF${stdout.replace(/^\uFEFF/, "")}`);

      await link(page, "emea").click();
      await shows(table(page, "Statements"), /No. 2 .* No. 1 .* Total of 2 statements 1,290 0 1,090 1,090/);
    });

    test("says so if usage came after the preview", async () => {
      const page = await dev.open("/reports", { ...query, labels: "region=apac" });
      await button(page, "Close the month…").click();
      await shows(page.getByRole("dialog"), `apac: earlier periods have no statement: m/${earlier}-01`);
      await dev.count({ client: "apac", aToken: 101, timestamp: `${month}-10T00:00:00Z` });
      await button(page, "Issue 1 statement").click();
      await shows(page.getByRole("dialog"), "with 1 aToken billable. That is not what the preview had.");
    });
  });

  test("Health shows a failing webhook, without its path", async () => {
    const endpoint = createServer((_, response) => response.writeHead(500).end());
    onTestFinished(() => endpoint.close().closeAllConnections());
    await dev.call("putWebhook", { params: { id: "ops" }, body: { url: `${await listen(endpoint, 0)}/private` } });
    await dev.call("block", { body: { scope: { license: "other" }, note: "n" } });
    await expect.poll(async () => (await dev.call("status")).webhooks[0].failingSince).not.toBeNull();
    const page = await dev.open("/health");
    await shows(table(page, "Webhooks"), /ops 127\.0\.0\.1\S* · standard .* Failing Since .*500.* 1 /);
  });
});
