import { describe, expect, test } from "vitest";
import { button, lacksChromium, loseNextReply, PHONE, session, shows, textOf } from "./session.ts";

describe.skipIf(lacksChromium)("the console's guards against harm", () => {
  const dev = session();
  const block = (scope, note, until?) => dev.call("block", { body: { scope, note, until } });
  const blocksOf = (license) => dev.list("listBlocksWithNotes", { license });

  async function submit(page, opener: string, fields: Record<string, string>) {
    await button(page, opener).click();
    for (const [label, text] of Object.entries(fields)) await page.getByRole("dialog").getByLabel(label).fill(text);
    await page.getByRole("dialog").locator("[type=submit]").click();
    return page.getByRole("dialog");
  }

  test.each([
    ["Revoke", "grants", "Revoke g"],
    ["Unblock", "blocks", "Unblock token t"],
  ])("a second tap or Enter does not confirm %s", async (confirm, view, opener) => {
    const id = await dev.license(`twice-${view}`, { aToken: 10 });
    await dev.call("grant", { params: { id }, body: { id: "g", aToken: 5, note: "n" } });
    await block({ license: id, token: "t" }, "n");
    const page = await dev.open("/license", { id, view }, PHONE);
    const changes = [];
    page.on("request", (request) => request.method() === "DELETE" && changes.push(request.url()));
    await button(page, opener).waitFor();
    // The clock stands still, so that the second tap is as quick on a slow machine.
    await page.clock.install();
    await page.clock.pauseAt(Date.now() + 1000);
    await button(page, opener).tap();
    const { x, y, width, height } = await button(page, confirm).boundingBox();
    await page.touchscreen.tap(x + width / 2, y + height / 2);
    await button(page, confirm).press("Enter");
    await page.clock.resume();
    await button(page, "Cancel").tap({ timeout: 5000 });
    expect(changes).toEqual([]);
  });

  test("a block with an end replaces one with none only when that is asked for", async () => {
    const id = await dev.license("leaked");
    await dev.count({ client: id, tokenId: "t" });
    await block({ license: id, token: "t" }, "The key is public");
    const page = await dev.open("/license", { id, top: "token" });
    const dialog = await submit(page, "Block token t", { Note: "Pause", Until: "2099-01-01T00:00" });
    await shows(dialog.getByRole("alert"), /with no end.*The key is public/);
    expect(await blocksOf(id)).toMatchObject([{ note: "The key is public", until: null }]);

    await dialog.getByRole("checkbox").check();
    await button(dialog, "Block").click();
    await button(dialog, "Done").waitFor();
    expect(await blocksOf(id)).toMatchObject([{ note: "Pause", until: "2099-01-01T00:00:00.000Z" }]);
  });

  test("an unblock from a stale page leaves a colleague's newer block", async () => {
    const id = await dev.license("stale");
    await block({ license: id }, "Unpaid");
    const page = await dev.open("/license", { id, view: "blocks" });
    await button(page, `Unblock license ${id}`).click();
    await block({ license: id }, "Fraud");
    await button(page, "Unblock").click();
    await shows(page.getByRole("dialog"), /has changed.*Fraud/);
    expect(await blocksOf(id)).toMatchObject([{ note: "Fraud" }]);
  });

  const STANDS = "Another block stands. Quota exceeded: license";

  test.each([
    ["an unblock", { view: "blocks" }, "Unblock token held", {}, STANDS],
    ["a block with an end", { top: "token" }, "Block token t", { Note: "n", Until: "2099-01-01T00:00" }, STANDS],
    ["a grant that is too small", {}, "Grant…", { Amount: "5", Note: "n" }, STANDS],
  ])("%s names the block that still stands", async (name, query, opener, fields, words) => {
    const id = await dev.license(name, { aToken: 10 });
    await dev.count({ client: id, tokenId: "t", aToken: 100 });
    await block({ license: id, token: "held" }, "n");
    const dialog = await submit(await dev.open("/license", { id, ...query }), opener, fields);
    await shows(dialog, words);
    expect(await textOf(dialog)).not.toMatch(/accepted again at|Lifted/);
  });

  test("an amount may be typed as the page prints it, and one with two meanings is refused", async () => {
    const id = await dev.license("typed", { aToken: 10 });
    const page = await dev.open("/license", { id }, { locale: "de-DE" });
    for (const Amount of ["1,000,000", "1 000 000", "1M"]) {
      await shows(await submit(page, "Grant…", { Amount, Note: "n" }), "Granted 1,000,000 aToken");
      await button(page, "Done").click();
    }
    expect((await dev.list("listGrants", { id })).map(({ aToken }) => aToken)).toEqual(Array(3).fill("1000000"));
  });

  test("500.000 in a German browser grants nothing", async () => {
    const id = await dev.license("german", { aToken: 10 });
    const page = await dev.open("/license", { id }, { locale: "de-DE" });
    await shows(await submit(page, "Grant…", { Amount: "500.000", Note: "n" }), "could mean 500 or 500000");
    expect(await dev.list("listGrants", { id })).toEqual([]);
  });

  test("after a grant's reply is lost, another grant can be made, with a warning", async () => {
    const id = await dev.license("lost", { aToken: 10 });
    const page = await dev.open("/license", { id });
    await loseNextReply(page);
    await shows(await submit(page, "Grant…", { Amount: "5", Note: "First" }), "It may have been applied");
    await button(page, "Cancel").click();
    await page.reload();
    await button(page, "Grant…").click();
    const warning = await textOf(page.getByRole("dialog"));
    await button(page, "Cancel").click();
    await shows(await submit(page, "Grant…", { Amount: "7", Note: "Second" }), "Granted 7 aToken");
    expect(warning).toContain("Your grant of 5 aToken got no answer");
    expect(await dev.list("listGrants", { id })).toHaveLength(2);
  });
});
