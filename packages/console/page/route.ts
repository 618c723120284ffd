import { computed, signal } from "@preact/signals";

// The place is in the URL's fragment, so the page works under any path, and a server sees no task ids.
const fragment = signal(location.hash);
addEventListener("hashchange", () => (fragment.value = location.hash));

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** `#/VIEW/TASK?FILTERS`, each part of which may be missing. */
export const route = computed(() => {
  const [, view = "", task = "", filters] = /^#\/(\w*)\/?([^?]*)\??(.*)/.exec(fragment.value) ?? [];
  return { view, taskId: decoded(task), filters: new URLSearchParams(filters) };
});

export function linkTo(view: string, taskId = "", filters?: URLSearchParams): string {
  return `#/${view}${taskId && `/${encodeURIComponent(taskId)}`}${filters?.size ? `?${filters}` : ""}`;
}

/** Changes the URL without adding to the history. */
export function replaceLink(link: string): void {
  history.replaceState(null, "", link);
  fragment.value = link;
}
