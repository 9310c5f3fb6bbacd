import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { refetchAll } from "../data/queries.ts";
import { wasRestored } from "../scroll.ts";

interface TabLinksProps {
  /** The first tab has no `view`. */
  tabs: readonly { view: string | undefined; title: string }[];
  current: string | undefined;
  addressOf(view: string | undefined): string;
}

export function TabLinks({ tabs, current, addressOf }: TabLinksProps): VNode {
  const nav = useRef<HTMLElement>(null);
  const last = useRef(current);
  useLayoutEffect(() => {
    if (last.current === current) return;
    last.current = current;
    // The new tab is read now, and could contradict a heading that was read earlier.
    refetchAll();
    if (!wasRestored()) nav.current?.scrollIntoView({ block: "nearest" });
  }, [current]);
  return (
    <nav ref={nav} class="tabs" aria-label="Views">
      {tabs.map(({ view, title }) => (
        <a key={view ?? ""} href={addressOf(view)} aria-current={view === current ? "page" : undefined}>
          {title}
        </a>
      ))}
    </nav>
  );
}
