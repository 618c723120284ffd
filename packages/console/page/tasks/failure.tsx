import type { Entry, TaskDetail, Timeline } from "../api/wire.js";

/** The failed entries from the top down to the one where the failure began. */
function trailOf(entries: Entry[]): Entry[] {
  const trail: Entry[] = [];
  for (;;) {
    const parent = trail.at(-1)?.id ?? null;
    const next = entries.findLast((entry) => entry.parent_id === parent && entry.status === "failed");
    if (!next || trail.includes(next)) return trail;
    trail.push(next);
  }
}

/** Why a task failed: what its caller was told and, for an operator, the real error, however deep in the team it was. */
export function Failure({ task, timeline }: { task: TaskDetail; timeline: Timeline | undefined }) {
  const trail = trailOf(timeline?.entries ?? []);
  const origin = trail.findLast(({ error }) => error);
  const cause = origin?.error?.message ?? timeline?.error?.cause;
  const stack = origin ? origin.error?.stack : timeline?.error?.stack;
  const last = origin ?? trail.at(-1);
  const agents = trail.map(({ agent }) => agent).filter((agent, index, all) => agent !== all[index - 1]);
  return (
    <section class="problem failure" aria-label="Failure">
      <h3>{cause ?? task.status}</h3>
      {last && (
        <p>
          In the {last.kind} <code>{last.name}</code> of {agents.join(" → ")}
        </p>
      )}
      {stack && (
        <details>
          <summary>Stack</summary>
          <pre>{stack}</pre>
        </details>
      )}
      <p class="hint">
        {cause && `The caller was told: ${task.status} `}
        {task.error && <code>{task.error.code}</code>}
      </p>
    </section>
  );
}
