import { when } from "./format.js";
import { Icon } from "./icon.js";
import { listsTasks, loadTasks, pane, select, selected, tasks } from "./state/store.js";
import { type Task, textOf } from "./state/task.js";
import { StateBadge } from "./state-badge.js";

function show(task?: Task): void {
  select(task);
  pane.value = "chat";
  // A narrow window shows the composer only once it has been drawn again.
  if (!task) requestAnimationFrame(() => document.getElementById("message")?.focus());
}

export function TaskList() {
  return (
    <nav class="tasks" aria-label="Tasks">
      <button type="button" onClick={() => show()}>
        <Icon name="plus" /> New conversation
      </button>
      <div class="heading">
        <h2>Tasks</h2>
        <button type="button" class="quiet" aria-label="Refresh the tasks" onClick={loadTasks}>
          <Icon name="refresh" />
        </button>
      </div>
      <ul>
        {tasks.value.toReversed().map((task) => (
          <li key={task.key}>
            <button type="button" aria-current={task === selected.value} onClick={() => show(task)}>
              <span class="title">{textOf(task.messages[0]?.parts).slice(0, 200) || task.id}</span>
              <StateBadge task={task} />
              <time>{when(task.at)}</time>
            </button>
          </li>
        ))}
      </ul>
      {!listsTasks.value && <p class="hint">The agent did not list its tasks, so only this page's are shown.</p>}
      {listsTasks.value && tasks.value.length === 0 && <p class="hint">No tasks yet.</p>}
    </nav>
  );
}
