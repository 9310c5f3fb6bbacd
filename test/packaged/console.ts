import assert from "node:assert";
import { launchChromium } from "../support/chromium.ts";
import { startCommand } from "../support/long-running.ts";

// Opens the console of the package that is installed in the working folder.

const MAIN = "node_modules/quota-from-queue/dist/lib/cli/main.js";
const CATALOG = "node_modules/quota-from-queue/docs/examples/catalog.yaml";

const cleanUps = [];
try {
  const dev = await startCommand(MAIN, ["dev", "--catalog", CATALOG]);
  cleanUps.push(dev.stop);
  const served = await startCommand(MAIN, ["console", "--url", dev.url]);
  cleanUps.push(served.stop);
  const browser = await launchChromium();
  cleanUps.push(() => browser.close());
  const page = await browser.newPage({ locale: "en-GB" });
  const errors = [];
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  await page.goto(served.url);
  await page.getByRole("table", { name: "Licenses" }).getByRole("link").first().click();
  await page.getByRole("region", { name: "Balance" }).waitFor();
  assert.deepEqual(errors, []);
} finally {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
}
