import { type ComponentChildren, createContext, type VNode } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { messageOf } from "../../../base/refusal.ts";
import type { Unreadable } from "../../../contract/lists.ts";
import { describeUnreadable } from "../../../present/left-out.ts";
import { describeIncomplete } from "../../../present/report.ts";
import type { ConsoleProblem } from "../../protocol.ts";
import { ConsoleUnreachable, codeOf, type QueryState, refetchAll } from "../data/queries.ts";
import type { LoadedReport } from "../data/report.ts";
import { Notices } from "./layout.tsx";
import { Text } from "./values.tsx";

interface Advice {
  title: string;
  remedy: string;
}

const ADVICE = new Map<string | undefined, Advice>(
  Object.entries({
    "wrong-secret": {
      title: "This page is locked",
      remedy: "Open the address that quota console printed when it last started. This page then opens by itself.",
    },
    credentials: {
      title: "Your AWS credentials need renewing",
      remedy:
        "Sign in again, as with aws sso login, and try again. If they came from environment variables, start the console anew.",
    },
    "read-only": {
      title: "Your access is read-only",
      remedy: "Nothing has changed. Ask an administrator to do it, or for the administrator's policy.",
    },
    unreachable: {
      title: "The API is out of reach",
      remedy: "Try again. If it has never answered, check the network and the API's address.",
    },
    "not-found": { title: "Not found", remedy: "Check the id, whose letter case matters. It may have been deleted." },
    "grant-conflict": {
      title: "That id is taken",
      remedy: "Look for it among the grants. To make another, give it another id.",
    },
  } satisfies Partial<Record<ConsoleProblem | "not-found" | "grant-conflict", Advice>>),
);

const CONSOLE_UNREACHABLE: Advice = {
  title: "The console did not answer",
  remedy: "If it has stopped, run quota console again, and open the address that it prints.",
};

/** Shows an error and what to do about it. `title` is used only if `ADVICE` has no entry for the error. */
export function Failure(props: { error: unknown; title: string; children?: ComponentChildren }): VNode {
  const advice = props.error instanceof ConsoleUnreachable ? CONSOLE_UNREACHABLE : ADVICE.get(codeOf(props.error));
  return (
    <div class="notice bad failure" role="alert">
      <strong>{advice?.title ?? props.title}</strong>
      <p>
        <Text>{messageOf(props.error)}</Text>
      </p>
      {advice && <p>{advice.remedy}</p>}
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
  return isSlow ? <small>The API is slow to answer. Still trying.</small> : null;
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
