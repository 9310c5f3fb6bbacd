import { createServer } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import { listen } from "../../lib/base/network.ts";
import { CENTURY } from "../support/samples.ts";
import { signedConsole } from "../support/signed-console.ts";
import { button, hostile, lacksChromium, link, loseNextReply, session, shows, table, tabTo } from "./session.ts";

const NOTE = hostile("note");

/** Confirms, loses the reply, and confirms again. */
async function confirmTwice(page, name: string) {
  const dialog = page.getByRole("dialog");
  await loseNextReply(page);
  await button(dialog, name).click();
  await shows(dialog.getByRole("alert"), "It may have been applied");
  await button(dialog, name).click();
  return dialog.getByRole("status");
}

describe.skipIf(lacksChromium)("the console's actions", () => {
  const dev = session();

  async function newLicense(name: string, parts = {}) {
    const id = hostile(name);
    await dev.put({ id, quotas: [{ ...CENTURY, aToken: 10 }], consumers: [{ id: name }], ...parts });
    return id;
  }
  const historyOf = async (id) =>
    (await dev.list("history", { id })).map(({ type }) => type).filter((type) => type !== "catalog");

  test("a grant made by keyboard is exact, is sent once however often it is confirmed, and lifts the block", async () => {
    const id = await newLicense("typed");
    await dev.count({ client: "typed", aToken: 10 });
    const page = await dev.open("/license", { id, view: "grants" });
    await shows(page.getByRole("main"), "Blocked · Quota exceeded");
    const posts = [];
    page.on("request", (request) => request.method() === "POST" && posts.push(request.url()));

    await tabTo(page, button(page, "Grant…"));
    await page.keyboard.press("Enter");
    await page.getByRole("dialog").waitFor();
    await page.keyboard.press("Escape");
    await page.locator("dialog").waitFor({ state: "detached" });
    await page.keyboard.press("Enter");
    await page.getByRole("dialog").waitFor();
    await page.keyboard.type("123456789012.000000001");
    await page.keyboard.press("Tab");
    await page.keyboard.type(NOTE);
    expect(posts).toEqual([]);
    await button(page, "Grant 123,456,789,012.000000001 aToken").evaluate((confirm) => {
      for (let clicks = 0; clicks < 3; clicks++) confirm.click();
    });
    await shows(page.getByRole("dialog"), "Granted 123,456,789,012.000000001 aToken");
    await page.locator("dialog:not(.settling)").waitFor();
    await page.keyboard.press("Enter");
    await page.locator("dialog").waitFor({ state: "detached" });

    await shows(table(page, "Grants"), NOTE);
    await shows(page.getByRole("main"), " Active ");
    expect(posts).toHaveLength(1);
    expect(await dev.list("listGrants", { id })).toMatchObject([{ aToken: "123456789012.000000001", note: NOTE }]);
  });

  test("a refused grant says why, and one whose reply is lost is not doubled, even after a reload", async () => {
    const id = await newLicense("lost");
    const page = await dev.open("/license", { id });
    const fillIn = async (amount) => {
      await page.getByLabel("Amount").fill(amount);
      await page.getByLabel("Note").fill(NOTE);
      await page.keyboard.press("Enter");
    };
    await button(page, "Grant…").click();
    await fillIn("1,5");
    await shows(page.getByRole("alert"), "Write a number such as");
    await loseNextReply(page);
    await fillIn("5");
    await shows(page.getByRole("alert"), "It may have been applied");

    await page.reload();
    await button(page, "Grant…").click();
    await fillIn("5");
    await shows(page.getByRole("dialog"), "had been granted before");
    expect(await historyOf(id)).toEqual(["grant"]);

    await button(page, "Done").click();
    await button(page, "Grant…").click();
    await fillIn("5");
    await shows(page.getByRole("dialog"), "Granted 5 aToken");
    expect(await historyOf(id)).toEqual(["grant", "grant"]);
  });

  test("a grant is revoked once, and not when that is cancelled", async () => {
    const id = await newLicense("revoked");
    await dev.call("grant", { params: { id }, body: { id: "..", aToken: 5, note: NOTE } });
    const page = await dev.open("/license", { id, view: "grants" });
    await button(page, "Revoke ..").click();
    await button(page, "Cancel").click();
    expect(await historyOf(id)).toEqual(["grant"]);

    await button(page, "Revoke ..").click();
    await shows(await confirmTwice(page, "Revoke"), "Revoked .. at");
    await shows(table(page, "Grants"), "Revoked");
    await button(page, "Done").click();
    await expect.poll(() => page.evaluate(() => document.activeElement.tagName)).toBe("MAIN");
    expect(await historyOf(id)).toEqual(["grant-revoked", "grant"]);
  });

  test("a token is blocked from its row until a time of the license's zone, and unblocked, each once", async () => {
    const id = await newLicense("blocked", { timezone: "Asia/Tokyo" });
    const token = hostile("token");
    await dev.count({ client: "blocked", tokenId: token });
    const page = await dev.open("/license", { id, top: "token" });
    await button(page, `Block token ${token}`).click();
    await page.getByLabel("Note").fill("  ");
    expect(await page.getByLabel("Note").evaluate((input) => input.checkValidity())).toBe(false);
    await page.getByLabel("Note").fill(NOTE);
    await page.getByLabel("Until").fill("2099-01-01T09:00");
    await page.getByLabel("Message").fill("Call support.");
    await shows(await confirmTwice(page, "Block"), "Callers read: Call support.");
    expect(await dev.list("listBlocksWithNotes", { license: id })).toMatchObject([
      { scope: { token }, note: NOTE, message: "Call support.", until: "2099-01-01T00:00:00.000Z" },
    ]);

    await button(page, "Done").click();
    await link(page, "Blocks (1)").click();
    await shows(table(page, "Blocks"), NOTE);
    await button(page, `Unblock token ${token}`).click();
    await page.getByLabel("Note").fill("Rotated");
    await shows(await confirmTwice(page, "Unblock"), "gone already");
    await button(page, "Done").click();
    await shows(page.getByRole("main"), "Nothing is blocked");
    expect(await historyOf(id)).toEqual(["block-lifted", "block-raised"]);
    await link(page, "History").click();
    await shows(table(page, "History"), /lifted: token .*: Rotated/);
  });

  test("a manual block under a longer one is shown and removed, and a block with no end says what ends it", async () => {
    const id = await newLicense("under");
    await dev.count({ client: "under", aToken: 10 });
    await dev.call("block", { body: { scope: { license: id }, note: NOTE, until: "2099-01-01" } });
    const hidden = `Also blocked by hand until 1 Jan 2099, 00:00 UTC: ${NOTE}`;
    await shows(table(await dev.open("/why-blocked", { client: "under" }), "Scopes"), hidden);
    const page = await dev.open("/license", { id, view: "blocks" });
    await shows(table(page, "Blocks"), hidden);
    await button(page, `Unblock license ${id}`).click();
    await button(page, "Unblock").click();
    await shows(page.getByRole("dialog"), "Another block stands. Quota exceeded");
    await shows(table(page, "Blocks"), /per quota .* UTC No end until a grant, or more quota\s*$/);
    await button(page, "Done").click();
    await link(page, "History").click();
    await shows(table(page, "History"), "Lift manual block removed under a longer one");
  });

  test("a gauge says 100% only once the limit is reached", async () => {
    const id = await newLicense("nearly", { quotas: [{ ...CENTURY, aToken: 1e14 }] });
    await dev.count({ client: "nearly", aToken: "99999999999999.999" });
    await shows((await dev.open("/license", { id })).getByRole("main"), "99,999,999,999,999.999 99%");
  });

  test("a license that is deleted while it is open offers no more actions", async () => {
    const id = await newLicense("deleted", { quotas: [] });
    const page = await dev.open("/license", { id });
    await shows(page.getByRole("main"), "No active quota");
    expect(await dev.run(["delete", id, "--yes"])).toMatchObject({ code: 0 });
    await button(page, "Refresh").click();
    await shows(page.getByRole("alert"), "It may have been deleted");
    expect(await button(page, "Grant…").count()).toBe(0);
  });

  test("quota unblock keeps its note too", async () => {
    const id = await newLicense("typed note");
    await dev.call("block", { body: { scope: { license: id }, note: "n" } });
    await dev.run(["unblock", id, "--note", "Paid"]);
    expect((await dev.list("history", { id }))[0]).toMatchObject({ type: "block-lifted", note: "Paid" });
  });

  test("Back closes a dialog, but nothing does while a slow API applies it", async () => {
    const page = await dev.open("/license", { id: await newLicense("slow") });
    await link(page, "Grants").click();
    await button(page, "Block…").click();
    await page.getByLabel("Note").fill("n");
    await page.goBack();
    await page.locator("dialog").waitFor({ state: "detached" });

    const held = new Promise((resolve) => page.route("**/blocks/manual", resolve));
    await button(page, "Block…").click();
    await page.getByLabel("Note").fill("n");
    await page.keyboard.press("Enter");
    await shows(page.getByRole("dialog"), "The API is slow to answer");
    for (let presses = 0; presses < 3; presses++) await page.keyboard.press("Escape");
    await (await held).continue();
    await shows(page.getByRole("dialog"), "is blocked by an administrator");
  });

  test("a grant's state goes by the service's clock, not the browser's", async () => {
    const id = await newLicense("skewed");
    await dev.call("grant", { params: { id }, body: { id: "g", aToken: 5, note: "n" } });
    const page = await dev.open("/license", { id });
    await page.clock.setSystemTime(Date.now() - 3_600_000);
    await link(page, "Grants").click();
    await shows(table(page, "Grants"), /Valid 5 0 .* No end/);
  });

  test("a consumer is blocked on one model, and unblocked from Why blocked?", async () => {
    const page = await dev.open("/license", { id: await newLicense("narrow") });
    await button(page, "Block…").click();
    await button(page, "A consumer").click();
    await button(page, "One model").click();
    for (const [name, text] of [
      ["Consumer", "narrow"],
      ["Model", "gpt-4o"],
      ["Note", NOTE],
    ])
      await page.getByRole("textbox", { name }).fill(text);
    await page.keyboard.press("Enter");
    await shows(page.getByRole("dialog"), "Manual: consumer narrow on gpt-4o");

    await page.goto(new URL("/why-blocked?client=narrow&nexus=gpt-4o", page.url()).href);
    await button(page, "Unblock consumer narrow on gpt-4o").click();
    await button(page, "Unblock").click();
    await shows(page.getByRole("dialog"), "Lifted.");
    await shows(page.getByRole("main"), "Allowed.");
  });

  test("parked rows are replayed, one or all, and counted once", async () => {
    await dev.publish({ client: "late", aToken: 1 }, { client: "late", aToken: 2 }, { client: "late", aToken: "n/a" });
    await expect.poll(() => dev.list("listParked")).toHaveLength(3);
    const id = await newLicense("late");
    const page = await dev.open("/health", { reason: "unknown-client" });
    await button(page, /^Replay \w{24}$/)
      .first()
      .click();
    await shows(await confirmTwice(page, "Replay"), "no longer parked");
    await button(page, "Done").click();

    await page.getByLabel("Reason").selectOption("");
    await button(page, "Replay all…").click();
    await button(page, "Replay").click();
    await shows(page.getByRole("dialog"), "1 event counted, 0 counted before, 1 still parked.");
    expect((await dev.call("outlook", { params: { id } })).quota.used).toBe("3");
  });

  test("under the read-only policy every action says why it cannot, and nothing changes", async () => {
    const id = await newLicense("read");
    await dev.call("grant", { params: { id }, body: { id: "g", aToken: 5, note: "n" } });
    await dev.call("block", { body: { scope: { license: id, token: "t" }, note: "n" } });
    await dev.publish({ client: "nobody" });
    await expect.poll(async () => (await dev.list("listParked")).length).toBeGreaterThan(0);
    const { address, signInAs } = await signedConsole(dev.forward);
    signInAs("reader");
    const page = await dev.open("/license", { id, view: "grants" }, { address });
    const dialog = page.getByRole("dialog");
    async function isRefused(opener: string, confirm: string, fields = {}) {
      await button(page, opener).click();
      for (const [label, text] of Object.entries(fields)) await dialog.getByLabel(label).fill(text);
      await button(dialog, confirm).click();
      await shows(dialog.getByRole("alert"), /Your access is read-only.*Ask an administrator/);
      await button(dialog, "Cancel").click();
    }

    await isRefused("Grant…", "Grant 1 aToken", { Amount: "1", Note: "n" });
    await page.reload();
    await button(page, "Block…").click();
    await shows(dialog, "Your access was read-only when you last tried");
    await button(dialog, "Cancel").click();
    await isRefused("Revoke g", "Revoke");
    await isRefused("Block…", "Block", { Note: "n" });
    await link(page, "Blocks (1)").click();
    await isRefused("Unblock token t", "Unblock");
    await link(page, "Health").click();
    await isRefused("Replay all…", "Replay");
    expect(await historyOf(id)).toEqual(["block-raised", "grant"]);

    signInAs("admin");
    await button(page, "Replay all…").click();
    await button(dialog, "Replay").click();
    await button(dialog, "Done").click();
    await button(page, "Replay all…").click();
    expect(await dialog.innerText()).not.toContain("read-only");
  });

  test("expired credentials are named, renewed ones work at once, and a stopped console is named too", async () => {
    const { address, signInAs, stop } = await signedConsole(dev.forward);
    signInAs("expired");
    const page = await dev.open("/health", {}, { address });
    await shows(page.getByRole("alert"), /Your AWS credentials have expired.*Sign in again/);
    signInAs("admin");
    await button(page, "Refresh").click();
    await shows(page.getByRole("main"), "Parked rows");
    stop();
    await link(page, "Licenses").click();
    await shows(page.getByRole("alert"), "run quota console again");
  });

  test("a page of another origin cannot drive dev's API, which needs no secret", async () => {
    const id = "target";
    await dev.put({ id, quotas: [CENTURY] });
    const foreign = createServer((_, response) => response.end("Another site"));
    onTestFinished(() => foreign.close().closeAllConnections());
    const page = await dev.blankPage();
    await page.goto(await listen(foreign, 0));
    const url = `${dev.apiUrl()}/v1/licenses/${id}/grants`;
    const body = JSON.stringify({ id: "g", aToken: 5, note: "n" });
    await page.evaluate(({ url, body }) => fetch(url, { method: "POST", mode: "no-cors", body }), { url, body });
    expect(await historyOf(id)).toEqual([]);

    await fetch(url, { method: "POST", body });
    expect(await historyOf(id)).toEqual(["grant"]);
  });
});
