import { useState } from "preact/hooks";
import { json, visible } from "../format.js";
import { Icon } from "../icon.js";
import { send } from "../state/store.js";
import type { Task } from "../state/task.js";

/** How a bradk agent words the question: anything that comes first, the tool, and its arguments. */
export const APPROVAL_SENTENCE = /^(.*?)Approve (\S+) with arguments (.*)\? Answer yes or no\.$/s;

/** Neither button takes the focus by itself, so a stray Enter approves nothing. */
export function Approval({
  task,
  call,
  text,
}: {
  task: Task;
  call: { tool: string; arguments?: unknown };
  text: string;
}) {
  const [reason, setReason] = useState("");
  const note = APPROVAL_SENTENCE.exec(text)?.[1] ?? text;
  const answer = ({ detail: clicks }: MouseEvent, resume: object) => {
    // The second half of a double click could land on the next question.
    if (clicks > 1) return;
    send({ resume }, task);
    document.getElementById("message")?.focus();
  };
  return (
    <section class="question approval" aria-label="Approval needed">
      <h3>
        <Icon name="shield" /> Approval needed to run <code>{visible(call.tool)}</code>
      </h3>
      {note && <p>{note}</p>}
      <pre>{json(call.arguments)}</pre>
      <div class="actions">
        <button type="button" class="primary" onClick={(event) => answer(event, { approved: true })}>
          <Icon name="check" /> Approve
        </button>
        <button
          type="button"
          onClick={(event) => answer(event, { approved: false, reason: reason.trim() || undefined })}
        >
          <Icon name="cross" /> Refuse
        </button>
        <input
          aria-label="Reason for refusing"
          placeholder="Reason for refusing (optional)"
          value={reason}
          onInput={({ currentTarget }) => setReason(currentTarget.value)}
        />
      </div>
    </section>
  );
}
