import { signal } from "@preact/signals";
import type { AgentStatus } from "../../../src/playground-api.js";
import { reconnect } from "../../api/request.js";
import { fetchStatus } from "./api.js";

const STATUS_EVERY_MS = 1000;

export const status = signal<AgentStatus>({ state: "starting", revision: 0 });

/** Keeps `status` fresh. */
export async function watchAgent(): Promise<void> {
  const before = status.value;
  const now = await fetchStatus().catch(
    (): AgentStatus => ({ ...before, state: "down", problem: "bradk dev is not running. Start it again." }),
  );
  if (JSON.stringify(now) !== JSON.stringify(before)) status.value = now;
  if (now.state === "ready" && now.revision !== before.revision) {
    document.title = `${now.agent?.name} · bradk playground`;
    reconnect();
  }
  setTimeout(watchAgent, now.state === "starting" ? STATUS_EVERY_MS / 4 : STATUS_EVERY_MS);
}
