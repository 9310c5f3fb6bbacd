import { describe, expect, test } from "vitest";
import { addDays, dayAt } from "../../lib/base/calendar.ts";
import { range } from "../support/random.ts";
import { CENTURY, perToken } from "../support/samples.ts";
import { button, lacksChromium, link, rowNames, session, shows, table, textOf } from "./session.ts";

const today = dayAt("UTC", Date.now());
const noon = (day) => `${day}T12:00:00Z`;

/** Reloads the page on a clock that the test can move on. */
async function withOwnClock(page) {
  await page.clock.install();
  await page.reload();
  return page;
}

describe.skipIf(lacksChromium)("the console's figures", () => {
  const dev = session();

  test("one day that is typed into both date boxes gives that day's figures and address", async () => {
    await dev.license("dated", { consumers: [{ id: "early" }, { id: "recent" }] });
    await dev.count({ client: "early", aToken: 900, timestamp: noon(addDays(today, -40)) }, { client: "recent" });
    const page = await dev.open("/license", { id: "dated" });
    await button(page, "Last month").click();
    const [year, month, day] = today.split("-");
    // Typing goes part by part, so the box holds the right day of last year before it holds today.
    await page.getByLabel("First day").fill(`${year - 1}-${month}-${day}`);
    await page.getByLabel("First day").fill(today);
    await shows(page.getByRole("main"), "The first day is after the last");
    await page.getByLabel("Last day").fill(today);
    await expect.poll(() => rowNames(page, "Who used most")).toEqual(["recent"]);
    expect(page.url()).toContain(`from=${today}&through=${today}`);

    await page.getByLabel("First day").fill("");
    await page.getByLabel("First day").blur();
    expect(await page.getByLabel("First day").inputValue()).toBe(today);
  });

  test("those that run out within 7 days are the command's, and none of them is Active", async () => {
    await dev.license("soon-spent", { aToken: 10 });
    await dev.license("soon-ending", { quotas: [{ ...CENTURY, until: addDays(today, 3) }] });
    await dev.license("soon-ended", { quotas: [{ ...CENTURY, until: addDays(today, -3) }] });
    await dev.count({ client: "soon-spent", aToken: 10 });
    const { items } = JSON.parse((await dev.run(["licenses", "--runs-out-within", "7", "--json"])).stdout);
    expect(items).toHaveLength(3);
    const page = await dev.open("/");
    await link(page, /Run out within 7 days/).click();
    await expect
      .poll(async () => (await rowNames(page, "Licenses")).sort())
      .toEqual(items.map(({ license }) => license).sort());
    expect(await textOf(table(page, "Licenses"))).not.toContain("Active");
  });

  test.each([
    ["Limits", "/license", { id: "open-Limits", view: "limits" }, /209% .* 209 100 209%/],
    ["Licenses", "/", { search: "open-Licenses" }, "Blocked · Quota exceeded 209%"],
  ])("%s, left open while usage comes, moves on as a whole and gives its age", async (name, path, query, after) => {
    const client = await dev.license(`open-${name}`, { aToken: 100 });
    await dev.count({ client, aToken: 9 });
    const page = await withOwnClock(await dev.open(path, query));
    await shows(table(page, name), "9%");
    await dev.count({ client, aToken: 200 });
    await page.clock.fastForward(120_000);
    await shows(page.getByRole("main"), after);
    await shows(page.getByRole("banner"), /Read \d+ s ago/);
  });

  test("a change of tab reads the license's heading again too", async () => {
    const client = await dev.license("tabbed", { aToken: 100 });
    const page = await withOwnClock(await dev.open("/license", { id: client, view: "grants" }));
    await shows(page.getByRole("main"), "No grants");
    await page.clock.pauseAt(Date.now() + 2000);
    await dev.count({ client, aToken: 209 });
    await link(page, "Limits").click();
    const afterAWhile = () => page.clock.runFor(50).then(() => textOf(page.getByRole("main")));
    await expect.poll(afterAWhile, { timeout: 5000 }).toMatch(/Blocked · Quota exceeded .* 209 100 209%/);
  });

  test("a long list that is still being read is not started again", async () => {
    const id = await dev.license("long");
    const page = await dev.open("/why-blocked");
    await page.clock.install();
    const firstPages = [];
    await page.route(/long\/history/, (route) => {
      if (route.request().url().includes("cursor")) return;
      firstPages.push(route.fulfill({ json: { items: [], next: "more" } }));
    });
    await page.goto(new URL(`/license?id=${id}&view=history`, page.url()).href);
    await shows(page.getByRole("main"), "Still reading the history");
    await page.clock.fastForward(120_000);
    await shows(page.getByRole("banner"), "Read 2 min ago");
    expect(firstPages).toHaveLength(1);
  });

  test("while the API hangs, the page says that its figures are old", async () => {
    const page = await withOwnClock(await dev.open("/license", { id: await dev.license("hung"), view: "grants" }));
    await shows(page.getByRole("main"), "No grants");
    await page.route("**/api/**", () => undefined);
    await Promise.all([page.waitForRequest("**/api/**"), page.clock.fastForward(120_000)]);
    await page.clock.fastForward(15_000);
    await shows(page.getByRole("main"), /These figures were read 2 min ago. The API is slow to answer/);
  });

  test("a token that two consumers use is one row", async () => {
    await dev.license("shared", { consumers: [{ id: "a" }, { id: "b" }] });
    await dev.count(
      { client: "a", tokenId: "both", aToken: 6 },
      { client: "b", tokenId: "both", aToken: 6 },
      { client: "a", tokenId: "own", aToken: 10 },
    );
    const page = await dev.open("/license", { id: "shared", top: "token" });
    await expect.poll(() => rowNames(page, "Who used most")).toEqual(["both", "own"]);
    await shows(table(page, "Who used most"), /both .* 12 2/);
  });

  test("a grant's dates stay as they were typed", async () => {
    const id = await dev.license("tokyo", { aToken: 10, timezone: "Asia/Tokyo" });
    const page = await dev.open("/license", { id, view: "grants" });
    await button(page, "Grant…").click();
    const typed = { Amount: "5", Note: "n", From: "2099-01-10", Until: "2099-01-15", Id: "g" };
    for (const [label, text] of Object.entries(typed)) await page.getByRole("dialog").getByLabel(label).fill(text);
    await button(page, "Grant 5 aToken").click();
    const dates = "from 10 Jan 2099, 00:00 GMT+9 until 15 Jan 2099, 00:00 GMT+9";
    await shows(page.getByRole("dialog"), dates);
    await button(page, "Done").click();
    await link(page, "History").click();
    await shows(table(page, "History"), dates);
    await shows(table(page, "History"), /quota century added: .*from 1 Jan 2020, 00:00 GMT\+9/);
  });

  test("a grant that is revoked before it begins does not end before it starts", async () => {
    const id = await dev.license("unbegun", { aToken: 10 });
    await dev.call("grant", { params: { id }, body: { id: "g", aToken: 5, note: "n", from: "2099-01-10" } });
    await dev.call("revoke", { params: { id, grant: "g" } });
    const grants = table(await dev.open("/license", { id, view: "grants" }), "Grants");
    await shows(grants, "Revoked 5 0 10 Jan 2099, 00:00 UTC Never began");
  });

  test("a chart has a dash for a meter that a license lacks", async () => {
    await dev.license("with-usd", { name: "Metered", meters: { usd: { sum: "cost" } } });
    await dev.license("no-usd", { name: "Metered" });
    await dev.count({ client: "with-usd", cost: 3 }, { client: "no-usd" });
    const page = await dev.open("/reports", { by: "day", meter: "usd" });
    await shows(page.locator(".legend"), /with-usd 3 .*no-usd –/);
    await shows(
      (await dev.open("/reports", { by: "day", meter: "usd", license: "no-usd" })).locator(".chart"),
      /^– usd/,
    );
  });

  test("an unused prepaid license is not in overage", async () => {
    const id = await dev.license("prepaid", { quotas: [{ ...CENTURY, prepaid: true, overage: 50 }] });
    const page = await dev.open("/", { search: id });
    await shows(table(page, "Licenses"), "prepaid Nothing left No funds 0 0");
    await dev.count({ client: id });
    await button(page, "Refresh").click();
    await shows(table(page, "Licenses"), "prepaid In overage");
  });

  test("a block's sentence has digit groups and the license's zone, and one with no end says so", async () => {
    const rules = [perToken({ aToken: 1000 })];
    const id = await dev.license("worded", { aToken: 2_000_000, timezone: "Asia/Tokyo", rules });
    await dev.count({ client: id, tokenId: "t", aToken: 1500 });
    const why = await dev.open("/why-blocked", { client: id, token: "t" });
    await shows(
      why.getByRole("main"),
      "used 1,500 of 1,000 aToken per quota. Calls are accepted again at 1 Jan 2120, 00:00 GMT+9.",
    );
    await dev.count({ client: id, aToken: 2_000_000 });
    await dev.call("block", { body: { scope: { license: id, token: "u" }, note: "n" } });
    const page = await dev.open("/license", { id, view: "blocks" });
    await shows(page.getByRole("main"), "Quota exceeded: license worded used 2,001,500 of 2,000,000");
    await shows(table(page, "Blocks"), /token u Blocked · Manual n .* No end until it is unblocked/);
  });

  test("a replay of one of eight parked rows leaves seven", async () => {
    await dev.publish(...range(8).map(() => ({ client: "pilot" })));
    await expect.poll(() => dev.list("listParked")).toHaveLength(8);
    await dev.license("pilot");
    const page = await dev.open("/health");
    await button(page, /^Replay \w{24}$/)
      .first()
      .click();
    await button(page, "Replay").click();
    await shows(page.getByRole("dialog"), "1 event counted, 0 counted before, 7 still parked.");
  });

  test("Health follows the parked rows past the 500 that the status counts", async () => {
    const parkMore = async (count) => {
      const total = (await dev.list("listParked")).length + count;
      await dev.publish(...range(count).map(() => ({ client: "stray" })));
      await expect.poll(() => dev.list("listParked"), { interval: 500 }).toHaveLength(total);
      return `1–20 of ${total}`;
    };
    const before = await parkMore(501);
    const page = await withOwnClock(await dev.open("/health"));
    await shows(page.getByRole("main"), before);
    const after = await parkMore(5);
    await page.clock.fastForward(120_000);
    await shows(page.getByRole("main"), after);
  });
});
