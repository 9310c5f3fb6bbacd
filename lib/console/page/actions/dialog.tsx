import { type ComponentChildren, createContext, type VNode } from "preact";
import { useContext, useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

const ShowDialog = createContext<(dialog: VNode | undefined) => void>(() => undefined);

/** Holds the open dialog apart from the screen, so that it outlasts the row that its action removes. */
export function DialogHost({ children }: { children: ComponentChildren }): VNode {
  const [dialog, show] = useState<VNode | undefined>(undefined);
  return (
    <ShowDialog.Provider value={show}>
      {children}
      {dialog}
    </ShowDialog.Provider>
  );
}

interface OpenerProps {
  dialog: VNode;
  /** For a button in a row: its words, with what it acts on. */
  label?: string;
  isPrimary?: boolean;
  children: ComponentChildren;
}

export function Opener({ dialog, label, isPrimary = false, children }: OpenerProps): VNode {
  const show = useContext(ShowDialog);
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

interface DialogProps {
  title: string;
  /** Nothing closes it meanwhile, or its outcome would go unseen. */
  isBusy?: boolean;
  children(close: () => void): ComponentChildren;
}

export function Dialog({ title, isBusy = false, children }: DialogProps): VNode {
  const show = useContext(ShowDialog);
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = (): void => dialog.current?.close();

  const onClose = (): void => {
    show(undefined);
    // The browser gives the focus back to the button that opened it, unless the action has removed that.
    if (!document.activeElement?.closest("main")) document.querySelector("main")?.focus({ preventScroll: true });
  };

  // Back and Forward lead away from what it is about.
  useEffect(() => {
    if (isBusy) return undefined;
    addEventListener("popstate", close);
    return () => removeEventListener("popstate", close);
  }, [isBusy]);

  return (
    <dialog
      ref={dialog}
      aria-label={title}
      onClose={onClose}
      // A browser lets a page refuse only the first Escape, and not every browser knows `closedby`.
      closedby={isBusy ? "none" : "closerequest"}
      onCancel={(event) => isBusy && event.preventDefault()}
    >
      <h2>{title}</h2>
      {children(close)}
    </dialog>
  );
}
