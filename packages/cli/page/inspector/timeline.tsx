import { useEffect, useState } from "preact/hooks";
import { duration, json } from "../format.js";
import { isRunning, type Span, type Task, textOf } from "../state/task.js";

/** How often the bar of a running call grows. */
const TICK_MS = 250;

/** How a span stands. One whose end this page never saw is `unseen`. */
export function outcomeOf({ end, paused, error }: Span, task: Task) {
  if (end === undefined) return isRunning(task) && !task.problem ? "running" : "unseen";
  // A call that a cancel cut short ends with the cancel's own words.
  if (task.state === "canceled" && error === textOf(task.closing)) return "stopped";
  return paused ? "paused" : error === undefined ? "done" : "failed";
}

/** Each span under its parent, on a clock that stands still while a person is being asked. */
function rowsOf(task: Task, now: number) {
  const { spans } = task;
  const rows: { span: Span; depth: number; from: number; to?: number }[] = [];
  const add = (span: Span, depth: number, zero: number) => {
    const end = outcomeOf(span, task) === "running" ? Math.max(now, span.at) : span.end;
    rows.push({ span, depth, from: span.at - zero, to: end === undefined ? undefined : end - zero });
    for (const child of spans) if (child.parentId === span.id && child.id !== span.id) add(child, depth + 1, zero);
  };
  const ids = new Set(spans.map(({ id }) => id));
  let zero = spans[0]?.at ?? 0;
  let previous: Span | undefined;
  for (const root of spans.filter(({ parentId = "" }) => !ids.has(parentId))) {
    if (previous?.paused) zero += Math.max(0, root.at - (previous.end ?? root.at));
    add(root, 0, zero);
    previous = root;
  }
  return rows;
}

function Details({ span, outcome }: { span: Span; outcome: string }) {
  const sections = Object.entries({ Input: span.input, Result: span.output, Error: span.error });
  return (
    <dl>
      <dt>
        Started at {new Date(span.at).toLocaleTimeString()}
        {span.end !== undefined && `, ${outcome} after ${duration(span.end - span.at)}`}
      </dt>
      {sections.map(
        ([title, value]) =>
          value !== undefined && (
            <div key={title}>
              <dt>{title}</dt>
              <dd>
                <pre>{typeof value === "string" ? value : json(value)}</pre>
              </dd>
            </div>
          ),
      )}
    </dl>
  );
}

function Row({
  span,
  depth,
  from,
  to,
  total,
  task,
}: ReturnType<typeof rowsOf>[number] & { total: number; task: Task }) {
  const [open, setOpen] = useState(false);
  const outcome = outcomeOf(span, task);
  const share = (ms: number) => `${(100 * ms) / total}%`;
  return (
    <details
      class={`span ${outcome}`}
      data-type={span.type}
      onToggle={({ currentTarget }) => setOpen(currentTarget.open)}
    >
      <summary>
        <span class="what" style={{ paddingLeft: `${Math.min(depth, 5) * 12}px` }}>
          <span class="type">{span.type}</span> <span title={span.name}>{span.name}</span>
        </span>
        <span class="track">
          <span style={{ marginLeft: share(from), width: share((to ?? total) - from) }} />
        </span>
        <span class="took">{outcome === "done" ? duration((to ?? from) - from) : outcome}</span>
      </summary>
      {open && <Details span={span} outcome={outcome} />}
    </details>
  );
}

export function Timeline({ task }: { task: Task | undefined }) {
  const [, tick] = useState(0);
  const running = task?.spans.some((span) => outcomeOf(span, task) === "running");
  useEffect(() => {
    const timer = running ? setInterval(() => tick(Date.now()), TICK_MS) : undefined;
    return () => clearInterval(timer);
  }, [running]);
  if (!task?.spans.length) {
    const later = "Calls show here as they happen. They are not stored, so a task that ran earlier has none.";
    return <p class="hint">{task ? later : "Send a message to see its model, tool and agent calls."}</p>;
  }
  const rows = rowsOf(task, Date.now());
  const total = Math.max(1, ...rows.map(({ from, to }) => to ?? from * 1.1));
  return (
    <div class="timeline">
      {rows.map((row) => (
        <Row key={row.span.id} {...row} total={total} task={task} />
      ))}
    </div>
  );
}
