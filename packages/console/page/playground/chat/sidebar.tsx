import { when } from "../../format.js";
import { Icon } from "../../icon.js";
import { listsTasks, loadTasks, olderTasks, open } from "../state/loading.js";
import { pane, select, selected, tasks } from "../state/store.js";
import { isWaiting, type Task, titleOf } from "../state/task.js";
import { TaskBadge } from "./task-badge.js";

function startConversation(): void {
  select(undefined);
  pane.value = "chat";
  // A narrow window shows the composer only once it has been drawn again.
  requestAnimationFrame(() => document.getElementById("message")?.focus());
}

function show(task: Task): void {
  pane.value = "chat";
  void open(task);
}

/** The tasks, with those that wait first and then the newest. */
export function Sidebar() {
  const listed = tasks.value.toReversed().sort((a, b) => Number(isWaiting(b)) - Number(isWaiting(a)));
  return (
    <nav class="history" aria-label="History">
      <button type="button" onClick={startConversation}>
        <Icon name="plus" /> New conversation
      </button>
      <div class="heading">
        <h2>History</h2>
        <button type="button" class="quiet" aria-label="Refresh the tasks" onClick={() => loadTasks()}>
          <Icon name="refresh" />
        </button>
      </div>
      <ul>
        {listed.map((task) => (
          <li key={task.key}>
            <button type="button" aria-current={task === selected.value} onClick={() => show(task)}>
              <span class="title">{titleOf(task)}</span>
              <TaskBadge task={task} />
              <time>{when(task.at)}</time>
            </button>
          </li>
        ))}
      </ul>
      {olderTasks.value && (
        <button type="button" class="link" onClick={() => loadTasks(olderTasks.value)}>
          Show older tasks
        </button>
      )}
      {!listsTasks.value && <p class="hint">The agent did not list its tasks, so only this page's are shown.</p>}
      {listsTasks.value && listed.length === 0 && <p class="hint">No tasks yet.</p>}
    </nav>
  );
}
