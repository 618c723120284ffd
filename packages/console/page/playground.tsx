import { render } from "preact";
import { Header, ViewLink } from "./header.js";
import { ChatView } from "./playground/chat-view.js";
import { status, watchAgent } from "./playground/state/agent.js";
import { route } from "./route.js";
import { TaskLinks, TaskViews } from "./tasks/task-views.js";

const STATES = {
  starting: ["busy", "Starting"],
  ready: ["good", "Connected"],
  refused: ["bad", "Not authorized"],
  unready: ["waiting", "Not ready"],
  down: ["bad", "Offline"],
} as const;

function Playground() {
  const { state, agent, problem } = status.value;
  const wanted = route.value.view;
  const view = agent?.hasRoutes && (wanted === "tasks" || wanted === "inbox") ? wanted : "chat";
  const links = agent?.hasRoutes && (
    <>
      <ViewLink view="chat" current={view}>
        Chat
      </ViewLink>
      <TaskLinks current={view} />
    </>
  );
  return (
    <>
      <Header agent={agent?.name} status={STATES[state]} links={links}>
        <span class="address">{agent && `${agent.address} · ${agent.protocol}`}</span>
      </Header>
      {problem && (
        <pre class="problem outage" role="alert">
          {problem}
        </pre>
      )}
      {view === "chat" ? <ChatView /> : <TaskViews view={view} />}
    </>
  );
}

render(<Playground />, document.body);
void watchAgent();
