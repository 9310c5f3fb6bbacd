import { beforeAll, describe, expect, test } from "vitest";
import { addDays, dayAt } from "../../lib/base/calendar.ts";
import { range } from "../support/random.ts";
import { perToken } from "../support/samples.ts";
import { button, lacksChromium, link, PHONE, rowNames, session, shows, table } from "./session.ts";

const today = dayAt("UTC", Date.now());
const yesterday = addDays(today, -1);
const LONG = "a-name-that-goes-on-for-far-longer-than-any-column-is-wide-".repeat(2);
const METER = "a_meter_whose_name_is_as_long_as_a_meter_s_name_may_be_allowed";
const scrolled = (page) => page.evaluate(() => scrollY);

describe.skipIf(lacksChromium)("the jobs of account managers, finance and support", () => {
  const dev = session();

  beforeAll(async () => {
    const perUser = { limits: [{ interval: "day", per: { field: "user" }, max: { aToken: 500 } }] };
    await dev.license("acme", {
      name: "Acme Rockets",
      labels: { region: "emea" },
      aToken: 9000,
      consumers: [{ id: "bot" }, { id: "desk" }],
      rules: [perUser, perToken({ aToken: 100 })],
    });
    await dev.license("solo", { name: "Solo Trader", labels: { region: "apac" } });
    await dev.license(LONG, {
      name: LONG,
      aToken: 1e15,
      meters: { [METER]: { sum: "cost" } },
      rules: [perToken({ [METER]: 1e15 }, { interval: "month", enforcement: "monitor" })],
    });
    await dev.count(
      { client: "bot", tokenId: "spent", aToken: 100 },
      { client: "desk", tokenId: "fine", aToken: 7, timestamp: `${yesterday}T12:00:00Z` },
      { client: "solo" },
      ...range(40).map((n) => ({
        client: LONG,
        tokenId: LONG + n,
        nexus: LONG + (n % 3),
        aToken: "12345678901.123456789",
        cost: 1,
      })),
    );
  });

  test("a report is limited by name or by label", async () => {
    const page = await dev.open("/reports");
    await page.getByLabel("Name").fill("rocket");
    await page.keyboard.press("Enter");
    await expect.poll(() => rowNames(page, "Report")).toEqual(["Acme Rockets acme"]);
    await page.getByLabel("Name").fill("");
    await page.getByLabel("Labels").fill("region=apac");
    await page.keyboard.press("Enter");
    await expect.poll(() => rowNames(page, "Report")).toEqual(["Solo Trader solo"]);
  });

  test("a license has Yesterday, and keeps its range from tab to tab", async () => {
    const page = await dev.open("/license", { id: "acme" });
    await button(page, "Yesterday").click();
    await link(page, "Grants").click();
    await link(page, "Usage").click();
    await expect.poll(() => rowNames(page, "Who used most")).toEqual(["desk"]);
  });

  test("a period links to its usage, and an ended license's Limits are those of its last period", async () => {
    const [from, until] = [addDays(today, -50), addDays(today, -40)];
    const quotas = [{ id: "trial", from, until, aToken: 50 }];
    const id = await dev.license("ended", { quotas, timezone: "Asia/Tokyo" });
    await dev.count({ client: id, aToken: 20, timestamp: `${from}T12:00:00Z` });
    const page = await dev.open("/license", { id, view: "limits" });
    await shows(table(page, "Limits"), "20 50 40%");
    await link(page, "Periods").click();
    await link(page, "trial").click();
    await shows(page.getByRole("region", { name: "Usage by day" }), "20 aToken in all");
    expect(page.url()).toContain(`from=${from}&through=${addDays(until, -1)}`);
  });

  test("Back returns to where the page was scrolled to, and a change of meter or a refresh stays there", async () => {
    const page = await dev.open("/reports", { by: "token" }, { viewport: { width: 1000, height: 500 } });
    const meter = page.getByLabel("Meter");
    await meter.focus();
    await page.evaluate(() => scrollTo(0, 120));
    await meter.selectOption("requests");
    await shows(page.locator(".readout"), "requests in all");
    await button(page, "Refresh").dispatchEvent("click");
    await page.locator(".busy").waitFor({ state: "detached" });
    expect([await meter.evaluate((node) => node === document.activeElement), await scrolled(page)]).toEqual([
      true,
      120,
    ]);

    const last = table(page, "Report").getByRole("link", { name: "Solo Trader" });
    await last.scrollIntoViewIfNeeded();
    const position = await scrolled(page);
    await last.click();
    await shows(page.getByRole("heading", { level: 1 }), "Solo Trader");
    await page.goBack();
    await table(page, "Report").waitFor();
    await expect.poll(() => scrolled(page), { timeout: 5000 }).toBe(position);
  });

  test("a refresh keeps the focus on its row when another comes before it", async () => {
    const id = await dev.license("focused");
    const block = (scope) => dev.call("block", { body: { scope: { license: id, ...scope }, note: "n" } });
    await block({ token: "t" });
    const page = await dev.open("/license", { id, view: "blocks" });
    await button(page, "Unblock token t").focus();
    await block({ nexus: "n" });
    await button(page, "Refresh").dispatchEvent("click");
    await shows(table(page, "Blocks"), "on n");
    expect(await page.evaluate(() => document.activeElement.ariaLabel)).toBe("Unblock token t");
  });

  test("Why blocked? takes a company's name or a token", async () => {
    const page = await dev.open("/why-blocked", { client: "spent" });
    await shows(page.getByRole("main"), "Refused. Limit reached: token spent");
    await page.getByLabel("Client").fill("acme rock");
    await page.keyboard.press("Enter");
    await shows(table(page, "Blocks"), "token spent Blocked");
    await link(table(page, "Matches"), "desk").click();
    await shows(page.getByRole("main"), "Allowed.");
  });

  test("Why blocked? says that a client is allowed but its token is not, and gives each block's note and end", async () => {
    const page = await dev.open("/why-blocked", { client: "bot" });
    await shows(page.getByRole("main"), "Allowed, but not every call of this client is: token spent is blocked.");
    const id = await dev.license("noted");
    await dev.call("block", { body: { scope: { license: id }, note: "Unpaid" } });
    await dev.call("block", { body: { scope: { license: id, token: "t" }, note: "Leaked", until: "2099-01-01" } });
    const scopes = table(await dev.open("/why-blocked", { client: id, token: "t" }), "Scopes");
    await shows(scopes, /Unpaid No end.* Leaked Until 1 Jan 2099, 00:00 UTC/);
  });

  test("one value of a per is blocked", async () => {
    const page = await dev.open("/license", { id: "acme" });
    await button(page, "Block…").click();
    await button(page, "One user").click();
    await page.getByRole("textbox", { name: "user" }).fill("ada");
    await page.getByLabel("Note").fill("Abuse");
    await page.keyboard.press("Enter");
    await button(page, "Done").waitFor();
    const asks = (user) => dev.call("check", { body: { client: "desk", user } });
    expect([(await asks("ada")).allowed, (await asks("bob")).allowed]).toEqual([false, true]);
  });

  test("a revocation takes a note", async () => {
    await dev.call("grant", { params: { id: "solo" }, body: { id: "g", aToken: 5, note: "n" } });
    const page = await dev.open("/license", { id: "solo", view: "grants" });
    await button(page, "Revoke g").click();
    await page.getByLabel("Note").fill("Order cancelled");
    await page.keyboard.press("Enter");
    await button(page, "Done").click();
    await link(page, "History").click();
    await shows(table(page, "History"), "revoked grant g: Order cancelled");
  });

  test("a parked row names its client, however large it is", async () => {
    await dev.publish({ client: "stranger", prompt: "x".repeat(5000) });
    await expect.poll(() => dev.list("listParked")).toHaveLength(1);
    await shows(table(await dev.open("/health"), "Parked rows"), "unknown-client stranger");
  });

  test("a 504 is not blamed on the API's address", async () => {
    const page = await dev.open("/why-blocked");
    await page.route("**/v1/status", (route) => route.fulfill({ status: 504, json: { message: "Gateway Timeout" } }));
    await link(page, "Health").click();
    await shows(page.getByRole("alert"), /answered 504. The API took too long/);
  });

  test("Limits has the license's, the consumers' and the blocked scopes before the rest, and finds any other", async () => {
    const page = await dev.open("/why-blocked");
    await page.route(/acme\/usage\?(?!.*(only|search)=)/, () => undefined);
    await page.goto(new URL("/license?id=acme&view=limits", page.url()).href);
    await shows(table(page, "Limits"), /token spent .* license acme /);
    await page.getByRole("searchbox").fill("FIN");
    await expect.poll(() => rowNames(page, "Limits")).toEqual(["token fine"]);
  });

  test("on a phone nothing scrolls sideways, no label is cut off, and no amount breaks inside a group", async () => {
    const page = await dev.open("/why-blocked", {}, PHONE);
    const license = `/license?id=${LONG}`;
    const reports = [`by=token&meter=${METER}`, "by=nexus,day"].map((query) => `/reports?${query}`);
    const tabs = ["calls", "limits", "periods", "history"].map((view) => `${license}&view=${view}`);
    const faults = [];
    for (const view of ["/", license, ...tabs, ...reports, `/why-blocked?client=${LONG}&token=${LONG}1`, "/health"]) {
      await page.goto(new URL(view, page.url()).href);
      await page.getByRole("table").first().waitFor();
      await page.locator(".busy").waitFor({ state: "detached" });
      for (const fault of await page.evaluate(faultsOfLayout)) faults.push(`${view.replaceAll(LONG, "")}: ${fault}`);
    }
    expect(faults).toEqual([]);
  });
});

/** Runs in the page. */
function faultsOfLayout() {
  const isCut = (box) => box.scrollWidth > box.clientWidth + 1;
  const isBroken = (text) => {
    const range = document.createRange();
    range.selectNodeContents(text);
    return new Set([...range.getClientRects()].map(({ top }) => top)).size > 1;
  };
  const all = (selector) => [...document.querySelectorAll(selector)];
  return [
    document.documentElement.scrollWidth > 360 && "the page scrolls sideways",
    all(".scroller, .tabs, td").some(isCut) && "a table is too wide",
    all(".chart bdi").some(isCut) && "a label is cut off",
    all(".amount").some(({ childNodes }) => [...childNodes].some(isBroken)) && "an amount is broken",
  ].filter(Boolean);
}
