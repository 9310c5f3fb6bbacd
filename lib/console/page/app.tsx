import type { ComponentChildren, FunctionComponent, VNode } from "preact";
import type { RefusalCode } from "../../base/refusal.ts";
import { PATHS, useAddress } from "./address.ts";
import type { Advice } from "./data/connection.ts";
import { Frame } from "./frame.tsx";
import { Heading } from "./parts/layout.tsx";
import { Health } from "./screens/health/health.tsx";
import { License } from "./screens/license/license.tsx";
import { Licenses } from "./screens/licenses.tsx";
import { Reports } from "./screens/reports/reports.tsx";
import { WhyBlocked } from "./screens/why-blocked/why-blocked.tsx";

/** The menu lists each screen that has a title. */
const SCREENS: { href: string; Screen: FunctionComponent; title?: string }[] = [
  { href: PATHS.licenses, Screen: Licenses, title: "Licenses" },
  { href: PATHS.license, Screen: License },
  { href: PATHS.reports, Screen: Reports, title: "Reports" },
  { href: PATHS.why, Screen: WhyBlocked, title: "Why blocked?" },
  { href: PATHS.health, Screen: Health, title: "Health" },
];

/** The advice that holds however the console is reached. */
export const CONSOLE_ADVICE: Partial<Record<RefusalCode, Advice>> = {
  "not-found": { title: "Not found", remedy: "Check the id, whose letter case matters. It may have been deleted." },
  "grant-conflict": {
    title: "That id is taken",
    remedy: "Look for it among the grants. To make another, give it another id.",
  },
};

/** The console's screens. `account` goes in the top bar. */
export function App({ account }: { account?: ComponentChildren }): VNode {
  const { path, query } = useAddress();
  const Screen = SCREENS.find(({ href }) => href === path)?.Screen ?? NoSuchView;
  const section = path === PATHS.license ? PATHS.licenses : path;
  const menu = SCREENS.filter(({ title }) => title).map(({ href, title }) => (
    <a key={href} href={href} aria-current={href === section ? "page" : undefined}>
      {title}
    </a>
  ));
  return (
    <Frame place={`${path} ${query.id}`} menu={menu} account={account}>
      <Screen />
    </Frame>
  );
}

function NoSuchView(): VNode {
  return (
    <Heading title="No such view">
      <a href={PATHS.licenses}>Go to the licenses</a>
    </Heading>
  );
}
