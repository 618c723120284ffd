import { Icon } from "../../icon.js";
import { Problem } from "../../problem.js";
import { status } from "../state/agent.js";
import { cancel, send } from "../state/calls.js";
import { composerOf, openTask, selected } from "../state/store.js";
import { isRunning } from "../state/task.js";

export function Composer() {
  const draft = composerOf(selected.value?.contextId);
  const { text, problem } = draft.value;
  const task = openTask.value;
  const running = task !== undefined && isRunning(task);
  // Only a call can show that an agent takes the credential again.
  const canSend = text.trim() !== "" && !running && ["ready", "refused"].includes(status.value.state);

  const submit = (event: Event) => {
    event.preventDefault();
    if (!canSend) return;
    draft.value = { text: "" };
    send({ text }, task);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.isComposing) return;
    if (event.key === "Enter" && !event.shiftKey) submit(event);
    if (event.key === "Escape" && running) void cancel(task);
  };
  return (
    <form class="composer column" onSubmit={submit}>
      <Problem text={problem} />
      <div class="box">
        <textarea
          id="message"
          aria-label="Message"
          placeholder={task && !running ? "Answer the question…" : "Send a message…"}
          rows={1}
          value={text}
          autofocus
          onInput={({ currentTarget }) => (draft.value = { problem, text: currentTarget.value })}
          onKeyDown={onKeyDown}
        />
        {task && (
          <button type="button" onClick={() => cancel(task)}>
            <Icon name="stop" /> Cancel task
          </button>
        )}
        <button type="submit" class="primary square" aria-label="Send" disabled={!canSend}>
          <Icon name="send" />
        </button>
      </div>
      <p class="hint">
        <kbd>Enter</kbd> sends · <kbd>Shift</kbd> <kbd>Enter</kbd> adds a line · <kbd>Esc</kbd> cancels a running task
      </p>
    </form>
  );
}
