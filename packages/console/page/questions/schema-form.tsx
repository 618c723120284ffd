import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { drafts } from "../drafts.js";
import { Control } from "./control.js";
import { readForm } from "./read-form.js";
import { rejectedFields } from "./rejected-fields.js";
import { type Entries, entriesOf, fieldOf, type JsonSchema } from "./schema-fields.js";

const draftOf = drafts<Entries>();

/** The second half of a double click could land on the next question, and answer it unread. */
export const isRepeat = ({ detail: clicks }: MouseEvent) => clicks > 1;

interface Props {
  /** Names the question, whose draft is kept. */
  draftKey: string;
  schema: JsonSchema;
  initial?: unknown;
  /** What the whole value is called. */
  label?: string;
  action?: string;
  /** Why the agent rejected the draft as it is now. What that says of a field shows beside it, until it is changed. */
  rejection?: string;
  disabled?: boolean;
  onSubmit(value: unknown): void;
  /** More buttons. A function gets as much of the value as can be read. */
  children?: ComponentChildren | ((value: unknown) => ComponentChildren);
}

/** A form for a JSON Schema. */
export function SchemaForm({ draftKey, schema, initial, label = "Answer", action = "Send answer", ...rest }: Props) {
  const field = fieldOf(label, schema);
  const draft = draftOf(draftKey, entriesOf(field, "", initial));
  /** How often it was sent with errors. From the first time on, they show as the person types. */
  const [failures, setFailures] = useState(0);
  const [rejected, setRejected] = useState(() => rejectedFields(field, draft.value, rest.rejection));
  const element = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => {
    const first = element.current?.querySelector<HTMLElement>('[aria-invalid="true"]');
    first?.scrollIntoView({ block: "center" });
    (first?.querySelector<HTMLElement>("input, textarea, button") ?? first)?.focus();
  }, [failures]);

  const { value, errors } = readForm(field, draft.value);
  const submit = (event: Event) => {
    event.preventDefault();
    if (errors.size > 0) setFailures(failures + 1);
    else if (!rest.disabled) rest.onSubmit(value);
  };
  const change = (entries: Entries) => {
    draft.value = { ...draft.value, ...entries };
    const isChanged = (path: string) => Object.keys(entries).some((changed) => `${changed}.`.startsWith(`${path}.`));
    setRejected(new Map([...rejected].filter(([path]) => !isChanged(path))));
  };
  const shown = new Map([...rejected, ...(failures ? errors : [])]);
  return (
    <form class="form" aria-label={label} ref={element} onSubmit={submit}>
      <Control field={field} path="" form={{ entries: draft.value, errors: shown, change }} />
      <div class="actions">
        <button
          type="submit"
          class="primary"
          disabled={rest.disabled}
          onClick={(event) => isRepeat(event) && event.preventDefault()}
        >
          {action}
        </button>
        {typeof rest.children === "function" ? rest.children(value) : rest.children}
      </div>
    </form>
  );
}
