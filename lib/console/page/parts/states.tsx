import { type ComponentChildren, createContext, type VNode } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import type { Unreadable } from "../../../contract/lists.ts";
import { describeUnreadable } from "../../../present/left-out.ts";
import { describeIncomplete } from "../../../present/report.ts";
import { adviceFor, connection } from "../data/connection.ts";
import { type QueryState, refetchAll } from "../data/queries.ts";
import type { LoadedReport } from "../data/report.ts";
import { Notices } from "./layout.tsx";
import { Text } from "./values.tsx";

/** Shows an error and what to do about it. `title` is used only if the page's advice has none for the error. */
export function Failure(props: { error: unknown; title: string; children?: ComponentChildren }): VNode {
  const { title = props.title, detail, remedy } = adviceFor(props.error);
  return (
    <div class="notice bad failure" role="alert">
      <strong>{title}</strong>
      <p>
        <Text>{detail}</Text>
      </p>
      {remedy && <p>{remedy}</p>}
      {props.children}
    </div>
  );
}

const SLOW_MS = 5000;

/** Shows a note after five seconds. An unanswered call is retried several times, and the page would seem stuck. */
export function SlowNotice(): VNode | null {
  const [isSlow, setSlow] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setSlow(true), SLOW_MS);
    return () => clearTimeout(timer);
  }, []);
  return isSlow ? <small>{connection.serverName} is slow to answer. Still trying.</small> : null;
}

const IsComplete = createContext(true);

interface LoadedProps<T> {
  state: QueryState<T>;
  /** Names the data in messages, as in "Cannot read the licenses". */
  what: string;
  children(value: T): ComponentChildren;
}

/** Renders as much of an answer as has arrived, with a notice while it is loading or after it has failed. */
export function Loaded<T>({ state: { progress, error }, what, children }: LoadedProps<T>): VNode {
  return (
    <>
      {error && (
        <Failure error={error} title={`Cannot read ${what}`}>
          {progress && (
            <p>What is shown below is {progress.isComplete ? "from an earlier reading" : "not complete"}.</p>
          )}
          <button type="button" onClick={refetchAll}>
            Try again
          </button>
        </Failure>
      )}
      {!error && !progress?.isComplete && (
        <p class={progress ? "loading more" : "loading"} role="status">
          {progress ? `Still reading ${what}. The figures and their order will change.` : `Reading ${what}…`}
          {!progress && <SlowNotice />}
        </p>
      )}
      {progress && <IsComplete.Provider value={progress.isComplete}>{children(progress.value)}</IsComplete.Provider>}
    </>
  );
}

/** Says that there is nothing to show. While pages are still arriving, it says "Nothing so far" instead. */
export function Empty({ children }: { children: ComponentChildren }): VNode {
  return <p class="empty">{useContext(IsComplete) ? children : "Nothing so far."}</p>;
}

const MOST_NOTICES = 3;

export function Warnings({ sentences }: { sentences: string[] }): VNode {
  const more = sentences.length - MOST_NOTICES;
  const shown = more > 1 ? [...sentences.slice(0, MOST_NOTICES), `The same goes for ${more} more.`] : sentences;
  return <Notices tone="warning" sentences={shown} />;
}

export function LeftOutNotices({ unreadable = [] }: { unreadable: Unreadable[] | undefined }): VNode {
  return <Warnings sentences={unreadable.map(describeUnreadable)} />;
}

/** Warns of data that a report lacks. With `only`, it leaves out the warnings about other meters. */
export function ReportNotices({ report: { reader }, only }: { report: LoadedReport; only?: string }): VNode {
  const incomplete = reader.incomplete.filter(({ meter = only }) => only === undefined || meter === only);
  return (
    <>
      <LeftOutNotices unreadable={reader.leftOut.unreadable} />
      <Warnings
        sentences={[...incomplete, ...(reader.withoutCalls ? [reader.withoutCalls] : [])].map(describeIncomplete)}
      />
    </>
  );
}
