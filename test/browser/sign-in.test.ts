import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { startProvider } from "../support/openid-provider.ts";
import { button, lacksChromium, link, PHONE, session, shows, table, textOf } from "./session.ts";

describe.skipIf(lacksChromium)("staff sign-in", async () => {
  const provider = await startProvider();
  afterAll(provider.stop);
  const dev = session({ ...provider.settings, CUSTOMER_LINKS: "true", LOG_LEVEL: "DEBUG" });
  beforeAll(async () => {
    provider.state.redirectUri = dev.signInAddress();
    await dev.license("acme", { aToken: 100 });
    await dev.count({ client: "acme", tokenId: "t-1", aToken: 40 });
  });
  beforeEach(() => Object.assign(provider.state, { isDown: false, tokenSeconds: 3600 }));

  const open = (view, query?, options?) =>
    dev.open(`/console/${view}`, query, { address: dev.signInAddress(), ...options });
  const main = (page) => page.getByRole("main");

  async function signIn(page, user) {
    await button(page, "Sign in").click();
    await page.getByLabel("User").fill(user);
    await button(page, "Continue").click();
    await page.waitForURL(/\/console\//);
  }

  async function grant(page, note) {
    await button(page, "Grant…").click();
    await page.getByLabel("Amount of aToken").fill("5");
    await page.getByLabel("Note").fill(note);
    return () => button(page, "Grant 5 aToken").click();
  }

  test("an operator signs in, comes back to the view asked for, acts under their address, and signs out", async () => {
    const page = await open("license", { id: "acme", view: "history" });
    await shows(main(page), /^Sign in/);
    const asked = page.waitForRequest(/\/auth\?/);
    await signIn(page, "operator");
    expect(Object.fromEntries(new URL((await asked).url()).searchParams)).toMatchObject({
      response_type: "code",
      code_challenge_method: "S256",
    });
    await (await grant(page, "signed in"))();
    await button(page, "Done").click();
    await shows(table(page, "History"), /signed in.*operator@example\.com/);
    expect(page.url()).toBe(`${dev.signInAddress()}license?id=acme&view=history`);

    const otherTab = await page.context().newPage();
    await otherTab.goto(dev.signInAddress());
    await link(otherTab, "acme").waitFor();
    await link(otherTab, "Licenses").and(otherTab.locator("[aria-current]")).waitFor();
    const token = await page.evaluate(() => localStorage.getItem("id token"));
    await button(page, "Sign out").click();
    for (const tab of [page, otherTab]) await shows(main(tab), /^Sign in/);
    expect(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).not.toContain(token);
    expect(dev.logs().join()).not.toContain(token.split(".")[2]);

    // The provider still has its session, and must ask all the same.
    await button(page, "Sign in").click();
    await page.getByLabel("User").waitFor();
  });

  test("a reader is offered no action on any screen, even on a phone", async () => {
    await dev.call("block", { body: { scope: { license: "acme", token: "t-1" }, note: "n" } });
    await dev.call("link", { params: { id: "acme" } });
    await dev.count({ client: "unknown" });
    const page = await open("", {}, PHONE);
    await signIn(page, "reader");
    await shows(page.getByRole("banner"), "reader@example.com");
    const ofLicense = ["", "limits", "blocks", "grants", "links"].map((view) => `license?id=acme&view=${view}`);
    for (const view of [...ofLicense, "reports?view=statements", "why-blocked?client=acme&token=t-1", "health"]) {
      await page.goto(dev.signInAddress() + view);
      await page.locator(".panel").first().waitFor();
      await page.waitForFunction(() => !document.querySelector(".busy, .loading"));
      expect(await page.locator("[aria-haspopup], [role=alert]").count(), view).toBe(0);
      expect(await page.evaluate(() => document.documentElement.scrollWidth), view).toBeLessThanOrEqual(360);
    }
  });

  test("an operator makes a customer's link, which works until they revoke it", async () => {
    const page = await open("license", { id: await dev.license("linked"), view: "links" });
    await signIn(page, "operator");
    await button(page, "New link…").click();
    await button(page, "One consumer").click();
    await page.getByLabel("Consumer", { exact: true }).fill("linked");
    await button(page, "Make the link").click();
    const customer = await dev.open(
      "/console/usage",
      {},
      { address: await page.getByLabel("The link's address").inputValue() },
    );
    await shows(main(customer), "No overall limit of your own");
    await button(page, "Done").click();
    await shows(table(page, "Links"), /by operator@example\.com consumer linked/);

    await button(page, /^Revoke \w+$/).click();
    await button(page, "Revoke").click();
    await shows(page.getByRole("dialog"), "no longer works");
    await customer.reload();
    await shows(main(customer), /^This link does not work/);
  });

  test("a token that expires while the page is open takes the figures away, and its action is refused", async () => {
    provider.state.tokenSeconds = 12;
    const page = await open("license", { id: await dev.license("expiring") });
    await signIn(page, "operator");
    const confirm = await grant(page, "too late");
    const { exp } = await page.evaluate(() =>
      JSON.parse(atob(localStorage.getItem("id token").split(".")[1].replace(/-/g, "+").replace(/_/g, "/"))),
    );
    await expect.poll(() => Date.now() / 1000).toBeGreaterThan(exp);
    await confirm();
    await shows(page.getByRole("dialog"), "Sign in again Your sign-in has expired. Nothing has changed.");
    await button(page, "Cancel").click();
    await shows(main(page), /^Sign in .* Your sign-in has expired/);
    expect(await dev.list("listGrants", { id: "expiring" })).toEqual([]);

    provider.state.tokenSeconds = 3600;
    await button(page, "Sign in").click();
    await page.getByRole("heading", { name: "expiring" }).waitFor();
  });

  test("a user in no group sees nothing, and is told whom to ask", async () => {
    const page = await open("");
    await signIn(page, "outsider");
    await shows(
      main(page),
      /^You have no access Ask an administrator.*outsider@example\.com is in neither quota-readers nor/,
    );
    expect(await textOf(page.locator("body"))).not.toContain("acme");
    await button(page, "Sign in").click();
    await page.getByLabel("User").waitFor();
  });

  test("a provider that is down, or that refuses, is named, and signing in works once it is back", async () => {
    provider.state.isDown = true;
    const page = await open("");
    await button(page, "Sign in").click();
    await shows(page.getByRole("alert"), `The sign-in provider at ${provider.issuer} does not answer`);
    provider.state.isDown = false;
    await button(page, "Sign in").click();
    await button(page, "Refuse").click();
    await page.waitForURL(/\/console\//);
    await shows(page.getByRole("alert"), "Signing in failed. The provider says: Not today");
    await signIn(page, "reader");
    await link(page, "acme").waitFor();
  });

  test("an answer that belongs to another attempt signs nobody in", async () => {
    const page = await open("");
    await button(page, "Sign in").click();
    await page.getByLabel("User").waitFor();
    await page.goto(
      `${dev.signInAddress()}?${new URLSearchParams({ code: "c", state: "other", iss: provider.issuer })}`,
    );
    await shows(page.getByRole("alert"), /Signing in failed.*"state"/);
    expect(await page.evaluate(() => localStorage.length)).toBe(0);
  });
});
