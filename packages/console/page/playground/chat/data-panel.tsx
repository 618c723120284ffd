import { computed, signal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { SchemaForm } from "../../questions/schema-form.js";
import { status } from "../state/agent.js";
import { conversation, openTask } from "../state/store.js";
import { textOf } from "../state/task.js";

/** A form draws this as one box for JSON. */
const ANY_JSON = {};

export const inputSchema = computed(() => status.value.agent?.inputSchema);
const lastTask = computed(() => conversation.value.at(-1));
/** The key of the task that the panel's value was sent with. */
const sentWith = signal<string | undefined>(undefined);
const rejection = computed(() => {
  const task = lastTask.value;
  return task?.state === "rejected" && task.key === sentWith.value ? textOf(task.closing) : undefined;
});

/** What the person last chose. It holds until the conversation moves on, and again if their message comes back. */
const choice = signal<{ after: string | undefined; isOpen: boolean } | undefined>(undefined);

/** By default it is open for a typed agent's first message, and after a rejection. */
export const isPanelOpen = computed(() => {
  if (openTask.value) return false;
  if (choice.value && choice.value.after === lastTask.value?.key) return choice.value.isOpen;
  return lastTask.value ? rejection.value !== undefined : inputSchema.value !== undefined;
});

let wantsFocus = false;

export function togglePanel(): void {
  wantsFocus = !isPanelOpen.value;
  choice.value = { after: lastTask.value?.key, isOpen: wantsFocus };
}

/** Whether the value is typed as JSON, and what it was at the last switch. Each switch starts a new draft from that. */
const editing = signal<{ asJson: boolean; switches: number; initial?: unknown }>({ asJson: false, switches: 0 });

/** Where a message's data is entered: in the form for the agent's input schema, or as JSON. `onSend` gives the task's key. */
export function DataPanel({ disabled, onSend }: { disabled: boolean; onSend(data: unknown): string }) {
  const { asJson, switches, initial } = editing.value;
  const schema = asJson ? undefined : inputSchema.value;
  // A draft goes by the positions of its fields, so it cannot outlast a change of schema.
  const draftKey = `input ${switches} ${JSON.stringify(schema)}`;
  const panel = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    if (wantsFocus) panel.current?.querySelector<HTMLElement>("input, textarea, button")?.focus();
    wantsFocus = false;
  });
  const switchFrom = (value: unknown) => {
    wantsFocus = true;
    sentWith.value = undefined;
    choice.value = { after: lastTask.value?.key, isOpen: true };
    editing.value = { asJson: !asJson, switches: switches + 1, initial: value ?? initial };
  };
  const otherWay = (value: unknown) =>
    inputSchema.value && (
      <button type="button" class="link" onClick={() => switchFrom(value)}>
        {asJson ? "Use the form" : "Edit as JSON"}
      </button>
    );
  return (
    <section class="question data-panel" aria-label="Data to send" ref={panel}>
      <SchemaForm
        key={draftKey}
        draftKey={draftKey}
        schema={schema ?? ANY_JSON}
        initial={initial}
        label="Input"
        action="Send data"
        rejection={rejection.value}
        disabled={disabled}
        onSubmit={(data) => (sentWith.value = onSend(data))}
      >
        {otherWay}
      </SchemaForm>
    </section>
  );
}
