import type { ComponentChildren, InputHTMLAttributes, VNode } from "preact";
import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAddress } from "../address.ts";

interface ChoiceProps<T extends string> {
  label: string;
  choices: readonly (readonly [T, string])[];
  value: T | undefined;
  onChoose(value: NoInfer<T>): void;
}

export function Segments<T extends string>({ label, choices, value, onChoose }: ChoiceProps<T>): VNode {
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

export function Select<T extends string>({ label, choices, value, onChoose }: ChoiceProps<T>): VNode {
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

/** A search box that keeps its text in the address's `search` parameter. */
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

const TYPING_PAUSE_MS = 300;

/** The text of the search box, once typing has paused. It is for a search that takes a request. */
export function useFinishedSearch(): string | undefined {
  const typed = useAddress().query.search?.trim() || undefined;
  const [finished, setFinished] = useState(typed);
  useEffect(() => {
    const timer = setTimeout(() => setFinished(typed), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return finished;
}

interface ValueProps {
  value: string;
  onValue(value: string): void;
}

type UncontrolledInputProps = ValueProps &
  Pick<InputHTMLAttributes, "required" | "placeholder" | "min" | "max" | "aria-label"> &
  ({ type: "search" } | { type: "date" });

/**
 * An input that calls `onValue` only for a finished, valid value. It is uncontrolled, so that a render cannot wipe what
 * is half typed. What is left unfinished is wiped when the focus leaves, or it would pass for the value in force.
 */
export function UncontrolledInput({ value, onValue, ...attributes }: UncontrolledInputProps): VNode {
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
      onBlur={({ currentTarget }) => currentTarget.validity.valid || Object.assign(currentTarget, { value })}
      onInput={({ currentTarget }) => currentTarget.value === "" && currentTarget.validity.valid && onValue("")}
    />
  );
}

/** A box that limits a view by one of the address's parameters, when Enter is pressed or the focus leaves. */
export function Filter({ name, label, example }: { name: string; label: string; example?: string }): VNode {
  const { query, change } = useAddress();
  return (
    <div class="filter">
      <span aria-hidden="true">{label}</span>
      <UncontrolledInput
        type="search"
        aria-label={label}
        placeholder={example ?? "Any"}
        value={query[name] ?? ""}
        onValue={(value) => change({ [name]: value })}
      />
    </div>
  );
}

type FieldProps = ValueProps &
  Pick<InputHTMLAttributes, "required" | "placeholder" | "autofocus"> & {
    label: string;
    /** The default is a text field. */
    type?: "date" | "datetime-local";
    hint?: ComponentChildren;
    /** Warns of a space at either end. Ids are not trimmed, so a pasted space would name a different id. */
    isId?: boolean;
  };

export function Field({ label, hint, isId = false, onValue, type, ...input }: FieldProps): VNode {
  const id = useId();
  const attributes = {
    ...input,
    id,
    autocomplete: "off",
    spellcheck: false,
    // `required` alone would accept a value that is only spaces.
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
  bind: (name: K) => ValueProps,
  reset: (values: Record<K, string>) => void,
];

/** Holds a form's values. `bind(name)` gives the props that connect a `Field` to one of them. */
export function useFields<K extends string>(initial: Record<K, string>): Form<K> {
  const [values, setValues] = useState(initial);
  const bind = (name: K): ValueProps => ({
    value: values[name],
    onValue: (value) => setValues((others) => ({ ...others, [name]: value })),
  });
  return [values, bind, setValues];
}
