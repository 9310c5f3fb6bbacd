import type { ComponentChildren, InputHTMLAttributes, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { type Choices, useAddress } from "../address.ts";

interface Chooser<T extends string> {
  label: string;
  choices: readonly (readonly [T, string])[];
  value: T | undefined;
  onChoose(value: NoInfer<T>): void;
}

export function Segments<T extends string>({ label, choices, value, onChoose }: Chooser<T>): VNode {
  return (
    <fieldset class="segments" aria-label={label}>
      {choices.map(([each, title]) => (
        <button key={each} type="button" aria-pressed={each === value} onClick={() => onChoose(each)}>
          {title}
        </button>
      ))}
    </fieldset>
  );
}

export function Select<T extends string>({ label, choices, value, onChoose }: Chooser<T>): VNode {
  const choose = (index: number): void => {
    const choice = choices[index];
    if (choice) onChoose(choice[0]);
  };
  return (
    <select aria-label={label} value={value} onChange={({ currentTarget }) => choose(currentTarget.selectedIndex)}>
      {choices.map(([each, title]) => (
        <option key={each} value={each}>
          {title}
        </option>
      ))}
    </select>
  );
}

/** Keeps its text in the address, as `search`. */
export function Search({ label }: { label: string }): VNode {
  const { query, change } = useAddress();
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      spellcheck={false}
      value={query.search ?? ""}
      onInput={({ currentTarget }) => change({ search: currentTarget.value })}
    />
  );
}

interface Bound {
  value: string;
  onValue(value: string): void;
}

type LazyInputProps = Bound &
  Pick<InputHTMLAttributes, "required" | "placeholder" | "min" | "max" | "aria-label"> &
  ({ type: "search" } | { type: "date" });

/** Tells its value only once that is entered and valid. What is half typed stays, however often the view is drawn. */
export function LazyInput({ value, onValue, ...attributes }: LazyInputProps): VNode {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (input.current && input.current.value !== value) input.current.value = value;
  }, [value]);
  return (
    <input
      {...attributes}
      ref={input}
      spellcheck={false}
      onChange={({ currentTarget }) => currentTarget.validity.valid && onValue(currentTarget.value)}
      onInput={({ currentTarget }) => currentTarget.value === "" && currentTarget.validity.valid && onValue("")}
    />
  );
}

type FieldProps = Bound &
  Pick<InputHTMLAttributes, "required" | "placeholder" | "inputMode" | "autofocus"> & {
    label: string;
    /** Absent for text. */
    type?: "date" | "datetime-local";
    hint?: ComponentChildren;
    /** An id is taken as it is typed, so a space that was pasted with it makes it another. */
    isId?: boolean;
  };

export function Field({ label, hint, isId = false, onValue, type, ...input }: FieldProps): VNode {
  const id = useId();
  const attributes = {
    ...input,
    id,
    autocomplete: "off",
    spellcheck: false,
    // A note of spaces says nothing.
    pattern: input.required && !isId ? String.raw`.*\S.*` : undefined,
    "aria-describedby": hint ? `${id}-hint` : undefined,
  };
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <input
        {...attributes}
        {...(type ? { type } : { type: "text" as const })}
        onInput={({ currentTarget }) => onValue(currentTarget.value)}
      />
      {isId && input.value !== input.value.trim() && (
        <span class="caution" role="status">
          A space at its start or end makes it another id.
        </span>
      )}
      {hint && (
        <span class="hint" id={`${id}-hint`}>
          {hint}
        </span>
      )}
    </div>
  );
}

type Form<K extends string> = [
  values: Record<K, string>,
  bind: (name: K) => Bound,
  reset: (values: Record<K, string>) => void,
];

/** A form's texts, and for each name what ties a `Field` to it. */
export function useFields<K extends string>(initial: Record<K, string>): Form<K> {
  const [values, setValues] = useState(initial);
  const bind = (name: K): Bound => ({
    value: values[name],
    onValue: (value) => setValues((others) => ({ ...others, [name]: value })),
  });
  return [values, bind, setValues];
}

export function Tabs<T extends string>(props: { choices: Choices<T>; value: T; addressOf(value: T): string }): VNode {
  return (
    <nav class="tabs" aria-label="Views">
      {props.choices.map(([each, title]) => (
        <a key={each} href={props.addressOf(each)} aria-current={each === props.value ? "page" : undefined}>
          {title}
        </a>
      ))}
    </nav>
  );
}

/** A file of part of a list would pass for the whole, so it waits for `download`. */
export function CsvButton({ download }: { download: (() => Promise<void>) | undefined }): VNode {
  const [isSaving, setSaving] = useState(false);
  const save = (): void => {
    if (isSaving) return;
    setSaving(true);
    void download?.().finally(() => setSaving(false));
  };
  return (
    <button type="button" disabled={!download} onClick={save}>
      {isSaving ? "Saving…" : "Download CSV"}
    </button>
  );
}
