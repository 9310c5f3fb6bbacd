import { useIsFetching } from "@tanstack/preact-query";
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { MINUTE_MS, SECOND_MS } from "../../base/time.ts";
import { connection } from "./data/connection.ts";
import { queryClient, readings, refetchAll } from "./data/queries.ts";
import { Notice } from "./parts/layout.tsx";

// All that is on the page is read again together. If each part kept its own time, a heading could contradict a table.

const EVERY_MS = 15_000;
/** The page waits this many times as long as it took to read, so that a heavy view does not keep the API busy. */
const REST_FACTOR = 10;
const SLOW_MS = 10_000;

function isDue(): boolean {
  const all = readings();
  const rest = Math.max(EVERY_MS, ...all.map(({ tookMs }) => tookMs * REST_FACTOR));
  // A refresh would start a long list that is still being read all over again.
  return queryClient.isFetching() === 0 && all.some(({ triedAt }) => Date.now() - triedAt > rest);
}

export function keepFresh(): void {
  setInterval(() => !document.hidden && isDue() && refetchAll(), SECOND_MS);
}

/** The age of the oldest figures on the page, such as "5 s", and whether newer ones have long been awaited. */
function useAge(): { age: string | undefined; isOverdue: boolean } {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), SECOND_MS);
    return () => clearInterval(timer);
  }, []);
  const all = readings();
  if (all.length === 0) return { age: undefined, isOverdue: false };
  const ms = Math.max(0, ...all.map(({ readAt }) => Date.now() - readAt));
  return {
    age: ms < MINUTE_MS ? `${Math.floor(ms / SECOND_MS)} s` : `${Math.floor(ms / MINUTE_MS)} min`,
    isOverdue: all.some(({ isBusy, triedAt }) => isBusy && Date.now() - triedAt > SLOW_MS),
  };
}

export function Refresh(): VNode {
  const isBusy = useIsFetching() > 0;
  const { age, isOverdue } = useAge();
  return (
    <div class="freshness">
      {age && (
        <span class={isOverdue ? "caution" : "hint"}>
          <span>Read </span>
          {age}
          <span> ago</span>
        </span>
      )}
      <button
        type="button"
        class={isBusy ? "refresh busy" : "refresh"}
        title="Refresh"
        aria-label="Refresh"
        onClick={refetchAll}
      >
        <svg viewBox="0 0 16 16" aria-hidden="true">
          <path d="M13.5 8a5.5 5.5 0 1 1-1.7-4M12.5 1.5v3h-3" />
        </svg>
      </button>
    </div>
  );
}

export function OverdueNotice(): VNode | null {
  const { age, isOverdue } = useAge();
  return isOverdue ? (
    <Notice tone="warning">
      These figures were read {age} ago. {connection.serverName} is slow to answer.
    </Notice>
  ) : null;
}
