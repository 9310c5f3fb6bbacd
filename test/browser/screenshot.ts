import { launchChromium } from "../support/chromium.ts";
import { quotaDev } from "../support/cli.ts";

// npm run screenshot: makes the README's picture from the demo.

const PICTURE = "docs/console.png";
const VIEW = "/license?id=cobaltine-games";

const dev = await quotaDev({}, "--demo");
try {
  const browser = await launchChromium();
  const page = await browser.newPage({ viewport: { width: 1200, height: 950 }, locale: "en-GB" });
  await page.goto(dev.consoleAddress);
  await page.goto(new URL(VIEW, dev.consoleAddress).href);
  await page.getByRole("table", { name: "Who used most" }).waitFor();
  await page.waitForFunction(() => !document.querySelector(".loading, .busy"));
  await page.screenshot({ path: PICTURE });
  await browser.close();
  console.log(`Wrote ${PICTURE}.`);
} finally {
  await dev.stop();
}
