import { beforeAll, describe, expect, test } from "vitest";
import { addDays, dayAt } from "../../lib/base/calendar.ts";
import { range } from "../support/random.ts";
import { CENTURY, perToken } from "../support/samples.ts";
import { button, hostile, lacksChromium, link, rowNames, savedCsv, session, shows, table, tabTo } from "./session.ts";

const [LICENSE, CONSUMER, TOKEN, MODEL, NOTE] = ["license", "consumer", "token", "model", "note"].map(hostile);
const today = dayAt("UTC", Date.now());
const yesterday = addDays(today, -1);
const MONTH = yesterday.slice(0, 7);
/** No double holds it. */
const EXACT = "900,719,925,474,099.300000001";

describe.skipIf(lacksChromium)("the console's screens", () => {
  const dev = session();

  beforeAll(async () => {
    const license = (id, aToken, parts = {}) =>
      dev.put({ id, quotas: [{ ...CENTURY, aToken }], consumers: [{ id }], ...parts });
    await license("calm", undefined, { name: "Calm & Co", labels: { region: "emea" } });
    await license("spent", 10, { timezone: "Asia/Kolkata" });
    await license(LICENSE, 1000, {
      consumers: [{ id: CONSUMER }, { id: "crowd" }],
      rules: [perToken({ aToken: 500 })],
    });
    const timestamp = `${yesterday}T12:00:00Z`;
    await dev.count(
      { client: "calm", aToken: EXACT.replaceAll(",", ""), timestamp },
      { client: "spent", aToken: 12, timestamp },
      { client: CONSUMER, tokenId: TOKEN, nexus: MODEL, aToken: 600, timestamp },
      { client: CONSUMER, tokenId: "..", nexus: "gpt-4o", aToken: 0.1, timestamp },
      { client: CONSUMER, tokenId: "..", nexus: "gpt-4o", aToken: 0.7, timestamp },
      ...range(20).map((n) => ({ client: "crowd", tokenId: `t-${n}`, aToken: n + 1, timestamp })),
    );
    await dev.call("grant", { params: { id: LICENSE }, body: { id: "g", aToken: 50, note: NOTE } });
  });

  test("the secret leaves the address, and a reload and a new tab still work", async () => {
    const page = await dev.open("/", { search: "calm" });
    await shows(table(page, "Licenses"), "Calm & Co");
    expect(page.url()).toBe(`${new URL(dev.address()).origin}/?search=calm`);
    await page.reload();
    await shows(table(page, "Licenses"), "Calm & Co");
    const tab = await page.context().newPage();
    await tab.goto(page.url());
    await shows(table(tab, "Licenses"), "Calm & Co");
  });

  test("a shared address is locked, until the printed one is opened in any tab", async () => {
    const page = await dev.open("/", {}, { address: new URL(dev.address()).origin });
    await shows(page.getByRole("alert"), "This page is locked");
    await (await page.context().newPage()).goto(dev.address());
    await shows(table(page, "Licenses"), "Calm & Co");
  });

  test("licenses that need attention come first, and the filter, search and order are in the address", async () => {
    const page = await dev.open("/");
    await expect.poll(() => rowNames(page, "Licenses")).toEqual(["spent", LICENSE, "Calm & Co"]);
    await shows(table(page, "Licenses"), "spent Blocked · Quota exceeded 120% 12 0");
    await shows(table(page, "Licenses"), `No cap ${EXACT}`);

    await button(page, "Used").click();
    await page.reload();
    await expect.poll(() => rowNames(page, "Licenses")).toEqual(["Calm & Co", LICENSE, "spent"]);
    await button(page, "Used").click();
    await link(page, /With any block/).click();
    await expect.poll(() => rowNames(page, "Licenses")).toEqual(["spent", LICENSE]);
    await page.getByRole("searchbox").pressSequentially("REGION=em");
    await shows(page.getByRole("main"), "No license matches");
    await link(page, /All licenses/).click();
    await page.reload();
    await expect.poll(() => rowNames(page, "Licenses")).toEqual(["Calm & Co"]);
  });

  test("a license of any id shows its balance, its days, and who used most down to a token", async () => {
    const page = await dev.open("/");
    await link(page, LICENSE).click();
    await shows(page.getByRole("heading", { level: 1 }), LICENSE);
    await page.reload();
    await shows(page.getByRole("region", { name: "Balance" }), /239\.2 left at .* UTC.*Forecast/);
    const days = page.getByRole("region", { name: "Usage by day" });
    await shows(days, `810.8 aToken in all ${MODEL} 600 (none) 210 gpt-4o 0.8`);
    await button(page, "By consumer").click();
    await shows(days, `${CONSUMER} 600.8 crowd 210`);

    await link(page, CONSUMER).click();
    await page.reload();
    await expect.poll(() => rowNames(page, "Who used most")).toEqual([TOKEN, ".."]);
    await link(page, "Show all").click();
    await expect.poll(() => rowNames(page, "Who used most")).toHaveLength(15);
    await button(page, "Next").click();
    await page.reload();
    await expect.poll(() => rowNames(page, "Who used most")).toEqual(["t-5", "t-4", "t-3", "t-2", "t-1", "t-0", ".."]);

    await page.getByLabel("First day").fill(today);
    await shows(days, "No usage in these days");
    await page.getByLabel("First day").fill("2021-01-01");
    await shows(page.getByRole("region", { name: "Usage by month" }), "810.8 aToken in all");
  });

  test("its limits, blocks, periods, grants and history each have an address, and show ids and notes as text", async () => {
    const page = await dev.open("/license", { id: LICENSE });
    for (const [view, words] of [
      ["Limits", `token ${TOKEN} aToken per quota Rule for token: * 600 500 120%`],
      ["Blocks", `token ${TOKEN} Blocked · Limit reached 600 of 500 aToken per quota`],
      ["Periods", "century 1 Jan 2020, 00:00 UTC to 1 Jan 2120, 00:00 UTC 1,000 0 810.8 0 0 189.2"],
      ["Grants", `g ${NOTE} · by local Valid 50 0`],
      ["History", `(g): ${NOTE}`],
    ]) {
      await page.getByRole("navigation", { name: "Views" }).getByRole("link", { name: view }).click();
      await page.reload();
      await shows(table(page, view), words);
      expect(await page.locator("main b, main img").count()).toBe(0);
    }
    await page.goBack();
    await table(page, "Grants").waitFor();
  });

  test("times are in the license's zone, and name it", async () => {
    await shows(
      table(await dev.open("/license", { id: "spent", view: "periods" }), "Periods"),
      "1 Jan 2020, 00:00 GMT+5:30",
    );
  });

  test("a report takes any grouping, and its CSV has what the command line's has", async () => {
    const page = await dev.open("/reports", { month: MONTH });
    await shows(table(page, "Report"), "Total of 3 rows 900,719,925,474,922.100000001 25");
    for (const name of ["Consumer", "Token", "Model", "Day"]) await page.getByRole("checkbox", { name }).check();
    await shows(table(page, "Report"), `${LICENSE} ${CONSUMER} ${TOKEN} ${MODEL}`);

    const lines = (csv) =>
      csv
        .replace(/^\uFEFF/, "")
        .split("\n")
        .sort();
    const csv = await savedCsv(page);
    const { stdout } = await dev.run(["report", "--month", MONTH, "--by", "consumer,token,nexus,day", "--csv"]);
    expect(lines(csv)).toEqual(lines(stdout));
    expect(csv).toMatch(/^\uFEFFlicense,/);
    expect(csv).toContain(`,'${TOKEN},'${MODEL},`);

    await page.getByRole("searchbox", { name: "License" }).fill("calm");
    await page.keyboard.press("Enter");
    await page.reload();
    await shows(table(page, "Report"), `Total of 1 row ${EXACT} 1`);
    await page.getByLabel("Month").selectOption({ index: 5 });
    await shows(page.getByRole("main"), "No usage in");

    await link(page, "Licenses").click();
    await table(page, "Licenses").waitFor();
    expect(lines(await savedCsv(page))).toEqual(lines((await dev.run(["licenses", "--csv"])).stdout));
  });

  test("Why blocked? says what quota check says", async () => {
    const page = await dev.open("/why-blocked");
    await page.getByLabel("Client").fill(CONSUMER);
    await page.getByLabel("Token").fill(TOKEN);
    await button(page, "Check").click();
    const [verdict] = (await dev.run(["check", CONSUMER, "--token", TOKEN])).stdout.split("\n");
    expect(verdict).toMatch(/^Refused/);
    await shows(page.getByRole("main"), verdict.replace("2120-01-01T00:00:00.000Z", "1 Jan 2120, 00:00 UTC"));
    expect(await rowNames(page, "Scopes")).toEqual([`token ${TOKEN}`, `license ${LICENSE}`]);

    await page.getByLabel("Token").fill(`${TOKEN} `);
    await shows(page.getByRole("main"), "A space at its start or end makes it another id");
    await page.getByLabel("Token").fill("..");
    await page.keyboard.press("Enter");
    await shows(page.getByRole("main"), "Allowed.");
    await page.goBack();
    await expect.poll(() => page.getByLabel("Token").inputValue()).toBe(TOKEN);
    await page.getByLabel("Other fields").fill("user");
    await page.keyboard.press("Enter");
    await shows(page.getByRole("alert"), "must be name=value");
  });

  test("Health shows a pause, what waits behind it, and parked rows without their content", async () => {
    await dev.call("setDelivery", { params: { receiver: "tms" }, body: { paused: true } });
    await dev.call("block", { body: { scope: { license: "spent", token: "waits" }, note: "n" } });
    await dev.publish({ client: hostile("stranger"), prompt: "a private prompt" });
    await expect.poll(() => dev.list("listParked")).toHaveLength(1);
    const page = await dev.open("/health");
    await shows(page.getByRole("main"), "Undelivered: TMS 1 Paused");
    await shows(table(page, "Parked rows"), "unknown-client");
    await button(page, /^Fields of/).click();
    await shows(page.getByRole("dialog"), `client "${hostile("stranger")}"`);
    await shows(page.getByRole("dialog"), "prompt (hidden)");
  });

  test("the keyboard reaches a license, and reads its chart day by day", async () => {
    const page = await dev.open("/");
    await tabTo(page, link(page, "Calm & Co"));
    await page.keyboard.press("Enter");
    const days = page.getByRole("region", { name: "Usage by day" });
    await days.locator("canvas").waitFor();
    await tabTo(page, days.getByRole("application"));
    await page.keyboard.press("ArrowLeft");
    await shows(days, / 0 aToken on /);
    await page.keyboard.press("ArrowLeft");
    await shows(days, `${EXACT} aToken on `);
    await page.keyboard.press("Enter");
    await shows(table(page, "Calls"), EXACT);
  });

  test.each([
    ["/license", { id: "nobody" }, "There is no license nobody"],
    ["/why-blocked", { client: "nobody" }, "No such client"],
    ["/nowhere", {}, "No such view"],
    ["/license", { id: "calm", view: "constructor", from: "2027-02-31", page: "-1", sort: "x" }, "no balance to draw"],
    ["/reports", { month: MONTH, by: "x", meter: "constructor" }, "Total of 3 rows"],
  ])("%s with %o says what it can", async (path, query, words) => {
    await shows((await dev.open(path, query)).getByRole("main"), words);
  });

  test("rows show as their pages come, with no CSV until the last, and leaving cancels the rest", async () => {
    const page = await dev.open("/why-blocked");
    const { items } = await dev.call("overview");
    await page.route("**/v1/overview", (route) => route.fulfill({ json: { items, next: "more" } }));
    await page.route(/cursor=more/, () => undefined);
    await link(page, "Licenses").click();
    await shows(page.getByRole("main"), /Still reading the licenses.*Calm & Co/);
    expect(await button(page, "Download CSV").isDisabled()).toBe(true);
    const [cancelled] = await Promise.all([page.waitForEvent("requestfailed"), link(page, "Health").click()]);
    expect(cancelled.url()).toContain("cursor=more");

    await page.route(/cursor=more/, (route) => route.abort());
    await link(page, "Licenses").click();
    await shows(page.getByRole("alert"), "What is shown below is not complete");
  });

  test("no view is wider than a phone", async () => {
    const page = await dev.open("/", {}, { viewport: { width: 360, height: 740 }, colorScheme: "dark" });
    const license = `/license?${new URLSearchParams({ id: LICENSE })}`;
    const views = ["limits", "blocks", "periods", "grants", "history"].map((view) => `${license}&view=${view}`);
    for (const view of [
      "/",
      "/license?id=calm",
      license,
      ...views,
      `/reports?month=${MONTH}&by=token`,
      "/why-blocked?client=spent",
    ]) {
      await page.goto(new URL(view, page.url()).href);
      await page.getByRole("table").first().waitFor();
      const tooWide = await page.evaluate(() =>
        [...document.querySelectorAll("html, .scroller, thead tr, .tabs")].some(
          (box) => box.scrollWidth > box.clientWidth,
        ),
      );
      expect({ view, tooWide }).toEqual({ view, tooWide: false });
    }
  });
});

describe.skipIf(lacksChromium)("a license that ends tomorrow, with a meter that was added late", () => {
  const dev = session();

  beforeAll(async () => {
    const license = { id: "late", quotas: [{ ...CENTURY, until: addDays(today, 1) }], consumers: [{ id: "late" }] };
    await dev.put(license);
    await dev.count({ client: "late", aToken: 7, timestamp: `${yesterday}T12:00:00Z` });
    await dev.put({ ...license, meters: { usd: { sum: "cost" } } });
  });

  test("is among those that run out", async () => {
    await shows(table(await dev.open("/", { show: "running-out" }), "Licenses"), /late.*Running out.*last quota ends/);
  });

  test.each(["", "day"])("has a dash for the meter in a report by '%s', in sums too", async (by) => {
    const page = await dev.open("/reports", { license: "late", month: MONTH, meter: "usd", by });
    await shows(table(page, "Report"), /incomplete: usd.*7 1 – Total of 1 row 7 1 –/);
    await shows(page.getByRole("main"), /Meter usd of license late is complete from.*– usd in all/);
  });
});
