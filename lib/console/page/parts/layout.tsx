import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";
import { printable } from "../../../present/printable.ts";
import { Text, type Tone } from "./values.tsx";

interface Titled {
  title: string;
  /** Buttons and filters, beside the title. */
  tools?: ComponentChildren;
  children?: ComponentChildren;
}

export const PAGE_TITLE = document.title;

/** A screen's heading. It also sets the title of the browser's tab. */
export function Heading({ title, tools, children }: Titled): VNode {
  useEffect(() => {
    document.title = `${printable(title)} · ${PAGE_TITLE}`;
  }, [title]);
  return (
    <div class="heading">
      <div>
        <h1>
          <Text>{title}</Text>
        </h1>
        <div class="lead">{children}</div>
      </div>
      {tools && <div class="tools">{tools}</div>}
    </div>
  );
}

export function Panel({ title, hint, tools, children }: Titled & { hint?: ComponentChildren }): VNode {
  return (
    <section class="panel" aria-label={title}>
      <header>
        <div>
          <h2>{title}</h2>
          {hint && <p class="hint">{hint}</p>}
        </div>
        {tools && <div class="tools">{tools}</div>}
      </header>
      {children}
    </section>
  );
}

interface FigureProps {
  label: string;
  tone?: Tone;
  note?: ComponentChildren;
  children: ComponentChildren;
}

export function Figure({ label, tone = "plain", note, children }: FigureProps): VNode {
  return (
    <div class={`figure ${tone}`}>
      <span class="label">{label}</span>
      <strong>{children}</strong>
      {note && <div class="hint">{note}</div>}
    </div>
  );
}

export function Notice({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return <div class={`notice ${tone}`}>{children}</div>;
}

/** One notice for each sentence. */
export function Notices({ tone, sentences }: { tone: Tone; sentences: string[] }): VNode {
  return (
    <>
      {sentences.map((sentence) => (
        <Notice key={sentence} tone={tone}>
          <Text>{sentence}</Text>
        </Notice>
      ))}
    </>
  );
}
