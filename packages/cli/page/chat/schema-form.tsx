import { useId, useMemo, useState } from "preact/hooks";
import { json } from "../format.js";
import { send } from "../state/store.js";
import type { Task } from "../state/task.js";
import { type Field, formFor } from "./schema-fields.js";

const shown = (value: unknown) =>
  value === true ? "Yes" : value === false ? "No" : typeof value === "string" ? value : json(value);

/** The second half of a double click could land on the next question's form, and send it unread. */
function ignoreRepeat(event: MouseEvent): void {
  if (event.detail > 1) event.preventDefault();
}

function Control({ field, name }: { field: Field; name: string }) {
  const id = useId();
  const { kind, label, description, required, options, initial, limits } = field;
  const title = (
    <>
      {label} {!required && <small>optional</small>}
    </>
  );
  const help = description && <p class="hint">{description}</p>;
  if (kind === "choice" || kind === "choices") {
    return (
      <fieldset class="field">
        <legend>{title}</legend>
        <div class="options">
          {options.map((option, index) => (
            <label key={index}>
              <input
                type={kind === "choice" ? "radio" : "checkbox"}
                name={name}
                value={index}
                required={required && kind === "choice"}
                defaultChecked={[initial].flat().includes(option)}
              />
              {shown(option)}
            </label>
          ))}
        </div>
        {help}
      </fieldset>
    );
  }
  const common = {
    id,
    name,
    required,
    defaultValue: initial === undefined ? "" : kind === "json" ? json(initial) : shown(initial),
  };
  return (
    <div class="field">
      <label for={id}>{title}</label>
      {kind === "json" && <textarea {...common} rows={3} placeholder="JSON" spellcheck={false} />}
      {kind === "number" && <input {...common} {...limits} type="number" />}
      {kind === "text" && <input {...common} {...limits} type="text" />}
      {help}
    </div>
  );
}

/** A form for the JSON Schema of a task's question. */
export function SchemaForm({ task, schema }: { task: Task; schema: Record<string, unknown> }) {
  const earlier = task.answered?.questionId === task.question?.id ? task.answered?.value : undefined;
  const { fields, read } = useMemo(() => formFor(schema, earlier), [schema, earlier]);
  const [problem, setProblem] = useState("");
  const submit = (event: Event & { currentTarget: HTMLFormElement }) => {
    event.preventDefault();
    try {
      send({ resume: read(new FormData(event.currentTarget)) }, task);
      document.getElementById("message")?.focus();
    } catch (error) {
      setProblem(error instanceof Error ? error.message : String(error));
    }
  };
  return (
    <form class="question" aria-label="Your answer" onSubmit={submit}>
      {fields.map((field, index) => (
        <Control key={field.name} field={field} name={`${index}`} />
      ))}
      {problem && (
        <p class="problem" role="alert">
          {problem}
        </p>
      )}
      <div class="actions">
        <button type="submit" class="primary" onClick={ignoreRepeat}>
          Send answer
        </button>
      </div>
    </form>
  );
}
