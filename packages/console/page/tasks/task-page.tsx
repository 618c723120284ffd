import { useEffect, useRef, useState } from "preact/hooks";
import { readAgain, request } from "../api/request.js";
import { usePolled } from "../api/use-polled.js";
import { isActive, isAsking, type TaskDetail, taskPath } from "../api/wire.js";
import { DataFields } from "../data-fields.js";
import { dateAndTime, messageOf } from "../format.js";
import { Icon } from "../icon.js";
import { Markdown } from "../markdown.js";
import { Problem } from "../problem.js";
import { linkTo, route } from "../route.js";
import { StateBadge } from "../state-badge.js";
import { useTimeline, Waterfall } from "../timeline/waterfall.js";
import { BillView, billOf } from "./bill.js";
import { Failure } from "./failure.js";
import { OpenQuestion } from "./open-question.js";
import { Verdicts } from "./verdicts.js";

/** A task that sleeps is `working` too, and may be for days. */
const pollMs = ({ state, waiting }: TaskDetail) =>
  isActive(state) && !waiting ? 700 : isActive(state) || isAsking(state) ? 2000 : 15_000;

function waitText({ kind, until, events = [], agents = [] }: NonNullable<TaskDetail["waiting"]>): string {
  const what =
    kind === "event" ? `for the event ${events.map(({ name }) => name).join(" or ")}` : `on ${agents.join(", ")}`;
  return `${kind === "timer" ? "Sleeping" : `Waiting ${what}`}${until ? ` until ${dateAndTime(until)}` : ""}.`;
}

function Facts({ task }: { task: TaskDetail }) {
  const link = (id?: string | null) => id && <a href={linkTo("tasks", id, route.value.filters)}>{id.slice(0, 8)}</a>;
  const facts = {
    "Asked by": task.requester ?? task.caller,
    Through: task.requester && task.caller !== task.requester && task.caller,
    Started: dateAndTime(task.created_at),
    "Retry of": link(task.retry_of),
    "Retried as": link(task.retried_as),
    Task: <span class="id">{task.task_id}</span>,
  };
  return (
    <dl class="facts">
      {Object.entries(facts).map(
        ([name, fact]) =>
          fact && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{fact}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

/** One task: how it stands, what can be done about it, what it did and what it cost. */
export function TaskPage({ id, view }: { id: string; view: string }) {
  const { data: task, error } = usePolled<TaskDetail>(taskPath(id), pollMs);
  const timeline = useTimeline(task && id, task && isActive(task.state) ? pollMs(task) : undefined, task?.updated_at);
  const [problem, setProblem] = useState("");
  const [busy, setBusy] = useState(false);
  const [confirming, setConfirming] = useState(false);
  const page = useRef<HTMLElement>(null);
  useEffect(() => page.current?.focus(), []);

  async function act(action: () => Promise<unknown>): Promise<void> {
    if (busy) return;
    setBusy(true);
    setProblem("");
    try {
      await action();
      // The button that had the focus is about to go.
      page.current?.focus({ preventScroll: true });
    } catch (error) {
      setProblem(messageOf(error));
    }
    setBusy(false);
    setConfirming(false);
    readAgain();
  }
  const cancel = () => act(() => request(`tasks/${encodeURIComponent(id)}:cancel?A2A-Version=1.0`, {}));
  const retry = () =>
    act(async () => {
      const { task_id } = await request<{ task_id: string }>(`${taskPath(id)}/retry`, {});
      location.hash = linkTo("tasks", task_id, route.value.filters);
    });
  const answer = (resume: unknown) =>
    act(() => request(`${taskPath(id)}/answer`, { question_id: task?.question?.id, resume }));

  return (
    <main class="task" ref={page} tabIndex={-1} aria-busy={busy}>
      <a class="back" href={linkTo(view, "", route.value.filters)}>
        <Icon name="back" /> {view === "inbox" ? "Back to the inbox" : "Back to the tasks"}
      </a>
      <Problem text={error?.status === 404 ? "There is no such task, or you may not see it." : error?.message} />
      {task && (
        <>
          <header>
            <div class="heading">
              <StateBadge state={task.state} />
              <h2>{task.query || "A task with no text"}</h2>
            </div>
            <div class="actions">
              {task.may.retry && !task.retried_as && (
                <button type="button" class="primary" aria-disabled={busy} onClick={retry}>
                  <Icon name="refresh" /> Retry from the failure
                </button>
              )}
              {task.may.cancel && confirming && (
                <button type="button" onClick={() => setConfirming(false)}>
                  Keep it
                </button>
              )}
              {task.may.cancel && (
                <button
                  type="button"
                  class={confirming ? "danger" : undefined}
                  onClick={({ detail: clicks }) => (confirming && clicks < 2 ? cancel() : setConfirming(true))}
                >
                  <Icon name="stop" /> {confirming ? "Yes, cancel it" : "Cancel task"}
                </button>
              )}
            </div>
            <Facts task={task} />
          </header>
          {task.question && <OpenQuestion task={task} question={task.question} onAnswer={answer} />}
          <Problem text={problem} />
          {task.state === "failed" || task.state === "rejected" ? (
            <Failure task={task} timeline={timeline.data} />
          ) : task.state === "completed" ? (
            <section aria-label="Answer">
              <h3>Answer</h3>
              <Markdown text={task.answer || (task.answer_data ? "" : (task.status ?? ""))} />
              {task.answer_data?.map((data, index) => (
                <DataFields key={index} data={data} />
              ))}
            </section>
          ) : (
            !task.question && <p class="note">{task.waiting ? waitText(task.waiting) : task.status}</p>
          )}
          <Verdicts verdicts={task.approvals ?? []} />
          <section aria-label="Timeline">
            <h3>Timeline</h3>
            <Waterfall taskId={id} timeline={timeline.data} problem={error ? undefined : timeline.error?.message} />
          </section>
          <section aria-label="Bill">
            <h3>Bill</h3>
            <BillView bill={billOf(task)} />
          </section>
        </>
      )}
    </main>
  );
}
