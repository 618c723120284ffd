import { useState } from "preact/hooks";
import { json } from "../../format.js";
import { linkTo } from "../../route.js";
import { BillView } from "../../tasks/bill.js";
import { useTimeline, Waterfall } from "../../timeline/waterfall.js";
import { status } from "../state/agent.js";
import { selected } from "../state/store.js";
import { isRunning } from "../state/task.js";
import { Events } from "./events.js";
import { GraphView } from "./graph-view.js";

const RUNNING_EVERY_MS = 400;

function Trace() {
  const { agent } = status.value;
  const task = selected.value;
  const id = agent?.hasRoutes ? task?.id : undefined;
  const everyMs = task && isRunning(task) && !task.problem ? RUNNING_EVERY_MS : undefined;
  const { data, error } = useTimeline(id, everyMs, `${task?.state} ${task?.question?.id}`);
  if (!agent) return null;
  if (!agent.hasRoutes) return <p class="hint">This agent does not show its graph and calls. A bradk agent does.</p>;
  return (
    <>
      {agent.graph && (
        <GraphView graph={agent.graph} entries={data?.entries.filter(({ task_id }) => task_id === id) ?? []} />
      )}
      <h2>Timeline {id && <a href={linkTo("tasks", id)}>Open the task</a>}</h2>
      {id ? (
        <Waterfall key={id} taskId={id} timeline={data} problem={error?.message} />
      ) : (
        <p class="hint">Send a message to see its model, tool and agent calls.</p>
      )}
    </>
  );
}

const TABS = [
  { name: "Trace", View: Trace },
  { name: "Usage", View: () => <BillView bill={selected.value?.bill} /> },
  { name: "Events", View: () => <Events key={selected.value?.key} events={selected.value?.events ?? []} /> },
  { name: "Card", View: () => <pre>{json(status.value.agent?.card)}</pre> },
];

export function Inspector() {
  const [current, setCurrent] = useState(0);
  const { View = Trace } = TABS[current] ?? {};
  const onKeyDown = (event: KeyboardEvent) => {
    const wanted = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: -1 }[event.key];
    if (wanted === undefined) return;
    event.preventDefault();
    const next = (wanted + TABS.length) % TABS.length;
    setCurrent(next);
    document.getElementById(`tab-${next}`)?.focus();
  };
  return (
    <aside class="inspector" aria-label="Inspector">
      <div role="tablist" onKeyDown={onKeyDown}>
        {TABS.map(({ name }, index) => (
          <button
            key={name}
            id={`tab-${index}`}
            type="button"
            role="tab"
            aria-selected={index === current}
            tabIndex={index === current ? 0 : -1}
            onClick={() => setCurrent(index)}
          >
            {name}
          </button>
        ))}
      </div>
      <div role="tabpanel" aria-labelledby={`tab-${current}`}>
        <View />
      </div>
    </aside>
  );
}
