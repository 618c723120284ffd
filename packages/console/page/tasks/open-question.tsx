import type { TaskDetail, WireQuestion } from "../api/wire.js";
import { dateAndTime, json } from "../format.js";
import { Markdown } from "../markdown.js";
import { Approval } from "../questions/approval.js";
import { SchemaForm } from "../questions/schema-form.js";

const TEXT = { type: "string" };

interface Props {
  task: TaskDetail;
  question: WireQuestion;
  onAnswer(resume: unknown): void;
}

/** A task's question, with the means to answer it if this person may. */
export function OpenQuestion({ task, question, onAnswer }: Props) {
  const { id, text, approval, response_schema: schema = TEXT, value, by, expires_at } = question;
  const draftKey = `${task.task_id} ${id}`;
  const answer = task.may.answer ? onAnswer : undefined;
  const whose = by ? `someone with the role ${by}, other than whoever asked` : "the task's caller";
  return (
    <section class="asking" aria-label="Question">
      {approval ? (
        <Approval draftKey={draftKey} call={approval} text={text} onAnswer={answer} />
      ) : (
        <div class="question">
          <Markdown text={text} />
          {typeof value === "object" && value !== null && <pre>{json(value)}</pre>}
          {answer && <SchemaForm key={id} draftKey={draftKey} schema={schema} onSubmit={answer} />}
        </div>
      )}
      <p class="hint">
        {(by || !answer) && `It is for ${whose}. `}
        {expires_at && `It expires on ${dateAndTime(expires_at)}.`}
      </p>
    </section>
  );
}
