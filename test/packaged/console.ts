import assert from "node:assert";
import { launchChromium } from "../support/chromium.ts";
import { quotaConsole, quotaDev } from "../support/cli.ts";

// Opens the console of the package that is installed in the working folder.

process.chdir("node_modules/quota-from-queue");
const cleanUps = [];
try {
  const dev = await quotaDev({}, "--catalog", "docs/examples/catalog.yaml");
  cleanUps.push(dev.stop);
  const served = await quotaConsole({ QUOTA_URL: dev.url });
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
