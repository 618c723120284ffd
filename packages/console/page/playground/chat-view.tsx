import { useEffect } from "preact/hooks";
import { route } from "../route.js";
import { Chat } from "./chat/chat.js";
import { Sidebar } from "./chat/sidebar.js";
import { Inspector } from "./inspector/inspector.js";
import { status } from "./state/agent.js";
import { catchUp, loadTasks, openById } from "./state/loading.js";
import { pane } from "./state/store.js";

const CATCH_UP_MS = 1500;
const LIST_EVERY_MS = 4000;
const PANES = [
  ["tasks", "History"],
  ["chat", "Chat"],
  ["inspect", "Inspect"],
] as const;

/** The conversations, the chat and the inspector. While it shows, it keeps up with what happens elsewhere. */
export function ChatView() {
  const { state, revision } = status.value;
  const { taskId } = route.value;
  useEffect(() => {
    if (state !== "ready") return undefined;
    void loadTasks();
    void catchUp();
    const timers = [
      setInterval(() => document.hidden || catchUp(), CATCH_UP_MS),
      // Another kit's list has whole tasks, and is too heavy to read unasked.
      setInterval(() => !document.hidden && status.value.agent?.hasRoutes && loadTasks(), LIST_EVERY_MS),
    ];
    return () => timers.forEach(clearInterval);
  }, [state, revision]);
  useEffect(() => {
    if (state === "ready") void openById(taskId);
  }, [state, taskId]);
  return (
    <div class="chat-view" data-pane={pane.value}>
      <nav class="panes" aria-label="Panes">
        {PANES.map(([name, title]) => (
          <button
            key={name}
            type="button"
            data-for={name}
            aria-pressed={pane.value === name}
            onClick={() => (pane.value = name)}
          >
            {title}
          </button>
        ))}
      </nav>
      <Sidebar />
      <Chat />
      <Inspector />
    </div>
  );
}
