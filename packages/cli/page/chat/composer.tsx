import { useState } from "preact/hooks";
import { Icon } from "../icon.js";
import { cancel, openTask, send, status } from "../state/store.js";
import { isRunning } from "../state/task.js";

export function Composer() {
  const [text, setText] = useState("");
  const task = openTask.value;
  const running = task !== undefined && isRunning(task);
  const canSend = text.trim() !== "" && !running && status.value.state === "ready";

  const submit = (event: Event) => {
    event.preventDefault();
    if (!canSend) return;
    send({ text }, task);
    setText("");
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.isComposing) return;
    if (event.key === "Enter" && !event.shiftKey) submit(event);
    if (event.key === "Escape" && running) void cancel(task);
  };
  return (
    <form class="composer column" onSubmit={submit}>
      <div class="box">
        <textarea
          id="message"
          aria-label="Message"
          placeholder={task && !running ? "Answer the question…" : "Send a message…"}
          rows={1}
          value={text}
          autofocus
          onInput={({ currentTarget }) => setText(currentTarget.value)}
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
