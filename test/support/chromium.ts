import { findProgram } from "./proxies.ts";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

export const HOW_TO_GET_CHROMIUM =
  "Install it (apt install chromium), or set CHROMIUM to the path of a Chromium or Chrome.";

/** The one that CHROMIUM names, or else the first on the PATH. */
export function findChromium(): string | undefined {
  return process.env.CHROMIUM || NAMES.map(findProgram).find(Boolean);
}

/** Headless, and with none of its own traffic to other hosts. */
export async function launchChromium() {
  const executablePath = findChromium();
  if (!executablePath) throw new Error(`There is no Chromium. ${HOW_TO_GET_CHROMIUM}`);
  const { chromium } = await import("playwright-core");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
