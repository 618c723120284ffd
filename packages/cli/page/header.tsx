import { Icon } from "./icon.js";
import { pane, status } from "./state/store.js";

const STATES = { starting: ["busy", "Starting"], ready: ["good", "Connected"], down: ["bad", "Offline"] } as const;
const PANES = [
  ["tasks", "Tasks"],
  ["chat", "Chat"],
  ["inspect", "Inspect"],
] as const;

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

/** Switching back to the system's theme goes back to following it. */
function switchTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem("theme", root.dataset.theme);
}

export function Header() {
  const { state, agent } = status.value;
  const [tone, label] = STATES[state];
  return (
    <header class="header">
      <div class="brand">
        <img src="icon.svg" alt="" width="24" height="24" />
        <span>
          <b>bradk</b> playground
        </span>
      </div>
      <h1>{agent?.name}</h1>
      <span class={`state ${tone}`} role="status">
        {label}
      </span>
      <span class="address">{agent && `${agent.address} · ${agent.protocol}`}</span>
      <button type="button" class="quiet" aria-label="Switch between light and dark" onClick={switchTheme}>
        <Icon name="theme" />
      </button>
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
    </header>
  );
}
