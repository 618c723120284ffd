import { useLayoutEffect, useRef } from "preact/hooks";
import type { AgentInfo } from "../../../src/playground-api.js";
import { status } from "../state/agent.js";
import { send } from "../state/calls.js";
import { anchor, conversation } from "../state/store.js";
import { Composer } from "./composer.js";
import { TaskThread } from "./task-thread.js";

/** Within this many pixels of the end, the reader is following along. */
const NEAR_END = 80;

function tryExample(text: string): void {
  send({ text });
  document.getElementById("message")?.focus();
}

function Welcome({ agent }: { agent: AgentInfo }) {
  return (
    <div class="welcome">
      <h2>{agent.name}</h2>
      <p class="lead">{agent.card.description}</p>
      {agent.card.skills.map(({ name, description, examples = [] }) => (
        <section key={name} class="skill">
          <h3>{name}</h3>
          <p>{description}</p>
          <div class="examples">
            {examples.map((text) => (
              <button
                key={text}
                type="button"
                disabled={status.value.state !== "ready"}
                onClick={() => tryExample(text)}
              >
                {text}
              </button>
            ))}
          </div>
        </section>
      ))}
    </div>
  );
}

export function Chat() {
  const { state, agent } = status.value;
  const tasks = conversation.value;
  const anchored = anchor.value;
  const scroller = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  const said = tasks.flatMap(({ messages }) => messages).findLast(({ role }) => role === "user")?.id;
  useLayoutEffect(() => {
    following.current = true;
  }, [said]);
  const keepUp = () => {
    const all = conversation.peek();
    // The last task's end matters more than its start, since a question would be there.
    const held = all.slice(0, -1).findIndex(({ key }) => key === anchor.peek());
    if (held >= 0) scroller.current?.querySelectorAll("article")[held]?.scrollIntoView({ block: "start" });
    else if (following.current || anchor.peek())
      scroller.current?.scrollTo(0, all.length > 0 ? scroller.current.scrollHeight : 0);
  };
  useLayoutEffect(keepUp, [tasks, anchored]);
  // A hidden pane cannot scroll, so it catches up when it gets a size again.
  useLayoutEffect(() => {
    const observer = new ResizeObserver(keepUp);
    const element = scroller.current;
    if (element) observer.observe(element);
    const letGo = () => (anchor.value = undefined);
    for (const type of ["wheel", "pointerdown", "keydown"]) element?.addEventListener(type, letGo, { passive: true });
    return () => observer.disconnect();
  }, []);
  const onScroll = ({ currentTarget: { scrollHeight, scrollTop, clientHeight } }: { currentTarget: Element }) => {
    following.current = scrollHeight - scrollTop - clientHeight < NEAR_END;
  };
  return (
    <main class="chat">
      <div class="scroller" ref={scroller} onScroll={onScroll}>
        <div class="column" role="log" aria-label="Conversation">
          {tasks.map((task) => (
            <TaskThread key={task.key} task={task} />
          ))}
          {tasks.length === 0 && agent && <Welcome agent={agent} />}
          {!agent && state === "starting" && <p class="welcome lead">Waiting for the agent…</p>}
        </div>
      </div>
      <Composer />
    </main>
  );
}
