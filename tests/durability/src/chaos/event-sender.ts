import type { Role } from "../rig/team.js";
import { EVENT } from "../rig/waits.js";
import { type Errand, hasEnded, type Scene } from "./caller.js";
import { eventTakersOf, jobOf } from "./jobs.js";
import { persist, until } from "./patience.js";

/** How one job's events are sent. */
export interface Sending {
  /** The supervisor has to pass them on to its worker. */
  to: Role;
  /** Whether they go as soon as the task exists. Otherwise each waits until the caller is shown a wait for it. */
  isEarly: boolean;
  /** Called as an event leaves for the first time. */
  onSend(): void;
}

/** Sends a job's events in order. Each is acknowledged three times under one key: twice at once, and then again. */
export async function sendEvents(scene: Scene, errand: Errand, { to, isEarly, onSend }: Sending): Promise<void> {
  const { clients, audit, giveUp } = scene;
  const taskId = () => (to === "supervisor" ? errand.task?.id : audit.workerTaskOf(jobOf(errand.message)));
  const isOver = () => giveUp.aborted || hasEnded(errand);
  const post = async (taker: string, signal: AbortSignal) => {
    const response = await fetch(`${clients[to].url}/bradk/tasks/${taskId()}/events/${EVENT}`, {
      method: "POST",
      headers: { "content-type": "application/json", "idempotency-key": taker },
      body: JSON.stringify({ to: taker }),
      signal,
    });
    const body = await response.text();
    if (response.status >= 500) return undefined;
    if (!response.ok) audit.report("lostEvent", `The event for ${taker} was refused: ${response.status} ${body}`);
    return response.status;
  };

  for (const taker of eventTakersOf(errand.message)) {
    const isAwaited = () => audit.waits.hasAskedFor(taker) && Object(errand.task?.metadata.waiting).events;
    await until(() => isOver() || (taskId() && (isEarly || isAwaited())));
    if (isOver()) return;
    const send = () => persist((signal) => post(taker, signal), giveUp);
    onSend();
    await Promise.all([send(), send()]);
    await send();
  }
}
