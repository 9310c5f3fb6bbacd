import type { ComponentChildren, FunctionComponent, VNode } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import { PATHS, useAddress } from "./address.ts";
import { OverdueNotice, Refresh } from "./freshness.tsx";
import { Heading } from "./parts/layout.tsx";
import { Failure } from "./parts/states.tsx";
import { Health } from "./screens/health/health.tsx";
import { License } from "./screens/license/license.tsx";
import { Licenses } from "./screens/licenses.tsx";
import { Reports } from "./screens/reports/reports.tsx";
import { WhyBlocked } from "./screens/why-blocked/why-blocked.tsx";
import { useScrollPosition } from "./scroll.ts";

/** The menu lists each screen that has a title. */
const SCREENS: { href: string; Screen: FunctionComponent; title?: string }[] = [
  { href: PATHS.licenses, Screen: Licenses, title: "Licenses" },
  { href: PATHS.license, Screen: License },
  { href: PATHS.reports, Screen: Reports, title: "Reports" },
  { href: PATHS.why, Screen: WhyBlocked, title: "Why blocked?" },
  { href: PATHS.health, Screen: Health, title: "Health" },
];

export function App(): VNode {
  const { path, query } = useAddress();
  const Screen = SCREENS.find(({ href }) => href === path)?.Screen ?? NoSuchView;
  const section = path === PATHS.license ? PATHS.licenses : path;
  const main = useRef<HTMLElement>(null);
  const place = `${path} ${query.id}`;
  const lastPlace = useRef(place);

  useScrollPosition(place);
  // Without this, a new screen would keep the keyboard focus of the last.
  useEffect(() => {
    if (lastPlace.current === place) return;
    lastPlace.current = place;
    main.current?.focus({ preventScroll: true });
  }, [place]);

  return (
    <>
      <button type="button" class="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <header class="top">
        <div>
          <span class="brand">
            <img src="/icon.svg" alt="" width={22} height={22} />
            <span>Quota</span>
          </span>
          <nav aria-label="Screens">
            {SCREENS.filter(({ title }) => title).map(({ href, title }) => (
              <a key={href} href={href} aria-current={href === section ? "page" : undefined}>
                {title}
              </a>
            ))}
          </nav>
          <Refresh />
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        <OverdueNotice />
        <ErrorBoundary key={place}>
          <Screen />
        </ErrorBoundary>
      </main>
    </>
  );
}

/** Shows an error in place of a screen that throws, so that the menu keeps working. */
function ErrorBoundary({ children }: { children: ComponentChildren }): ComponentChildren {
  const [error]: [unknown, unknown] = useErrorBoundary((thrown) => console.error(thrown));
  if (!error) return children;
  return (
    <Failure error={error} title="This view cannot be shown">
      <p>Reload the page. If that does not help, the command line has the same figures.</p>
    </Failure>
  );
}

function NoSuchView(): VNode {
  return (
    <Heading title="No such view">
      <a href={PATHS.licenses}>Go to the licenses</a>
    </Heading>
  );
}
