import { type ComponentChildren, createContext, type VNode } from "preact";
import { useContext, useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Refusal } from "../../../base/refusal.ts";
import type { ApiClient } from "../../../contract/client.ts";
import { codeOf, isRefusal, openApi } from "../data/connection.ts";
import { MayAct } from "../data/may-act.ts";
import { refetchAll } from "../data/queries.ts";
import { Notice } from "../parts/layout.tsx";
import { Failure, SlowNotice, Warnings } from "../parts/states.tsx";
import { Text } from "../parts/values.tsx";
import { isKnownReadOnly, noteReadOnly } from "./read-only.ts";

const ShowDialog = createContext<(dialog: VNode | undefined) => void>(() => undefined);

/** Renders the open dialog outside the screen. Inside a row, it would vanish when its action removed that row. */
export function DialogHost({ children }: { children: ComponentChildren }): VNode {
  const [dialog, show] = useState<VNode | undefined>(undefined);
  return (
    <ShowDialog.Provider value={show}>
      {children}
      {dialog}
    </ShowDialog.Provider>
  );
}

interface DialogButtonProps {
  dialog: VNode;
  /** The name that a screen reader gives a button in a row, such as "Revoke order-17". */
  label?: string;
  isPrimary?: boolean;
  children: ComponentChildren;
}

export function DialogButton({ dialog, label, isPrimary = false, children }: DialogButtonProps): VNode | null {
  const show = useContext(ShowDialog);
  if (!useContext(MayAct)) return null;
  return (
    <button
      type="button"
      class={isPrimary ? "primary" : undefined}
      aria-label={label}
      aria-haspopup="dialog"
      onClick={() => show(dialog)}
    >
      {children}
    </button>
  );
}

export const closeDialog = (): void => document.querySelector("dialog")?.close();

interface DialogProps {
  title: string;
  /** While this is true the dialog cannot be closed, or the user would miss the outcome of the action. */
  isBusy?: boolean;
  /** When this changes, other buttons come to lie under the user's finger. */
  stage?: unknown;
  children: ComponentChildren;
}

/** For this long a dialog ignores taps, clicks and Enter. They would be the second half of the one that opened it. */
const SETTLING_MS = 600;

export function Dialog({ title, isBusy = false, stage, children }: DialogProps): VNode {
  const show = useContext(ShowDialog);
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);

  const [isSettled, setSettled] = useState(false);
  useLayoutEffect(() => {
    setSettled(false);
    const timer = setTimeout(() => setSettled(true), SETTLING_MS);
    return () => clearTimeout(timer);
  }, [stage]);
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" && event.key !== " ") setSettled(true);
    else if (!isSettled || (event.repeat && event.key === "Enter")) event.preventDefault();
  };

  const onClose = (): void => {
    show(undefined);
    // The browser returns the focus to the button that opened the dialog. If that is gone, the focus would be lost.
    if (!document.activeElement?.closest("main")) document.querySelector("main")?.focus({ preventScroll: true });
  };

  // Without this, the dialog would stay open over another screen after Back or Forward.
  useEffect(() => {
    if (isBusy) return undefined;
    addEventListener("popstate", closeDialog);
    return () => removeEventListener("popstate", closeDialog);
  }, [isBusy]);

  return (
    <dialog
      ref={dialog}
      aria-label={title}
      class={isSettled ? undefined : "settling"}
      onKeyDown={onKeyDown}
      onInput={() => setSettled(true)}
      onClose={onClose}
      // Both are needed: `onCancel` can refuse only the first Escape, and not every browser knows `closedby`.
      closedby={isBusy ? "none" : "closerequest"}
      onCancel={(event) => isBusy && event.preventDefault()}
    >
      <h2>{title}</h2>
      {children}
    </dialog>
  );
}

export interface Outcome {
  sentence: string;
  /** Warnings that the action may have less effect than the user meant. */
  caveats?: string[];
  /** Shown below the sentence. */
  result?: VNode;
}

