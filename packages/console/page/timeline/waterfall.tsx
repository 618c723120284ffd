import { useState } from "preact/hooks";
import { usePolled } from "../api/use-polled.js";
import { type Timeline, taskPath } from "../api/wire.js";
import { duration, visible } from "../format.js";
import { Problem } from "../problem.js";
import { EntryDetails } from "./entry-details.js";
import { type Row, rowsOf } from "./rows.js";

const ROWS_AT_ONCE = 300;
const INDENT = 10;
/** Deeper rows are indented no further, or a narrow window would have no room for their names. */
const MAX_DEPTH = 9;

/** Reads a task's timeline: again when `version` changes, and every `everyMs` if that is given. */
export function useTimeline(taskId: string | undefined, everyMs: number | undefined, version: unknown) {
  return usePolled<Timeline>(taskId && `${taskPath(taskId)}/timeline`, () => everyMs, `${version} ${everyMs}`);
}

/** The indent and the bar are SVG, whose sizes are attributes: the content security policy allows no inline style. */
function EntryRow({ row, taskId, content }: { row: Row; taskId: string; content: boolean }) {
  const [open, setOpen] = useState(false);
  const { entry, depth, ms, from, to } = row;
  // A question that is not an approval has no name of its own.
  const name = entry.name === entry.kind && typeof entry.input === "string" ? entry.input.slice(0, 200) : entry.name;
  const levels = Math.min(depth, MAX_DEPTH);
  return (
    <details
      class={`span ${entry.status}`}
      data-kind={entry.kind}
      onToggle={({ currentTarget }) => setOpen(currentTarget.open)}
    >
      <summary>
        <span class="what">
          <svg class="indent" width={levels * INDENT} aria-hidden="true">
            <path d={Array.from({ length: levels }, (_, level) => `M${level * INDENT + 2.5} 0v40`).join("")} />
          </svg>
          <span class="kind">{entry.kind}</span> <span title={name}>{visible(name)}</span>
        </span>
        <svg class="track" aria-hidden="true">
          <rect x={`${100 * from}%`} width={`${100 * Math.max(to - from, 0.002)}%`} y="1" height="6" rx="1" />
        </svg>
        <span class="took">{entry.status === "succeeded" ? duration(ms) : entry.status}</span>
      </summary>
      {open && <EntryDetails entry={entry} ms={ms} taskId={taskId} content={content} />}
    </details>
  );
}

/** A task's nodes, calls, questions and waits, its workers' included. */
export function Waterfall({ taskId, timeline, problem }: { taskId: string; timeline?: Timeline; problem?: string }) {
  const [limit, setLimit] = useState(ROWS_AT_ONCE);
  const rows = rowsOf(timeline?.entries ?? [], Date.now());
  return (
    <div class="timeline">
      <Problem text={problem} />
      {rows.slice(0, limit).map((row) => (
        <EntryRow key={row.entry.id} row={row} taskId={taskId} content={timeline?.content === true} />
      ))}
      {rows.length > limit && (
        <button type="button" class="link" onClick={() => setLimit(limit + ROWS_AT_ONCE)}>
          Show more ({(rows.length - limit).toLocaleString()} left)
        </button>
      )}
      {timeline && rows.length === 0 && <p class="hint">Nothing has been recorded.</p>}
      {timeline?.truncated && <p class="hint">The timeline is too long for the agent to give all of it.</p>}
    </div>
  );
}
