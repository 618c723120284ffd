import { render } from "preact";
import { useEffect } from "preact/hooks";
import { contact, setToken, token } from "./api/request.js";
import { usePolled } from "./api/use-polled.js";
import type { Me } from "./api/wire.js";
import { Header } from "./header.js";
import { route } from "./route.js";
import { SignIn } from "./sign-in.js";
import { TaskLinks, TaskViews } from "./tasks/task-views.js";

const CONTACT = {
  unknown: ["busy", "Connecting"],
  ok: ["good", "Connected"],
  refused: ["plain", "Signed out"],
  busy: ["waiting", "Unavailable"],
  lost: ["bad", "Offline"],
} as const;

function Console() {
  const me = usePolled<Me>("bradk/me").data;
  const agent = usePolled<{ name: string }>(".well-known/agent-card.json").data?.name;
  useEffect(() => {
    if (agent) document.title = `${agent} · bradk console`;
  }, [agent]);
  const refused = contact.value === "refused";
  const view = route.value.view === "inbox" ? "inbox" : "tasks";
  const signOut = () => {
    setToken("");
    // Nothing that this person read or typed stays in the page.
    location.reload();
  };
  return (
    <>
      <Header agent={agent} status={CONTACT[contact.value]} links={me && !refused && <TaskLinks current={view} />}>
        {!refused && me?.name && <span class="address">{[me.name, ...me.roles].join(" · ")}</span>}
        {!refused && token.value && (
          <button type="button" class="link" onClick={signOut}>
            Sign out
          </button>
        )}
      </Header>
      {refused ? <SignIn /> : contact.value !== "unknown" && <TaskViews view={view} />}
    </>
  );
}

render(<Console />, document.body);
