import type { TaskMessage } from "../../../src/playground-api.js";
import { DataFields } from "../../data-fields.js";
import { fieldsOf, json, visible } from "../../format.js";
import { Icon } from "../../icon.js";
import { Problem } from "../../problem.js";
import { APPROVAL_SENTENCE, Approval } from "../../questions/approval.js";
import { SchemaForm } from "../../questions/schema-form.js";
import { send } from "../state/calls.js";
import { pane, select, selected } from "../state/store.js";
import { isRunning, type Task, textOf } from "../state/task.js";
import { Parts } from "./parts.js";
import { TaskBadge } from "./task-badge.js";

/** The message that started a task, whose data is no verdict, whatever its fields are called. */
function FirstMessage({ parts }: TaskMessage) {
  const text = textOf(parts);
  return (
    <>
      {text && <p class="said">{text}</p>}
      {parts.map(
        (part, index) =>
          part.kind === "data" && (
            <div key={index} class="said">
              <DataFields data={part.data} />
            </div>
          ),
      )}
    </>
  );
}

function UserMessage({ parts }: TaskMessage) {
  const data = parts.find((part) => part.kind === "data")?.data;
  const { resume = data } = fieldsOf(data);
  const { approved, reason, arguments: edited, ...rest } = fieldsOf(resume);
  if (typeof approved === "boolean" && Object.keys(rest).length === 0) {
    return (
      <p class="said verdict">
        <Icon name={approved ? "check" : "cross"} /> {approved ? "Approved" : "Refused"}
        {typeof reason === "string" && `: ${reason}`}
        {edited !== undefined && ` with ${json(edited)}`}
      </p>
    );
  }
  return <p class="said">{textOf(parts) || (typeof resume === "string" ? resume : json(resume))}</p>;
}

function AgentMessage({ parts }: TaskMessage) {
  const [, before, tool, args = ""] = APPROVAL_SENTENCE.exec(textOf(parts)) ?? [];
  if (!tool) return <Parts parts={parts} />;
  // Arguments are never Markdown.
  return (
    <p class="asked">
      {before}Approve <code>{visible(tool)}</code> with <code>{visible(args)}</code>?
    </p>
  );
}

function Outcome({ task }: { task: Task }) {
  const { state, closing = [], artifacts, errorCode } = task;
  if (closing.length === 0 || (state === "completed" && artifacts.length > 0)) return null;
  if (state === "completed") return <Parts parts={closing} />;
  return (
    <p class={state === "canceled" ? "hint" : "problem"}>
      {textOf(closing)} {errorCode && state !== "canceled" && <code>{errorCode}</code>}
    </p>
  );
}

/** One task as a stretch of the conversation. */
export function TaskThread({ task }: { task: Task }) {
  const { messages, question, progress, problem, bill } = task;
  const approval = !problem && question?.approval;
  const asked = approval && messages.at(-1)?.role === "agent" ? messages.at(-1) : undefined;
  const working = isRunning(task) && !problem;
  const draftKey = `${task.id} ${question?.id ?? messages.length}`;
  const answer = (resume: unknown) => {
    send({ resume }, task);
    document.getElementById("message")?.focus();
  };
  const inspect = () => {
    select(task);
    pane.value = "inspect";
  };
  return (
    <article class="thread" aria-busy={working}>
      {messages.map((message, index) => {
        if (message === asked) return null;
        if (index === 0 && message.role === "user") return <FirstMessage key={message.id} {...message} />;
        return message.role === "user" ? (
          <UserMessage key={message.id} {...message} />
        ) : (
          <AgentMessage key={message.id} {...message} />
        );
      })}
      {messages.length === 0 && task.title && <p class="said">{task.title}</p>}
      {approval && <Approval draftKey={draftKey} call={approval} text={textOf(asked?.parts)} onAnswer={answer} />}
      {!approval && !problem && question?.schema && (
        <div class="question">
          <SchemaForm key={draftKey} draftKey={draftKey} schema={question.schema} onSubmit={answer} />
        </div>
      )}
      {question?.by && <p class="hint">It is for someone with the role {question.by}, other than whoever asked.</p>}
      {task.artifacts.map(({ id, text, parts }) => (
        <Parts key={id} parts={text ? [{ kind: "text", text }, ...parts] : parts} />
      ))}
      <Outcome task={task} />
      {working && <p class="doing">{task.canceling ? "Canceling…" : (progress.at(-1) ?? "Sending…")}</p>}
      <Problem text={problem} />
      <footer>
        <TaskBadge task={task} />
        {bill && bill.total.totalTokens > 0 && <span>{bill.total.totalTokens.toLocaleString()} tokens</span>}
        <button type="button" class="link inspect" aria-current={task === selected.value} onClick={inspect}>
          Inspect
        </button>
        {progress.length > 0 && (
          <details onToggle={({ currentTarget }) => currentTarget.scrollIntoView({ block: "nearest" })}>
            <summary>{progress.length === 1 ? "1 update" : `${progress.length} updates`}</summary>
            <ol>
              {progress.map((text, index) => (
                <li key={index}>{text}</li>
              ))}
            </ol>
          </details>
        )}
      </footer>
    </article>
  );
}
