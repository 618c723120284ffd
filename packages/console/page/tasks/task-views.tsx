import { usePolled } from "../api/use-polled.js";
import type { InboxItem, Paged } from "../api/wire.js";
import { ViewLink } from "../header.js";
import { route } from "../route.js";
import { Inbox, LIST_EVERY_MS, TaskList } from "./lists.js";
import { TaskPage } from "./task-page.js";

/** The header's links to the two views, with the number of questions that wait for this person. */
export function TaskLinks({ current }: { current: string }) {
  const { items = [], next } = usePolled<Paged<InboxItem>>("bradk/inbox?limit=20", () => LIST_EVERY_MS).data ?? {};
  return (
    <>
      <ViewLink view="tasks" current={current}>
        Tasks
      </ViewLink>
      <ViewLink view="inbox" current={current}>
        Inbox {items.length > 0 && <span class="count">{`${items.length}${next ? "+" : ""}`}</span>}
      </ViewLink>
    </>
  );
}

/** A list beside the task that is chosen from it. A narrow window shows one or the other. */
export function TaskViews({ view }: { view: "tasks" | "inbox" }) {
  const { taskId } = route.value;
  return (
    <div class="split" data-open={taskId !== ""}>
      {view === "inbox" ? <Inbox /> : <TaskList />}
      {taskId ? (
        <TaskPage key={taskId} id={taskId} view={view} />
      ) : (
        <main class="empty">
          {view === "inbox" ? "Choose a question to answer it." : "Choose a task to see what it did, and what it cost."}
        </main>
      )}
    </div>
  );
}
