import { render } from "preact";
import { Chat } from "./chat/chat.js";
import { Header } from "./header.js";
import { Inspector } from "./inspector/inspector.js";
import { pane, watchAgent } from "./state/store.js";
import { TaskList } from "./task-list.js";

function App() {
  return (
    <div class="app" data-pane={pane.value}>
      <Header />
      <TaskList />
      <Chat />
      <Inspector />
    </div>
  );
}

render(<App />, document.body);
void watchAgent();