type Phase = { name: "asking" | "running" } | { name: "failed"; error: unknown } | { name: "done"; outcome: Outcome };

interface ActionProps {
  title: string;
  /** The label of the button that confirms. */
  confirm: string;
  isDangerous?: boolean;
  /** While this is false, the action cannot be confirmed. */
  isReady?: boolean;
  /** Makes the change. It must be safe to repeat, because after a lost reply the user is told to try again. */
  apply(api: ApiClient): Promise<Outcome>;
  /** What to say after a lost reply, if it is not that the change is applied only once. */
  ifUnanswered?: string;
  children: ComponentChildren;
}

const ONLY_ONCE = "It may have been applied. Trying again is safe, and applies it only once.";

/** A dialog that asks for confirmation, applies a change once, and shows the outcome. */
export function Action(props: ActionProps): VNode {
  const { title, confirm, isDangerous = false, isReady = true, ifUnanswered = ONLY_ONCE, apply, children } = props;
  const [phase, setPhase] = useState<Phase>({ name: "asking" });
  // A second click can come before the next render, so state alone would let the change be sent twice.
  const isRunning = useRef(false);

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    if (isRunning.current) return;
    isRunning.current = true;
    setPhase({ name: "running" });
    try {
      setPhase({ name: "done", outcome: await apply(openApi()) });
      noteReadOnly(false);
    } catch (error) {
      isRunning.current = false;
      if (codeOf(error) === "read-only") noteReadOnly(true);
      setPhase({ name: "failed", error });
    }
    refetchAll();
  }

  const isBusy = phase.name === "running";
  return (
    <Dialog title={title} isBusy={isBusy} stage={phase.name === "done"}>
      {phase.name === "done" ? (
        <Done outcome={phase.outcome} />
      ) : (
        <form onSubmit={submit}>
          {phase.name === "asking" && isKnownReadOnly() && (
            <Notice tone="warning">
              Your access was read-only when you last tried. Unless that has changed, this will be refused: ask an
              administrator.
            </Notice>
          )}
          {children}
          {isBusy && <SlowNotice />}
          {phase.name === "failed" && <Failed error={phase.error} ifUnanswered={ifUnanswered} />}
          <footer>
            <button type="button" disabled={isBusy} onClick={closeDialog}>
              Cancel
            </button>
            <button
              type="submit"
              class={isDangerous ? "primary danger" : "primary"}
              disabled={!isReady}
              aria-disabled={isBusy}
            >
              {isBusy ? "Applying…" : confirm}
            </button>
          </footer>
        </form>
      )}
    </Dialog>
  );
}

function Failed({ error, ifUnanswered }: { error: unknown; ifUnanswered: string }): VNode {
  // On a phone a long form would hide it below the screen's edge.
  useEffect(() => {
    document.querySelector("dialog footer")?.scrollIntoView({ block: "nearest" });
  }, []);
  if (isRefusal(error) || error instanceof Refusal) return <Failure error={error} title="That was refused" />;
  return (
    <Failure error={error} title="No answer came">
      <p>{ifUnanswered}</p>
    </Failure>
  );
}

function Done({ outcome: { sentence, caveats = [], result } }: { outcome: Outcome }): VNode {
  const button = useRef<HTMLButtonElement>(null);
  useEffect(() => button.current?.focus(), []);
  return (
    <div>
      <div class={caveats.length > 0 ? "notice plain" : "notice good"} role="status">
        <Text>{sentence}</Text>
      </div>
      {result}
      <Warnings sentences={caveats} />
      <footer>
        <button ref={button} type="button" class="primary" onClick={closeDialog}>
          Done
        </button>
      </footer>
    </div>
  );
}

/** Names what an action applies to, within a sentence. */
export function Target({ name }: { name: string }): VNode {
  return (
    <b>
      <Text>{name}</Text>
    </b>
  );
}
