import { useId } from "preact/hooks";
import { json, visible } from "../format.js";
import { Icon } from "../icon.js";
import { type Entries, entriesOf, type Field, isOptional } from "./schema-fields.js";

export interface FormState {
  entries: Entries;
  errors: Map<string, string>;
  change(entries: Entries): void;
}

interface Props<Kind = Field["kind"]> {
  field: Field & { kind: Kind };
  path: string;
  form: FormState;
}

const shown = (value: unknown) =>
  value === true ? "Yes" : value === false ? "No" : typeof value === "string" ? visible(value) : json(value);

function Options({ field, path, form }: Props<"choice" | "choices">) {
  const name = useId();
  const chosen = form.entries[path] ?? [];
  const single = field.kind === "choice";
  const keys = Object.keys(field.options);
  const toggle = (key: string) => keys.filter((each) => (each === key) !== (!single && chosen.includes(each)));
  return (
    <div class="options">
      {keys.map((key) => (
        <label key={key}>
          <input
            type={single ? "radio" : "checkbox"}
            name={name}
            checked={chosen.includes(key)}
            onChange={() => form.change({ [path]: toggle(key) })}
          />
          {shown(field.options[Number(key)])}
        </label>
      ))}
      {single && isOptional(field) && (
        <label>
          <input type="radio" name={name} checked={chosen.length === 0} onChange={() => form.change({ [path]: [] })} />
          Not set
        </label>
      )}
    </div>
  );
}

function Items({ field, path, form }: Props<"list">) {
  const keys = form.entries[path] ?? [];
  const add = () => {
    const key = `${Number(keys.at(-1) ?? -1) + 1}`;
    form.change({ [path]: [...keys, key], ...entriesOf(field.item, `${path}.${key}`) });
  };
  return (
    <>
      {keys.map((key, index) => (
        <div key={key} class="item">
          <Control
            field={{ ...field.item, label: `${field.label} ${index + 1}` }}
            path={`${path}.${key}`}
            form={form}
          />
          <button
            type="button"
            class="quiet"
            aria-label={`Remove ${field.label} ${index + 1}`}
            onClick={() => form.change({ [path]: keys.filter((each) => each !== key) })}
          >
            <Icon name="cross" />
          </button>
        </div>
      ))}
      <button type="button" class="link" onClick={add}>
        <Icon name="plus" /> Add to {field.label}
      </button>
    </>
  );
}

function Parts({ field, path, form }: Props<"group">) {
  const included = Boolean(form.entries[path]?.length);
  return (
    <>
      {isOptional(field) && (
        <div class="options">
          <label>
            <input
              type="checkbox"
              checked={included}
              onChange={() => form.change({ [path]: included ? [] : ["on"] })}
            />
            Include
          </label>
        </div>
      )}
      {included &&
        field.fields.map(([name, part], index) => (
          <Control key={name} field={part} path={`${path}.${index}`} form={form} />
        ))}
    </>
  );
}

/** A field with its label, its help and its error. */
export function Control({ field, path, form }: Props) {
  const id = useId();
  const error = form.errors.get(path);
  const described = { "aria-invalid": error !== undefined, "aria-describedby": `${id}-notes` };
  const title = (
    <>
      {field.label} {isOptional(field) && <small>optional</small>}
    </>
  );
  const notes = (
    <div id={`${id}-notes`} class="notes">
      {error && <p class="error">{error}</p>}
      {field.description && <p class="hint">{field.description}</p>}
    </div>
  );
  if (field.kind === "group" && path === "") {
    return (
      <>
        <Parts field={field} path={path} form={form} />
        {error && <p class="error">{error}</p>}
      </>
    );
  }
  if (field.kind === "group" || field.kind === "list" || field.kind === "choice" || field.kind === "choices") {
    return (
      <fieldset class={`field ${field.kind}`} {...described}>
        <legend>{title}</legend>
        {field.kind === "group" ? (
          <Parts field={field} path={path} form={form} />
        ) : field.kind === "list" ? (
          <Items field={field} path={path} form={form} />
        ) : (
          <Options field={field} path={path} form={form} />
        )}
        {notes}
      </fieldset>
    );
  }
  const value = form.entries[path]?.[0] ?? "";
  const onInput = ({ currentTarget }: { currentTarget: { value: string } }) =>
    form.change({ [path]: [currentTarget.value] });
  const common = { id, value, onInput, ...described };
  // An input would drop a text's line breaks.
  return (
    <div class="field">
      <label for={id}>{title}</label>
      {field.kind === "json" || value.includes("\n") ? (
        <textarea {...common} rows={3} placeholder={field.kind === "json" ? "JSON" : ""} spellcheck={false} />
      ) : (
        <input {...common} type="text" inputMode={field.kind === "number" ? "decimal" : undefined} />
      )}
      {notes}
    </div>
  );
}
