import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { ApiClient } from "../../../contract/client.ts";
import { isKnownReadOnly, noteReadOnly } from "../data/access.ts";
import { codeOf, isRefusal, openApi } from "../data/api.ts";
import { readAgain } from "../data/reading.ts";
import { Notice, Notices } from "../parts/layout.tsx";
import { Failure, IfSlow } from "../parts/states.tsx";
import { Text } from "../parts/values.tsx";
import { Dialog } from "./dialog.tsx";

export interface Outcome {
  sentence: string;
  /** Why it may do less than was meant. */
  caveat?: string | undefined;
}

type Stage = { name: "asking" | "running" } | { name: "failed"; error: unknown } | { name: "done"; outcome: Outcome };

interface ActionProps {
  title: string;
  /** The words of the button that confirms. */
  confirm: string;
  isHarsh?: boolean;
  /** It must be safe to repeat: after a lost reply, the user is told to try again. */
  apply(api: ApiClient): Promise<Outcome>;
  children: ComponentChildren;
}

/** Asks, applies once, and says what came of it. */
export function Action({ title, confirm, isHarsh = false, apply, children }: ActionProps): VNode {
  const [stage, setStage] = useState<Stage>({ name: "asking" });
  // A second click can come before the first is drawn.
  const isRunning = useRef(false);

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    if (isRunning.current) return;
    isRunning.current = true;
    setStage({ name: "running" });
    try {
      setStage({ name: "done", outcome: await apply(openApi()) });
      noteReadOnly(false);
      readAgain();
    } catch (error) {
      isRunning.current = false;
      if (codeOf(error) === "read-only") noteReadOnly(true);
      setStage({ name: "failed", error });
      if (!isRefusal(error)) readAgain();
    }
  }

  const isBusy = stage.name === "running";
  return (
    <Dialog title={title} isBusy={isBusy}>
      {(close) =>
        stage.name === "done" ? (
          <Done outcome={stage.outcome} close={close} />
        ) : (
          <form onSubmit={submit}>
            {stage.name === "asking" && isKnownReadOnly() && (
              <Notice tone="warning">
                Your access was read-only when you last tried. Unless that has changed, this will be refused: ask an
                administrator.
              </Notice>
            )}
            {children}
            {isBusy && <IfSlow />}
            {stage.name === "failed" && <Failed error={stage.error} />}
            <footer>
              <button type="button" disabled={isBusy} onClick={close}>
                Cancel
              </button>
              <button type="submit" class={isHarsh ? "primary harsh" : "primary"} aria-disabled={isBusy}>
                {isBusy ? "Applying…" : confirm}
              </button>
            </footer>
          </form>
        )
      }
    </Dialog>
  );
}

function Failed({ error }: { error: unknown }): VNode {
  if (isRefusal(error)) return <Failure error={error} title="That was refused" />;
  return (
    <Failure error={error} title="No answer came">
      <p>It may have been applied. Trying again is safe, and applies it only once.</p>
    </Failure>
  );
}

function Done({ outcome: { sentence, caveat }, close }: { outcome: Outcome; close(): void }): VNode {
  const button = useRef<HTMLButtonElement>(null);
  useEffect(() => button.current?.focus(), []);
  return (
    <div>
      <div class={caveat ? "notice plain" : "notice good"} role="status">
        <Text>{sentence}</Text>
      </div>
      <Notices tone="warning" sentences={caveat ? [caveat] : []} />
      <footer>
        <button ref={button} type="button" class="primary" onClick={close}>
          Done
        </button>
      </footer>
    </div>
  );
}
