import { deepCompareStrict } from "@cfworker/json-schema";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { ProposedCall } from "../api/wire.js";
import { drafts } from "../drafts.js";
import { fieldsOf, json, visible } from "../format.js";
import { Icon } from "../icon.js";
import { readForm } from "./read-form.js";
import { entriesOf, fieldOf, type JsonSchema } from "./schema-fields.js";
import { isRepeat, SchemaForm } from "./schema-form.js";

/** How a bradk agent words the question: anything that comes first, the tool, and its arguments. */
export const APPROVAL_SENTENCE = /^(.*?)Approve (\S+) with arguments (.*)\? Answer yes or no\.$/s;

const draftOf = drafts<{ reason: string; editing: boolean }>();

/** An edit must change only what the person changed, so arguments that the tool's form would alter are edited as JSON. */
function schemaForEditing({ schema = {}, arguments: proposed }: ProposedCall): JsonSchema {
  const field = fieldOf("", schema);
  const untouched = fieldsOf(JSON.parse(JSON.stringify(readForm(field, entriesOf(field, "", proposed)).value ?? null)));
  const kept = Object.entries(fieldsOf(proposed)).every(([name, value]) => deepCompareStrict(untouched[name], value));
  return kept ? schema : {};
}

interface Props {
  /** Names the question, whose draft is kept. */
  draftKey: string;
  call: ProposedCall;
  text: string;
  /** Without it, the call is only shown. */
  onAnswer?(resume: object): void;
}

/** No button takes the focus by itself, so a stray Enter approves nothing. */
export function Approval({ draftKey, call, text, onAnswer }: Props) {
  const draft = draftOf(draftKey, { reason: "", editing: false });
  const { reason, editing } = draft.value;
  const card = useRef<HTMLElement>(null);
  const toggled = useRef(false);
  useLayoutEffect(() => {
    if (toggled.current) card.current?.querySelector<HTMLElement>(editing ? "input, textarea" : ".edit")?.focus();
    toggled.current = false;
  }, [editing]);
  const toggleEditing = (event: MouseEvent) => {
    if (isRepeat(event)) return;
    toggled.current = true;
    draft.value = { reason, editing: !editing };
  };
  const answer = (resume: object) => (event: MouseEvent) => isRepeat(event) || onAnswer?.(resume);
  const note = APPROVAL_SENTENCE.exec(text)?.[1] ?? text;
  return (
    <section class="question approval" aria-label="Approval needed" ref={card} key={draftKey}>
      <h3>
        <Icon name="shield" /> Approval needed to run <code>{visible(call.tool)}</code>
      </h3>
      {note && <p>{note}</p>}
      <pre>{json(call.arguments)}</pre>
      {onAnswer && editing && (
        <SchemaForm
          draftKey={draftKey}
          schema={schemaForEditing(call)}
          initial={call.arguments}
          label="Arguments"
          action="Approve with these arguments"
          onSubmit={(edited) => onAnswer({ approved: true, arguments: edited })}
        >
          <button type="button" onClick={toggleEditing}>
            Back
          </button>
        </SchemaForm>
      )}
      {onAnswer && !editing && (
        <div class="actions">
          <button type="button" class="primary" onClick={answer({ approved: true })}>
            <Icon name="check" /> Approve
          </button>
          {call.editable && (
            <button type="button" class="edit" onClick={toggleEditing}>
              <Icon name="edit" /> Edit
            </button>
          )}
          <button type="button" onClick={answer({ approved: false, reason: reason.trim() || undefined })}>
            <Icon name="cross" /> Refuse
          </button>
          <input
            aria-label="Reason for refusing"
            placeholder="Reason for refusing (optional)"
            value={reason}
            onInput={({ currentTarget }) => (draft.value = { editing, reason: currentTarget.value })}
          />
        </div>
      )}
    </section>
  );
}
