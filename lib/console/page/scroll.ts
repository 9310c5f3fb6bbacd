import { useLayoutEffect } from "preact/hooks";
import { useLocation } from "preact-iso/router";

// A view is short until its data arrives, so the browser alone would lose the scroll position on Back, and at each
// change of a filter. The page is therefore kept tall enough for the position that it should have.

const positions = new Map<string, number>();
let restoredAddress: string | undefined;

function makeRoomFor(position: number): void {
  document.body.style.minHeight = `${position + document.documentElement.clientHeight}px`;
}

function moveTo(position: number): void {
  makeRoomFor(position);
  scrollTo(0, position);
}

function remember(): void {
  const { scrollHeight, clientHeight } = document.documentElement;
  // A phone can be pulled past the page's end, which would make the page taller each time.
  const position = Math.min(scrollY, scrollHeight - clientHeight);
  positions.set(location.href, position);
  makeRoomFor(position);
}

export function watchScrolling(): void {
  history.scrollRestoration = "manual";
  addEventListener("scroll", remember);
  addEventListener("popstate", () => {
    restoredAddress = location.href;
    moveTo(positions.get(location.href) ?? 0);
  });
}

/** Whether Back or Forward has led to this view. */
export function wasRestored(): boolean {
  return restoredAddress === location.href;
}

/** Starts each new `place` at the top, unless Back or Forward has led to it. */
export function useScrollPosition(place: string): void {
  const { url } = useLocation();
  useLayoutEffect(() => (wasRestored() ? undefined : moveTo(0)), [place]);
  useLayoutEffect(() => {
    if (!wasRestored()) restoredAddress = undefined;
    remember();
  }, [url]);
}
