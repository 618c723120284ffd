import type { ComponentChildren } from "preact";
import { Icon } from "./icon.js";
import { linkTo } from "./route.js";

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("bradk-theme") ?? "";

/** Switching back to the system's theme goes back to following it. */
function switchTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem("bradk-theme", root.dataset.theme);
}

export function ViewLink({ view, current, children }: { view: string; current: string; children: ComponentChildren }) {
  return (
    <a href={linkTo(view)} aria-current={view === current ? "page" : undefined}>
      {children}
    </a>
  );
}

interface HeaderProps {
  agent: string | undefined;
  status: readonly [tone: string, label: string];
  links: ComponentChildren;
  children: ComponentChildren;
}

export function Header({ agent, status: [tone, label], links, children }: HeaderProps) {
  return (
    <header class="header">
      <div class="brand">
        <img src={new URL("icon.svg", import.meta.url).href} alt="bradk" width="24" height="24" />
        <h1>{agent ?? "bradk"}</h1>
        <span class={`state ${tone}`} role="status">
          {label}
        </span>
      </div>
      {links && <nav aria-label="Views">{links}</nav>}
      <div class="corner">
        {children}
        <button type="button" class="quiet" aria-label="Switch between light and dark" onClick={switchTheme}>
          <Icon name="theme" />
        </button>
      </div>
    </header>
  );
}
