import { useState } from "preact/hooks";
import { json } from "../format.js";
import { selected, status } from "../state/store.js";
import { Events } from "./events.js";
import { GraphView } from "./graph-view.js";
import { Timeline } from "./timeline.js";
import { Usage } from "./usage.js";

function Trace() {
  const { agent } = status.value;
  if (!agent) return null;
  if (!agent.mermaid) {
    return (
      <p class="hint">
        This agent does not show its graph and calls. A bradk agent does when <code>bradk dev</code> runs it, or when it
        runs on loopback with <code>BRADK_DEV=1</code>.
      </p>
    );
  }
  return (
    <>
      <GraphView mermaid={agent.mermaid} task={selected.value} />
      <h2>Timeline</h2>
      <Timeline task={selected.value} />
    </>
  );
}

const TABS = [
  { name: "Trace", View: Trace },
  { name: "Usage", View: () => <Usage bill={selected.value?.bill} /> },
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
