import type { ComponentChildren, VNode } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import { FOLDER } from "./address.ts";
import { OverdueNotice, Refresh } from "./freshness.tsx";
import { PAGE_TITLE } from "./parts/layout.tsx";
import { Failure } from "./parts/states.tsx";
import { useScrollPosition } from "./scroll.ts";

interface FrameProps {
  /** Names the screen. When it changes, the page starts at its top. */
  place: string;
  menu?: ComponentChildren;
  account?: ComponentChildren;
  children: ComponentChildren;
}

/** The top bar, and the room for a screen below it. */
export function Frame({ place, menu, account, children }: FrameProps): VNode {
  const main = useRef<HTMLElement>(null);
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
            <img src={`${FOLDER}icon.svg`} alt="" width={22} height={22} />
            <span>{PAGE_TITLE}</span>
          </span>
          {menu && <nav aria-label="Screens">{menu}</nav>}
          <Refresh />
          {account && <div class="account">{account}</div>}
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        <OverdueNotice />
        <ErrorBoundary key={place}>{children}</ErrorBoundary>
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
      <p>Reload the page.</p>
    </Failure>
  );
}
