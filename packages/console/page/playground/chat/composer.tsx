import { Icon } from "../../icon.js";
import { Problem } from "../../problem.js";
import { status } from "../state/agent.js";
import { cancel, send } from "../state/calls.js";
import { composerOf, openTask, selected } from "../state/store.js";
import { isRunning } from "../state/task.js";
import { DataPanel, inputSchema, isPanelOpen, togglePanel } from "./data-panel.js";

export function Composer() {
  const draft = composerOf(selected.value?.contextId);
  const { text, problem } = draft.value;
  const task = openTask.value;
  const running = task !== undefined && isRunning(task);
  // Only a call can show that an agent takes the credential again.
  const isUp = ["ready", "refused"].includes(status.value.state);
  const canSend = text.trim() !== "" && !running && isUp;

  const submit = (event: Event) => {
    event.preventDefault();
    if (!canSend) return;
    draft.value = { text: "" };
    send({ text }, task);
  };
  const sendData = (data: unknown) => {
    draft.value = { text: "" };
    document.getElementById("message")?.focus();
    return send({ data, ...(text.trim() && { text }) });
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.isComposing) return;
    if (event.key === "Enter" && !event.shiftKey) submit(event);
    if (event.key === "Escape" && running) void cancel(task);
  };
  return (
    <div class="composer column">
      <Problem text={problem} />
      {isPanelOpen.value && <DataPanel disabled={!isUp} onSend={sendData} />}
      <form class="box" onSubmit={submit}>
        <textarea
          id="message"
          aria-label="Message"
          placeholder={
            task && !running
              ? "Answer the question…"
              : isPanelOpen.value
                ? "Add a text, if you like…"
                : "Send a message…"
          }
          rows={1}
          value={text}
          autofocus
          onInput={({ currentTarget }) => (draft.value = { problem, text: currentTarget.value })}
          onKeyDown={onKeyDown}
        />
        {task ? (
          <button type="button" onClick={() => cancel(task)}>
            <Icon name="stop" /> Cancel task
          </button>
        ) : (
          <button type="button" aria-expanded={isPanelOpen.value} onClick={togglePanel}>
            {inputSchema.value ? "Form" : "Data"}
          </button>
        )}
        <button type="submit" class="primary square" aria-label="Send" disabled={!canSend}>
          <Icon name="send" />
        </button>
      </form>
      <p class="hint">
        <kbd>Enter</kbd> sends · <kbd>Shift</kbd> <kbd>Enter</kbd> adds a line · <kbd>Esc</kbd> cancels a running task
      </p>
    </div>
  );
}
